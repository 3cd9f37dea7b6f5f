package overlay

import (
	"context"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Restore goes back to a checkpoint, and returns the one that it first took of the present.
//
// It refuses to cross a commit that has not been undone, unless a verb took the checkpoint before it dropped work.
// Then what the workspace has gained since is merged in, as by Sync.
func (o *Overlay) Restore(ctx context.Context, labelOrID string) (saved Checkpoint, err error) {
	saved, _, err = o.RestoreWith(ctx, RestoreOptions{Checkpoint: labelOrID})
	return saved, err
}

// RestoreOptions say where to go back to.
type RestoreOptions struct {
	// Checkpoint is a label or an id.
	Checkpoint string
	// AcrossCommits lets any checkpoint cross a commit.
	AcrossCommits bool
}

// RestoreWith is Restore with options. Its result lists what became of each file of the view that changed.
func (o *Overlay) RestoreWith(ctx context.Context, options RestoreOptions) (
	saved Checkpoint, result *Result, err error,
) {
	if err := ctx.Err(); err != nil {
		return saved, nil, err
	}
	o.moving.Lock()
	defer o.moving.Unlock()
	err = o.tree.Pause(true, func(p *tree.Paused) error {
		point, err := findCheckpoint(p.DB, options.Checkpoint)
		if err != nil {
			return err
		}
		back, present := p.DB.BackTo(point.ID), asNow(p.View)
		then, changes := back.Note(noteCommit)
		crosses := changes && then != present.Tables.Note(noteCommit)
		if crosses && !holdsDropped(point) && !options.AcrossCommits {
			return problem.New(nil,
				"a checkpoint saves the overlay, not the workspace: "+
					"run `agentfs undo` first if it is older than the last commit",
				"a commit or an undo has changed the workspace since checkpoint %q", options.Checkpoint)
		}
		taken, err := p.DB.Checkpoint(beforeRestore, true)
		if err != nil {
			return err
		}
		saved = newCheckpoint(taken)
		if err := goBack(p, back, present); err != nil {
			return err
		}
		result = &Result{}
		if crosses {
			o.catchUp(ctx, p, present, result)
		}
		result.Changes = changesSince(present, p.View)
		return thin(p.DB)
	})
	return saved, result, err
}

// goBack applies the batch that leads to a checkpoint.
func goBack(p *tree.Paused, back *state.Batch, now *view.View) error {
	present := now.Tables
	return rewrite.Run(p, tree.Replace, func(e *rewrite.Editor) error {
		e.Add(back)
		// Whether the overlay is frozen is the owner's choice, and no part of the work, unless a sync has made it so.
		if (e.Frozen() == nil) != (now.Frozen() == nil) && !freezingOf(present).BySync {
			keepSnapshot(e, now)
		}
		e.View = e.Shown()
		e.PutNote(noteCommit, present.Note(noteCommit))
		e.PutNote(noteApplied, present.Note(noteApplied))
		repo.KeepRounds(e, present)
		return e.Freshen(present)
	}, nil)
}

// keepSnapshot puts restored tables on the layer that a later view has.
func keepSnapshot(e *rewrite.Editor, later *view.View) {
	e.Stand(later.Frozen())
	e.PutNote(noteFrozen, later.Tables.Note(noteFrozen))
	forgetBefore(e, 0)
	for name, text := range later.Tables.Notes() {
		if namesSnapshot(name) {
			e.PutNote(name, text)
		}
	}
}

// changesSince lists the files that a view shows otherwise than an earlier state did.
func changesSince(before, v *view.View) (changes []Change) {
	// Freshen has just made the same walk, and the restore stands either way.
	_ = change.Compare(before, v, func(path string, old, now *view.Place) error {
		kind := merge.Modified
		switch {
		case now == nil:
			kind, now = merge.Deleted, old
		case old == nil:
			kind = merge.Added
		case before.Stat(old).Mode == v.Stat(now).Mode && change.SameContent(before, old, v, now):
			return nil
		}
		changes = append(changes, Change{Path: path, Kind: string(kind), Type: typeName(now.Type())})
		return nil
	})
	return changes
}

// catchUp merges later commits into a restored overlay. That is sound without it, since each base is still what its
// file was made from. So a failure is only a note.
func (o *Overlay) catchUp(ctx context.Context, p *tree.Paused, present *view.View, result *Result) {
	var synced *Result
	err := o.prepare(p)
	if err == nil && p.View.Frozen() != nil {
		o.ownFollowing(p, present.Host)
		err = rewrite.Run(p, tree.Replace, func(e *rewrite.Editor) error {
			restored := e.Tables.With(&state.Batch{})
			keepSnapshot(e, present)
			return e.Freshen(restored)
		}, nil)
	}
	if err == nil {
		synced, err = o.syncPaused(ctx, p)
	}
	if err != nil {
		result.Notes = []string{"the later commits are not merged in, and `agentfs sync` tries again: " + err.Error()}
		return
	}
	result.Merged, result.Conflicts, result.Notes = synced.Merged, synced.Conflicts, synced.Notes
}
