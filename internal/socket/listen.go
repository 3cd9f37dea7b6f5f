// Package socket listens on unix sockets for the user alone, and knows who is at the other end.
package socket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxPath is the longest path that fits a socket address.
const maxPath = len(unix.RawSockaddrUnix{}.Path) - 1

// Listener is a socket of mode 0600. Its connections are of type *Conn.
type Listener struct {
	*net.UnixListener
	path  string
	bound fs.FileInfo
	conns conns
}

// Listen makes a socket at a path of any length. It replaces a socket on which nobody listens,
// and nothing else.
func Listen(path string) (*Listener, error) {
	address := path
	if len(path) > maxPath {
		dir, err := os.Open(filepath.Dir(path))
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		address = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
	}
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
		if conn, err := net.Dial("unix", address); err == nil {
			conn.Close()
		} else if errors.Is(err, unix.ECONNREFUSED) {
			_ = os.Remove(path) // if it stays, bind says so
		}
	}
	// Linux gives the file the mode of the unbound socket, so it is never open to others.
	private := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		return errors.Join(raw.Control(func(fd uintptr) { err = unix.Fchmod(int(fd), 0o600) }), err)
	}}
	listener, err := private.Listen(context.Background(), "unix", address)
	if errno := unix.Errno(0); errors.As(err, &errno) {
		err = &fs.PathError{Op: "listen on", Path: path, Err: errno}
	}
	if err != nil {
		return nil, err
	}
	l := &Listener{UnixListener: listener.(*net.UnixListener), path: path}
	l.SetUnlinkOnClose(false)
	l.bound, _ = os.Lstat(path)
	return l, nil
}

// Unlink removes the socket's name, unless that has become another's. Connections already made
// can still be accepted.
func (l *Listener) Unlink() {
	if info, err := os.Lstat(l.path); err == nil && os.SameFile(info, l.bound) {
		_ = os.Remove(l.path) // the next Listen replaces one that stays
	}
}

// Shorten returns a path to dir by which any program can reach the sockets in it. If their paths
// would not fit a socket address, that is a link named id in the user's runtime folder, which
// remove takes away again.
func Shorten(dir, id string) (short string, remove func()) {
	const room = len("/agent-4294967295.sock")
	if len(dir)+room <= maxPath {
		return dir, func() {}
	}
	for _, links := range []string{filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "agentfs"), fmt.Sprint("/tmp/agentfs-", os.Geteuid())} {
		link := filepath.Join(links, id)
		if !filepath.IsAbs(link) || len(link)+room > maxPath || !makePrivate(links) {
			continue
		}
		_ = os.Remove(link)
		if os.Symlink(dir, link) == nil {
			return link, func() { _ = os.Remove(link) }
		}
	}
	return dir, func() {}
}

// makePrivate makes a folder, and reports whether it is this user's alone. In /tmp, another
// user may have made it first.
func makePrivate(dir string) bool {
	_ = os.Mkdir(dir, 0o700)
	var info unix.Stat_t
	return unix.Lstat(dir, &info) == nil && info.Mode == unix.S_IFDIR|0o700 && int(info.Uid) == os.Geteuid()
}
