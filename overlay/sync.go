package overlay

import (
	"context"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Sync merges the owner's edits into the agent's files, after taking a checkpoint.
// Where they conflict, the agent's file gets conflict markers. A frozen overlay gets a new snapshot.
func (o *Overlay) Sync(ctx context.Context) (*Result, error) { return o.SyncWith(ctx, SyncOptions{}) }

// SyncOptions say what a sync does with the agent's git.
type SyncOptions struct {
	// Rebase replays the agent's commits on the owner's HEAD. A conflict is left for the agent to resolve with git.
	// Without it, a frozen overlay whose git cannot follow the owner's is refused.
	Rebase bool
	// Onto, with Rebase, is a git revision to go to instead. The overlay is then frozen as by FreezeOptions.From.
	Onto string
	// Thaw makes a frozen overlay live again. The agent's git, if it is pinned, stays where it is.
	Thaw bool
	// Progress and GitDir are as in FreezeOptions.
	Progress func(done, total int)
	GitDir   *Overlay
	// NoCheckpoint skips the automatic checkpoint.
	NoCheckpoint bool
}

// SyncWith is Sync with options.
func (o *Overlay) SyncWith(ctx context.Context, options SyncOptions) (result *Result, err error) {
	defer func() { o.shared.record(ctl.EventCommand, "sync", result, err) }()
	if options.Onto != "" && !options.Rebase {
		return nil, problem.Usage("add --rebase", "--onto goes with --rebase")
	}
	if options.Onto != "" && options.Thaw {
		return nil, problem.Usage("leave out one of them", "a view cannot both go to another commit and become live")
	}
	o.moving.Lock()
	defer o.moving.Unlock()
	if _, isFrozen := o.freezing(); isFrozen || options.Rebase {
		return o.resync(ctx, options)
	}
	return o.syncLive(ctx, options)
}

func (o *Overlay) syncLive(ctx context.Context, options SyncOptions) (*Result, error) {
	result, err := o.act(func(v *view.View) (action, error) {
		sync, err := o.planSync(ctx, v)
		return func(p *tree.Paused) (*Result, error) {
			if !options.NoCheckpoint {
				if _, err := saveFirst(p, beforeSync); err != nil {
					return nil, err
				}
			}
			return sync(p)
		}, err
	})
	if err != nil || options.GitDir == nil {
		return result, err
	}
	followed, err := options.GitDir.syncLive(ctx, SyncOptions{NoCheckpoint: true})
	if err != nil {
		return nil, err
	}
	result.Notes = append(result.Notes, followed.Notes...)
	return result, nil
}

func (o *Overlay) planSync(ctx context.Context, v *view.View) (action, error) {
	set, err := o.scanOver(ctx, v)
	if err != nil {
		return nil, err
	}
	// Both sides build on their own, and a merge of two builds is neither's.
	isFrozen := v.Frozen() != nil
	var unreadable []*merge.Change
	plan, err := set.Diff.Sync(func(c *merge.Change) bool {
		if set.IsBlocked(c) || isFrozen && set.Of(c).Ignored {
			return true
		}
		mixes := !c.Void && mixesUnreadable(set.Overlay, c)
		if mixes {
			unreadable = append(unreadable, c)
		}
		return mixes
	})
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
	result.note("%q is left as it was, since the agent may not read your version; a commit merges the two", pathsOf(unreadable)...)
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
