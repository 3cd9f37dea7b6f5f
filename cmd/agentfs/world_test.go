package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// The addresses of a world. Nothing outside the test has any of them.
const (
	machineIP  = "203.0.113.1"
	serverIP   = "203.0.113.7"
	otherIP    = "203.0.113.8"
	resolverIP = "203.0.113.53"
	officeIP   = "10.1.0.7"
	linkIP     = "169.254.7.7"
	machineIP6 = "2001:db8::1"
	serverIP6  = "2001:db8::7"
)

var worldNames = map[string]string{
	"api.test": serverIP, "twin.test": serverIP, "a.wild.test": serverIP, "other.test": otherIP, "six.test": serverIP6,
	"office.test": officeIP, "machine.test": machineIP, "link.test": linkIP, "wiki.corp.test": serverIP,
}

// world is a box on a machine of its own, which is a network namespace, with a cable to a second
// namespace that has all other hosts. Neither has any way to the real network.
type world struct {
	runBox
	outside chan func()

	mu      sync.Mutex
	queries []string // the names that the name server was asked for
}

// newWorld runs the test again in new namespaces, and there returns its world. Here it returns nil.
func newWorld(t *testing.T, files map[string]string) *world {
	t.Helper()
	testkit.NeedFUSE(t)
	testkit.Need(t, "unshare", "ip", "curl")
	if os.Getenv("AGENTFS_TEST_WORLD") == "" {
		rerunInNamespaces(t)
		return nil
	}
	if devices, _ := net.Interfaces(); slices.ContainsFunc(devices, func(d net.Interface) bool { return d.Flags&net.FlagUp != 0 }) {
		t.Fatal("this network is not a new one")
	}
	w := &world{runBox: newRunBox(t, files), outside: make(chan func())}
	w.untouched(w.Workspace)
	machine, err := os.Open("/proc/self/ns/net")
	testkit.Must(t, err)
	defer machine.Close()
	go func() {
		runtime.LockOSThread() // for good: the thread stays outside
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			panic(err)
		}
		for work := range w.outside {
			work()
		}
	}()
	w.beOutside(func() error {
		return ip(fmt.Sprintf("link add cable type veth peer name cable netns /proc/%d/fd/%d", os.Getpid(), machine.Fd()),
			serverIP+"/24", otherIP+"/24", resolverIP+"/24", officeIP+"/24", linkIP+"/16", serverIP6+"/64 nodad")
	})
	testkit.Must(t, ip("", machineIP+"/24", "10.1.0.1/24", "169.254.7.1/16", machineIP6+"/64 nodad"))
	w.setFile("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n"+otherIP+" filed.test\n")
	w.setFile("/etc/resolv.conf", "nameserver "+resolverIP+"\nsearch corp.test\n")
	w.beOutside(func() error { return w.serveNames(resolverIP) })
	return w
}

func rerunInNamespaces(t *testing.T) {
	device, err := os.OpenFile("/dev/net/tun", os.O_RDWR, 0)
	if err != nil {
		testkit.Skip(t, err.Error())
	}
	device.Close()
	args := []string{"--net", "--mount", os.Args[0], "-test.run=^" + t.Name() + "$", "-test.timeout=3m", "-test.v"}
	if os.Geteuid() != 0 {
		args = append([]string{"--map-root-user"}, args...)
	}
	binary := newRunBox(t, nil).Command("agentfs").Path
	cmd := exec.Command("unshare", args...)
	cmd.Env = append(os.Environ(), "AGENTFS_TEST_WORLD=1", "AGENTFS_TEST_BINARY="+binary)
	switch out, err := cmd.CombinedOutput(); {
	case err != nil:
		t.Errorf("%v\n%s", err, out)
	case !strings.Contains(string(out), "--- PASS: "+t.Name()):
		testkit.Skip(t, string(out))
	}
}

// ip runs a first command, and then raises the cable with these addresses.
func ip(first string, addresses ...string) error {
	script := first + "\nlink set lo up\nlink set cable up\n"
	for _, address := range addresses {
		script += "address add " + address + " dev cable\n"
	}
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(script)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, out)
	}
	return nil
}

// beOutside calls a function on a thread of the other hosts' namespace.
func (w *world) beOutside(work func() error) {
	w.t.Helper()
	done := make(chan error)
	w.outside <- func() { done <- work() }
	testkit.Must(w.t, <-done)
}

// setFile covers a file of the system, in the world's mount namespace alone.
func (w *world) setFile(path, text string) {
	w.t.Helper()
	cover := testkit.Dir(w.t) + "/file"
	testkit.Must(w.t, os.WriteFile(cover, []byte(text), 0o644))
	testkit.Must(w.t, unix.Mount(cover, path, "", unix.MS_BIND, ""))
	w.t.Cleanup(func() { _ = unix.Unmount(path, unix.MNT_DETACH) })
}

func (w *world) serveNames(address string) error {
	conn, err := net.ListenPacket("udp", address+":53")
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address+":53")
	if err != nil {
		return err
	}
	go func() { _ = dns.ActivateAndServe(nil, conn, dns.HandlerFunc(w.answerQuery)) }()
	go func() { _ = dns.ActivateAndServe(listener, nil, dns.HandlerFunc(w.answerQuery)) }()
	return nil
}

func (w *world) answerQuery(to dns.ResponseWriter, query *dns.Msg) {
	question, reply := query.Question[0], new(dns.Msg).SetReply(query)
	name := strings.TrimSuffix(question.Name, ".")
	w.mu.Lock()
	w.queries = append(w.queries, name)
	w.mu.Unlock()
	reply.RecursionAvailable = true
	add := func(kind, value string) {
		record, _ := dns.NewRR(question.Name + " 60 IN " + kind + " " + value)
		reply.Answer = append(reply.Answer, record)
	}
	switch address, kind := worldNames[name], dns.TypeToString[question.Qtype]; {
	case name == "many.test" && kind == "A": // too many for a datagram
		for i := range 200 {
			add(kind, fmt.Sprint("198.51.100.", i))
		}
	case address == "":
		reply.Rcode = dns.RcodeNameError
	case kind == "TXT":
		add(kind, "hello")
	case kind == "A" && !strings.Contains(address, ":"), kind == "AAAA" && strings.Contains(address, ":"):
		add(kind, address)
	}
	if to.LocalAddr().Network() == "udp" {
		reply.Truncate(dns.MinMsgSize)
	}
	_ = to.WriteMsg(reply)
}

// wasAsked reports whether a query for a name with this word has left the sandbox.
func (w *world) wasAsked(word string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.queries, func(name string) bool { return strings.Contains(name, word) })
}

// listen listens among the other hosts. net.Listen listens on the machine.
func (w *world) listen(address string) (listener net.Listener) {
	w.t.Helper()
	w.beOutside(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	})
	return listener
}

// serveText answers every request with a line.
func serveText(listener net.Listener, text string) {
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, text) }))
	}()
}

func (w *world) serveOnMachine(address, text string) {
	w.t.Helper()
	listener, err := net.Listen("tcp", address)
	testkit.Must(w.t, err)
	serveText(listener, text)
}

// logs fails the test unless the log has all these texts.
func (b runBox) logs(texts ...string) {
	b.t.Helper()
	log := b.Run("log")
	for _, text := range texts {
		if !strings.Contains(log, text) {
			b.t.Errorf("the log lacks %q:\n%s", text, log)
		}
	}
}
