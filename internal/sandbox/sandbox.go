// Package sandbox works out from flags, config and profile what a command may see, has the daemon mount the
// views, and runs the command on them in a [jail]. A [Session] is the sandbox of one `agentfs run` or `try`,
// in that command's process. A [Kept] one is the daemon's, and takes many commands.
package sandbox

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/network"
)

// prepare is the one path from options to a sandbox. It returns a jail that waits for the plan's spec.
// The plan's network is open, and is to be closed when the jail has ended.
func prepare(
	at layout.Position, cfg *config.Config, options Options,
	startJail func(jail.Walls, jail.Net) (*jail.Jail, error), ask func(*Request) (*Grant, error), record func(ctl.Event),
) (*plan, *jail.Jail, error) {
	p, err := planWithWalls(at, cfg, &options)
	if err != nil {
		return nil, nil, err
	}
	// The jail's init takes about as long to start as the rest of this.
	var j *jail.Jail
	started := make(chan error)
	go func() {
		var err error
		if j, err = startJail(p.walls, p.network.Jail()); err == nil {
			p.opened, err = network.Open(p.network, j.Namespace(), record)
		}
		started <- explain(err)
	}()
	if err = p.settle(options); err == nil {
		err = p.bindGranted(ask)
	}
	if err = cmp.Or(err, <-started); err == nil {
		p.spec.Env, p.warnings = p.opened.Environ(p.spec.Env), append(p.warnings, p.opened.Warnings...)
		return p, j, nil
	}
	if j != nil {
		j.Abandon()
	}
	if p.opened != nil {
		p.opened.Close()
	}
	return nil, nil, err
}

func (p *plan) bindGranted(ask func(*Request) (*Grant, error)) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	grant, err := ask(&p.request)
	if err != nil {
		return err
	}
	if err := p.checkGranted(grant.Config); err != nil {
		return err
	}
	p.bind(jail.View, append(grant.Views, Folder{grant.Workspace, p.at.Workspace})...)
	p.bind(jail.Direct, grant.Native...)
	p.bind(jail.ReadOnly, Folder{grant.Socket, insideSocket}, Folder{self, filepath.Join(insideBin, "agentfs")})
	p.bindCopy(grant.Copy)
	p.resumes, p.warnings = grant.Resumes, append(grant.Warnings, p.warnings...)
	return nil
}

func (p *plan) bind(kind jail.BindKind, folders ...Folder) {
	for _, f := range folders {
		p.spec.Binds = append(p.spec.Binds, jail.Bind{Source: f.Source, Target: f.Target, Kind: kind})
	}
}

func lostWork(report jail.Report) []string {
	if len(report.Lost) == 0 {
		return nil
	}
	return []string{"the sandbox's /tmp goes with it, and so this is gone: " + display.Some(report.Lost)}
}

// Session is a run whose views are ready.
type Session struct {
	// Resumes sums up the changes that the overlay already holds, or is empty.
	Resumes string
	// Warnings are for the owner to read before the command starts.
	Warnings []string

	plan   *plan
	jail   *jail.Jail
	client *ctl.Client
	log    *ctl.Client // takes the events of its network
	stream *ctl.Stream
	grant  Grant
}

// Open checks the options and has the daemon mount the views. They are held until Run returns, or ctx ends.
func Open(
	ctx context.Context, client *ctl.Client, at layout.Position, cfg *config.Config, options Options,
) (s *Session, err error) {
	s = &Session{client: client, log: cmp.Or(options.Log, client)}
	s.plan, s.jail, err = prepare(at, cfg, options, jail.Walls.Start, func(request *Request) (_ *Grant, err error) {
		route := RouteRun + "?" + url.Values(request.Reach).Encode()
		if s.stream, err = client.Open(ctx, http.MethodPost, route, request); err != nil {
			return nil, err
		}
		return &s.grant, s.stream.Next(&s.grant)
	}, func(event ctl.Event) { s.record(ctx, event) })
	if err != nil {
		if s.stream != nil {
			s.stream.Close()
		}
		return nil, err
	}
	told := s.plan.notices.tellOnce(at.Named(cmp.Or(options.TrialOf, at.Name)))
	s.Resumes, s.Warnings = s.plan.resumes, append(s.plan.warnings, told...)
	return s, nil
}

// Run runs the command, and returns its exit status as [jail.Jail.Run] does, and
// what there is to say of the run.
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
	s.announcePorts(ctx)
	status, err = s.jail.Run(ctx, &s.plan.spec)
	s.plan.opened.Close()
	if ran := err == nil || status != jail.StatusNoJail; ran && s.grant.ID != 0 {
		_ = s.client.Call(ctx, http.MethodPost, RouteEnded, Ending{s.grant.ID, status}, nil) // else the log says so
	}
	_ = s.stream.HangUp()
	if status == jail.StatusNotFound && err != nil {
		err = problem.Failed.New(NotFoundHint(s.plan.spec.Command[0]), "%v", err)
	}
	warnings = append((<-parted).Warnings, s.jail.Lacked...)
	if !s.plan.trial {
		warnings = append(warnings, lostWork(s.jail.Report)...)
	}
	return status, warnings, explain(err)
}
