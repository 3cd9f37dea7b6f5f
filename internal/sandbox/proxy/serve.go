package proxy

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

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
