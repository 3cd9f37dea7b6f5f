// Package host is the only way to the real workspace. Every path is resolved
// beneath one directory descriptor and through no symbolic link, so nothing
// that an agent or a repository holds can lead outside.
//
// It does not guard against hard links to files elsewhere, nor against mounts
// inside the workspace, which it crosses.
package host

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Top is the path of the root itself. All other paths are relative and clean.
const Top = "."

// Join appends a name to a directory's path.
func Join(dir, name string) string {
	if dir == Top {
		return name
	}
	return dir + "/" + name
}

// Split undoes Join.
func Split(path string) (dir, name string) {
	if i := strings.LastIndexByte(path, '/'); i >= 0 {
		return path[:i], path[i+1:]
	}
	return Top, path
}

// Parent returns the directory that holds path.
func Parent(path string) string {
	dir, _ := Split(path)
	return dir
}

// Within reports whether path is dir or lies below it.
func Within(path, dir string) bool {
	return dir == Top || strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

// Root is an open workspace. It is safe for concurrent use.
type Root struct {
	path    string
	fd      int
	devices devices
	shared  func() bool // Shared, of the top
}

// Open opens the directory at an absolute path.
func Open(path string) (*Root, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	_, device, err := statDevice(fd, "")
	if err != nil {
		unix.Close(fd)
		return nil, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	r := &Root{path: path, fd: fd, devices: devices{own: device, marks: map[uint64]uint64{}}}
	r.shared = sync.OnceValue(func() bool { return r.Shared(Top) })
	return r, nil
}

// Close releases the root.
func (r *Root) Close() error { return unix.Close(r.fd) }

// Abs returns the absolute form of a path, for git and for messages.
func (r *Root) Abs(path string) string {
	if path == Top {
		return r.path
	}
	return r.path + "/" + path
}

// ProcPath returns a name for the root that holds wherever it is moved, for inotify.
func (r *Root) ProcPath() string { return "/proc/self/fd/" + strconv.Itoa(r.fd) }

// open gives ENOENT where a part of the path is not a directory: from the
// overlay's side there is then no such file.
func (r *Root) open(path string, flags int) (int, error) {
	from := r.fd
	if len(path) >= unix.PathMax {
		cut := strings.LastIndexByte(path, '/')
		if cut < 0 {
			return -1, unix.ENAMETOOLONG
		}
		parent, err := r.open(path[:cut], unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			return -1, err
		}
		defer unix.Close(parent)
		from, path = parent, path[cut+1:]
	}
	how := unix.OpenHow{
		Flags:   uint64(flags | unix.O_CLOEXEC | unix.O_NOFOLLOW),
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	}
	var fd int
	err := retry(func() (err error) {
		fd, err = unix.Openat2(from, path, &how)
		return err
	})
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		err = unix.ENOENT
	}
	return fd, err
}

func (r *Root) statAt(fd int, name string) (Stat, error) {
	st, device, err := statDevice(fd, name)
	if err == nil {
		st.Ino = r.devices.number(device, st.Ino)
	}
	return st, err
}

func absentIsZero(st Stat, err error) (Stat, error) {
	if errors.Is(err, unix.ENOENT) {
		return Stat{}, nil
	}
	return st, err
}

// Stat describes a path. Where there is no file, the result is zero and there is no error.
func (r *Root) Stat(path string) (Stat, error) {
	if !strings.Contains(path, "/") && path != ".." {
		return r.StatAt(r.fd, path)
	}
	fd, st, err := r.OpenPath(path)
	if err == nil {
		unix.Close(fd)
	}
	return absentIsZero(st, err)
}

// Glance is Stat in one system call, and so may follow a link on the way. It serves only to tell that a file is one that
// was seen before. The result is zero on any failure, and on a filesystem whose stat may lag behind its files.
func (r *Root) Glance(path string) Stat {
	st, device, err := statDevice(r.fd, path)
	if err != nil || device != r.devices.own || r.shared() {
		return Stat{}
	}
	return st
}

// StatAt is Stat for a name in an open directory.
func (r *Root) StatAt(dir int, name string) (Stat, error) { return absentIsZero(r.statAt(dir, name)) }

// OpenPath returns an O_PATH descriptor of a file of any type.
func (r *Root) OpenPath(path string) (int, Stat, error) {
	fd, err := r.open(path, unix.O_PATH)
	if err != nil {
		return -1, Stat{}, err
	}
	st, err := r.statAt(fd, "")
	if err != nil {
		unix.Close(fd)
	}
	return fd, st, err
}

// OpenFile opens a regular file for reading. Any other type gives ENXIO, at once.
func (r *Root) OpenFile(path string) (File, Stat, error) {
	fd, err := r.open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return -1, Stat{}, err
	}
	st, err := r.statAt(fd, "")
	if err == nil && !st.IsRegular() {
		err = unix.ENXIO
	}
	if err != nil {
		unix.Close(fd)
		return -1, st, err
	}
	return File(fd), st, nil
}

// ReadAll reads up to size bytes from the start.
func ReadAll(from io.ReaderAt, size int64) ([]byte, error) {
	data := make([]byte, size)
	n, err := from.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// Readlink returns a symbolic link's target.
func (r *Root) Readlink(path string) (string, error) {
	fd, err := r.open(path, unix.O_PATH)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(fd, "", target[:])
	if err != nil {
		return "", err
	}
	return string(target[:n]), nil
}

// Xattrs returns the user attributes of a regular file or directory.
func (r *Root) Xattrs(path string) (map[string]string, error) {
	fd, err := r.open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if errors.Is(err, unix.EACCES) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return File(fd).Xattrs()
}
