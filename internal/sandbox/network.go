package sandbox

import (
	"context"
	"net/http"
	"os"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/network"
)

func (o Options) network() network.Flags {
	return network.Flags{Net: o.Net, AllowHost: o.AllowHost, HostPort: o.HostPort, Publish: o.Publish, Secret: o.Secret}
}

func (p *plan) chooseNetwork(options Options) (err error) {
	usual, environ, cfg := network.Host, options.Environ, *p.config
	if options.trial {
		cfg.Sandbox.Publish = nil // the sandbox that is tried may hold them
	}
	if options.usualNet == keptNet {
		usual = network.Private
	}
	if environ == nil {
		environ = os.Environ()
	}
	if p.network, err = network.Choose(options.network(), &cfg, usual, environ); err != nil {
		return err
	}
	p.request.Offline = p.network.Offline()
	if p.network.Mode == network.Host && !jail.ScopesSockets() {
		p.warnings = append(p.warnings, LacksLandlock)
	}
	return nil
}

// record has the daemon log an event of the run's network. What happened stands, logged or not.
func (s *Session) record(ctx context.Context, event ctl.Event) {
	_ = s.client.Call(ctx, http.MethodPost, RouteRefused, Refusal{event.Path, event.Detail}, nil)
}

func (d Daemon) record(event ctl.Event) { d.Refused(event.Path, event.Detail) }
