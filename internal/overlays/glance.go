package overlays

import (
	"context"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/sandbox/keeper"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

// Look is a Summary with what else needs the owner, and without the room on disk, which is slow to measure.
type Look struct {
	Summary
	// Status is empty if the overlay cannot be read.
	Status  ctl.Status
	Waiting []ctl.Approval
	// Started is the command that the Activity speaks of, or nil.
	Started *ctl.Command
}

// Glance looks at an overlay, and starts no daemon. It counts no lines if the changes are those of a known revision.
func Glance(ctx context.Context, place layout.Place, known string) Look {
	var look Look
	client := launch.Running(place)
	served := func() error {
		status, err := client.Status(ctx, ctl.StatusRequest{})
		if err != nil {
			return err
		}
		waiting, err := client.Approvals(ctx)
		if err == nil {
			look.Status, look.Waiting = *status, waiting.Approvals
		}
		return err
	}
	closed := func(o *verbs.Overlay) error {
		call := &verbs.Call{Overlay: o, Ctx: ctx, Owner: true}
		status, err := verbs.Status(call)
		if err != nil {
			return err
		}
		waiting, err := verbs.Approvals(call)
		look.Status, look.Waiting = *status, waiting.Approvals
		look.Status.PID = 0
		return err
	}
	look.Summary = summarizeBy(ctx, place, func(context.Context, layout.Place) (*ctl.Status, error) {
		return &look.Status, reach(ctx, place, served, func() error { return withOpen(place, closed) })
	})
	look.Started, look.Ports = keeper.Started(place), []ctl.Port{}
	if sandbox, err := client.Sandbox(ctx); err == nil {
		look.Started, look.Ports = sandbox.Command, append(look.Ports, sandbox.Ports...)
	}
	if look.Changes > look.Ignored && look.Status.Revision != known {
		var err error
		if look.Added, look.Removed, err = countLines(ctx, place); err != nil {
			look.Error, look.Status.Revision = "its lines cannot be counted: "+err.Error(), ""
		}
	}
	return look
}
