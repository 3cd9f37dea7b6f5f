package proxy

import (
	"io"
	"net"
	"sync"
)

// Join copies between a connection of the sandbox and one of the outside until both have ended.
// It calls sent once all that the sandbox wrote has been passed on.
func Join(inside, outside net.Conn, sent func()) {
	var both sync.WaitGroup
	both.Go(func() { pour(inside, outside) })
	pour(outside, inside)
	sent()
	both.Wait()
}

// pour copies one direction of a connection, and passes its end on.
func pour(to, from net.Conn) {
	if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
		to.Close()
	}
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// Resume returns a connection that is read through a reader, which holds what was read ahead.
func Resume(conn net.Conn, reader io.Reader) net.Conn { return resumed{conn, reader} }

type resumed struct {
	net.Conn
	reader io.Reader
}

func (r resumed) Read(p []byte) (int, error) { return r.reader.Read(p) }
func (r resumed) CloseWrite() error          { return closeWrite(r.Conn) }
