package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
)

// refusal is a connection that the list does not allow.
type refusal struct{ target, why string }

func (r *refusal) Error() string { return r.target + ": " + r.why }

// connect opens a connection to host:port if the list allows it. It dials the
// very addresses that it checked, so a name that resolves anew changes nothing.
func (p *Proxy) connect(ctx context.Context, _, target string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(target)
	number, badPort := strconv.ParseUint(portText, 10, 16)
	if err != nil || badPort != nil {
		return nil, &refusal{target, "not a host and a port"}
	}
	host, port := strings.ToLower(strings.TrimSuffix(host, ".")), uint16(number)
	addresses, err := p.allowed(ctx, host, port)
	if err != nil {
		// The sandbox's own servers are not the host's, and need no listing.
		if literal, _ := netip.ParseAddr(host); host == "localhost" || literal.IsLoopback() || literal.IsUnspecified() {
			if conn, err := p.Inside(port); err == nil {
				return conn, nil
			}
		}
		return nil, err
	}
	var failures error
	for _, address := range addresses {
		conn, err := p.dial(ctx, netip.AddrPortFrom(address, port))
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

// allowed returns the addresses of host that may be dialled: at least one, or an error.
func (p *Proxy) allowed(ctx context.Context, host string, port uint16) ([]netip.Addr, error) {
	target := net.JoinHostPort(host, strconv.Itoa(int(port)))
	literal, err := netip.ParseAddr(host)
	if literal = literal.Unmap(); err == nil && p.listsAddress(literal, port) {
		return []netip.Addr{literal}, nil
	}
	// An unlisted name is not even resolved: the query would carry it out.
	if err == nil || !p.listsName(host, port) {
		return nil, &refusal{target, "not listed in --allow-host"}
	}
	found, err := p.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	var addresses []netip.Addr
	why := "it has no address"
	for _, address := range found {
		if address = address.Unmap(); p.listsAddress(address, port) || isPublic(address) && !slices.Contains(p.ownAddresses(), address) {
			addresses = append(addresses, address)
		} else {
			why = fmt.Sprintf("it leads to the local address %v, which is not listed in --allow-host", address)
		}
	}
	if addresses == nil {
		return nil, &refusal{target, why}
	}
	return addresses, nil
}

func (p *Proxy) listsAddress(address netip.Addr, port uint16) bool {
	return slices.ContainsFunc(p.Hosts, func(h config.Host) bool {
		return (h.Port == 0 || h.Port == port) && h.Range.Contains(address)
	})
}

func (p *Proxy) listsName(name string, port uint16) bool {
	return config.IsHostName(name) && slices.ContainsFunc(p.Hosts, func(h config.Host) bool {
		suffix, wild := strings.CutPrefix(h.Name, "*")
		return (h.Port == 0 || h.Port == port) && (h.Name == name || wild && strings.HasSuffix(name, suffix))
	})
}

// isPublic is false for every address that can lead into this machine or its own networks.
func isPublic(address netip.Addr) bool {
	if bytes := address.As16(); netip.MustParsePrefix("64:ff9b::/96").Contains(address) {
		address = netip.AddrFrom4([4]byte(bytes[12:])) // NAT64
	}
	for _, special := range []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10",
	} {
		if netip.MustParsePrefix(special).Contains(address) {
			return false
		}
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && address.Zone() == ""
}

// interfaceAddresses are local too, however public they look.
func interfaceAddresses() (own []netip.Addr) {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
}
