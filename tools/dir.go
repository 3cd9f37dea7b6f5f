package tools

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"
)

// Dir is an afero.Fs over a real folder. No name and no symbolic link leads
// out of it, even while another process moves things about. Writes go straight
// to the folder: there is no policy, no review and no undo. Like [os.Root], it
// does not stop at mount points.
type Dir struct {
	root  *os.Root
	top   *os.File // the folder again, for openat2
	paths []string
}

var _ afero.Symlinker = (*Dir)(nil)

// OpenDir opens a folder. Close it after use.
func OpenDir(path string) (*Dir, error) {
	given, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(given)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(resolved)
	if err != nil {
		return nil, err
	}
	top, err := root.Open(".")
	if err != nil {
		root.Close()
		return nil, err
	}
	return &Dir{root: root, top: top, paths: []string{resolved, given}}, nil
}

// Close releases the folder.
func (d *Dir) Close() error { return errors.Join(d.top.Close(), d.root.Close()) }

// Paths returns the absolute paths that name the folder, for [Options] or a [Root].
func (d *Dir) Paths() []string { return append([]string(nil), d.paths...) }

// Name returns the folder's real path.
func (d *Dir) Name() string { return d.paths[0] }

// beneath takes a leading slash for the top of the folder.
func beneath(name string) string {
	if name = strings.TrimLeft(name, "/"); name == "" {
		return "."
	}
	return name
}

// OpenFile is like [os.OpenFile], but never waits for the other end of a FIFO.
func (d *Dir) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	// os.Root makes a system call for each part of a path, which doubles the
	// time of a search. It is left with links, old kernels, and the wording of errors.
	if flag&^unix.O_DIRECTORY == os.O_RDONLY {
		fd, err := unix.Openat2(int(d.top.Fd()), beneath(name), &unix.OpenHow{
			Flags: uint64(flag | unix.O_CLOEXEC | unix.O_NONBLOCK | unix.O_NOCTTY), Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
		})
		if err == nil {
			return os.NewFile(uintptr(fd), filepath.Join(d.Name(), name)), nil
		}
	}
	file, err := d.root.OpenFile(beneath(name), flag|unix.O_NONBLOCK, perm.Perm())
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Open is like [os.Open].
func (d *Dir) Open(name string) (afero.File, error) { return d.OpenFile(name, os.O_RDONLY, 0) }

// Create is like [os.Create].
func (d *Dir) Create(name string) (afero.File, error) {
	return d.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

// Mkdir is like [os.Mkdir].
func (d *Dir) Mkdir(name string, perm fs.FileMode) error {
	return d.root.Mkdir(beneath(name), perm.Perm())
}

// MkdirAll is like [os.MkdirAll].
func (d *Dir) MkdirAll(name string, perm fs.FileMode) error {
	return d.root.MkdirAll(beneath(name), perm.Perm())
}

// Remove is like [os.Remove].
func (d *Dir) Remove(name string) error { return d.root.Remove(beneath(name)) }

// RemoveAll is like [os.RemoveAll].
func (d *Dir) RemoveAll(name string) error { return d.root.RemoveAll(beneath(name)) }

// Rename is like [os.Rename].
func (d *Dir) Rename(from, to string) error { return d.root.Rename(beneath(from), beneath(to)) }

// Stat is like [os.Stat].
func (d *Dir) Stat(name string) (fs.FileInfo, error) { return d.root.Stat(beneath(name)) }

// Chmod is like [os.Chmod].
func (d *Dir) Chmod(name string, mode fs.FileMode) error { return d.root.Chmod(beneath(name), mode) }

// Chown is like [os.Chown].
func (d *Dir) Chown(name string, uid, gid int) error { return d.root.Chown(beneath(name), uid, gid) }

// Chtimes is like [os.Chtimes].
func (d *Dir) Chtimes(name string, accessed, modified time.Time) error {
	return d.root.Chtimes(beneath(name), accessed, modified)
}

// LstatIfPossible is like [os.Lstat]. It is always possible.
func (d *Dir) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	info, err := d.root.Lstat(beneath(name))
	return info, true, err
}

// SymlinkIfPossible is like [os.Symlink].
func (d *Dir) SymlinkIfPossible(target, name string) error {
	return d.root.Symlink(target, beneath(name))
}

// ReadlinkIfPossible is like [os.Readlink].
func (d *Dir) ReadlinkIfPossible(name string) (string, error) { return d.root.Readlink(beneath(name)) }
