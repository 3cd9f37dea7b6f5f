package config

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// HostForms says what [ParseHost] takes.
const HostForms = "write example.com, *.example.com or 10.1.2.3, with :PORT if you like, or a range such as 10.1.0.0/16"

// Host is an entry of allow_host: a name or some addresses, and perhaps a port.
type Host struct {
	Name  string       // in lower case; "*.example.com" stands for every name below example.com
	Range netip.Prefix // valid if Name is empty
	Port  uint16       // 0 for any
}

// ParseHost reads an entry of allow_host.
func ParseHost(text string) (Host, error) {
	var h Host
	fault := fmt.Errorf("%.80q is not a host", text)
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return Host{Range: prefix.Masked()}, nil
	}
	if name, port, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return h, fault
		}
		text, h.Port = name, uint16(number)
	}
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		address = address.Unmap()
		h.Range = netip.PrefixFrom(address, address.BitLen())
		return h, nil
	}
	h.Name = strings.ToLower(strings.TrimSuffix(text, "."))
	if !IsHostName(strings.TrimPrefix(h.Name, "*.")) {
		return Host{}, fault
	}
	return h, nil
}

// IsHostName reports whether name is made of DNS labels.
func IsHostName(name string) bool {
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || strings.ContainsFunc(label, func(r rune) bool { return !isWordChar(r) && r != '-' }) {
			return false
		}
	}
	return len(name) <= 253
}
