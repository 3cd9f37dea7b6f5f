package change

import (
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// racy is how close to a file's last change a stamp must have been taken to miss the next.
const racy = int64(20 * time.Millisecond)

// ErrNoText says that a content is not text of a size that can be merged, or that its bytes were not kept.
var ErrNoText = errors.New("not text")

// Content is one version of a file, and implements merge.Content. It reads no more than it is asked to.
type Content struct {
	Size int64
	// Target is a symbolic link's.
	Target string
	// Place is the file of the view or the workspace that holds it, and Base the record. Either may be nil.
	Place *view.Place
	Base  *state.Base
	// Stamp, unless zero, is that of a workspace file that had exactly this content.
	Stamp host.Stamp

	kind uint32
	// open is nil if the bytes are in data, or were not kept.
	open     func() (*view.Content, error)
	data     []byte
	sum      string
	includes []merge.Content
	pieces   map[uint64]int
}

// ContentOf returns a file's content, or nil.
func ContentOf(file merge.File) *Content {
	content, _ := file.Content.(*Content)
	return content
}

// NewText returns a content that is held in memory.
func NewText(text []byte) *Content {
	return &Content{kind: unix.S_IFREG, Size: int64(len(text)), data: append([]byte{}, text...)}
}

// ContentAt returns the content of a file of the view, or of the workspace.
func ContentAt(v *view.View, place *view.Place) (c *Content, err error) {
	c = &Content{kind: place.Type(), Place: place, open: func() (*view.Content, error) { return v.Open(place) }}
	if place.Backed() {
		c.Size, c.Stamp = place.Host.Size, place.Host.Stamp
	} else {
		c.Size = place.Inode.Size
	}
	if c.kind == unix.S_IFLNK {
		c.Target, err = v.Readlink(place)
	}
	return c, err
}

// baseContent returns the content of a base, given what its path holds now.
func baseContent(v *view.View, base *state.Base, now *Content) *Content {
	c := &Content{kind: base.Type(), Size: base.Size, Target: base.Target, Base: base, sum: base.Sum}
	// A text from a snapshot is compared by its bytes, so that damage to the snapshot's copy never lands.
	fromCopy := base.Is(state.Kept) && v.Frozen() != nil
	if base.Sum == "" || base.Since-base.Ctime > racy && !fromCopy {
		c.Stamp = base.Stamp
	}
	if base.Is(state.Kept) {
		c.open = func() (*view.Content, error) { return v.OpenBlob(base.Blob, base.Size) }
	} else if now != nil && c.Same(now) {
		c.open = now.open
	}
	return c
}

// Real returns the place of a workspace file, as if nothing overrode it.
func Real(path string, st host.Stat) *view.Place {
	return &view.Place{Path: path, Origin: path, Host: st}
}

// IsReal reports whether the content is a workspace file's, which a rename can bring elsewhere.
func (c *Content) IsReal() bool { return c.Place != nil && c.Place.Backed() }

// IsKept reports whether the content can still be read.
func (c *Content) IsKept() bool { return c.kind != unix.S_IFREG || c.open != nil || c.data != nil }

// Includes implements merge.Content.
func (c *Content) Includes() []merge.Content { return c.includes }

// Same implements merge.Content.
func (c *Content) Same(content merge.Content) bool {
	other := content.(*Content)
	switch {
	case c.kind != other.kind:
		return false
	case c.kind != unix.S_IFREG:
		return c.Target == other.Target
	case c.Size != other.Size:
		return false
	case c.Size == 0 || c.Stamp.Exists() && c.Stamp == other.Stamp:
		return true
	case c.Size > view.MergeMax && c.sum == "" && other.sum == "":
		return c.sameBytes(other) // most differ early, and a sum would read all
	}
	return c.Sum() != "" && c.Sum() == other.Sum()
}

// Sum returns the content's SHA-256, or the empty string if that cannot be known.
func (c *Content) Sum() string {
	if c.sum == "" && c.data != nil {
		c.sum = view.Sum(c.data)
	}
	if c.sum == "" {
		_ = c.read(func(file *view.Content) error {
			sum, err := file.Sum()
			if err == nil {
				c.sum = sum
			}
			return err
		})
	}
	return c.sum
}

func (c *Content) read(use func(*view.Content) error) error {
	if c.open == nil || c.kind != unix.S_IFREG {
		return ErrNoText
	}
	file, err := c.open()
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

func (c *Content) sameBytes(other *Content) (same bool) {
	_ = c.read(func(a *view.Content) error {
		return other.read(func(b *view.Content) error {
			same = equal(a, b)
			return nil
		})
	})
	return same
}

func equal(a, b *view.Content) bool {
	const step = 256 << 10
	left, right := make([]byte, step), make([]byte, step)
	for at := int64(0); at < a.Size; at += step {
		n, aErr := a.ReadAt(left, at)
		m, bErr := b.ReadAt(right, at)
		if failed(aErr) || failed(bErr) || !bytes.Equal(left[:n], right[:m]) {
			return false
		}
	}
	return a.Size == b.Size
}

func failed(err error) bool { return err != nil && !errors.Is(err, io.EOF) }

// Bytes returns the whole content, or EFBIG past the limit.
func (c *Content) Bytes(limit int64) (data []byte, err error) {
	switch {
	case c.data != nil:
		return c.data, nil
	case c.Size > limit:
		return nil, unix.EFBIG
	}
	err = c.read(func(file *view.Content) error {
		data, err = host.ReadAll(file, c.Size)
		return err
	})
	return data, err
}

// Text returns the content, or ErrNoText. From then on those bytes are the content, though its file may change.
func (c *Content) Text() ([]byte, error) {
	data, err := c.Bytes(view.MergeMax)
	gone := errors.Is(err, unix.ENOENT) && c.IsReal()
	if gone || errors.Is(err, unix.EFBIG) || err == nil && !view.IsText(data) {
		return nil, ErrNoText
	}
	if err == nil {
		c.data = data
	}
	return data, err
}

// Forget frees what Text has read, if that can be read again.
func (c *Content) Forget() {
	if c.open != nil {
		c.data = nil
	}
}

// CopyTo fills an empty file.
func (c *Content) CopyTo(file host.File) error {
	if c.data != nil {
		_, err := file.WriteAt(c.data, 0)
		return err
	}
	return c.read(func(from *view.Content) error { return from.CopyTo(file, c.Size) })
}

// Resembles implements merge.Content, by git's measure of a rename: half of the source is found here.
func (c *Content) Resembles(source merge.Content) bool {
	from := source.(*Content)
	if from.kind != unix.S_IFREG {
		return c.Same(from)
	}
	if from.Size == 0 || c.Size < from.Size/2 {
		return false
	}
	if from.Size > view.MergeMax {
		return true // too large to tell, and keeping a file is the smaller harm
	}
	shared := 0
	for piece, size := range from.cut() {
		shared += min(size, c.cut()[piece])
	}
	return 2*int64(shared) >= from.Size
}

var seed = maphash.MakeSeed()

// cut maps the hashes of the content's lines, cut to 64 bytes, to how many bytes they make up.
func (c *Content) cut() map[uint64]int {
	if c.pieces != nil {
		return c.pieces
	}
	c.pieces = map[uint64]int{}
	data, _ := c.Bytes(2 * view.MergeMax) // what cannot be read resembles nothing
	for line := range bytes.Lines(data) {
		for len(line) > 0 {
			piece := line[:min(len(line), 64)]
			c.pieces[maphash.Bytes(seed, bytes.TrimRight(piece, "\r\n"))] += len(piece)
			line = line[len(piece):]
		}
	}
	return c.pieces
}
