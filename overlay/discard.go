package overlay

import (
	"context"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// DiscardOptions say what to drop.
type DiscardOptions struct {
	// Paths, Hunks and Expect are as in CommitOptions.
	Paths  []string
	Hunks  map[string][]int
	Expect string
	// NoCheckpoint skips the automatic checkpoint.
	NoCheckpoint bool
}

// Discard drops changes, after taking a checkpoint.
func (o *Overlay) Discard(ctx context.Context, options DiscardOptions) (result *Result, err error) {
	defer func() { o.shared.record(ctl.EventCommand, "discard", result, err) }()
	paths, err := chosenPaths(options.Paths, options.Hunks)
	if err != nil {
		return nil, err
	}
	return o.act(func(v *view.View) (action, error) {
		set, err := o.scanOver(ctx, v)
		if err != nil {
			return nil, err
		}
		repo.TieJujutsu(set, paths)
		plan, err := o.planDiscard(ctx, set, paths, options)
		if err != nil {
			return nil, err
		}
		release := repo.Discard(set, paths, set.Listed(plan.Done))
		result := &Result{Changes: listed(set, plan.Done), Notes: release.Notes}
		for _, path := range set.Hidden {
			if len(paths) == 0 || !plan.View[host.Parent(path)].Exists() {
				result.note("the agent's change to %q, which policy hides, is dropped too", path)
			}
		}
		return func(p *tree.Paused) (*Result, error) {
			if len(result.Changes)+len(result.Notes) > 0 && !options.NoCheckpoint {
				if _, err := saveFirst(p, beforeDiscard); err != nil {
					return nil, err
				}
			}
			if len(paths) > 0 {
				return result, rewriteView(p, set.Picture, plan, release.Apply)
			}
			// What is no change goes too.
			return result, rewrite.Run(p, tree.Replace, func(e *rewrite.Editor) error {
				isFrozen := e.Frozen() != nil
				e.Reset(func(note string) bool { return outlastsDiscard(note) || isFrozen && isAboutSnapshot(note) })
				e.PutNote(noteSynced, leftNone)
				return e.Freshen(set.Overlay.Tables)
			}, nil)
		}, nil
	})
}

func isAboutSnapshot(note string) bool {
	return namesSnapshot(note) || note == noteFrozen || repo.IsAboutSnapshot(note)
}

func outlastsDiscard(note string) bool {
	return note == noteCommit || note == noteApplied || repo.OutlastsDiscard(note)
}

func (o *Overlay) planDiscard(
	ctx context.Context, set *change.Set, paths change.Paths, options DiscardOptions,
) (*merge.Plan, error) {
	if err := set.Check(paths); err != nil {
		return nil, err
	}
	if err := o.expectShown(ctx, set.Overlay, options.Expect, paths, len(paths) == 0); err != nil {
		return nil, err
	}
	rest := map[*merge.Change]merge.Content{} // of the files that keep some hunks
	for path, picked := range options.Hunks {
		c, content, err := set.Hunks(path, picked, false)
		if err != nil {
			return nil, err
		}
		nothingLeft := content != nil && c.Ours.Mode == c.Base.Mode && content.Same(c.Base.Content)
		if c.Kind == merge.Modified && !nothingLeft || c.Kind == merge.Renamed {
			for _, name := range set.NamesOf(c) {
				rest[name.Change] = content
			}
		}
	}
	plan := set.Diff.Discard(set.Diff.ToDrop(func(c *merge.Change) bool {
		_, partly := rest[c]
		return paths.Want(c) && !partly
	}), rest)
	return plan, check(set.Trees, plan)
}
