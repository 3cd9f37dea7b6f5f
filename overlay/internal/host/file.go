package host

import (
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// File is a bare descriptor. An os.File would cost a finalizer and two more system calls.
type File int

// Close releases the descriptor.
func (f File) Close() error { return unix.Close(int(f)) }

// ReadAt implements io.ReaderAt.
func (f File) ReadAt(p []byte, offset int64) (done int, err error) {
	for done < len(p) {
		n, err := unix.Pread(int(f), p[done:], offset+int64(done))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return done, err
		case n == 0:
			return done, io.EOF
		default:
			done += n
		}
	}
	return done, nil
}

// WriteAt implements io.WriterAt.
func (f File) WriteAt(p []byte, offset int64) (done int, err error) {
	for done < len(p) {
		n, err := unix.Pwrite(int(f), p[done:], offset+int64(done))
		if err != nil && !errors.Is(err, unix.EINTR) {
			return done, err
		}
		done += max(n, 0)
	}
	return done, nil
}

// StampNextWrite makes the next write through a shared mapping give the file a new time. The kernel does that only
// for a clean page, so this starts to write the dirty ones back. It has no effect on tmpfs or overlayfs.
func (f File) StampNextWrite() error {
	return unix.SyncFileRange(int(f), 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE|unix.SYNC_FILE_RANGE_WRITE)
}

// XattrPrefix starts the name of every extended attribute that the overlay carries.
const XattrPrefix = "user."

// Xattrs returns the file's user attributes.
func (f File) Xattrs() (map[string]string, error) {
	size, err := unix.Flistxattr(int(f), nil)
	if errors.Is(err, unix.ENOTSUP) || err == nil && size == 0 {
		return nil, nil
	}
	buffer := make([]byte, 64<<10) // XATTR_LIST_MAX and XATTR_SIZE_MAX
	if size, err = unix.Flistxattr(int(f), buffer); err != nil {
		return nil, err
	}
	attrs := map[string]string{}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if !strings.HasPrefix(name, XattrPrefix) {
			continue
		}
		if size, err := unix.Fgetxattr(int(f), name, buffer); err == nil {
			attrs[name] = string(buffer[:size])
		}
	}
	return attrs, nil
}

// Copy fills an empty file with the first size bytes of another, and keeps holes.
func Copy(to, from File, size int64) error {
	// A file this small has no hole worth four more system calls.
	const small = 64 << 10
	if size <= small {
		if done, err := copyRange(to, from, 0, size); err != nil || done == size {
			return err
		}
	} else if unix.IoctlFileClone(int(to), int(from)) != nil {
		if err := copyData(to, from, size); err != nil {
			return err
		}
	}
	return unix.Ftruncate(int(to), size)
}

func copyData(to, from File, size int64) error {
	for at := int64(0); at < size; {
		start, err := unix.Seek(int(from), at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		}
		end := size
		if err != nil {
			start = at
		} else if hole, err := unix.Seek(int(from), start, unix.SEEK_HOLE); err == nil {
			end = min(hole, size)
		}
		if at, err = copyRange(to, from, start, end); err != nil || at < end {
			return err
		}
	}
	return nil
}

// copyRange returns the offset that it reached, short of end if the source is.
func copyRange(to, from File, at, end int64) (int64, error) {
	for at < end {
		in, out := at, at
		n, err := unix.CopyFileRange(int(from), &in, int(to), &out, int(min(end-at, 1<<30)), 0)
		if err != nil {
			// Between filesystems the kernel refuses. A real fault shows again below.
			n, err := io.Copy(io.NewOffsetWriter(to, at), io.NewSectionReader(from, at, end-at))
			return at + n, err
		}
		if n == 0 {
			break
		}
		at += int64(n)
	}
	return at, nil
}

// Lock takes an exclusive lock on a file of the state directory, until the result is closed.
// Unless it may wait, a lock that another holds gives EWOULDBLOCK.
func Lock(path string, wait bool) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	how := unix.LOCK_EX
	if !wait {
		how |= unix.LOCK_NB
	}
	if err := retry(func() error { return unix.Flock(int(file.Fd()), how) }); err != nil {
		file.Close()
		return nil, err
	}
	return lock{file}, nil
}

type lock struct{ file *os.File }

// Close unlocks first: a child between fork and exec shares the descriptor.
func (l lock) Close() error {
	return errors.Join(unix.Flock(int(l.file.Fd()), unix.LOCK_UN), l.file.Close())
}
