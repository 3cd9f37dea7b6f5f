package view

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
	"golang.org/x/sys/unix"
)

// MergeMax is the size of the largest file whose base is kept, and so of the largest that can be merged.
const MergeMax = 8 << 20

// SumMax is the size of the largest file that is hashed. Beyond it, any new stamp counts as a change by the owner.
const SumMax = 64 << 20

// IsText reports whether content can be merged and diffed by line, by git's test.
func IsText(data []byte) bool { return bytes.IndexByte(data[:min(len(data), 8000)], 0) < 0 }

// Content is an open regular file, of the workspace or of the store.
type Content struct {
	// File is not valid if Size is zero.
	File host.File
	Size int64
	// Host describes a workspace file as it was when opened.
	Host host.Stat

	blob *store.Blob
}

// OpenOrigin opens a file of the workspace, or the stand-in of a masked one.
func (v *View) OpenOrigin(path string) (*Content, error) {
	file, st, err := v.Host.OpenFile(path)
	if err != nil {
		return nil, err
	}
	content := &Content{File: file, Size: st.Size, Host: st}
	if _, show := v.Policy.Masked(path); show != nil {
		return mask(path, content, show)
	}
	return content, nil
}

// OpenBlob opens stored content.
func (v *View) OpenBlob(id store.ID, size int64) (*Content, error) {
	if id == 0 {
		return &Content{}, nil
	}
	blob, err := v.Store.Get(id)
	if err != nil {
		return nil, err
	}
	return &Content{File: blob.File, Size: size, blob: blob}, nil
}

// Open opens a regular file of the view. Policy is the caller's to check.
func (v *View) Open(place *Place) (*Content, error) {
	if place.Backed() {
		return v.OpenOrigin(place.Origin)
	}
	return v.OpenBlob(place.Inode.Blob, place.Inode.Size)
}

// Close releases the content.
func (c *Content) Close() error {
	switch {
	case c.blob != nil:
		return c.blob.Close()
	case c.Host.Exists():
		return c.File.Close()
	}
	return nil
}

// Check returns an error if stored content does not match its checksum.
func (c *Content) Check() error {
	if c.blob == nil {
		return nil
	}
	return c.blob.Check()
}

// ReadAt implements io.ReaderAt. The recorded size rules: a kill can leave a
// blob longer than its record, and a power cut shorter.
func (c *Content) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.Check(); err != nil {
		return 0, err
	}
	want := p[:max(0, min(int64(len(p)), c.Size-offset))]
	n, err := c.File.ReadAt(want, offset)
	if errors.Is(err, io.EOF) && c.blob != nil {
		clear(want[n:])
		n, err = len(want), nil
	}
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// Bytes returns the whole content.
func (c *Content) Bytes() ([]byte, error) { return host.ReadAll(c, c.Size) }

// Sum returns the content's SHA-256.
func (c *Content) Sum() (string, error) {
	hash := sha256.New()
	_, err := io.CopyBuffer(hash, io.NewSectionReader(c, 0, c.Size), make([]byte, max(1, min(c.Size, 256<<10))))
	return string(hash.Sum(nil)), err
}

// Sum returns the SHA-256 of data, in the form that bases hold.
func Sum(data []byte) string {
	sum := sha256.Sum256(data)
	return string(sum[:])
}

// CopyTo fills an empty file with the first size bytes.
func (c *Content) CopyTo(file host.File, size int64) error {
	if size == 0 {
		return nil
	}
	if err := c.Check(); err != nil {
		return err
	}
	return host.Copy(file, c.File, size)
}

// ReadFile returns the content of the regular file at a path of the view.
func (v *View) ReadFile(path string, limit int64) ([]byte, error) {
	place, err := v.Find(path)
	if err != nil {
		return nil, err
	}
	return v.Read(&place, limit)
}

// Read returns a regular file's content, or EFBIG past the limit.
func (v *View) Read(place *Place, limit int64) ([]byte, error) {
	if place.Type() != unix.S_IFREG {
		return nil, unix.ENXIO
	}
	content, err := v.Open(place)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if content.Size > limit {
		return nil, unix.EFBIG
	}
	return content.Bytes()
}

// Readlink returns a symbolic link's target.
func (v *View) Readlink(place *Place) (string, error) {
	switch {
	case place.Type() != unix.S_IFLNK:
		return "", unix.EINVAL
	case place.Backed():
		return v.Host.Readlink(place.Origin)
	}
	return place.Inode.Target, nil
}

// Xattrs returns a place's user attributes, which the caller must not change.
func (v *View) Xattrs(place *Place) (map[string]string, error) {
	switch kind := place.Type(); {
	case place.Inode.Owns(state.OwnXattrs):
		return place.Inode.Xattrs, nil
	case place.Host.Exists() && (kind == unix.S_IFREG || kind == unix.S_IFDIR):
		return v.Host.Xattrs(place.Origin)
	}
	return nil, nil
}
