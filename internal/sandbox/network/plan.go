package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/proxy"
	"github.com/agentfs-go/agentfs/internal/sandbox/secrets"
)

// Mode is how far a sandbox can reach. A greater one reaches further.
type Mode int

// The modes.
const (
	None    Mode = iota // its own loopback
	Listed              // and some hosts
	Private             // and all but this machine and its links
	Host                // the host's own network
)

var modes = map[string]Mode{"none": None, "private": Private, "host": Host}

// String names the mode by its flag.
func (m Mode) String() string {
	return [...]string{"--net none", "--allow-host", "--net private", "--net host"}[m]
}

// Flags are the flags that choose a network, as they were typed. They hold no secret.
type Flags struct {
	Net       string
	AllowHost []string
	HostPort  []string
	Publish   []string
	Secret    []string
	// Unread leaves the secrets without values, for a plan that is only shown.
	Unread bool
}

// NeedOwn reports whether the flags or the config ask for what the host's network cannot give.
func (f Flags) NeedOwn(cfg *config.Config) bool {
	chosen, _ := secrets.Choose(f.Secret, cfg) // Choose reports a fault
	return len(f.HostPort)+len(f.Publish)+len(chosen) > 0
}

// Plan is a network as flags, config and the owner's environment have it.
// It must never be stored or logged: it holds passwords.
type Plan struct {
	Mode     Mode
	Hosts    []config.Host // with those that --host-port stands for
	Publish  []ctl.Port
	Upstream proxy.Upstream
	Secrets  secrets.Set
	Warnings []string

	environ []string // the owner's
}

func (p *Plan) getenv(name string) string { return lookUp(p.environ, name) }

// Jail returns the network to start the jail with.
func (p *Plan) Jail() jail.Net {
	switch p.Mode {
	case Host:
		return jail.NetHost
	case None:
		return jail.NetNone
	}
	return jail.NetOwn
}

// Offline reports whether the sandbox is kept from most hosts, so that tools must not call a model for it.
func (p *Plan) Offline() bool { return p.Mode <= Listed }

// Choose works out a network. It is the usual one unless flags or config say otherwise.
// environ is the owner's environment.
func Choose(flags Flags, cfg *config.Config, usual Mode, environ []string) (*Plan, error) {
	p := &Plan{environ: environ}
	if err := p.chooseMode(flags, cfg, usual); err != nil {
		return nil, err
	}
	if err := p.chooseSecrets(flags, cfg); err != nil {
		return nil, err
	}
	if err := p.choosePorts(flags, cfg.Sandbox); err != nil {
		return nil, err
	}
	if p.Mode == None || p.Mode == Host {
		return p, nil
	}
	p.warnOfLoopback()
	p.warnOfClosedHosts()
	var err error
	if p.Upstream, err = proxy.UpstreamOf(p.getenv); err != nil {
		return nil, err
	}
	if flags.Unread {
		return p, nil
	}
	return p, p.Secrets.Read(environ, p.getenv)
}

func (p *Plan) chooseMode(flags Flags, cfg *config.Config, usual Mode) (err error) {
	listed := flags.AllowHost
	switch {
	case flags.Net != "" && !slices.Contains(config.Networks, flags.Net):
		const fix = "write --net host, --net private or --net none; to allow some hosts, use --allow-host"
		return problem.Usage(fix, "there is no network %q", flags.Net)
	case flags.Net == "host" && len(listed) > 0:
		return problem.Usage("leave out one of them", "--net host allows every host, and --allow-host only some")
	case flags.Net == "":
		listed = slices.Concat(cfg.Sandbox.AllowHost, listed)
	}
	if p.Hosts, err = cfg.Hosts(listed...); err != nil {
		return problem.Usage(config.HostForms+", or @PROFILE", "--allow-host: %v", err)
	}
	switch net := cmp.Or(flags.Net, cfg.Sandbox.Net); {
	case len(p.Hosts) > 0:
		p.Mode = Listed
	case net != "":
		p.Mode = modes[net]
	default:
		p.Mode = usual
	}
	return nil
}

// choosePorts takes the config's ports only for a network that has a use for them. The flags ask for such a one.
func (p *Plan) choosePorts(flags Flags, configured config.Sandbox) error {
	asked := len(flags.HostPort)+len(flags.Publish) > 0
	switch {
	case asked && p.Mode == None:
		return problem.Usage("write --net private; for one port of this machine and nothing else, --allow-host 127.0.0.1:PORT",
			"--host-port and --publish need a network, and this sandbox has none")
	case asked && p.Mode == Host && flags.Net == "host":
		return problem.Usage("write --net private", "--net host shares every port, so --host-port and --publish mean nothing there")
	case asked && p.Mode == Host:
		p.Mode = Private
	case p.Mode == None || p.Mode == Host:
		return nil
	}
	for _, port := range configured.HostPort {
		p.openHostPort(uint16(port))
	}
	for _, text := range splitLists(flags.HostPort) {
		port, err := config.ParsePort(text)
		if err != nil {
			return problem.Usage("write --host-port 5432", "--host-port: %v", err)
		}
		p.openHostPort(port)
	}
	if err := p.publish(splitLists(flags.Publish), false); err != nil {
		return err
	}
	return p.publish(configured.Publish, true)
}

func (p *Plan) openHostPort(port uint16) {
	for _, address := range loopbacks {
		p.Hosts = append(p.Hosts, config.Host{Range: netip.PrefixFrom(address, address.BitLen()), Port: port})
	}
}

// publish adds fixed ports. Those of the config yield to the ones that are there.
func (p *Plan) publish(entries []string, yields bool) error {
	for _, text := range entries {
		host, inside, err := config.ParsePublish(text)
		if err != nil {
			return problem.Usage(config.PublishForms, "--publish: %v", err)
		}
		port := ctl.Port{Inside: int(inside), Host: int(host)}
		clashes := slices.ContainsFunc(p.Publish, func(other ctl.Port) bool { return other.Host == port.Host || other.Inside == port.Inside })
		leadsOut := slices.ContainsFunc(p.hostPorts(), func(at netip.AddrPort) bool { return at.Port() == inside })
		switch {
		case slices.Contains(p.Publish, port) || yields && (clashes || leadsOut):
		case clashes:
			return problem.Usage("leave out one of them", "--publish %s shares a port with another --publish", text)
		case leadsOut:
			return problem.Usage("leave out one of them", "--publish %s: inside, port %d leads to the host's", text, inside)
		default:
			p.Publish = append(p.Publish, port)
		}
	}
	return nil
}

// hostPorts returns the ports of the host's loopback that are at the same place inside.
func (p *Plan) hostPorts() (ports []netip.AddrPort) {
	for _, h := range p.Hosts {
		at := netip.AddrPortFrom(h.Range.Addr(), h.Port)
		if at.Addr().IsLoopback() && h.Port != 0 && !slices.Contains(ports, at) {
			ports = append(ports, at)
		}
	}
	return ports
}

// listsEveryPort reports whether an address of the host is listed with no port.
func (p *Plan) listsEveryPort(address netip.Addr) bool {
	return slices.ContainsFunc(p.Hosts, func(h config.Host) bool { return h.HasAddress(address, 0) })
}

func (p *Plan) listsLocalhost() bool {
	return slices.ContainsFunc(p.Hosts, func(h config.Host) bool { return h.Name == "localhost" })
}

func (p *Plan) warnOfLoopback() {
	switch {
	case slices.ContainsFunc(loopbacks[:], p.listsEveryPort):
		p.warn("this machine's loopback is listed with no port, so only programs that send it to the proxy reach it; list 127.0.0.1:PORT for all")
	case p.listsLocalhost() && len(p.hostPorts()) == 0:
		p.warn("localhost is the sandbox's own; for a server of this machine, write --host-port PORT")
	}
}

func (p *Plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func splitLists(lists []string) (entries []string) {
	for _, list := range lists {
		entries = append(entries, strings.Split(list, ",")...)
	}
	return entries
}

// lookUp returns a variable's last value in an environment.
func lookUp(environ []string, name string) string {
	for _, entry := range slices.Backward(environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
