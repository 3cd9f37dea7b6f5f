package network

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestListenersAreReadFromTheKernelsTable(t *testing.T) {
	const table = `  sl  local_address rem_address   st tx_queue
   0: 0200007F:0BB8 00000000:0000 0A 00000000:00000000
   1: 00000000:0050 00000000:0000 0A 00000000:00000000
   2: 00000000000000000000000000000000:0BB8 00000000000000000000000000000000:0000 0A 00000000:00000000
   3: 0000000000000000FFFF00000100007F:0051 00000000000000000000000000000000:0000 0A 00000000:00000000
   4: 0100007F:9C40 0100007F:0BB8 01 00000000:00000000
`
	ports := map[uint16][]netip.Addr{}
	readListeners(strings.NewReader(table), ports)
	if got := fmt.Sprint(ports); got != "map[80:[127.0.0.1] 81:[127.0.0.1] 3000:[127.0.0.2 ::1]]" {
		t.Error(got)
	}
}

func TestAnAddressLeadsBackToItsNames(t *testing.T) {
	var known names
	shared := netip.MustParseAddr("203.0.113.7")
	for _, name := range []string{"a.test", "b.test", "a.test"} {
		known.remember(shared, name)
	}
	if got := known.target(shared, 1); got.Address != shared || !slices.Equal(got.Names, []string{"a.test", "b.test"}) {
		t.Errorf("%#v", got)
	}
	for i := range maxAddresses + 10 {
		name := fmt.Sprint(i, ".test")
		if address := known.standIn(name); known.standFor[address] != name || known.standIn(name) != address {
			t.Fatalf("%s has %v, which stands for %s", name, address, known.standFor[address])
		}
	}
	if got := known.target(known.standIn("0.test"), 1); got.Address.IsValid() || got.Host() != "0.test" || len(known.standIns) > maxAddresses {
		t.Errorf("%#v, of %d", got, len(known.standIns))
	}
}

func TestTheOwnersProxySettingsStay(t *testing.T) {
	n := &Network{plan: new(Plan), proxyURL: "http://127.0.0.1:1"}
	env := n.Environ([]string{"https_proxy=mine", "http_proxy=", "NO_PROXY=a.test"})
	kept := lookUp(env, "https_proxy") == "mine" && strings.HasSuffix(lookUp(env, "NO_PROXY"), "::1,a.test")
	if !kept || slices.Contains(env, "http_proxy=") || lookUp(env, "http_proxy") != n.proxyURL {
		t.Error(env)
	}
}
