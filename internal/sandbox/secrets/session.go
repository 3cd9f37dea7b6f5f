package secrets

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/sandbox/proxy"
)

const (
	handshakeTimeout = 30 * time.Second
	idleTimeout      = time.Minute
)

// session serves one TLS connection of the sandbox. Whatever a request says, it goes to the
// session's target, and only once that has proved to be the session's host.
type session struct {
	broker  *Broker
	host    string
	target  proxy.Target
	secrets Set // those of the host
	first   atomic.Pointer[watched]

	usual, upgrades *http.Transport
}

// newSession takes the connection that the gate has made already.
func (b *Broker) newSession(host string, t proxy.Target, secrets Set, server *watched) *session {
	s := &session{broker: b, host: host, target: t, secrets: secrets}
	s.first.Store(server)
	transport := func(offerHTTP2 bool) *http.Transport {
		return &http.Transport{
			DialContext: s.dial, TLSClientConfig: &tls.Config{ServerName: host, RootCAs: b.pool()}, ForceAttemptHTTP2: offerHTTP2,
			DisableCompression: true, TLSHandshakeTimeout: handshakeTimeout, IdleConnTimeout: idleTimeout, MaxIdleConnsPerHost: 16,
		}
	}
	s.usual, s.upgrades = transport(true), transport(false)
	return s
}

func (s *session) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	// A server that has spoken before the handshake has given up waiting.
	if first := s.first.Swap(nil); first != nil && !first.hasSpoken() {
		return first.Conn, nil
	}
	return s.broker.gate.Connect(ctx, s.target)
}

func (s *session) close() {
	s.usual.CloseIdleConnections()
	s.upgrades.CloseIdleConnections()
}

func (s *session) address() string { return net.JoinHostPort(s.host, strconv.Itoa(int(s.target.Port))) }

func (s *session) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex() // an answer may begin before the request has ended
	r.URL.Scheme, r.URL.Host = "https", s.address()
	forward := proxy.NewForwarder(s, s.fail)
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
		forward.FlushInterval = 0 // its streams are flushed anyway, and its errors must end with their headers
	}
	forward.ServeHTTP(w, r)
}

// RoundTrip sends a request with the values in its headers.
func (s *session) RoundTrip(r *http.Request) (*http.Response, error) {
	swapped := r.Clone(r.Context())
	used := s.secrets.swap(swapped.Header)
	if why := s.whyNotSwap(r); why != "" {
		for _, name := range used {
			s.broker.record(ctl.Event{Kind: ctl.EventDenied, Op: "secret", Path: s.address(), Detail: name + " was not sent: " + why})
		}
		swapped, used = r, nil
	}
	transport := s.usual
	if r.Header.Get("Upgrade") != "" {
		transport = s.upgrades
	}
	answer, err := transport.RoundTrip(swapped.WithContext(s.recordingUse(r.Context(), used)))
	if err != nil {
		return nil, err
	}
	s.secrets.concealAnswer(answer, r.Header, swapped.Header, sync.OnceFunc(func() {
		s.broker.record(ctl.Event{Kind: ctl.EventSecret, Op: "hide", Path: s.address(), Detail: "its answer held a secret, shown as stars"})
	}))
	return answer, nil
}

// recordingUse returns a context that logs the secrets once there is a verified connection to send them on.
func (s *session) recordingUse(ctx context.Context, names []string) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		for _, name := range names {
			s.broker.record(ctl.Event{Kind: ctl.EventSecret, Op: "use", Path: s.address(), Detail: name})
		}
	}})
}

// whyNotSwap returns "" for a request that may carry the host's secrets.
func (s *session) whyNotSwap(r *http.Request) string {
	named := url.URL{Host: r.Host}
	sameHost := strings.EqualFold(strings.TrimSuffix(named.Hostname(), "."), s.host)
	samePort := named.Port() == "" || named.Port() == strconv.Itoa(int(s.target.Port))
	switch {
	case r.Host != "" && (!sameHost || !samePort): // a front end would pass it to that host
		return "the request names another host"
	case slices.Contains([]string{http.MethodTrace, "TRACK", http.MethodConnect}, strings.ToUpper(r.Method)):
		return "that method has the server send it back, or on"
	}
	return ""
}

func (s *session) fail(w http.ResponseWriter, _ *http.Request, err error) {
	why := s.secrets.Conceal(err.Error())[0]
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		why += "; SSL_CERT_FILE, set outside, names the roots to trust"
		s.broker.record(ctl.Event{Kind: ctl.EventDenied, Op: "connect", Path: s.address(), Detail: why})
	}
	http.Error(w, "agentfs: "+s.address()+": "+why, http.StatusBadGateway)
}

// swap puts the values in the place of their placeholders, and returns the names of those that it found.
func (set Set) swap(header http.Header) (used []string) {
	replace := func(text string) string {
		for _, secret := range set {
			if placeholder := Placeholder(secret.Name); strings.Contains(text, placeholder) {
				text, used = strings.ReplaceAll(text, placeholder, secret.value), append(used, secret.Name)
			}
		}
		return text
	}
	for _, values := range header {
		for i, value := range values {
			values[i] = replace(value)
			encoded, isBasic := basicLogin(value)
			if !isBasic {
				continue
			}
			login, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
			if err != nil {
				continue
			}
			if swapped := replace(string(login)); swapped != string(login) {
				values[i] = "Basic " + base64.StdEncoding.EncodeToString([]byte(swapped))
			}
		}
	}
	slices.Sort(used)
	return slices.Compact(used)
}

// basicLogin returns the encoded part of a header of Basic authentication.
func basicLogin(value string) (encoded string, isBasic bool) {
	scheme, encoded, _ := strings.Cut(value, " ")
	return strings.TrimSpace(encoded), strings.EqualFold(scheme, "Basic")
}
