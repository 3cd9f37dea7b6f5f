package sandbox

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/network"
	"github.com/agentfs-go/agentfs/internal/sandbox/secrets"
)

func (o Options) network() network.Flags {
	return network.Flags{Net: o.Net, AllowHost: o.AllowHost, HostPort: o.HostPort, Publish: o.Publish, Secret: o.Secret, Unread: o.explains}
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

// secretFiles returns the real paths of the files that hold the config's secrets, which no sandbox may see.
func (p *plan) secretFiles() ([]string, error) {
	var paths []string
	for _, template := range secrets.Files(p.config) {
		if path := p.expand(template); filepath.IsAbs(path) {
			paths = append(paths, path)
		}
	}
	paths = p.realPaths(paths)
	underPolicy := slices.DeleteFunc(p.roots(), func(root string) bool { return slices.Contains(p.request.Homes(), root) })
	for _, path := range paths {
		if anyHolds(underPolicy, path) {
			return nil, problem.Usage("move it out of the workspace and of every [[root]]", "the agent could read %s, the file of a [[secret]]", path)
		}
	}
	return paths, nil
}

// WithoutArguments shortens what [Describe] returns, for a command that is logged before its secrets have
// been read: any argument may hold one.
func WithoutArguments(described string) string {
	if program, _, cut := strings.Cut(described, " "); cut {
		return program + " ..."
	}
	return described
}

// record has the daemon log an event of the run's network. What happened stands, logged or not.
func (s *Session) record(ctx context.Context, event ctl.Event) {
	if event.Op == "connect" { // a daemon of any release takes these
		_ = s.log.Call(ctx, http.MethodPost, RouteRefused, Refusal{event.Path, event.Detail}, nil)
	} else {
		_ = s.log.Call(ctx, http.MethodPost, RouteEvent, event, nil)
	}
}

// announcePorts keeps the daemon told of the run's published ports, for `agentfs list`.
func (s *Session) announcePorts(ctx context.Context) {
	s.plan.opened.WatchPorts(func(ports []ctl.Port) {
		_ = s.client.Call(ctx, http.MethodPost, RoutePorts, Published{s.grant.ID, ports}, nil) // they work, listed or not
	})
}
