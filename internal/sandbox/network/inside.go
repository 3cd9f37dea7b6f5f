package network

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
)

// insideTimeout is for a server of the sandbox whose backlog is full.
const insideTimeout = 10 * time.Second

// inside listens and dials in the sandbox's network.
type inside struct{ *jail.Namespace }

// adopt puts a socket of the sandbox in the place of one that package net has made and not yet used.
func (in inside) adopt(network, _ string, raw syscall.RawConn) error {
	socket, err := in.Socket(network)
	if err != nil {
		return err
	}
	defer socket.Close()
	closed := raw.Control(func(fd uintptr) {
		if err = unix.Dup3(int(socket.Fd()), int(fd), unix.O_CLOEXEC); err == nil {
			err = unix.SetNonblock(int(fd), true)
		}
	})
	return errors.Join(closed, err)
}

func (in inside) listen(ctx context.Context, at netip.AddrPort) (net.Listener, error) {
	config := net.ListenConfig{Control: in.adopt}
	config.SetMultipathTCP(false)
	return config.Listen(ctx, "tcp", at.String())
}

func (in inside) listenUDP(ctx context.Context, at netip.AddrPort) (net.PacketConn, error) {
	return (&net.ListenConfig{Control: in.adopt}).ListenPacket(ctx, "udp", at.String())
}

// dial connects to the first address that answers on a port.
func (in inside) dial(ctx context.Context, addresses []netip.Addr, port uint16) (conn net.Conn, err error) {
	dialer := net.Dialer{Control: in.adopt, Timeout: insideTimeout}
	err = unix.ECONNREFUSED
	for _, address := range addresses {
		if conn, err = dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(address, port).String()); err == nil {
			break
		}
	}
	return conn, err
}

func isClosed(err error) bool { return errors.Is(err, net.ErrClosed) }
