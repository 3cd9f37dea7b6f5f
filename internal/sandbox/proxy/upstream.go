package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"

	"github.com/agentfs-go/agentfs/internal/problem"
)

// upstreamTimeout is for a proxy to connect to a host, and say so.
const upstreamTimeout = 30 * time.Second

// proxyPorts has the kinds of proxy that are known, with their usual ports.
var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// Upstream is the proxy that the owner's own programs use, if there is one. Its URLs may hold a password.
type Upstream struct {
	HTTP, HTTPS string
	Exempt      string // as in NO_PROXY
}

// UpstreamOf reads the owner's proxy variables. One that is set stands in for those that are not.
func UpstreamOf(getenv func(string) string) (Upstream, error) {
	found := map[string]string{}
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy"} {
		text := strings.TrimSpace(cmp.Or(getenv(name), getenv(strings.ToUpper(name))))
		unused := name == "all_proxy" && found["http_proxy"] != "" && found["https_proxy"] != ""
		if text == "" || unused {
			continue
		}
		if !strings.Contains(text, "://") {
			text = "http://" + text
		}
		address, err := url.Parse(text)
		if err != nil || address.Hostname() == "" || proxyPorts[address.Scheme] == "" {
			const fix = "write it like http://USER:PASSWORD@HOST:PORT, with https or socks5 if you like, and with %XX for signs in the password"
			return Upstream{}, problem.Usage(fix, "%s is not the address of a proxy", strings.ToUpper(name)) // it may hold a password
		}
		address.Host = net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), proxyPorts[address.Scheme]))
		found[name] = address.String()
	}
	plain, secure, all := found["http_proxy"], found["https_proxy"], found["all_proxy"]
	return Upstream{cmp.Or(plain, all, secure), cmp.Or(secure, all, plain), cmp.Or(getenv("no_proxy"), getenv("NO_PROXY"))}, nil
}

// chooser returns a function that gives the proxy for a target, or nil.
func (u Upstream) chooser() func(scheme string, t Target) *url.URL {
	choose := (&httpproxy.Config{HTTPProxy: u.HTTP, HTTPSProxy: u.HTTPS, NoProxy: u.Exempt}).ProxyFunc()
	return func(scheme string, t Target) *url.URL {
		proxy, _ := choose(&url.URL{Scheme: scheme, Host: t.String()}) // it fails only under CGI
		if proxy != nil && strings.EqualFold(proxy.Hostname(), t.Host()) {
			return nil // a program's own settings may name the proxy
		}
		return proxy
	}
}

// dialThrough has an upstream proxy connect to a target.
func (g *Gate) dialThrough(ctx context.Context, proxy *url.URL, target string) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, upstreamTimeout)
	defer cancel()
	if strings.HasPrefix(proxy.Scheme, "socks") {
		conn, err = g.dialSOCKS(ctx, proxy, target)
	} else {
		conn, err = g.dialCONNECT(ctx, proxy, target)
	}
	if err != nil {
		return nil, &refusal{target, fmt.Sprintf("your proxy %s did not connect (%v); NO_PROXY names the hosts that need none", proxy.Host, err)}
	}
	return conn, nil
}

func (g *Gate) dialSOCKS(ctx context.Context, proxy *url.URL, target string) (net.Conn, error) {
	conn, err := g.dial(ctx, "tcp", proxy.Host)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	dialer, err := socks.FromURL(proxy, dialled{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", target)
	}
	if err != nil {
		conn.Close()
	}
	return conn, err
}

// dialled is a dialler that has its one connection already.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

func (g *Gate) dialCONNECT(ctx context.Context, proxy *url.URL, target string) (net.Conn, error) {
	raw, err := g.dial(ctx, "tcp", proxy.Host)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	conn := raw
	if proxy.Scheme == "https" {
		conn = tls.Client(raw, &tls.Config{ServerName: proxy.Hostname()})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	reader := bufio.NewReader(conn)
	var answer *http.Response
	if err = request.Write(conn); err == nil {
		answer, err = http.ReadResponse(reader, request)
	}
	if err == nil && answer.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return Resume(conn, reader), nil
}
