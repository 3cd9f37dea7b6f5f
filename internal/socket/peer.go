package socket

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Peer is the process that made a connection. The zero value, a peer that could not be
// identified, is trusted with nothing.
type Peer struct {
	PID int
	// SameUser is true inside the sandbox too, which keeps the user's id.
	SameUser bool
	// SameNamespace reports that it is in our user namespace, and so in no sandbox.
	SameNamespace bool
}

var ownNamespace = sync.OnceValue(func() string {
	link, _ := os.Readlink("/proc/self/ns/user")
	return link
})

func identify(conn *net.UnixConn) (peer Peer) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return peer
	}
	_ = raw.Control(func(fd uintptr) {
		credentials, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err != nil {
			return
		}
		peer.PID, peer.SameUser = int(credentials.Pid), int(credentials.Uid) == os.Geteuid()
		// A kernel without user namespaces has no such link for either of us.
		namespace, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/user", peer.PID))
		peer.SameNamespace = namespace == ownNamespace() && stillThere(int(fd))
	})
	return peer
}

// stillThere reports that the peer has not exited, so that its pid cannot have gone to another
// process before we looked it up. Kernels before 6.5 cannot tell.
func stillThere(socket int) bool {
	process, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	if err != nil {
		return errors.Is(err, unix.ENOPROTOOPT)
	}
	defer unix.Close(process)
	return !errors.Is(unix.PidfdSendSignal(process, 0, nil, 0), unix.ESRCH)
}
