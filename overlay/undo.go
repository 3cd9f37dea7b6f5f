package overlay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Undo takes this overlay's last commit back out of the workspace, and keeps
// what the owner has done since. The view stays as it is, so the changes are
// pending again. prefer is as in CommitOptions, with the undoing as the overlay's side.
func (o *Overlay) Undo(ctx context.Context, prefer string) (result *Result, err error) {
	defer func() { o.shared.record(ctl.EventCommit, "undo", result, err) }()
	side, err := checkPrefer(prefer)
	if err != nil {
		return nil, err
	}
	return o.exclusively(ctx, func() (*Result, error) {
		notes, err := o.readyUndo(ctx)
		if err != nil {
			return nil, err
		}
		result, err := o.act(func(v *view.View) (action, error) { return o.planUndo(ctx, v, side) })
		if err == nil {
			result.Notes = append(result.Notes, notes...)
		}
		return result, err
	})
}

// readyUndo sees to it that a frozen view has what the commit landed, and not what the owner has done since.
func (o *Overlay) readyUndo(ctx context.Context) (notes []string, err error) {
	if o.Frozen() == nil {
		return nil, nil
	}
	err = o.tree.Pause(true, func(p *tree.Paused) (err error) {
		// The plan says what is wrong with the record.
		done, unread := land.Load(o.stateDir, o.host, noteID(p.View.Tables, noteCommit))
		if unread == nil && done.Overlay == o.name {
			if notes, err = o.showLanded(ctx, p, done); err == nil {
				o.ownLanded(p, done)
			}
		}
		return err
	})
	return notes, err
}

func (o *Overlay) planUndo(ctx context.Context, v *view.View, prefer merge.Side) (action, error) {
	done, err := land.Load(o.stateDir, o.host, noteID(v.Tables, noteCommit))
	if errors.Is(err, fs.ErrNotExist) || err == nil && done.Overlay != o.name {
		return nil, problem.New(fs.ErrNotExist,
			"a workspace keeps its last 20 commits and undos; a commit is undone from the overlay that made it",
			"there is no commit to undo")
	}
	if err == nil {
		err = done.Verify()
	}
	if err != nil {
		return nil, explain(err, o.stateDir, o.name)
	}
	v, rehomed := rewrite.Rehome(*v.Thawed())
	spared := change.SpareJujutsu(v, done)
	picture, back, err := change.ScanUndo(ctx, v, o.repos.Indexes, &o.merges, done, prefer)
	if err != nil {
		return nil, err
	}
	picture.Rehomed = rehomed
	plan, err := back.Undo(picture.Trees, prefer)
	if err == nil {
		err = check(picture.Trees, plan)
	}
	if err != nil {
		return nil, err
	}
	l, err := o.newLanding(picture, plan, picture.DescribeUndo(done))
	if err != nil {
		return nil, err
	}
	l.record.Undoes, l.record.Merged = done.ID, slices.Concat(l.record.Merged, done.Merged, done.Forced)
	return func(p *tree.Paused) (*Result, error) {
		history, err := o.repos.Undo(p, done.Git)
		if err != nil {
			return nil, err
		}
		result := undone(plan)
		result.Notes = slices.Concat(result.Notes, l.notes(), history.Notes, spared)
		l.record.Git, history.Restores = history.Landings, v.Tables.Note(noteBefore+idNote(done.ID)) != ""
		l.more = func(e *rewrite.Editor) error {
			e.PutNote(noteCommit, idNote(done.Previous))
			return history.Apply(e)
		}
		if err := o.carryOut(ctx, p, l, result); err != nil {
			return nil, err
		}
		result.Notes = slices.Concat(result.Notes, keptNotes(done, pathsOf(slices.Concat(plan.Dropped, plan.Trimmed))),
			keptNotes(l.record, plan.Overridden))
		return result, history.Finish(p)
	}, nil
}

// undone lists what an undo takes back, as the commit listed it.
func undone(plan *merge.Plan) *Result {
	result := &Result{Changes: []Change{}, Merged: pathsOf(plan.Merged)}
	for _, c := range merge.Reversed(slices.DeleteFunc(slices.Clone(plan.Done), (*merge.Change).Implied)) {
		result.Changes = append(result.Changes, newChange(&change.Change{Change: c}))
	}
	for _, c := range plan.Dropped {
		if c.Conflict.Kind == merge.RepoUsed {
			result.note("the repository %q stays, since the owner has used it", c.Source)
		} else if c.Conflict.Exists() {
			result.note("%q stays as the owner has it", c.Path)
		}
	}
	return result
}

// keptNotes says where a record keeps what some paths held before it, if that is a version which lost.
func keptNotes(record *land.Record, paths []string) (notes []string) {
	forced, named := change.PathSet(record.Forced), change.PathSet(paths)
	for _, entry := range record.Entries {
		if named[entry.Path] && forced.Cover(entry.Path) && entry.Before.IsRegular() && entry.Before.Kept != "" {
			notes = append(notes, fmt.Sprintf("the other version of %q is kept for 30 days as %s",
				entry.Path, record.KeptAt(&entry.Before)))
		}
	}
	return notes
}
