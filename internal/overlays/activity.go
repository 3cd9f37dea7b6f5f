package overlays

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/sandbox/keeper"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/overlay"
)

// Activity is what `agentfs list` says of an overlay's kept sandbox, as in ctl.Command.
type Activity struct {
	Command   string     `json:"command,omitempty"`
	Activity  string     `json:"activity,omitempty"`
	StartedAt time.Time  `json:"started_at,omitzero"`
	EndedAt   time.Time  `json:"ended_at,omitzero"`
	ExitCode  *int       `json:"exit_code,omitempty"`
	Ports     []ctl.Port `json:"ports"`
}

func activityOf(ctx context.Context, place layout.Place) Activity {
	sandbox, err := launch.Running(place).Sandbox(ctx)
	if err != nil { // there is no daemon, or one too old to keep a sandbox
		sandbox = &ctl.Sandbox{Ports: []ctl.Port{}, Command: keeper.Started(place)}
	}
	c := cmp.Or(sandbox.Command, new(ctl.Command))
	return Activity{c.Command, c.Activity, c.StartedAt, c.EndedAt, c.ExitCode, sandbox.Ports}
}

// keepsSandbox reports whether an overlay's kept sandbox is up, with or without a command.
func keepsSandbox(ctx context.Context, place layout.Place) bool {
	sandbox, err := launch.Running(place).Sandbox(ctx)
	return err == nil && sandbox.Up
}

// countLines returns the totals of `agentfs diff --stat`.
func countLines(ctx context.Context, place layout.Place) (added, removed int, err error) {
	served := func() error {
		diff, err := launch.Running(place).Diff(ctx, ctl.DiffRequest{}, io.Discard)
		if err != nil {
			return err
		}
		for _, file := range diff.Files {
			added, removed = added+file.Added, removed+file.Removed
		}
		return nil
	}
	closed := func(o *verbs.Overlay) error {
		diff, err := o.Roots.Workspace().Overlay.Diff(ctx, io.Discard, overlay.DiffOptions{})
		if err != nil {
			return err
		}
		for _, file := range diff.Files {
			added, removed = added+file.Added, removed+file.Removed
		}
		return nil
	}
	err = reach(ctx, place, served, func() error { return withOpen(place, closed) })
	return added, removed, err
}
