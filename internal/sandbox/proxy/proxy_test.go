package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/agentfs-go/agentfs/internal/config"
)

// world is a proxy on a made-up network. Whatever address it dials, it reaches one server on loopback.
type world struct {
	address string

	mu                         sync.Mutex
	resolved, dialled, refused []string
}

const insidePort = 3000

var names = map[string][]string{
	"public.test": {"203.0.113.7"}, "api.public.test": {"203.0.113.8"}, "other.test": {"203.0.113.9"}, "notpublic.test": {"203.0.113.9"},
	"mixed.test": {"10.0.0.1", "203.0.113.7"}, "office.test": {"10.0.0.1"},
}

func newWorld(t *testing.T, hosts ...string) *world {
	serve := func(name string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if to := r.URL.Query().Get("redirect"); to != "" {
				http.Redirect(w, r, to, http.StatusFound)
			}
			fmt.Fprint(w, name, " ", r.Host, r.RequestURI)
		}))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	outer, inner, w := serve("outer"), serve("inner"), new(world)
	note := func(list *[]string, text string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		*list = append(*list, text)
	}
	var rules Rules
	for _, text := range hosts {
		host, err := config.ParseHost(text)
		if err != nil {
			t.Fatal(err)
		}
		rules.Hosts = append(rules.Hosts, host)
	}
	gate := NewGate(rules, func(target, _ string) { note(&w.refused, target) })
	gate.resolve = func(_ context.Context, name string) (found []netip.Addr, _ error) {
		note(&w.resolved, name)
		for _, address := range names[name] {
			found = append(found, netip.MustParseAddr(address))
		}
		return found, nil
	}
	gate.dial = func(_ context.Context, _, to string) (net.Conn, error) {
		note(&w.dialled, to)
		return net.Dial("tcp", outer)
	}
	gate.isOwn = netip.Addr.IsLoopback
	p := New(gate, innerServer(inner))
	t.Cleanup(p.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go p.Serve(conn)
		}
	}()
	w.address = listener.Addr().String()
	return w
}

// innerServer is a sandbox with one server, at this address.
type innerServer string

func (s innerServer) DialInside(_ context.Context, port uint16) (net.Conn, error) {
	if port != insidePort {
		return nil, errors.New("nobody listens")
	}
	return net.Dial("tcp", string(s))
}

func (innerServer) Carry(inside, outside net.Conn, _ Target) { Join(inside, outside, func() {}) }

func (w *world) get(t *testing.T, target string) string {
	t.Helper()
	transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: w.address}), DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport}).Get(target)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// tunnel sends a request right behind its CONNECT, and returns all that comes back.
func (w *world) tunnel(t *testing.T, target string) string {
	t.Helper()
	conn, err := net.Dial("tcp", w.address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: public.test\r\nConnection: close\r\n\r\nGET /through HTTP/1.0\r\n\r\n", target)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func TestOnlyListedHostsAreReached(t *testing.T) {
	for _, c := range []struct{ listed, target, dialled string }{
		{"public.test", "public.test:443", "203.0.113.7:443"},
		{"Public.Test.", "PUBLIC.test.:8080", "203.0.113.7:8080"},
		{"public.test", "other.test:443", ""},
		{"public.test", "api.public.test:443", ""},
		{"public.test", "203.0.113.7:443", ""},
		{"public.test:443", "public.test:22", ""},
		{"*.public.test", "api.public.test:443", "203.0.113.8:443"},
		{"*.public.test", "notpublic.test:443", ""},
		{"*.public.test", "public.test:443", ""},
		{"mixed.test", "mixed.test:443", "203.0.113.7:443"},
		{"office.test", "office.test:443", ""},
		{"office.test 10.0.0.0/24", "office.test:443", "10.0.0.1:443"},
		{"office.test 10.0.0.1:80", "office.test:443", ""},
		{"localhost 127.0.0.1", "localhost:81", "127.0.0.1:81"},
		{"127.0.0.1:81", "[::ffff:127.0.0.1]:81", "127.0.0.1:81"},
		{"[::1]:81", "[::1]:81", "[::1]:81"},
	} {
		w := newWorld(t, strings.Fields(c.listed)...)
		plain, tunnelled := w.get(t, "http://"+c.target+"/a?b;c"), w.tunnel(t, c.target)
		w.mu.Lock()
		if c.dialled == "" && (plain[:3] != "403" || !strings.HasPrefix(tunnelled, "HTTP/1.1 403") || len(w.dialled) > 0 || len(w.refused) != 2) {
			t.Errorf("%v: not refused and logged: %q, %q, dialled %v, refused %v", c, plain, tunnelled, w.dialled, w.refused)
		}
		if c.dialled != "" && (plain != "200 outer "+c.target+"/a?b;c" || !strings.HasSuffix(tunnelled, "outer /through") || !slices.Equal(w.dialled, []string{c.dialled, c.dialled})) {
			t.Errorf("%v: %q, %q, dialled %v", c, plain, tunnelled, w.dialled)
		}
		w.mu.Unlock()
	}
}

func TestRedirectIsCheckedAndNotResolved(t *testing.T) {
	w := newWorld(t, "public.test")
	got := w.get(t, "http://public.test/?redirect=http://other.test/")
	w.mu.Lock()
	defer w.mu.Unlock()
	if got != "403 agentfs: other.test:80: not listed in --allow-host\n" || !slices.Equal(w.resolved, []string{"public.test"}) {
		t.Errorf("got %q after resolving %v", got, w.resolved)
	}
}

func TestSandboxReachesItsOwnServer(t *testing.T) {
	for listed, target := range map[string]string{"public.test": "localhost:3000", "127.0.0.1": "127.0.0.1:3000"} {
		if got := newWorld(t, listed).get(t, "http://"+target+"/"); got != "200 inner "+target+"/" {
			t.Errorf("with %s listed: %s", listed, got)
		}
	}
}

func TestAClosedLoopbackPortGetsNoAnswer(t *testing.T) {
	for listed, target := range map[string]string{"localhost": "localhost:81", "127.0.0.1:81": "127.0.0.1:82"} {
		w := newWorld(t, listed)
		if got := w.tunnel(t, target); got != "" || len(w.dialled) > 0 {
			t.Errorf("with %s listed, %s gave %q and dialled %v", listed, target, got, w.dialled)
		}
	}
}

// Nothing is dialled here: only the decision is asked for.
func TestNameCannotLeadToALocalAddress(t *testing.T) {
	const own = "203.0.113.50"
	leadsTo := func(address string) error {
		gate := NewGate(Rules{Hosts: []config.Host{{Name: "name.test"}}}, nil)
		gate.isOwn = func(address netip.Addr) bool { return address.String() == own }
		gate.resolve = func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(address)}, nil
		}
		_, err := gate.find(t.Context(), "https", Target{Names: []string{"name.test"}, Port: 443})
		return err
	}
	for _, address := range strings.Fields(own + ` 127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.1.1.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1
		224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::127.0.0.1 fe80::1 fd00::1 64:ff9b::10.0.0.1 2002:7f00:1::`) {
		if _, refused := errors.AsType[*refusal](leadsTo(address)); !refused {
			t.Errorf("%s is allowed", address)
		}
	}
	for _, address := range []string{"203.0.113.7", "2001:db8::1", "64:ff9b::203.0.113.7"} {
		if err := leadsTo(address); err != nil {
			t.Error(err)
		}
	}
}
