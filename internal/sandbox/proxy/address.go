package proxy

import (
	"net/netip"
	"strings"

	"github.com/agentfs-go/agentfs/internal/sandbox/routing"
)

func within(address netip.Addr, ranges ...string) bool {
	for _, text := range ranges {
		if netip.MustParsePrefix(text).Contains(address) {
			return true
		}
	}
	return false
}

// translated returns the IPv4 address that NAT64 makes of an address, or else that address.
func translated(address netip.Addr) netip.Addr {
	if bytes := address.As16(); within(address, "64:ff9b::/96") {
		return netip.AddrFrom4([4]byte(bytes[12:]))
	}
	return address
}

// isPublic is false for every address that can lead into this machine or its own networks.
func isPublic(address netip.Addr) bool {
	address = translated(address)
	special := within(address, "0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10")
	return !special && address.IsGlobalUnicast() && !address.IsPrivate() && address.Zone() == ""
}

// isOnLink is true of link-local addresses, and of those that clouds use in their place: AWS's, Google's and Alibaba's.
func isOnLink(address netip.Addr) bool {
	address = translated(address)
	metadata := within(address, "fd00:ec2::/64", "fd20:ce::254/128", "100.100.100.200/32")
	return metadata || address.IsLinkLocalUnicast() || address.IsMulticast() || address.Zone() != ""
}

// isOwn is true of this machine's addresses, however public they look, and if the kernel will not say.
func isOwn(address netip.Addr) bool {
	address = translated(address)
	if address.IsLoopback() || address.IsUnspecified() {
		return true
	}
	local, err := routing.IsLocal(address)
	return local || err != nil
}

// looksNumeric is true of names such as 2130706433 and 0x7f.1, which inet_aton(3) takes for addresses.
func looksNumeric(name string) bool {
	last := name[strings.LastIndexByte(name, '.')+1:]
	return strings.HasPrefix(last, "0x") || strings.Trim(last, "0123456789") == ""
}
