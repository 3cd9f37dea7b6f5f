// Package journal is an append-only file of checksummed frames.
//
// The file starts with a magic line and a format version. A frame is its
// payload's length, a checksum of that length, a checksum of the payload, and
// the payload; the numbers are 32 bits, little-endian, and the checksum is
// CRC-32C.
package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

// Format is the version of all that an overlay stores.
const Format = 1

const (
	magic      = "agentfs journal\n"
	headerSize = len(magic) + 4
	frameStart = 12

	// reserve is the disk space kept allocated past the end, so that a full
	// disk can still record the deletions that make room on it.
	reserve = 256 << 10
)

// Errors of Parse. The file is never changed when they are returned.
var (
	ErrNewerFormat = errors.New("stored by a newer agentfs")
	ErrDamaged     = errors.New("damaged")
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// Header starts the image of a journal.
func Header() []byte { return binary.LittleEndian.AppendUint32([]byte(magic), Format) }

// AppendFrame adds a frame to the image of a journal.
func AppendFrame(image, payload []byte) []byte {
	image = binary.LittleEndian.AppendUint32(image, uint32(len(payload)))
	image = binary.LittleEndian.AppendUint32(image, checksum(image[len(image)-4:]))
	image = binary.LittleEndian.AppendUint32(image, checksum(payload))
	return append(image, payload...)
}

// Frame is a payload, and the offset in the file at which it ends.
type Frame struct {
	Payload []byte
	End     int64
}

func frameAt(image []byte, at int) (Frame, bool) {
	rest := image[at:]
	if len(rest) < frameStart || checksum(rest[:4]) != binary.LittleEndian.Uint32(rest[4:]) {
		return Frame{}, false
	}
	end := frameStart + int64(binary.LittleEndian.Uint32(rest))
	if end == frameStart || end > int64(len(rest)) || checksum(rest[frameStart:end]) != binary.LittleEndian.Uint32(rest[8:]) {
		return Frame{}, false
	}
	return Frame{Payload: rest[frameStart:end], End: int64(at) + end}, true
}

// Parse returns the frames of a journal, without a torn tail. A bad frame with
// sound ones after it is damage, unless it lies in a hole that a power cut
// left: settled says, of a payload, how much of the file it proves to have
// reached the disk. If it is nil, the file was written whole, and has no holes.
func Parse(image []byte, settled func(payload []byte) int64) ([]Frame, error) {
	if len(image) < headerSize || !bytes.HasPrefix(image, []byte(magic)) {
		return nil, fmt.Errorf("%w: the journal's header is missing", ErrDamaged)
	}
	switch format := binary.LittleEndian.Uint32(image[len(magic):]); {
	case format > Format:
		return nil, fmt.Errorf("%w: it has format %d, and this one reads up to %d", ErrNewerFormat, format, Format)
	case format == 0:
		return nil, fmt.Errorf("%w: the journal has no format", ErrDamaged)
	}
	var frames []Frame
	bad := headerSize
	for frame, ok := frameAt(image, bad); ok; frame, ok = frameAt(image, bad) {
		frames, bad = append(frames, frame), int(frame.End)
	}
	// A sector that did not reach the disk again holds zeros from where the journal then ended.
	const sector = 512
	hole := bytes.HasPrefix(image[bad:], make([]byte, sector-bad%sector))
	for at := bad + 1; at < len(image); at++ {
		frame, ok := frameAt(image, at)
		if !ok {
			continue
		}
		hole = hole || bytes.Contains(image[bad:at], make([]byte, sector))
		if !hole || settled == nil || settled(frame.Payload) > int64(bad) {
			return nil, fmt.Errorf("%w: the journal is unreadable at byte %d of %d", ErrDamaged, bad, len(image))
		}
		at = int(frame.End) - 1
	}
	return frames, nil
}

// Head returns the checksum of a journal's first frame, which appending never changes.
func Head(image []byte) uint32 {
	frame, _ := frameAt(image, min(headerSize, len(image)))
	return checksum(frame.Payload)
}

// Salvage returns every sound frame of a journal, however damaged, and whether the file holds just those.
func Salvage(image []byte) (frames []Frame, whole bool) {
	whole = bytes.HasPrefix(image, Header())
	for at := 0; at < len(image); at++ {
		if frame, ok := frameAt(image, at); ok {
			frames, at = append(frames, frame), int(frame.End)-1
		} else if at >= headerSize {
			whole = false
		}
	}
	return frames, whole
}

// Writer appends to a journal. Only Sync may run beside another call.
type Writer struct {
	file      *os.File
	size      int64
	allocated int64
	buffer    []byte
}

// Open continues the journal at path after its first size bytes.
func Open(path string, size int64) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Size() != size {
		err = errors.Join(file.Truncate(size), file.Sync())
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	w := newWriter(file, size)
	// To reserve room sets the file's time, by which gc tells how long an overlay has been idle.
	_ = os.Chtimes(path, time.Time{}, info.ModTime()) // if this fails, the overlay is only kept longer
	return w, nil
}

// Create puts a whole image in the place of any journal at path. If it returns
// a writer, the image is in place, even if an error says that this may not be durable.
func Create(path string, image []byte) (*Writer, error) {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = file.Write(image)
	if err = errors.Join(err, fault.At("journal: create"), file.Sync()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		file.Close()
		_ = os.Remove(file.Name())
		return nil, err
	}
	return newWriter(file, int64(len(image))), durable.SyncDir(filepath.Dir(path))
}

func newWriter(file *os.File, size int64) *Writer {
	w := &Writer{file: file, size: size}
	_ = w.allocate(reserve) // Append tries again
	return w
}

// allocate sets space aside past the end. It fails only on a full disk: not every filesystem can do this.
func (w *Writer) allocate(length int64) error {
	err := unix.Fallocate(int(w.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, w.size, length)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return err
	}
	w.allocated = w.size + length
	return nil
}

// Size returns the journal's length.
func (w *Writer) Size() int64 { return w.size }

// Append writes one frame, or nothing. An urgent one may use the reserve.
func (w *Writer) Append(payload []byte, urgent bool) error {
	if err := fault.At("journal: append"); err != nil {
		return err
	}
	frame := AppendFrame(w.buffer[:0], payload)
	if len(frame) < reserve {
		w.buffer = frame
	}
	if need := int64(len(frame)) + reserve; w.size+need > w.allocated {
		if err := w.allocate(need + reserve); err != nil && !urgent {
			return err
		}
	}
	if _, err := host.File(w.file.Fd()).WriteAt(frame, w.size); err != nil {
		// If this fails too, the next frame overwrites the torn one.
		_ = w.file.Truncate(w.size)
		// Truncating gave the reserve away.
		w.allocated = 0
		_ = w.allocate(reserve)
		return err
	}
	w.size += int64(len(frame))
	return nil
}

// Sync makes all frames durable.
func (w *Writer) Sync() error {
	if err := fault.At("journal: sync"); err != nil {
		return err
	}
	return unix.Fdatasync(int(w.file.Fd()))
}

// Close closes the file without syncing it.
func (w *Writer) Close() error { return w.file.Close() }
