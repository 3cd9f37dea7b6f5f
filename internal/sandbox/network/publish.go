package network

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/proxy"
)

const (
	// scanInterval is how often the sandbox's listeners are looked for. The kernel has no event for a new one.
	scanInterval = 250 * time.Millisecond
	// maxPublished bounds the ports of the host that a sandbox can take.
	maxPublished = 128
)

// publisher keeps a listener on the host's loopback for each port that the sandbox listens on.
type publisher struct {
	n     *Network
	diag  *os.File // asked under mu
	watch atomic.Pointer[func([]ctl.Port)]

	mu        sync.Mutex
	closed    bool
	listening map[uint16][]netip.Addr // inside, at the last scan
	listeners map[uint16]net.Listener // by the port inside
	fixed     map[uint16]bool         // those of --publish, which stay
	last      map[uint16]uint16       // the host's port that each had, so a server that restarts keeps its address
	full      bool                    // maxPublished has been reached, and logged
}

// Ports returns the ports that the sandbox listens on at this moment, in order.
func (n *Network) Ports() []ctl.Port {
	if n.publisher == nil {
		return nil
	}
	return n.publisher.scan()
}

// WatchPorts calls changed whenever Ports would answer anew, until Close.
func (n *Network) WatchPorts(changed func([]ctl.Port)) {
	if n.publisher != nil {
		n.publisher.watch.Store(&changed)
	}
}

func (n *Network) startPublishing() error {
	p := &publisher{n: n, listeners: map[uint16]net.Listener{}, fixed: map[uint16]bool{}, last: map[uint16]uint16{}}
	n.publisher = p
	var err error
	if p.diag, err = n.inside.Diag(); err == nil {
		_, err = listeners(p.diag)
	}
	if err != nil {
		n.Warnings = append(n.Warnings, fmt.Sprintf("this kernel cannot list the sandbox's ports (%v), so only those of "+
			"--publish are published, and `list` shows none; it needs the module tcp_diag", err))
	}
	if err := p.publishFixed(); err != nil {
		return err
	}
	go p.follow()
	return nil
}

func (p *publisher) publishFixed() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, port := range p.n.plan.Publish {
		p.fixed[uint16(port.Inside)] = true
		if err := p.listenLocked(uint16(port.Inside), uint16(port.Host)); err != nil {
			errno, _ := errors.AsType[unix.Errno](err)
			return problem.Failed.New("name another port of the host, or leave --publish out to get a free one",
				"--publish %d:%d: cannot listen on 127.0.0.1:%[1]d: %[3]v", port.Host, port.Inside, errno)
		}
	}
	return nil
}

// follow scans until Close.
func (p *publisher) follow() {
	ticker := time.NewTicker(scanInterval)
	defer ticker.Stop()
	var told []ctl.Port
	for {
		select {
		case <-p.n.ctx.Done():
			return
		case <-ticker.C:
		}
		ports := p.scan()
		if changed := p.watch.Load(); changed != nil && !slices.Equal(ports, told) {
			told = ports
			(*changed)(ports)
		}
	}
}

// scan brings the host's listeners into line with the sandbox's, and returns them.
func (p *publisher) scan() (ports []ctl.Port) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil
	}
	p.listening, _ = listeners(p.diag) // Open has warned of a kernel that cannot
	for _, port := range p.n.ownPorts {
		delete(p.listening, port)
	}
	for port, listener := range p.listeners {
		if p.listening[port] == nil && !p.fixed[port] {
			listener.Close()
			delete(p.listeners, port)
		}
	}
	for _, port := range slices.Sorted(maps.Keys(p.listening)) {
		if p.listeners[port] != nil || p.publishLocked(port) {
			ports = append(ports, ctl.Port{Inside: int(port), Host: int(p.last[port])})
		}
	}
	return ports
}

// publishLocked finds a free port of the host. If it fails, the next scan tries again.
func (p *publisher) publishLocked(inside uint16) bool {
	if len(p.listeners) < maxPublished {
		return p.listenLocked(inside, p.last[inside]) == nil || p.listenLocked(inside, 0) == nil
	}
	if !p.full {
		p.full = true
		p.n.refused(fmt.Sprint("port ", inside), fmt.Sprintf("it is not published, nor will more be while %d ports are", maxPublished))
	}
	return false
}

func (p *publisher) listenLocked(inside, host uint16) error {
	listener, err := net.Listen("tcp4", netip.AddrPortFrom(loopbacks[0], host).String())
	if err != nil {
		return err
	}
	p.listeners[inside], p.last[inside] = listener, uint16(listener.Addr().(*net.TCPAddr).Port)
	go p.n.accept(listener, func(conn net.Conn) { p.forward(conn, inside) })
	return nil
}

func (p *publisher) forward(outside net.Conn, port uint16) {
	p.mu.Lock()
	addresses := slices.Concat(p.listening[port], loopbacks[:]) // the server may be newer than the last scan
	p.mu.Unlock()
	if slices.Contains(p.n.ownPorts, port) {
		addresses = nil
	}
	inside, err := p.n.inside.dial(p.n.ctx, addresses, port)
	if err != nil {
		_ = outside.(*net.TCPConn).SetLinger(0) // a reset is the nearest to a closed port
		return
	}
	defer p.n.hold(inside)()
	proxy.Join(inside, outside, p.n.expectBytes())
}

func (p *publisher) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, listener := range p.listeners {
		listener.Close()
	}
	p.diag.Close()
}
