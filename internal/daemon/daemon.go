// Package daemon serves one overlay on its control sockets. It holds the HTTP, the route table
// (routes.go) and the process's lifetime. What the routes do is in packages verbs, toolcall, runs and keeper.
package daemon

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/sandbox/keeper"
	"github.com/agentfs-go/agentfs/internal/sandbox/runs"
	"github.com/agentfs-go/agentfs/internal/toolcall"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

// daemon is an overlay that is being served. Its fields are immutable once requests arrive.
type daemon struct {
	*verbs.Overlay
	life   *lifetime
	tools  toolcall.Tools
	runs   runs.Runs
	keeper *keeper.Keeper
	usual  []*endpoint // the owner socket and the usual agent socket

	// autoCommits counts the `serve --auto-commit` that use the usual agent socket.
	autoCommits atomic.Int32

	closed  func() error   // waits for the calls, and closes everything, once
	parting sync.WaitGroup // the calls of stop, which answer after all is closed
}

// Run serves the overlay until ctx ends, it is stopped, or nothing has used it for a while.
// It calls ready once, when it listens or has failed to start.
func Run(ctx context.Context, place layout.Place, given rules.Flags, ready func(error)) error {
	// A failure to start is for the command that started us to report.
	lock, err := place.OwnSoon(ctx)
	if err != nil {
		ready(err)
		return nil
	}
	defer lock.Close()
	d, unlink, err := start(ctx, place, given)
	ready(display.OnFullDisk(err, place))
	if err != nil {
		return nil
	}
	go paceCollector()
	<-d.life.Done()
	unlink()
	err = d.closed()
	d.parting.Wait()
	for _, socket := range d.usual {
		socket.answerTheRest()
	}
	return err
}

// Preconditions: the caller owns the overlay.
func start(ctx context.Context, place layout.Place, given rules.Flags) (d *daemon, unlink func(), err error) {
	idleAfter, err := idleTimeout()
	if err != nil {
		return nil, nil, err
	}
	if _, err := roots.ClearDead(place); err != nil {
		return nil, nil, err
	}
	d = new(daemon)
	if d.Overlay, err = verbs.Open(place, given); err != nil {
		return nil, nil, err
	}
	d.Rules.Watch()
	d.keeper = keeper.New(d.Overlay, &d.runs, d.listenForRun)
	d.life = newLifetime(ctx, d.Users, idleAfter)
	d.closed = sync.OnceValue(func() error {
		d.life.drain()
		d.keeper.Close()
		return d.Close()
	})
	if unlink, err = d.listenAsUsual(); err != nil {
		return nil, nil, errors.Join(err, d.closed())
	}
	return d, unlink, nil
}

// stop answers when everything is closed, and so can say if that failed.
func stop(c *call, request ctl.UnmountRequest) (any, error) {
	was, err := unmountAll(c, request, true)
	if err != nil {
		return nil, err
	}
	c.Record(ctl.Event{Kind: ctl.EventCommand, Op: "stop"})
	c.daemon.parting.Add(1)
	defer c.daemon.parting.Done()
	c.leave()
	c.finish(was, c.daemon.closed())
	return nil, nil
}
