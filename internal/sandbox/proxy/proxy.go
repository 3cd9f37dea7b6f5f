// Package proxy is the one way out of a sandbox that may reach only some hosts.
// It is an HTTP proxy that takes plain requests and CONNECT. It decides by host
// and port alone, and does not look inside a tunnel.
package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"time"

	"github.com/agentfs-go/agentfs/internal/config"
)

const (
	// dialTimeout is for one address; a host may have more to try.
	dialTimeout = 10 * time.Second
	// headerTimeout frees a connection whose client never says what it wants.
	headerTimeout = time.Minute
)

// Proxy serves one sandbox.
type Proxy struct {
	Hosts []config.Host
	// Inside connects to a port on the sandbox's own loopback.
	Inside func(port uint16) (net.Conn, error)
	// Refused is told of each refusal, before the client is.
	Refused func(target, why string)

	// The network, which tests replace.
	resolve      func(ctx context.Context, name string) ([]netip.Addr, error)
	dial         func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	ownAddresses func() []netip.Addr
}

// Serve answers requests until the listener is closed.
func (p *Proxy) Serve(listener net.Listener) {
	p.resolve = func(ctx context.Context, name string) ([]netip.Addr, error) {
		return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	}
	p.dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", to.String())
	}
	p.ownAddresses = interfaceAddresses
	p.serve(listener)
}

func (p *Proxy) serve(listener net.Listener) {
	quiet := log.New(io.Discard, "", 0) // the terminal is the command's
	transport := &http.Transport{DialContext: p.connect, DisableCompression: true, IdleConnTimeout: headerTimeout}
	defer transport.CloseIdleConnections()
	forward := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet, ErrorHandler: p.fail,
	}
	server := &http.Server{ReadHeaderTimeout: headerTimeout, ErrorLog: quiet}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodConnect:
			p.tunnel(w, r)
		case r.URL.Host == "":
			http.Error(w, "agentfs: this is a proxy; ask for a whole URL", http.StatusBadRequest)
		default:
			forward.ServeHTTP(w, r)
		}
	})
	defer server.Close()
	_ = server.Serve(listener)
}

func (p *Proxy) fail(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if refused, ok := errors.AsType[*refusal](err); ok {
		status = http.StatusForbidden
		p.Refused(refused.target, refused.why)
	}
	http.Error(w, "agentfs: "+err.Error(), status)
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	// A client that has sent all it has, and half closed, cancels the request's context.
	far, err := p.connect(context.WithoutCancel(r.Context()), "tcp", r.Host)
	if err != nil {
		p.fail(w, r, err)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n")
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		pour(far, buffered.Reader)
	}()
	pour(near, far)
	<-sent
}

// pour copies one direction of a tunnel, and passes its end on.
func pour(to net.Conn, from io.Reader) {
	_, err := io.Copy(to, from)
	if half, ok := to.(*net.TCPConn); ok && err == nil {
		_ = half.CloseWrite()
	} else {
		to.Close()
	}
}
