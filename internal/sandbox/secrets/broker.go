package secrets

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/sandbox/proxy"
)

// protocols are those that a broker speaks. gRPC needs the first.
var protocols = []string{"h2", "http/1.1"}

// Gate is what a broker needs of the sandbox's way out.
type Gate interface {
	Connect(ctx context.Context, t proxy.Target) (net.Conn, error)
	AllowsName(name string, port uint16) bool
}

// Broker stands between one sandbox and the hosts of its secrets. It is safe for concurrent use.
type Broker struct {
	// All are immutable.
	secrets   Set
	gate      Gate
	record    func(ctl.Event)
	authority *authority
	roots     roots
	pool      func() *x509.CertPool // against which servers are verified
}

// NewBroker makes a certificate authority for a sandbox. getenv is the owner's. Preconditions: the set is read.
func NewBroker(set Set, gate Gate, getenv func(string) string, record func(ctl.Event)) (*Broker, error) {
	b := &Broker{secrets: set, gate: gate, record: record, roots: ownersRoots(getenv)}
	b.pool = sync.OnceValue(func() *x509.CertPool { return b.roots.pool(getenv("SSL_CERT_DIR")) })
	var err error
	b.authority, err = newAuthority()
	return b, err
}

// Files returns what the sandbox is to find at each path. None is secret.
func (b *Broker) Files() map[string][]byte {
	own := roots{b.authority.certificate.Raw}
	all := slices.Concat(own, b.roots)
	return map[string][]byte{authorityPath: own.pem(), bundlePath: all.pem(), javaStorePath: all.javaStore()}
}

// Variables returns those to set for a command that has the variables of getenv.
func (b *Broker) Variables(getenv func(string) string) map[string]string {
	// Of two such options, Java takes the later.
	java := strings.TrimSpace("-Djavax.net.ssl.trustStore=" + javaStorePath + " " + getenv("JAVA_TOOL_OPTIONS"))
	variables := map[string]string{"JAVA_TOOL_OPTIONS": java}
	for _, name := range bundleVariables {
		variables[name] = bundlePath
	}
	for _, secret := range b.secrets {
		variables[secret.Name] = Placeholder(secret.Name)
	}
	return variables
}

// Carry is [proxy.Join], but that it ends TLS if the client asks for a secret's host.
func (b *Broker) Carry(inside, outside net.Conn, t proxy.Target, sent func()) {
	onPort := func(h config.Host) bool { return h.Port == 0 || h.Port == t.Port }
	if len(b.secrets.having(onPort)) == 0 {
		proxy.Join(inside, outside, sent)
		return
	}
	server := watch(outside)
	hello, client := readHello(watch(inside), server)
	host, secrets := b.secretsFor(hello, t)
	if len(secrets) == 0 {
		proxy.Join(client, server.Conn, sent)
		return
	}
	sent() // a client of HTTP waits for its answer
	session := b.newSession(host, t, secrets, server)
	defer session.close()
	proxy.ServeConn(tls.Server(client, &tls.Config{
		NextProtos:     protocols,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return b.authority.leaf(host) },
	}), session)
}

// secretsFor returns the host that a client asks for, and the secrets that a server may have once
// it has proved to be that host.
func (b *Broker) secretsFor(hello *tls.ClientHelloInfo, t proxy.Target) (host string, secrets Set) {
	if hello == nil || !offersHTTP(hello.SupportedProtos) {
		return "", nil
	}
	byAddress := func(h config.Host) bool { return h.HasAddress(t.Address, t.Port) }
	name := strings.ToLower(hello.ServerName)
	if literal, _ := netip.ParseAddr(name); name == "" || literal.IsValid() {
		return t.Address.String(), b.secrets.having(byAddress)
	}
	// One address may serve many names, so an entry for the address stands for none of them but localhost.
	isLocalhost := name == "localhost" && t.Address.IsLoopback()
	reachable := b.gate.AllowsName(name, t.Port) || t.Address.IsLoopback()
	return name, b.secrets.having(func(h config.Host) bool {
		return reachable && h.HasName(name, t.Port) || isLocalhost && byAddress(h)
	})
}

func offersHTTP(offered []string) bool {
	return len(offered) == 0 || slices.ContainsFunc(protocols, func(known string) bool { return slices.Contains(offered, known) })
}

// having returns the secrets that have a host that matches.
func (set Set) having(matches func(config.Host) bool) Set {
	return slices.DeleteFunc(slices.Clone(set), func(s Secret) bool { return !slices.ContainsFunc(s.Hosts, matches) })
}
