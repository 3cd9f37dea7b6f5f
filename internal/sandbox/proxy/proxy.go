// Package proxy is the way out of a sandbox that has a network of its own. Every connection is
// made by a [Gate], which decides by host and port alone, and goes through the owner's proxy if
// there is one. A [Proxy] offers that gate to programs as an HTTP proxy.
package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"
)

// headerTimeout frees a connection whose client never says what it wants.
const headerTimeout = time.Minute

// Quiet is the log of the servers that a sandbox talks to. The terminal is the command's.
var Quiet = log.New(io.Discard, "", 0)

// errNobodyListens is a closed port of the sandbox's own loopback.
var errNobodyListens = errors.New("nobody listens")

// Sandbox is what a [Proxy] needs of the network that it serves.
type Sandbox interface {
	// DialInside connects to a port on the sandbox's own loopback.
	DialInside(ctx context.Context, port uint16) (net.Conn, error)
	// Carry passes a tunnel's bytes both ways until it ends.
	Carry(inside, outside net.Conn, t Target)
}

// Proxy takes plain requests and CONNECT.
type Proxy struct {
	gate             *Gate
	sandbox          Sandbox
	direct, upstream *http.Transport
	forward          *httputil.ReverseProxy
}

// New returns a proxy, which must be closed.
func New(gate *Gate, sandbox Sandbox) *Proxy {
	p := &Proxy{gate: gate, sandbox: sandbox}
	p.direct = &http.Transport{DisableCompression: true, IdleConnTimeout: headerTimeout, MaxIdleConnsPerHost: 64}
	p.upstream = p.direct.Clone()
	p.direct.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		t, err := ParseTarget(address)
		if err != nil {
			return nil, gate.report(err)
		}
		return p.connect(ctx, t)
	}
	p.upstream.DialContext = gate.dial
	p.upstream.Proxy = func(r *http.Request) (*url.URL, error) { return r.Context().Value(viaKey{}).(*url.URL), nil }
	p.forward = NewForwarder(roundTripper(p.roundTrip), fail)
	return p
}

// NewForwarder returns a handler that passes each request on to its URL, changing as little as it can.
func NewForwarder(transport http.RoundTripper, fail func(http.ResponseWriter, *http.Request, error)) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			r.Out.URL.Opaque = "" // "GET x:http://host/" would go out as a request for that host
		},
		Transport: transport, FlushInterval: -1, ErrorLog: Quiet, ErrorHandler: fail,
	}
}

// Close drops the connections that wait for further requests.
func (p *Proxy) Close() {
	p.direct.CloseIdleConnections()
	p.upstream.CloseIdleConnections()
}

// Serve answers a program that knows that it talks to a proxy.
func (p *Proxy) Serve(conn net.Conn) {
	ServeConn(conn, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodConnect:
			p.tunnel(w, r)
		case r.URL.Host == "":
			http.Error(w, "agentfs: this is a proxy; ask for a whole URL", http.StatusBadRequest)
		default:
			p.forward.ServeHTTP(w, r)
		}
	}))
}

// ServeAs answers a program that believes that it talks plain HTTP to a target.
// Most proxies refuse a tunnel to port 80, so its requests go to them one by one.
func (p *Proxy) ServeAs(conn net.Conn, t Target) {
	ServeConn(conn, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "" {
			r.Host = t.String()
		}
		r.URL.Scheme, r.URL.Host = "http", r.Host
		p.forward.ServeHTTP(w, r)
	}))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// viaKey is the key of the upstream proxy in a request's context.
type viaKey struct{}

func (p *Proxy) roundTrip(r *http.Request) (*http.Response, error) {
	address := r.URL.Host
	if r.URL.Port() == "" {
		address = net.JoinHostPort(r.URL.Hostname(), "80")
	}
	t, err := ParseTarget(address)
	if err != nil || r.URL.Scheme != "http" || p.gate.upstream("http", t) == nil {
		return p.direct.RoundTrip(r)
	}
	way, err := p.gate.find(r.Context(), "http", t)
	if err != nil || way.proxy == nil {
		return p.direct.RoundTrip(r) // which meets the same refusal, and reports it
	}
	return p.upstream.RoundTrip(r.WithContext(context.WithValue(r.Context(), viaKey{}, way.proxy)))
}

// connect also serves a program that ignores NO_PROXY: the sandbox's own servers are not the host's, and need no listing.
// They come first where the host's loopback is listed too.
func (p *Proxy) connect(ctx context.Context, t Target) (net.Conn, error) {
	if t.Host() != "localhost" && !t.Address.IsLoopback() && !t.Address.IsUnspecified() {
		return p.gate.Connect(ctx, t)
	}
	if conn, err := p.sandbox.DialInside(ctx, t.Port); err == nil {
		return conn, nil
	}
	if p.gate.Allows(ctx, t) {
		if conn, err := p.gate.Connect(ctx, t); err == nil {
			return conn, nil
		}
	}
	return nil, errNobodyListens
}

func fail(w http.ResponseWriter, _ *http.Request, err error) {
	if errors.Is(err, errNobodyListens) {
		panic(http.ErrAbortHandler) // a loop that waits for a server would take any answer for the server's
	}
	status := http.StatusBadGateway
	if _, refused := errors.AsType[*refusal](err); refused {
		status = http.StatusForbidden
	}
	http.Error(w, "agentfs: "+err.Error(), status)
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	t, err := ParseTarget(r.Host)
	if err != nil {
		fail(w, r, p.gate.report(err))
		return
	}
	// A client that has sent all it has, and half closed, cancels the request's context.
	outside, err := p.connect(context.WithoutCancel(r.Context()), t)
	if err != nil {
		fail(w, r, err)
		return
	}
	defer outside.Close()
	inside, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer inside.Close()
	_, _ = io.WriteString(inside, "HTTP/1.1 200 Connection established\r\n\r\n")
	p.sandbox.Carry(Resume(inside, buffered.Reader), outside, t)
}
