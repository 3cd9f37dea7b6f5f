package network

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/agentfs-go/agentfs/internal/sandbox/proxy"
)

const (
	// maxAddresses is how many addresses are remembered, of each kind.
	maxAddresses = 1 << 16
	// maxAliases is how many names of one address are remembered.
	maxAliases = 32
)

// names remembers which names the sandbox was given an address for, since a packet carries only
// the address. The zero value is ready, and safe for concurrent use.
type names struct {
	mu       sync.Mutex
	real     map[netip.Addr][]string // the latest first
	standIns map[string]netip.Addr
	standFor map[netip.Addr]string
	issued   uint16
}

func (t *names) remember(address netip.Addr, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.real == nil || len(t.real) >= maxAddresses {
		t.real = map[netip.Addr][]string{}
	}
	others := slices.DeleteFunc(t.real[address], func(other string) bool { return other == name })
	t.real[address] = append([]string{name}, others[:min(len(others), maxAliases-1)]...)
}

// standIn returns an address for a name that only an upstream proxy can resolve. It is in
// 198.18.0.0/16, which RFC 2544 sets aside.
func (t *names) standIn(name string) netip.Addr {
	t.mu.Lock()
	defer t.mu.Unlock()
	if address, known := t.standIns[name]; known {
		return address
	}
	if t.standIns == nil {
		t.standIns, t.standFor = map[string]netip.Addr{}, map[netip.Addr]string{}
	}
	t.issued++
	address := netip.AddrFrom4([4]byte{198, 18, byte(t.issued >> 8), byte(t.issued)})
	delete(t.standIns, t.standFor[address]) // once the numbers have come round
	t.standIns[name], t.standFor[address] = address, name
	return address
}

// target says where a program that connects to an address means to go.
func (t *names) target(address netip.Addr, port uint16) proxy.Target {
	t.mu.Lock()
	name, standsIn := t.standFor[address]
	aliases := slices.Clone(t.real[address])
	t.mu.Unlock()
	if standsIn {
		return proxy.Target{Names: []string{name}, Port: port}
	}
	return proxy.Target{Names: append(aliases, namesInHostsFile(address)...), Address: address, Port: port}
}

// namesInHostsFile returns the names that a program finds an address for with no query.
func namesInHostsFile(address netip.Addr) []string {
	offline := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }}
	found, _ := offline.LookupAddr(context.Background(), address.String())
	for i, name := range found {
		found[i] = plainName(name)
	}
	return found
}

func plainName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
