package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

const (
	// get uses the proxy variables, and getDirectly ignores them.
	get         = "curl -sSf -m 20 "
	getDirectly = get + "--noproxy '*' "
)

var private = []string{"--net", "private"}

func TestPrivateNetworkReachesTheOutside(t *testing.T) {
	testkit.Need(t, "node", "getent")
	w := newWorld(t, nil)
	if w == nil {
		return
	}
	serveText(w.listen(":80"), "far")
	w.prints("env | grep -i _proxy || true", "", private...)
	for _, host := range []string{"api.test", serverIP, "six.test", "office.test", "filed.test", "wiki"} {
		w.prints(get+host, "far", private...)
	}
	w.prints("curl -s api.test:81 || echo $?; curl -s nowhere.test || echo $?", "7\n6", private...)
	w.prints("getent ahostsv4 many.test | grep -c STREAM", "200", private...)
	w.prints(`node -e 'dns.resolveTxt("api.test", (e, r) => console.log(e ?? r[0][0]))'`, "hello", private...)

	// As with systemd-resolved.
	testkit.Must(t, w.serveNames("127.0.0.53"))
	w.setFile("/etc/resolv.conf", "nameserver 127.0.0.53\n")
	w.prints(get+"api.test; getent ahostsv4 many.test | grep -c STREAM", "far\n200", private...)
}

func TestPrivateNetworkCarriesEveryByte(t *testing.T) {
	w := newWorld(t, nil)
	if w == nil {
		return
	}
	const size = 20_000_000
	listener, received := w.listen(serverIP+":9"), make(chan int64)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			count, _ := io.Copy(io.Discard, conn)
			conn.Close()
			received <- count
		}
	}()
	// The command ends as soon as its kernel has taken the last byte.
	w.prints(fmt.Sprintf("head -c %d /dev/zero > /dev/tcp/api.test/9", size), "", private...)
	if count := <-received; count != size {
		t.Errorf("%d bytes arrived", count)
	}
	text := strings.Repeat("x", size)
	serveText(w.listen(":80"), text)
	w.prints("for i in 1 2 3 4; do "+get+"api.test | wc -c & done | uniq", fmt.Sprint(size+1), private...)
}

func TestPrivateNetworkClosesThisMachineAndItsLinks(t *testing.T) {
	w := newWorld(t, nil)
	if w == nil {
		return
	}
	w.serveOnMachine(":8000", "near")
	w.serveOnMachine("127.0.0.1:5432", "database")
	w.serveOnMachine("[::1]:5433", "six")
	serveText(w.listen(":8000"), "far")
	w.Sh(w.Dir, "ip route add local 198.51.100.0/24 dev lo")
	for _, host := range []string{
		"localhost", "0.0.0.0", machineIP, "machine.test", "[" + machineIP6 + "]", "[::ffff:" + machineIP + "]", "198.51.100.9", linkIP, "link.test",
	} {
		w.guards(get+"'"+host+":8000'", private...)
	}
	w.logs(machineIP+" is this machine; --host-port 8000", linkIP+" is link-local")
	w.prints(get+"127.0.0.1:5432 localhost:5432 localhost:5433 127.0.0.1:5433", "database\ndatabase\nsix\nsix", "--host-port", "5432,5433")
	w.guards(get+"localhost:8000", "--host-port", "5432")
	w.guards(get+machineIP+":8000", "--host-port", "8000")
	w.Config("[sandbox]\nnet = 'private'\nhost_port = [5432]\n")
	w.prints(get+"localhost:5432", "database")
	w.guards(get+"localhost:5432", "--net", "none")
}

func TestAllowHostWorksWithoutTheProxyVariables(t *testing.T) {
	testkit.Need(t, "node")
	w := newWorld(t, nil)
	if w == nil {
		return
	}
	serveText(w.listen(":80"), "far")
	serveText(w.listen(":81"), "far")
	w.serveOnMachine(":80", "near")
	w.Config("[profile.mine]\nhosts = ['api.test:80', '*.wild.test']\n")
	allow := []string{"--allow-host", "@mine,office.test,machine.test,link.test"}
	w.prints(`node -e 'fetch("http://api.test").then(r => r.text()).then(console.log)'`, "far", allow...)
	w.prints(getDirectly+"filed.test wiki "+officeIP, "far\nfar\nfar", "--allow-host", "filed.test,wiki,10.1.0.0/24")
	w.prints("test $https_proxy; curl -s localhost:8904 || echo $?", "7", allow...)
	w.prints(get+"127.0.0.1; curl -s localhost || echo $?", "near\n7", "--allow-host", "127.0.0.1")
	w.prints(get+"localhost", "near", "--allow-host", "127.0.0.1,localhost")
	for _, curl := range []string{get, getDirectly} {
		w.prints(curl+"api.test a.wild.test:81", "far\nfar", allow...)
		w.prints(curl+"unlisted.test 2> /dev/null || echo refused", "refused", allow...)
		for _, target := range []string{"other.test", "api.test:81", serverIP, "filed.test", "office.test", "machine.test", "link.test"} {
			w.guards(curl+target, allow...)
		}
	}
	if w.wasAsked("unlisted") {
		t.Error("a name that is not listed was looked up")
	}
	if w.prints(get+"unlisted.test 2> /dev/null || true", "", private...); !w.wasAsked("unlisted") {
		t.Error("even with no list, the name is not looked up")
	}
	w.logs("unlisted.test", "api.test:81", "leads to the local address "+officeIP)
}

func TestNetworkFallsBackOnTheProxy(t *testing.T) {
	w := newWorld(t, nil)
	if w == nil {
		return
	}
	serveText(w.listen(":80"), "far")
	w.serveOnMachine(":80", "near")
	w.serveOnMachine("127.0.0.1:5432", "database")
	testkit.Must(t, unix.Mount("tmpfs", "/dev/net", "tmpfs", 0, ""))
	for _, flags := range [][]string{private, {"--allow-host", "api.test"}} {
		w.says(0, runArgs("true", flags), "/dev/net/tun", "only programs that use HTTP_PROXY")
		w.prints(get+"api.test; "+getDirectly+"localhost:5432", "far\ndatabase", append(flags, "--host-port", "5432")...)
		for _, target := range []string{"machine.test", machineIP, linkIP, "--noproxy '' localhost"} {
			w.guards(get+target, flags...)
		}
	}
}

// companyProxy is the only way to the name behind.test. Like most, it wants a password and makes no tunnel to port 80.
type companyProxy struct {
	mu    sync.Mutex
	asked []string
	to    func() (net.Conn, error)
}

func (p *companyProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.asked = append(p.asked, r.Method+" "+r.Host)
	p.mu.Unlock()
	switch {
	case r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:p@ss")):
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method != http.MethodConnect:
		fmt.Fprintln(w, "proxied", r.URL)
	case !strings.HasSuffix(r.Host, ":443"):
		w.WriteHeader(http.StatusForbidden)
	default:
		far, err := p.to()
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}
}

// behindProxy puts the world behind a proxy, whose tunnels all lead to the listener that it returns.
func (w *world) behindProxy() (*companyProxy, net.Listener) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(w.t, err)
	proxy := &companyProxy{to: func() (net.Conn, error) { return net.Dial("tcp", server.Addr().String()) }}
	listener := w.listen(otherIP + ":3128")
	go func() { _ = http.Serve(listener, proxy) }()
	w.Env = append(w.Env, "HTTPS_PROXY=http://me:p%40ss@other.test:3128", "NO_PROXY=api.test,10.1.0.0/16")
	return proxy, server
}

func TestNetworkGoesThroughTheOwnersProxy(t *testing.T) {
	w := newWorld(t, nil)
	if w == nil {
		return
	}
	proxy, server := w.behindProxy()
	serveText(server, "tunnelled")
	serveText(w.listen(":80"), "direct")
	allow := []string{"--allow-host", "behind.test,api.test,machine.test,link.test"}
	for _, flags := range [][]string{private, allow} {
		for _, curl := range []string{get, getDirectly} {
			w.prints(curl+"behind.test/a api.test; "+curl+"-p http://behind.test:443", "proxied http://behind.test/a\ndirect\ntunnelled", flags...)
			for _, target := range []string{"behind.test:22", "machine.test:443", "link.test:443"} {
				w.prints(curl+"-p "+target+" 2> /dev/null || echo refused", "refused", flags...)
			}
		}
		w.prints("env | grep -c 3128 || true", "0", flags...)
	}
	w.prints(get+"office.test:80 "+officeIP, "direct\ndirect", private...)
	w.prints(getDirectly+"-H 'Host: unlisted.test' behind.test 2> /dev/null || echo refused", "refused", allow...)
	w.logs("your proxy other.test:3128 did not connect (it answered 403 Forbidden)")
	proxy.mu.Lock()
	defer proxy.mu.Unlock()
	for _, request := range proxy.asked {
		if !strings.Contains(request, " behind.test") {
			t.Errorf("the proxy was asked to %s", request)
		}
	}
	if strings.Contains(w.Run("log"), "p%40ss") {
		t.Error("the proxy's password is in the log")
	}
}

// serveInside starts a server in the sandbox, and waits for it.
func serveInside(address string, port int) string {
	return fmt.Sprintf("python3 -m http.server --bind %s %d &> /dev/null & until curl -so /dev/null localhost:%[2]d; do sleep 0.05; done", address, port)
}

func TestRunPublishesAFixedPort(t *testing.T) {
	testkit.Need(t, "python3")
	w := newWorld(t, map[string]string{"ws/who": "agent"})
	if w == nil {
		return
	}
	w.serveOnMachine("127.0.0.1:3000", "owner")
	w.want(w.during(serveInside("127.0.0.1", 3000)+"; "+serveInside("::1", 3001), func() {
		if got := w.Sh(w.Dir, get+"127.0.0.1:8080/who 127.0.0.1:3001/who localhost:3000"); got != "agentagentowner" {
			t.Errorf("the ports serve %q", got)
		}
		w.Sh(w.Dir, "! "+get+machineIP+":8080")
		testkit.Soon(t, "list shows the ports", func() bool { return maps.Equal(w.ports("default"), map[int]int{3000: 8080, 3001: 3001}) })
		w.says(125, runArgs("true", []string{"--publish", "8080:1"}), "cannot listen on 127.0.0.1:8080: address already in use")
	}, "true", "--publish", "8080:3000", "--publish", "3001"), "")
	w.Sh(w.Dir, "! "+get+"127.0.0.1:8080")
	if ports := w.ports("default"); len(ports) > 0 {
		t.Errorf("after the run, list shows %v", ports)
	}
}

// ports returns the host's port for each port inside, as list shows them.
func (w *world) ports(name string) map[int]int {
	var listed struct {
		Overlays []struct {
			Name  string
			Ports []ctl.Port
		}
	}
	testkit.Must(w.t, json.Unmarshal([]byte(w.Run("list", "--json")), &listed))
	ports := map[int]int{}
	for _, overlay := range listed.Overlays {
		for _, port := range overlay.Ports {
			if overlay.Name == name {
				ports[port.Inside] = port.Host
			}
		}
	}
	return ports
}

func TestKeptSandboxesPublishWhatTheyListenOn(t *testing.T) {
	testkit.Need(t, "python3")
	w := newWorld(t, map[string]string{"ws/who": "nobody"})
	if w == nil {
		return
	}
	serveText(w.listen(":80"), "far")
	w.serveOnMachine("127.0.0.1:5432", "database")
	w.setFile("/etc/resolv.conf", "nameserver 127.0.0.53\nnameserver "+resolverIP+"\n")
	execute := func(name, script string) string {
		return strings.TrimSpace(w.Run("-n", name, "exec", "--", "bash", "-ec", script))
	}
	served := func(name string) string {
		return w.Sh(w.Dir, fmt.Sprint(get, "127.0.0.1:", w.ports(name)[3000], "/who"))
	}
	for name, flags := range map[string][]string{"open": {"--host-port", "5432"}, "listed": {"--allow-host", "api.test,127.0.0.1:5432"}} {
		w.Run(slices.Concat([]string{"-n", name, "start"}, flags, []string{"--", "python3", "-m", "http.server", "3000"})...)
		execute(name, "echo "+name+" > who; until curl -so /dev/null localhost:3000; do sleep 0.05; done")
		if got := execute(name, getDirectly+"api.test localhost:5432"); got != "far\ndatabase" {
			t.Errorf("%s reaches %q", name, got)
		}
		if ports := w.ports(name); len(ports) != 1 || served(name) != name {
			t.Errorf("%s publishes %v", name, ports)
		}
	}
	first := w.ports("open")[3000]
	w.Exits(7, "-n", "listed", "exec", "--", "curl", "-s", fmt.Sprint("127.0.0.1:", first))
	w.Exits(2, "-n", "open", "exec", "--host-port", "5433", "--", "true")
	w.Run("-n", "open", "kill")
	if ports := w.ports("open"); len(ports) > 0 {
		t.Errorf("with no server, list shows %v", ports)
	}
	w.Run("-n", "open", "start", "--", "python3", "-m", "http.server", "--bind", "127.0.0.2", "3000")
	testkit.Soon(t, "the server has its old port", func() bool { return w.ports("open")[3000] == first })
	if got := served("open"); got != "open" {
		t.Errorf("after a restart it serves %q", got)
	}
}
