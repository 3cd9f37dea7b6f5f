package host

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"

	"golang.org/x/sys/unix"
)

// Dir is a directory held open for several operations. It follows the
// directory through renames, so it is never kept beyond one piece of work.
type Dir struct {
	root *Root
	// FD is an O_PATH descriptor.
	FD int
}

// OpenDir opens a directory.
func (r *Root) OpenDir(path string) (*Dir, error) {
	fd, err := r.open(path, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return &Dir{root: r, FD: fd}, nil
}

// Close releases the directory.
func (d *Dir) Close() error { return unix.Close(d.FD) }

// Stat is Root.Stat for one name in the directory.
func (d *Dir) Stat(name string) (Stat, error) { return d.root.StatAt(d.FD, name) }

// Shared reports whether a directory is on a filesystem that others can change without this kernel's knowing.
func (r *Root) Shared(path string) bool {
	dir, err := r.OpenDir(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	var st unix.Statfs_t
	if unix.Fstatfs(dir.FD, &st) != nil {
		return false
	}
	switch uint32(st.Type) {
	// FUSE stands for virtiofs too.
	case unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC, unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC:
		return true
	}
	return false
}

// Entry is a name in a directory.
type Entry struct {
	Name string
	Type uint32 // the S_IFMT bits
}

var direntBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// List returns a directory's entries in no order, and none where there is no directory.
func (r *Root) List(path string) ([]Entry, error) {
	fd, err := r.open(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if errors.Is(err, unix.ENOENT) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	buffer := direntBuffers.Get().(*[32 << 10]byte)
	defer direntBuffers.Put(buffer)
	var entries []Entry
	for {
		var n int
		err := retry(func() (err error) {
			n, err = unix.Getdents(fd, buffer[:])
			return err
		})
		if errors.Is(err, unix.ENOENT) || err == nil && n == 0 {
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		entries = appendDirents(entries, fd, buffer[:n])
	}
}

// appendDirents parses records of struct linux_dirent64; see getdents(2).
func appendDirents(entries []Entry, fd int, records []byte) []Entry {
	for len(records) > 0 {
		record := records[:binary.NativeEndian.Uint16(records[16:])]
		records = records[len(record):]
		name, _, _ := bytes.Cut(record[19:], []byte{0})
		entry := Entry{Name: string(name), Type: uint32(record[18]) << 12}
		if entry.Name == "." || entry.Name == ".." {
			continue
		}
		if record[18] == unix.DT_UNKNOWN {
			st, err := StatAt(fd, entry.Name)
			if err != nil {
				continue
			}
			entry.Type = st.Type()
		}
		entries = append(entries, entry)
	}
	return entries
}
