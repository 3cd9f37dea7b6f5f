package proxy

import (
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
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

// ServeConn answers the requests of one connection, and returns when that and its handlers have ended.
func ServeConn(conn net.Conn, handler http.Handler) {
	ended := make(chan struct{})
	end := sync.OnceFunc(func() { close(ended) })
	var hijacked atomic.Bool
	server := &http.Server{ReadHeaderTimeout: headerTimeout, ErrorLog: Quiet}
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateClosed:
			end()
		case http.StateHijacked:
			hijacked.Store(true)
		}
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if hijacked.Load() {
				end()
			}
		}()
		handler.ServeHTTP(w, r)
	})
	_ = server.Serve(&oneConn{conn: conn, ended: ended})
}

// oneConn is a listener that gives one connection, and fails once that has ended.
type oneConn struct {
	conn  net.Conn
	given bool
	ended <-chan struct{}
}

func (l *oneConn) Accept() (net.Conn, error) {
	if !l.given {
		l.given = true
		return l.conn, nil
	}
	<-l.ended
	return nil, net.ErrClosed
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
