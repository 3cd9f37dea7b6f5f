package secrets

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"github.com/agentfs-go/agentfs/internal/sandbox/proxy"
)

// recordHandshake is the first byte of TLS.
const recordHandshake = 0x16

// watched is a connection of which one can learn that it has spoken or ended, without taking a byte from it.
type watched struct {
	net.Conn
	spoke  chan struct{}
	reader *bufio.Reader // for the watcher alone, until spoke is closed
}

func watch(conn net.Conn) *watched {
	w := &watched{spoke: make(chan struct{}), reader: bufio.NewReader(conn)}
	w.Conn = proxy.Resume(conn, readerFunc(func(p []byte) (int, error) {
		<-w.spoke
		return w.reader.Read(p)
	}))
	go func() {
		_, _ = w.reader.Peek(1) // the next read meets an error again
		close(w.spoke)
	}()
	return w
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (w *watched) hasSpoken() bool {
	select {
	case <-w.spoke:
		return true
	default:
		return false
	}
}

// readHello returns the client's TLS greeting, or nil if this is another protocol: also one in which
// the server speaks first. The connection that it returns gives all the client's bytes again.
func readHello(client, server *watched) (hello *tls.ClientHelloInfo, whole net.Conn) {
	select {
	case <-client.spoke:
	case <-server.spoke:
		return nil, client.Conn
	}
	if first, _ := client.reader.Peek(1); len(first) == 0 || first[0] != recordHandshake {
		return nil, client.Conn
	}
	var taken bytes.Buffer
	listening := mute{proxy.Resume(client.Conn, io.TeeReader(client.Conn, &taken))}
	_ = tls.Server(listening, &tls.Config{GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
		hello = info
		return nil, errors.ErrUnsupported // that is all that is wanted
	}}).Handshake()
	return hello, proxy.Resume(client.Conn, io.MultiReader(&taken, client.Conn))
}

// mute is a connection that sends nothing.
type mute struct{ net.Conn }

func (mute) Write(p []byte) (int, error) { return len(p), nil }
