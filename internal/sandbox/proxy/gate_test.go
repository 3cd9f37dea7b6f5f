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
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// offlineGate resolves the tests' names alone.
func offlineGate(rules Rules) *Gate {
	gate := NewGate(rules, func(string, string) {})
	gate.isOwn = func(address netip.Addr) bool { return address.IsLoopback() || address.String() == "10.0.0.1" }
	gate.resolve = func(_ context.Context, name string) (found []netip.Addr, _ error) {
		for _, address := range names[name] {
			found = append(found, netip.MustParseAddr(address))
		}
		if found == nil {
			return nil, errors.New("no such host")
		}
		return found, nil
	}
	return gate
}

// Nothing is dialled here: only the decision is asked for.
func TestAnOpenGateClosesOnlyThisMachineAndItsLinks(t *testing.T) {
	for _, upstream := range []Upstream{{}, {HTTPS: "http://proxy.test:1"}} {
		gate := offlineGate(Rules{Open: true, Upstream: upstream})
		for hosts, want := range map[string]bool{
			"public.test 203.0.113.7 10.0.0.2 fd00::1": true,
			"office.test 10.0.0.1 localhost a.localhost 127.1 2130706433 0x7f000001 169.254.7.7 fe80::1 ::ffff:169.254.7.7 " +
				"64:ff9b::169.254.7.7 fd00:ec2::7 224.0.0.1": false,
			"mixed.test": upstream.HTTPS == "", "unknown.test": upstream.HTTPS != "",
		} {
			for host := range strings.FieldsSeq(hosts) {
				target, err := ParseTarget(net.JoinHostPort(host, "443"))
				if got := gate.Allows(t.Context(), target); got != want || err != nil {
					t.Errorf("behind %q, %s: allowed is %v (%v)", upstream.HTTPS, host, got, err)
				}
			}
		}
	}
}

func TestProxyVariablesAreRead(t *testing.T) {
	for _, c := range []struct {
		env  map[string]string
		want string
	}{
		{nil, "{  }"},
		{map[string]string{"HTTPS_PROXY": " p:3128\n", "NO_PROXY": "a"}, "{http://p:3128 http://p:3128 a}"},
		{map[string]string{"http_proxy": "http://a/", "ALL_PROXY": "socks5h://b"}, "{http://a:80/ socks5h://b:1080 }"},
		{map[string]string{"http_proxy": "a:1", "https_proxy": "b:1", "all_proxy": "socks4://c"}, "{http://a:1 http://b:1 }"},
		{map[string]string{"https_proxy": "http://me:pa%ss@p"}, "HTTPS_PROXY is not the address of a proxy"},
	} {
		upstream, err := UpstreamOf(func(name string) string { return c.env[name] })
		got := fmt.Sprint(upstream)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%v: %s", c.env, got)
		}
	}
}

func TestATunnelKeepsWhatTheServerSaysFirst(t *testing.T) {
	for scheme, dialogue := range map[string][][2]string{
		"http":   {{"CONNECT unknown.test:22 ", "HTTP/1.1 200 OK\r\n\r\nready"}},
		"socks5": {{"\x05", "\x05\x00"}, {"\x05\x01\x00\x03\x0cunknown.test\x00\x16", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00ready"}},
	} {
		gate := offlineGate(Rules{Open: true, Upstream: Upstream{HTTPS: scheme + "://proxy.test:1"}})
		ours, theirs := net.Pipe()
		gate.dial = func(context.Context, string, string) (net.Conn, error) { return ours, nil }
		go func() {
			defer theirs.Close()
			for _, turn := range dialogue {
				heard := make([]byte, 1024)
				if n, _ := theirs.Read(heard); strings.HasPrefix(string(heard[:n]), turn[0]) {
					_, _ = io.WriteString(theirs, turn[1])
				}
			}
		}()
		conn, err := gate.Connect(t.Context(), Target{Names: []string{"unknown.test"}, Port: 22})
		testkit.Must(t, err)
		if said, _ := io.ReadAll(conn); string(said) != "ready" {
			t.Errorf("through %s: %q", scheme, said)
		}
	}
}

func TestARequestNamesOnlyTheCheckedHostToTheOwnersProxy(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) }))
	defer upstream.Close()
	p := New(offlineGate(Rules{Hosts: []config.Host{{Name: "public.test"}}, Upstream: Upstream{HTTP: upstream.URL}}), nil)
	defer p.Close()
	for target, want := range map[string]string{
		"/a": "http://public.test/a", "x:http://other.test/": "http://public.test/", "http://other.test/": "not listed in --allow-host\n",
	} {
		client, server := net.Pipe()
		go p.ServeAs(server, Target{Names: []string{"public.test"}, Port: 80})
		fmt.Fprintf(client, "GET %s HTTP/1.0\r\nHost: public.test\r\n\r\n", target)
		if answer, _ := io.ReadAll(client); !strings.HasSuffix(string(answer), want) {
			t.Errorf("%s: %q", target, answer)
		}
	}
}

func TestASilentResolverDelaysOnlyTheFirstConnection(t *testing.T) {
	gate, asked := offlineGate(Rules{Open: true, Upstream: Upstream{HTTPS: "http://proxy.test:1"}}), 0
	gate.resolve = func(context.Context, string) ([]netip.Addr, error) {
		asked++
		return nil, &net.DNSError{IsTimeout: true}
	}
	target := Target{Names: []string{"unknown.test"}, Port: 443}
	if first, second := gate.Allows(t.Context(), target), gate.Allows(t.Context(), target); !first || !second || asked != 1 {
		t.Errorf("allowed: %v, then %v, after %d queries", first, second, asked)
	}
}
