package network

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestListenersAreFound(t *testing.T) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	testkit.Must(t, err)
	diag := os.NewFile(uintptr(fd), "diag")
	defer diag.Close()
	var own []netip.AddrPort
	for range 200 { // more than one datagram lists
		listener, err := net.Listen("tcp", "127.0.0.2:0")
		testkit.Must(t, err)
		defer listener.Close()
		own = append(own, listener.Addr().(*net.TCPAddr).AddrPort())
	}
	ports, err := listeners(diag)
	testkit.Must(t, err)
	for _, at := range own {
		if !slices.Contains(ports[at.Port()], at.Addr().Unmap()) {
			t.Fatalf("%v is listed at %v", at, ports[at.Port()])
		}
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
