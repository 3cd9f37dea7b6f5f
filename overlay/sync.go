package overlay

import (
	"context"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Sync merges the owner's edits into the agent's files, after taking a checkpoint.
// Where they conflict, the agent's file gets conflict markers.
func (o *Overlay) Sync(ctx context.Context) (result *Result, err error) {
	defer func() { o.shared.record(ctl.EventCommand, "sync", result, err) }()
	return o.act(func(v *view.View) (action, error) {
		sync, err := o.planSync(ctx, v)
		return func(p *tree.Paused) (*Result, error) {
			if _, err := saveFirst(p, beforeSync); err != nil {
				return nil, err
			}
			return sync(p)
		}, err
	})
}

func (o *Overlay) planSync(ctx context.Context, v *view.View) (action, error) {
	set, err := o.scan(ctx, v)
	if err != nil {
		return nil, err
	}
	plan, err := set.Diff.Sync(set.IsBlocked)
	if err == nil {
		err = check(set.Trees, plan)
	}
	if err == nil {
		err = o.verifyPaths(state.NewVerifier(v.Store), v, touchedBy(convert(plan.Done, set.Of)))
	}
	if err != nil {
		return nil, err
	}
	release := o.repos.Sync(set)
	result := &Result{
		Changes: convert(plan.Done, func(c *merge.Change) Change { return newChange(set.Of(c)) }),
		Merged:  pathsOf(plan.Merged), Conflicts: convert(plan.Conflicts, newConflict), Notes: release.Notes,
	}
	left := leftNone
	if o.syncLeftWork(v) || len(plan.Conflicts) > 0 {
		left = leftWork
	}
	return func(p *tree.Paused) (*Result, error) {
		return result, rewriteView(p, set.Picture, plan, func(e *rewrite.Editor) error {
			e.PutNote(noteSynced, left)
			return release.Apply(e)
		})
	}, nil
}
