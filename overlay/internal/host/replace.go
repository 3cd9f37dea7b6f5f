package host

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Replaced reports whether another directory is now at the root's path. Its inode number tells,
// since the root's descriptor keeps the old one from being used again.
func (r *Root) Replaced() bool {
	var opened, now unix.Stat_t
	if unix.Fstat(r.fd, &opened) != nil || unix.Lstat(r.path, &now) != nil {
		return false
	}
	return now.Mode&unix.S_IFMT == unix.S_IFDIR && (now.Dev != opened.Dev || now.Ino != opened.Ino)
}

// Reopen makes the root the directory that is now at its path. The descriptor keeps its number,
// so a call that is under way finds one directory or the other, and ProcPath stays true.
func (r *Root) Reopen() error {
	fd, err := unix.Open(r.path, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil // it has gone again
	}
	if err != nil {
		return &os.PathError{Op: "open", Path: r.path, Err: err}
	}
	defer unix.Close(fd)
	return unix.Dup3(fd, r.fd, unix.O_CLOEXEC)
}
