// Package sandbox is `agentfs run`. It works out from flags, config and profile
// what a command may see, has the daemon mount the views, and runs the command
// on them in a [jail].
package sandbox

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/proxy"
)

// What agentfs itself puts in the sandbox.
const (
	insideBin    = "/run/agentfs/bin"
	insideSocket = "/run/agentfs/agent.sock"
)

// Session is a run whose views are ready.
type Session struct {
	// Resumes sums up the changes that the overlay already holds, or is empty.
	Resumes string
	// Warnings are for the owner to read before the command starts.
	Warnings []string

	plan   *Plan
	client *ctl.Client
	stream *ctl.Stream
}

// Open has the daemon mount the views. They are held until Run returns, or ctx ends.
func (p *Plan) Open(ctx context.Context, client *ctl.Client) (*Session, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	stream, err := client.Open(ctx, http.MethodPost, RouteRun, p.request)
	if err != nil {
		return nil, err
	}
	var grant Grant
	if err := stream.Next(&grant); err != nil {
		stream.Close()
		return nil, err
	}
	p.bind(jail.View, append(grant.Views, Folder{grant.Workspace, p.at.Workspace})...)
	p.bind(jail.Direct, grant.Native...)
	p.bind(jail.ReadOnly, Folder{grant.Socket, insideSocket}, Folder{self, filepath.Join(insideBin, "agentfs")})
	return &Session{Resumes: grant.Resumes, Warnings: append(grant.Warnings, p.warnings...), plan: p, client: client, stream: stream}, nil
}

func (p *Plan) bind(kind jail.BindKind, folders ...Folder) {
	for _, f := range folders {
		p.spec.Binds = append(p.spec.Binds, jail.Bind{Source: f.Source, Target: f.Target, Kind: kind})
	}
}

// Run runs the command, and returns its exit status as [jail.Run] does, and
// what the daemon has to say of the run.
func (s *Session) Run(ctx context.Context) (status int, warnings []string, err error) {
	defer s.stream.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	daemonGone := &ctl.Error{
		Code:    ctl.CodeFailed,
		Message: "the overlay's daemon has stopped, so the command was ended",
		Hint:    "its changes so far are kept: run it again to go on",
	}
	parted := make(chan Parting, 1)
	go func() {
		var parting Parting
		_ = s.stream.Next(&parting) // whatever comes, the views are no longer held
		cancel(daemonGone)
		parted <- parting
	}()
	status, err = jail.Run(ctx, &s.plan.spec, func(listener net.Listener, inside jail.Loopback) {
		(&proxy.Proxy{Hosts: s.plan.hosts, Inside: inside, Refused: func(target, why string) {
			_ = s.client.Call(ctx, http.MethodPost, RouteRefused, Refusal{target, why}, nil) // it is refused, logged or not
		}}).Serve(listener)
	})
	if unbuilt, ok := errors.AsType[*jail.BuildError](err); ok {
		err = explain(unbuilt)
	}
	_ = s.stream.HangUp()
	return status, (<-parted).Warnings, err
}
