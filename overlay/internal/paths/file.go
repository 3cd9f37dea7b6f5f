package paths

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// A file is open in one of three ways, and in none once it is closed. Only ReadAt and WriteAt are safe for concurrent use.
type file struct {
	fs     *Fs
	name   string
	flags  int
	peek   bool
	offset int64

	node    tree.NodeID
	content *view.Content // an untouched file, open for reading
	dir     *directory
}

type directory struct {
	path   string
	opened view.Place // as it was then
	listed bool
	rest   []host.Entry
}

func (f *file) writable() bool { return f.flags&unix.O_ACCMODE != os.O_RDONLY }
func (f *file) closed() bool   { return f.node == 0 && f.content == nil && f.dir == nil }

func (f *file) Name() string { return f.name }

func (f *file) Close() error {
	switch {
	case f.closed():
		return pathError("close", f.name, fs.ErrClosed)
	case f.content != nil:
		f.content.Close()
	case f.node != 0:
		f.fs.tree.Forget(f.fs.caller, f.node, 1)
	}
	f.node, f.content, f.dir = 0, nil, nil
	return nil
}

func (f *file) usable(write bool) error {
	switch {
	case f.closed():
		return fs.ErrClosed
	case f.dir != nil:
		return unix.EISDIR
	case write && !f.writable() || !write && f.flags&unix.O_ACCMODE == os.O_WRONLY:
		return unix.EBADF
	}
	return nil
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	content, err := f.content, f.usable(false)
	if err == nil && offset < 0 {
		err = unix.EINVAL
	}
	if err == nil && content == nil {
		if content, err = f.fs.tree.Open(f.fs.caller, f.node, f.peek); err == nil {
			defer content.Close()
		}
	}
	n := 0
	if err == nil {
		n, err = content.ReadAt(p, offset)
	}
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, pathError("read", f.name, err)
}

func (f *file) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	if f.offset += int64(n); n > 0 && errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	err := f.usable(true)
	if err == nil && offset < 0 {
		err = unix.EINVAL
	}
	if err == nil && len(p) > 0 {
		write := tree.Write{Data: p, Offset: offset, Append: f.flags&os.O_APPEND != 0, DropSetID: f.fs.caller.UID != 0}
		err = f.fs.tree.Write(f.fs.caller, f.node, write)
		f.fs.tree.Settle(f.fs.caller)
	}
	if err != nil {
		return 0, pathError("write", f.name, err)
	}
	return len(p), nil
}

func (f *file) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.offset)
	f.offset += int64(n)
	if err == nil && f.flags&os.O_APPEND != 0 {
		// The bytes are written even if this fails, as it can once they follow a rewritten file.
		_, _ = f.Seek(0, io.SeekEnd)
	}
	return n, err
}

func (f *file) WriteString(s string) (int, error) { return f.Write([]byte(s)) }

func (f *file) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += f.offset
	case io.SeekEnd:
		info, err := f.Stat()
		if err != nil {
			return 0, err
		}
		offset += info.Size()
	}
	if offset < 0 {
		return 0, pathError("seek", f.name, unix.EINVAL)
	}
	if f.offset = offset; f.dir != nil {
		f.dir.listed = false
	}
	return offset, nil
}

func (f *file) truncate(size int64) error {
	defer f.fs.tree.Settle(f.fs.caller)
	_, err := f.fs.tree.SetAttr(f.fs.caller, f.node, tree.SetAttr{Size: &size, DropSetID: f.fs.caller.UID != 0})
	return err
}

func (f *file) Truncate(size int64) error {
	err := f.usable(true)
	if err == nil {
		err = f.truncate(size)
	}
	return pathError("truncate", f.name, err)
}

func (f *file) Sync() error { return pathError("sync", f.name, f.fs.tree.Sync()) }

func (f *file) Stat() (fs.FileInfo, error) {
	switch {
	case f.closed():
		return nil, pathError("stat", f.name, fs.ErrClosed)
	case f.content != nil:
		return newInfo(f.name, f.content.Host), nil
	case f.dir != nil:
		return f.fs.Stat(f.dir.path)
	}
	attr, err := f.fs.tree.GetAttr(f.fs.caller, f.node)
	if err != nil {
		return nil, pathError("stat", f.name, err)
	}
	return newInfo(f.name, attr.Stat), nil
}

// Version is what Fs.Version gave for this very file when it was opened, or zero. Any later write changes that.
func (f *file) Version() uint64 {
	if f.content == nil {
		return 0
	}
	if !f.content.Host.Still && f.content.File.StampNextWrite() != nil {
		return 0
	}
	return f.content.Host.Hash()
}

// ReadDir is os.File's, in order of name.
func (f *file) ReadDir(count int) ([]fs.DirEntry, error) {
	dir := f.dir
	if dir == nil {
		return nil, pathError("readdir", f.name, unix.ENOTDIR)
	}
	if !dir.listed {
		var err error
		if dir.rest, err = f.fs.list(dir.path, &dir.opened); err != nil {
			return nil, pathError("readdir", f.name, err)
		}
		slices.SortFunc(dir.rest, func(a, b host.Entry) int { return strings.Compare(a.Name, b.Name) })
		dir.listed = true
	}
	if count > 0 && len(dir.rest) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(dir.rest) {
		count = len(dir.rest)
	}
	entries, backing := make([]fs.DirEntry, count), make([]dirEntry, count)
	for i, entry := range dir.rest[:count] {
		backing[i] = dirEntry{f.fs, dir.path, entry}
		entries[i] = &backing[i]
	}
	dir.rest = dir.rest[count:]
	return entries, nil
}

func (f *file) Readdir(count int) ([]fs.FileInfo, error) {
	entries, err := f.ReadDir(count)
	infos := make([]fs.FileInfo, 0, len(entries))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return infos, err
		}
	}
	return infos, err
}

func (f *file) Readdirnames(count int) ([]string, error) {
	entries, err := f.ReadDir(count)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}
