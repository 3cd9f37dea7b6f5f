package overlay

import (
	"context"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// DiscardHeld drops exactly the changes that a full commit would hold back, given CommitOptions.Ignored and
// Sensitive. Discard cannot: it takes both ends of a move, and no part of a renamed folder. After a Sync too, the
// view shows what the workspace would be after that commit. It takes no checkpoint, and is meant for a fork.
func (o *Overlay) DiscardHeld(ctx context.Context, ignored, sensitive bool) (*Result, error) {
	return o.act(func(v *view.View) (action, error) {
		set, err := o.scanOver(ctx, v)
		if err != nil {
			return nil, err
		}
		landing, history, err := o.choose(set, change.Request{Ignored: ignored, Sensitive: sensitive})
		if err != nil {
			return nil, err
		}
		result := &Result{Changes: shown(history.Held)}
		if len(history.Held) == 0 {
			return func(*tree.Paused) (*Result, error) { return result, nil }, nil
		}
		held := merge.Choice{}
		for _, c := range set.Diff.Changes {
			held[c] = !landing[c]
		}
		plan := set.Diff.Discard(held, nil)
		if err := check(set.Trees, plan); err != nil {
			return nil, err
		}
		paths, err := change.NewPaths(convert(history.Held, func(c *change.Change) string { return c.Path }))
		if err != nil {
			return nil, err
		}
		release := repo.Discard(set, paths, set.Listed(plan.Done))
		return func(p *tree.Paused) (*Result, error) {
			return result, rewriteView(p, set.Picture, plan, release.Apply)
		}, nil
	})
}
