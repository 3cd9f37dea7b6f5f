// Package network is the network of a sandbox that does not share the host's. It lives in the
// process that holds the sandbox, outside it.
//
//	inside                        here                              outside
//	any address but loopback  ->  a device, and gVisor's TCP    ->
//	the proxy variables       ->  an HTTP proxy                 ->  proxy.Gate  ->  a host, or the owner's proxy
//	a port of the host        ->  a listener on its loopback    ->
//	port 53                   ->  the resolver                  ->  the host's name servers
//	a port that it listens on <-  a listener on the host's loopback
//
// No packet of the sandbox reaches the host's kernel: each connection ends here, and the gate
// makes another. So there is no UDP but DNS, and no ICMP.
//
// A holder calls [Choose], starts a jail with [Plan.Jail], calls [Open] before it gives the jail its
// spec, starts each command with [Network.Environ], and calls [Network.Close] once the jail has ended.
package network

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/proxy"
	"github.com/agentfs-go/agentfs/internal/sandbox/secrets"
)

const (
	// maxConnections bounds the descriptors and the memory that a sandbox can take of its holder.
	maxConnections = 4096
	// drainTimeout is how long Close waits for a host to take what a command wrote just before it ended.
	drainTimeout = 2 * time.Second
	// acceptPause follows a failure to accept, which is for want of descriptors.
	acceptPause = 50 * time.Millisecond
	httpPort    = 80
)

var loopbacks = [...]netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// Network serves one sandbox. It is safe for concurrent use.
type Network struct {
	// Warnings are for the owner to read before a command starts. They include the plan's.
	Warnings []string

	// These are immutable once Open has returned.
	plan      *Plan
	inside    inside
	record    func(ctl.Event)
	ctx       context.Context // ends with Close, and so closes all that is held
	cancel    context.CancelFunc
	gate      *proxy.Gate
	proxy     *proxy.Proxy
	proxyURL  string // empty if there are no proxy variables
	names     names
	broker    *secrets.Broker // nil if there are no secrets
	publisher *publisher      // nil if no port is published
	ownPorts  []uint16        // where agentfs listens inside

	connections atomic.Int32
	sending     atomic.Int32 // connections that may still have bytes of the sandbox to pass on
}

// Open gives a jail that has been started its network. It calls record with each event for the log.
func Open(plan *Plan, namespace *jail.Namespace, record func(ctl.Event)) (*Network, error) {
	n := &Network{Warnings: slices.Clone(plan.Warnings), plan: plan, inside: inside{namespace}, record: record}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	if plan.Mode == None || plan.Mode == Host {
		return n, nil
	}
	n.gate = proxy.NewGate(proxy.Rules{Open: plan.Mode == Private, Hosts: plan.Hosts, Upstream: plan.Upstream}, n.refused)
	n.proxy = proxy.New(n.gate, sandbox{n})
	context.AfterFunc(n.ctx, n.proxy.Close)
	for _, step := range []func() error{n.startBroker, n.openHostPorts, n.openWayOut, n.startPublishing} {
		if err := step(); err != nil {
			n.Close()
			return nil, err
		}
	}
	return n, nil
}

// Close ends every connection, and frees the published ports.
func (n *Network) Close() {
	for deadline := time.Now().Add(drainTimeout); n.sending.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	n.cancel()
	if n.publisher != nil {
		n.publisher.close()
	}
}

func (n *Network) refused(target, why string) {
	n.record(ctl.Event{Kind: ctl.EventDenied, Op: "connect", Path: target, Detail: why})
}

// openWayOut makes the device, and the proxy where there is to be one.
func (n *Network) openWayOut() error {
	device, err := n.inside.Tun()
	if err == nil {
		if err := n.startStack(device); err != nil {
			return err
		}
		n.serveNamesOnLoopback()
		if n.plan.Mode == Private {
			return nil
		}
	} else {
		n.Warnings = append(n.Warnings, fmt.Sprintf("the sandbox has no network device (%v), so only programs that use "+
			"HTTP_PROXY get out, and there is no DNS; to mend that, let your user open /dev/net/tun", err))
	}
	listener, err := n.listenInside(netip.AddrPortFrom(loopbacks[0], 0))
	if err != nil {
		return err
	}
	n.proxyURL = "http://" + listener.Addr().String()
	go n.accept(listener, n.proxy.Serve)
	return nil
}

func (n *Network) openHostPorts() error {
	ports := n.plan.hostPorts()
	for _, at := range ports {
		listener, err := n.listenInside(at)
		if err != nil && at.Addr().Is6() {
			continue // a kernel may have IPv6 turned off
		} else if err != nil {
			return err
		}
		// A server of the host may listen on only one of its loopback addresses.
		choices := []netip.Addr{at.Addr()}
		for _, other := range ports {
			if other.Port() == at.Port() && other != at && slices.Contains(loopbacks[:], other.Addr()) {
				choices = append(choices, other.Addr())
			}
		}
		go n.accept(listener, func(conn net.Conn) { n.forwardToHost(conn, choices, at.Port()) })
	}
	return nil
}

func (n *Network) forwardToHost(conn net.Conn, addresses []netip.Addr, port uint16) {
	dialled := n.expectBytes() // the program may have written and ended already
	defer dialled()
	for _, address := range addresses {
		t := n.names.target(address, port)
		if outside, err := n.gate.Connect(n.ctx, t); err == nil {
			n.carry(conn, outside, t, dialled)
			return
		}
	}
	_ = conn.(*net.TCPConn).SetLinger(0) // a reset is the nearest to a closed port
}

// listenInside listens on the sandbox's loopback until Close. Preconditions: Open has not returned.
func (n *Network) listenInside(at netip.AddrPort) (net.Listener, error) {
	listener, err := n.inside.listen(n.ctx, at)
	if err != nil {
		return nil, problem.Failed.New("`agentfs doctor` checks what the sandbox needs", "cannot set up the sandbox's network: %v", err)
	}
	n.hold(listener)
	n.ownPorts = append(n.ownPorts, uint16(listener.Addr().(*net.TCPAddr).Port))
	return listener, nil
}

// hold closes something at Close, or when the function that it returns is called.
func (n *Network) hold(c io.Closer) (release func()) {
	stop := context.AfterFunc(n.ctx, func() { c.Close() })
	return func() {
		stop()
		c.Close()
	}
}

// admit counts a connection, unless there are too many. Call leave when it has ended.
func (n *Network) admit() bool {
	if n.connections.Add(1) <= maxConnections {
		return true
	}
	n.leave()
	n.refused("any host", fmt.Sprintf("the sandbox has %d connections open, which is the most", maxConnections))
	return false
}

func (n *Network) leave() { n.connections.Add(-1) }

// accept serves each connection of a listener until that is closed.
func (n *Network) accept(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case isClosed(err):
			return
		case err != nil:
			time.Sleep(acceptPause)
		case !n.admit():
			conn.Close()
		default:
			go func() {
				defer n.leave()
				defer n.hold(conn)()
				serve(conn)
			}()
		}
	}
}

// expectBytes makes Close wait until the function that it returns has been called, once or more.
func (n *Network) expectBytes() (sent func()) {
	n.sending.Add(1)
	return sync.OnceFunc(func() { n.sending.Add(-1) })
}

// carry passes the bytes of a connection that the gate made, and closes that.
func (n *Network) carry(inside, outside net.Conn, t proxy.Target, sent func()) {
	defer n.hold(outside)()
	if n.broker != nil {
		n.broker.Carry(inside, outside, t, sent)
	} else {
		proxy.Join(inside, outside, sent)
	}
}

// sandbox is a network as its proxy sees it.
type sandbox struct{ n *Network }

func (s sandbox) Carry(inside, outside net.Conn, t proxy.Target) {
	s.n.carry(inside, outside, t, s.n.expectBytes())
}

func (s sandbox) DialInside(ctx context.Context, port uint16) (net.Conn, error) {
	return s.n.inside.dial(ctx, loopbacks[:], port)
}
