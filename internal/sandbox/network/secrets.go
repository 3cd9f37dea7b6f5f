package network

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/secrets"
)

// chooseSecrets makes the host's network a private one if there are secrets, and widens none.
func (p *Plan) chooseSecrets(flags Flags, cfg *config.Config) (err error) {
	if p.Secrets, err = secrets.Choose(flags.Secret, cfg); err != nil || len(p.Secrets) == 0 {
		return err
	}
	if p.Mode == None || flags.Net == "none" {
		return problem.Usage("name its hosts with --allow-host in place of --net none; --secret none leaves out the config's secrets",
			"the secret %s needs a network, and this sandbox has none", p.Secrets[0].Name)
	}
	if p.Mode != Host {
		return nil
	}
	p.Mode = Private
	if flags.Net == "host" || cfg.Sandbox.Net == "host" {
		p.warn("secrets need a network of the sandbox's own, so it is private; --host-port opens a port of this machine")
	}
	for _, secret := range p.Secrets {
		for _, h := range secret.Hosts {
			if isLoopback(h) && h.Port != 0 {
				p.openHostPort(h.Port) // it was open on the host's network
			}
		}
	}
	return nil
}

func isLoopback(h config.Host) bool { return h.Name == "localhost" || h.Range.Addr().IsLoopback() }

// warnOfClosedHosts names each host of a secret that the sandbox cannot reach.
func (p *Plan) warnOfClosedHosts() {
	for _, secret := range p.Secrets {
		for _, h := range secret.Hosts {
			open := p.Mode == Private && !isLoopback(h)
			if open || slices.ContainsFunc(p.Hosts, func(listed config.Host) bool { return overlap(listed, h) }) {
				continue
			}
			fix := "--allow-host " + h.String()
			if isLoopback(h) {
				fix = "--host-port"
			}
			p.warn("the sandbox cannot reach %v, a host of the secret %s; %s opens it", h, secret.Name, fix)
		}
	}
}

func overlap(a, b config.Host) bool {
	covers := func(outer, inner config.Host) bool {
		return outer.HasName(strings.Replace(inner.Name, "*", "any", 1), outer.Port)
	}
	samePort := a.Port == 0 || b.Port == 0 || a.Port == b.Port
	return samePort && (covers(a, b) || covers(b, a) || a.Range.Overlaps(b.Range) || isLoopback(a) && isLoopback(b))
}

func (n *Network) startBroker() (err error) {
	if len(n.plan.Secrets) == 0 {
		return nil
	}
	if n.broker, err = secrets.NewBroker(n.plan.Secrets, n.gate, n.plan.getenv, n.record); err != nil {
		return err
	}
	for path, content := range n.broker.Files() {
		if err := n.inside.PutFile(path, content); err != nil {
			return fmt.Errorf("cannot give the sandbox its certificates: %w", err)
		}
	}
	return nil
}
