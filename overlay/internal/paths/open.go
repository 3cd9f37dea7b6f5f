package paths

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/spf13/afero"
	"golang.org/x/sys/unix"
)

// Create implements afero.Fs.
func (f *Fs) Create(name string) (afero.File, error) {
	return f.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

// Open implements afero.Fs.
func (f *Fs) Open(name string) (afero.File, error) { return f.OpenFile(name, os.O_RDONLY, 0) }

// Peek is Open for reading that does not count as the agent having seen the file.
func (f *Fs) Peek(name string) (afero.File, error) {
	return f.open(&file{fs: f, name: name, peek: true}, 0)
}

// Version changes whenever what Peek reads does, or is zero.
func (f *Fs) Version(name string) uint64 {
	if !plain(name) {
		return 0
	}
	return f.tree.UntouchedVersion(name)
}

// OpenFile implements afero.Fs.
func (f *Fs) OpenFile(name string, flags int, perm fs.FileMode) (afero.File, error) {
	return f.open(&file{fs: f, name: name, flags: flags}, perm)
}

func (f *Fs) open(opened *file, perm fs.FileMode) (afero.File, error) {
	name := opened.name
	if opened.flags&^(unix.O_NONBLOCK|unix.O_CLOEXEC) == os.O_RDONLY && plain(name) {
		if opened.content = f.tree.OpenUntouched(f.caller, name, opened.peek); opened.content != nil {
			return opened, nil
		}
	}
	err := retryStale(func() error {
		opened.Close()
		return opened.open(perm)
	})
	if err != nil {
		opened.Close()
		return nil, pathError("open", name, err)
	}
	return opened, nil
}

// staleTries bounds the tries of a call by name. Each stale one means that another verb has just rewritten the file.
const staleTries = 4

// retryStale looks a name up again if its file was replaced before the call reached it, as the kernel does.
func retryStale(byName func() error) (err error) {
	for range staleTries {
		err = byName()
		if !errors.Is(err, unix.ESTALE) {
			break
		}
	}
	return err
}

// plain reports whether a path is relative and clean.
func plain(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." {
			return false
		}
	}
	return true
}

func (f *file) open(perm fs.FileMode) error {
	t, c := f.fs.tree, f.fs.caller
	exclusive := f.flags&(os.O_CREATE|os.O_EXCL) == os.O_CREATE|os.O_EXCL
	place, st, err := f.fs.resolve(f.name, !exclusive && f.flags&unix.O_NOFOLLOW == 0)
	if errors.Is(err, unix.ENOENT) && place.Path != "" && f.flags&os.O_CREATE != 0 {
		attr, err := f.fs.create(place.Path, tree.NewFile{Mode: unix.S_IFREG | unixMode(perm)&^umask})
		if errors.Is(err, unix.EEXIST) && !exclusive {
			f.flags &^= os.O_CREATE // another caller was quicker
			return f.open(perm)
		}
		f.node = attr.Node
		return err
	}
	switch {
	case err != nil:
		return err
	case exclusive:
		return unix.EEXIST
	case st.IsDir() && f.writable():
		return unix.EISDIR
	case st.IsDir():
		f.dir = &directory{path: place.Path, opened: place}
		return f.fs.may(st, 4)
	case f.flags&unix.O_DIRECTORY != 0:
		return unix.ENOTDIR
	case st.IsSymlink():
		return unix.ELOOP
	case !st.IsRegular():
		return unix.ENXIO
	}
	if f.peek {
		// A peek is no attempt by the agent: its refusal is not reported, and asks for no approval.
		if read, _, _ := f.fs.Rights(place.Path); !read {
			return unix.EACCES
		}
	}
	attr, err := t.Find(c, place.Path)
	if err != nil {
		return err
	}
	f.node = attr.Node
	if err := t.Access(c, f.node, f.flags); err != nil {
		return err
	}
	if err := f.fs.may(st, [...]uint32{4, 2, 6, 6}[f.flags&unix.O_ACCMODE]); err != nil {
		return err
	}
	if f.flags&os.O_TRUNC != 0 && f.writable() {
		return f.truncate(0)
	}
	return nil
}
