package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/internal/config"
)

const (
	// dialTimeout is for one address; a host may have more to try.
	dialTimeout = 10 * time.Second
	// checkTimeout is for looking up a name that the upstream proxy will look up again. Behind one,
	// the resolver often does not answer for outside names.
	checkTimeout = time.Second
	// checkPause is how long a name that got no answer is then left to the proxy.
	checkPause = time.Minute
)

// refusal is a connection that the sandbox may not make.
type refusal struct{ target, why string }

func (r *refusal) Error() string { return r.target + ": " + r.why }

// NotListed is why most connections and names are refused.
const NotListed = "not listed in --allow-host"

// Rules say where a sandbox may connect, and by which way.
type Rules struct {
	// Open allows all but this machine and its links.
	Open bool
	// Hosts are allowed in any case.
	Hosts    []config.Host
	Upstream Upstream
}

// Gate makes the connections that its rules allow. It is safe for concurrent use.
type Gate struct {
	rules      Rules
	upstream   func(scheme string, t Target) *url.URL
	refused    func(target, why string)
	unanswered sync.Map // names, for checkPause

	// The network, which tests replace.
	resolve func(ctx context.Context, name string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
	isOwn   func(netip.Addr) bool
}

// NewGate returns a gate that tells of each refusal, before the client learns of it.
func NewGate(rules Rules, refused func(target, why string)) *Gate {
	return &Gate{
		rules: rules, upstream: rules.Upstream.chooser(), refused: refused, isOwn: isOwn,
		dial: (&net.Dialer{Timeout: dialTimeout}).DialContext,
		resolve: func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		},
	}
}

// route is an allowed way to a target.
type route struct {
	target    Target       // with only the names that are allowed
	addresses []netip.Addr // to dial, unless there is a proxy
	proxy     *url.URL
}

// Connect opens a connection if the rules allow it. It dials the very addresses that it checked,
// so a name that resolves anew changes nothing.
func (g *Gate) Connect(ctx context.Context, t Target) (net.Conn, error) {
	r, err := g.find(ctx, "https", t)
	if err != nil {
		return nil, g.report(err)
	}
	if r.proxy != nil {
		conn, err := g.dialThrough(ctx, r.proxy, r.target.String())
		return conn, g.report(err)
	}
	var failures error
	for _, address := range r.addresses {
		conn, err := g.dial(ctx, "tcp", netip.AddrPortFrom(address, t.Port).String())
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

// report passes an error on, and tells of it if it is a refusal.
func (g *Gate) report(err error) error {
	if refused, ok := errors.AsType[*refusal](err); ok {
		g.refused(refused.target, refused.why)
	}
	return err
}

// find returns the way to a target, for plain "http" or for "https", which stands for any tunnel.
func (g *Gate) find(ctx context.Context, scheme string, asked Target) (route, error) {
	t := asked
	t.Names = slices.DeleteFunc(slices.Clone(t.Names), func(name string) bool { return !g.AllowsName(name, t.Port) })
	named := len(t.Names) > 0
	r := route{target: t, proxy: g.upstream(scheme, t)}
	found := []netip.Addr{t.Address}
	switch {
	case t.Address.IsValid() && (named || g.rules.Open || g.listsAddress(t.Address, t.Port)):
	case named:
		var err error
		if found, err = g.lookUp(ctx, t.Names[0], r.proxy != nil); err != nil && r.proxy != nil {
			return r, nil // only the proxy knows the name
		} else if err != nil {
			return r, err
		}
	case g.rules.Open:
		return r, &refusal{asked.String(), "not the name of a host"}
	default: // an unlisted name is not even resolved: the query would carry it out
		return r, &refusal{asked.String(), NotListed}
	}
	why := "it has no address"
	for _, address := range found {
		address = address.Unmap()
		if closed := g.whyClosed(address, t.Port); closed != "" {
			why = closed
		} else {
			r.addresses = append(r.addresses, address)
		}
	}
	// A proxy would choose among all the addresses.
	if len(r.addresses) == 0 || r.proxy != nil && len(r.addresses) < len(found) {
		return r, &refusal{t.String(), why}
	}
	if g.upstream(scheme, Target{Address: r.addresses[0], Port: t.Port}) == nil {
		r.proxy = nil // NO_PROXY has the address, or it is a loopback one
	}
	return r, nil
}

func (g *Gate) lookUp(ctx context.Context, name string, briefly bool) ([]netip.Addr, error) {
	if strings.HasSuffix("."+name, ".localhost") { // RFC 6761; a proxy would take it so
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	if !briefly {
		return g.resolve(ctx, name)
	}
	if _, slow := g.unanswered.Load(name); slow {
		return nil, context.DeadlineExceeded
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	found, err := g.resolve(ctx, name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsTimeout {
		g.unanswered.Store(name, true)
		time.AfterFunc(checkPause, func() { g.unanswered.Delete(name) })
	}
	return found, err
}

// whyClosed judges an address of an allowed host. It returns "" if that may be dialled.
func (g *Gate) whyClosed(address netip.Addr, port uint16) string {
	switch {
	case g.listsAddress(address, port):
	case !g.rules.Open:
		if !isPublic(address) || g.isOwn(address) {
			return fmt.Sprintf("it leads to the local address %v, which is %s", address, NotListed)
		}
	case isOnLink(address):
		return fmt.Sprintf("%v is link-local, or a cloud's metadata address", address)
	case g.isOwn(address):
		return fmt.Sprintf("%v is this machine; --host-port %d opens that port at localhost", address, port)
	}
	return ""
}

func (g *Gate) listsAddress(address netip.Addr, port uint16) bool {
	return slices.ContainsFunc(g.rules.Hosts, func(h config.Host) bool { return h.HasAddress(address, port) })
}

// AllowsName reports whether the rules allow a name on a port, wherever it may lead.
func (g *Gate) AllowsName(name string, port uint16) bool {
	if g.rules.Open {
		return config.IsHostName(name) && !looksNumeric(name)
	}
	return slices.ContainsFunc(g.rules.Hosts, func(h config.Host) bool { return h.HasName(name, port) })
}

// MayLookUp reports whether a name is allowed on some port.
func (g *Gate) MayLookUp(name string) bool {
	return g.rules.Open || slices.ContainsFunc(g.rules.Hosts, func(h config.Host) bool { return h.HasName(name, h.Port) })
}

// GoesUpstream reports whether an upstream proxy stands before a target.
func (g *Gate) GoesUpstream(t Target) bool { return g.upstream("https", t) != nil }

// Allows reports whether Connect would try a target. It tells of no refusal.
func (g *Gate) Allows(ctx context.Context, t Target) bool {
	_, err := g.find(ctx, "https", t)
	return err == nil
}
