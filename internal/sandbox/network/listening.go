package network

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"io"
	"net/netip"
	"strconv"
	"strings"
)

// stateListen is TCP_LISTEN as /proc/net/tcp writes it.
const stateListen = "0A"

// readListeners adds the sockets that listen, of a table such as /proc/net/tcp, to the addresses
// at which each port can be dialled.
func readListeners(table io.Reader, ports map[uint16][]netip.Addr) {
	lines := bufio.NewScanner(table)
	lines.Scan() // the heading
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		if len(fields) < 4 || fields[3] != stateListen {
			return // the kernel lists those that listen first
		}
		at, ok := parseSocketAddress(fields[1])
		if !ok {
			continue
		}
		address := at.Addr().Unmap()
		switch address {
		case netip.IPv4Unspecified():
			address = loopbacks[0]
		case netip.IPv6Unspecified():
			address = loopbacks[1]
		}
		ports[at.Port()] = append(ports[at.Port()], address)
	}
}

// parseSocketAddress reads a form such as 0100007F:0BB8, whose address is made of words in the machine's order.
func parseSocketAddress(text string) (netip.AddrPort, bool) {
	addressText, portText, _ := strings.Cut(text, ":")
	words, errAddress := hex.DecodeString(addressText)
	port, errPort := strconv.ParseUint(portText, 16, 16)
	var bytes []byte
	for ; len(words) >= 4; words = words[4:] {
		bytes = binary.NativeEndian.AppendUint32(bytes, binary.BigEndian.Uint32(words))
	}
	address, ok := netip.AddrFromSlice(bytes)
	return netip.AddrPortFrom(address, uint16(port)), ok && errAddress == nil && errPort == nil
}
