package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
	"golang.org/x/sys/unix"
)

// Version is a blob as one record names it.
type Version struct {
	ID          ID
	Size, Mtime int64
}

// A sum is the checksum of a blob, for as long as nothing writes to that.
type sum struct {
	Version
	crc uint32
	// checked is set once this process has seen the blob match.
	checked bool
}

// Damage says what is wrong with a blob. It is journal.ErrDamaged to the owner, and EIO to the agent.
type Damage string

// The kinds of damage.
const (
	Missing Damage = "is missing"
	Short   Damage = "is cut short"
	Altered Damage = "does not match its checksum"
)

func (d Damage) Error() string   { return "the stored content " + string(d) }
func (d Damage) Unwrap() []error { return []error{unix.EIO, journal.ErrDamaged} }

const blockSize = 64 << 10

var (
	// The table takes a fifth of a millisecond to make, which every command would pay at its start.
	castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })
	zeros      [blockSize]byte
	blocks     = sync.Pool{New: func() any { return new([blockSize]byte) }}
)

// checksum reads the first size bytes of a blob. Blocks of zeros do not count, so a hole costs nothing.
func (s *Store) checksum(id ID, size int64) (crc uint32, err error) {
	// A descriptor of its own leaves those of the blobs in use open.
	fd, err := unix.Openat(int(s.dir.Fd()), id.path(), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return 0, Missing
	}
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	buffer := blocks.Get().(*[blockSize]byte)
	defer blocks.Put(buffer)
	for at := int64(0); at < size; at += blockSize {
		block := buffer[:min(blockSize, size-at)]
		_, err := host.File(fd).ReadAt(block, at)
		switch {
		case errors.Is(err, io.EOF):
			return 0, Short
		case errors.Is(err, unix.EIO):
			return 0, Damage(fmt.Sprintf("cannot be read: %v", err))
		case err != nil:
			return 0, err
		case bytes.Equal(block, zeros[:len(block)]):
			at = max(at, nextData(fd, at, size)-blockSize)
		default:
			crc = crc32.Update(crc, castagnoli(), binary.LittleEndian.AppendUint64(nil, uint64(at)))
			crc = crc32.Update(crc, castagnoli(), block)
		}
	}
	return crc, nil
}

// nextData returns the offset of the first block from here that is no hole, or else of the last block.
func nextData(fd int, at, size int64) int64 {
	next, err := unix.Seek(fd, at, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		next = size
	}
	return min(next, size-1) / blockSize * blockSize
}

// Verify reads a blob again, and returns a Damage unless it is whole. Without a checksum, only its size is judged.
func (s *Store) Verify(id ID, size int64) error {
	if id == 0 {
		return nil
	}
	s.mu.Lock()
	known := s.sums[id]
	s.mu.Unlock()
	if known != nil && known.Size == size {
		return s.compare(known)
	}
	st, err := s.Stat(id)
	switch {
	case errors.Is(err, unix.ENOENT):
		return Missing
	case err == nil && st.Size < size:
		return Short
	}
	return err
}

// Check verifies the blob at its first use, so that damage is not copied, or given a new checksum.
func (b *Blob) Check() error {
	b.store.mu.Lock()
	known := b.store.sums[b.ID]
	due := known != nil && !known.checked
	b.store.mu.Unlock()
	if !due {
		return nil
	}
	return b.store.compare(known)
}

func (s *Store) compare(known *sum) error {
	crc, err := s.checksum(known.ID, known.Size)
	if err == nil && crc != known.crc {
		err = Altered
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sums[known.ID] != known {
		return nil // a write has begun meanwhile
	}
	known.checked = err == nil
	return err
}

// Summed reports whether a checksum is stored for this very version.
func (s *Store) Summed(version Version) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.sums[version.ID]
	return known != nil && known.Version == version
}

// Sum takes the checksum of a version, unless it is being written or is not yet durable. SaveSums stores it.
// Preconditions: no other call of Sum is under way.
func (s *Store) Sum(version Version) error {
	s.mu.Lock()
	if known := s.sums[version.ID]; known != nil && known.Size == version.Size {
		// Only its time was set. To read it again would pass over any damage.
		s.keepSumLocked(&sum{version, known.crc, known.checked})
		s.mu.Unlock()
		return nil
	}
	_, unsynced := s.unsynced[version.ID]
	busy := unsynced || s.writers[version.ID] > 0
	s.summing = version.ID
	s.mu.Unlock()
	if busy {
		return nil
	}
	crc, err := s.checksum(version.ID, version.Size)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.summing == version.ID {
		s.keepSumLocked(&sum{version, crc, true})
	}
	return err
}

func (s *Store) keepSumLocked(taken *sum) {
	s.sums[taken.ID] = taken
	s.unsaved = append(s.unsaved, taken)
}

// beginWrite takes a blob's checksum back, durably, since a power cut may keep the write and lose its record.
func (s *Store) beginWrite(id ID) error {
	s.mu.Lock()
	s.writers[id]++
	if s.summing == id {
		s.summing = 0
	}
	known := s.sums[id]
	s.mu.Unlock()
	if known == nil {
		return nil
	}
	return s.revoke(id)
}

func (s *Store) endWrite(id ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsynced[id] = struct{}{}
	s.writers[id]--
	if s.writers[id] == 0 {
		delete(s.writers, id)
	}
}
