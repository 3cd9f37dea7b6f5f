package socket

import (
	"container/list"
	"net"
	"sync"
	"sync/atomic"
)

// MaxConns bounds the connections of one socket. Past it, the oldest that is not being worked
// for is closed, so that a client which only hoards connections cannot shut out the others.
const MaxConns = 1024

// Conn is an accepted connection.
type Conn struct {
	*net.UnixConn
	Peer Peer
	// Working is for the server to set while it acts on a request.
	Working atomic.Bool

	owner *conns
	place *list.Element
}

type conns struct {
	mu   sync.Mutex
	open list.List // of *Conn, oldest first
}

// Accept waits for the next connection, and identifies its peer.
func (l *Listener) Accept() (net.Conn, error) {
	accepted, err := l.AcceptUnix()
	if err != nil {
		return nil, err
	}
	conn := &Conn{UnixConn: accepted, Peer: identify(accepted), owner: &l.conns}
	if surplus := l.conns.add(conn); surplus != nil {
		surplus.Close()
	}
	return conn, nil
}

func (c *conns) add(conn *Conn) (surplus *Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	conn.place = c.open.PushBack(conn)
	if c.open.Len() <= MaxConns {
		return nil
	}
	oldest := c.open.Front()
	for oldest.Value.(*Conn).Working.Load() {
		oldest = oldest.Next() // ends at the new one, if not before
	}
	return oldest.Value.(*Conn)
}

// Close closes the connection.
func (c *Conn) Close() error {
	c.owner.mu.Lock()
	c.owner.open.Remove(c.place)
	c.owner.mu.Unlock()
	return c.UnixConn.Close()
}
