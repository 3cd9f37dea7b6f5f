package proxy

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Target is where a program of the sandbox wants to connect.
type Target struct {
	// Names are what the program may have called it, in lower case, the likeliest first.
	Names []string
	// Address is not valid if the program gave only a name.
	Address netip.Addr
	Port    uint16
}

// ParseTarget reads host:port.
func ParseTarget(text string) (Target, error) {
	host, portText, err := net.SplitHostPort(text)
	port, badPort := strconv.ParseUint(portText, 10, 16)
	if err != nil || badPort != nil {
		return Target{}, &refusal{text, "not a host and a port"}
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if address, err := netip.ParseAddr(host); err == nil {
		return Target{Address: address.Unmap(), Port: uint16(port)}, nil
	}
	return Target{Names: []string{host}, Port: uint16(port)}, nil
}

// Host returns the likeliest name, or else the address.
func (t Target) Host() string {
	if len(t.Names) > 0 {
		return t.Names[0]
	}
	return t.Address.String()
}

func (t Target) String() string { return net.JoinHostPort(t.Host(), strconv.Itoa(int(t.Port))) }
