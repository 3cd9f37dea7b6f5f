// Package sandbox is `agentfs run`. It works out from flags, config and profile
// what a command may see, has the daemon mount the views, and runs the command
// on them in a [jail].
package sandbox

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/proxy"
)

// Session is a run whose views are ready.
type Session struct {
	// Resumes sums up the changes that the overlay already holds, or is empty.
	Resumes string
	// Warnings are for the owner to read before the command starts.
	Warnings []string

	plan   *plan
	jail   *jail.Jail
	client *ctl.Client
	stream *ctl.Stream
}

// Open checks the options and has the daemon mount the views. They are held until Run returns, or ctx ends.
func Open(
	ctx context.Context, client *ctl.Client, at layout.Position, cfg *config.Config, options Options,
) (*Session, error) {
	p, err := newPlan(at, cfg, options)
	if err != nil {
		return nil, err
	}
	// The jail's init takes about as long to start as the rest of this.
	s := &Session{plan: p, client: client}
	started := make(chan error)
	go func() {
		var err error
		s.jail, err = jail.Start(p.network)
		started <- explain(err)
	}()
	if err = p.settle(options); err == nil {
		err = s.askDaemon(ctx)
	}
	if err = cmp.Or(err, <-started); err == nil {
		return s, nil
	}
	if s.jail != nil {
		s.jail.Abandon()
	}
	if s.stream != nil {
		s.stream.Close()
	}
	return nil, err
}

func (s *Session) askDaemon(ctx context.Context) error {
	p := s.plan
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if s.stream, err = s.client.Open(ctx, http.MethodPost, RouteRun, p.request); err != nil {
		return err
	}
	var grant Grant
	if err := s.stream.Next(&grant); err != nil {
		return err
	}
	if err := p.checkGranted(grant.Config); err != nil {
		return err
	}
	p.bind(jail.View, append(grant.Views, Folder{grant.Workspace, p.at.Workspace})...)
	p.bind(jail.Direct, grant.Native...)
	p.bind(jail.ReadOnly, Folder{grant.Socket, insideSocket}, Folder{self, filepath.Join(insideBin, "agentfs")})
	s.Resumes, s.Warnings = grant.Resumes, append(grant.Warnings, p.warnings...)
	return nil
}

func (p *plan) bind(kind jail.BindKind, folders ...Folder) {
	for _, f := range folders {
		p.spec.Binds = append(p.spec.Binds, jail.Bind{Source: f.Source, Target: f.Target, Kind: kind})
	}
}

// Run runs the command, and returns its exit status as [jail.Jail.Run] does, and
// what the daemon has to say of the run.
func (s *Session) Run(ctx context.Context) (status int, warnings []string, err error) {
	defer s.stream.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	daemonGone := problem.Failed.New("its changes so far are kept: run it again to go on",
		"the overlay's daemon has stopped, so the command was ended")
	parted := make(chan Parting, 1)
	go func() {
		var parting Parting
		_ = s.stream.Next(&parting) // whatever comes, the views are no longer held
		cancel(daemonGone)
		parted <- parting
	}()
	status, err = s.jail.Run(ctx, &s.plan.spec, func(listener net.Listener, inside jail.Loopback) {
		(&proxy.Proxy{Hosts: s.plan.hosts, Inside: inside, Refused: func(target, why string) {
			_ = s.client.Call(ctx, http.MethodPost, RouteRefused, Refusal{target, why}, nil) // it is refused, logged or not
		}}).Serve(listener)
	})
	_ = s.stream.HangUp()
	if status == jail.StatusNotFound && err != nil {
		err = problem.Failed.New(notFoundHint(s.plan.spec.Command[0]), "%v", err)
	}
	return status, append((<-parted).Warnings, s.jail.Lacked...), explain(err)
}
