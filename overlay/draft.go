package overlay

import (
	"context"
	"errors"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Each of the owner's verbs reads as gather, plan, check and apply. The first three work on a snapshot, while the
// agent goes on. Only apply pauses it.

// The overlay's notes, but for those about git.
const (
	noteCommit  = "commit"  // the last commit that has not been undone
	noteApplied = "applied" // the last record, of commit or undo, that the tables have taken in
	noteSynced  = "synced"  // whether sync has left the agent anything to resolve: leftWork or leftNone
	noteFrozen  = "frozen"  // beside view.NoteSnapshot: when and how that was taken
	noteBefore  = "before:" // and a commit's id: the snapshot from before it
	leftWork    = "work"
	leftNone    = "none"
)

// memory is what the verbs keep from one to the next. It is safe for concurrent use.
type memory struct {
	merges    change.Merges
	revisions change.Revisions
	links     change.Links
}

// A snapshot is the overlay at one moment.
type snapshot struct {
	*state.Snapshot
	view *view.View
}

// snapshot pauses the agent for just long enough to copy the tables. The caller closes the result.
func (o *Overlay) snapshot() (*snapshot, error) {
	s := &snapshot{}
	take := func(p *tree.Paused) error {
		err := o.prepare(p)
		if err == nil {
			s.Snapshot, s.view = p.DB.Snapshot(&state.Batch{}), new(*p.View)
			s.view.Tables = s.Tables
		}
		return err
	}
	if err := o.tree.Pause(false, take); err != nil {
		return nil, err
	}
	// An edit through one hard link shows at the others, so they are changes too.
	unlisted := o.links.Unlisted(s.view)
	if len(unlisted) == 0 {
		return s, nil
	}
	s.Close()
	for _, path := range unlisted {
		if err := o.tree.Adopt(path); err != nil {
			return nil, err
		}
	}
	return s, o.tree.Pause(false, take)
}

// prepare brings the tables to where they can be judged against the workspace.
func (o *Overlay) prepare(p *tree.Paused) error {
	o.ownFollowing(p, o.host)
	return o.repos.PinChanged(p)
}

// scan gathers the changes, with all their conflicts with the workspace as it is now.
func (o *Overlay) scan(ctx context.Context, v *view.View) (*change.Set, error) {
	return o.scanOver(ctx, v.Thawed())
}

// scanOver is scan against the layer that a view has below it.
func (o *Overlay) scanOver(ctx context.Context, v *view.View) (*change.Set, error) {
	v, rehomed := rewrite.Rehome(*v)
	set, err := change.Scan(ctx, v, o.repos.Indexes, &o.merges)
	if err != nil {
		return nil, err
	}
	set.Rehomed = rehomed
	if o.syncLeftWork(v) {
		set.SuspectSync()
	}
	o.repos.Suspect(set)
	dropSettled(set)
	set.Forecast()
	return set, nil
}

// syncLeftWork reports whether the view may hold conflict markers, or files that were set aside.
func (o *Overlay) syncLeftWork(v *view.View) bool {
	if note := v.Tables.Note(noteSynced); note != "" {
		return note == leftWork
	}
	// An overlay may have been synced without the note.
	_, err := findCheckpoint(o.db, beforeSync)
	return err == nil
}

// look runs work on the changes, without holding the agent up.
func (o *Overlay) look(ctx context.Context, work func(*change.Set) error) error {
	return o.lookBy(ctx, o.scan, work)
}

// lookShown is look at the changes against what the agent has below them, which may be a snapshot.
func (o *Overlay) lookShown(ctx context.Context, work func(*change.Set) error) error {
	return o.lookBy(ctx, o.scanOver, work)
}

type scanner func(context.Context, *view.View) (*change.Set, error)

func (o *Overlay) lookBy(ctx context.Context, scan scanner, work func(*change.Set) error) error {
	s, err := o.snapshot()
	if err != nil {
		return err
	}
	defer s.Close()
	set, err := scan(ctx, s.view)
	if err != nil {
		return err
	}
	return work(set)
}

// An action is a verb that has been planned and checked. It runs while the agent is paused.
type action func(*tree.Paused) (*Result, error)

// act plans a verb, and applies it. If the agent has changed anything meanwhile, it plans again under the pause, which
// is quick since the merged texts are remembered.
func (o *Overlay) act(plan func(*view.View) (action, error)) (result *Result, err error) {
	s, err := o.snapshot()
	if err != nil {
		return nil, err
	}
	defer s.Close()
	apply, err := plan(s.view)
	if err != nil {
		return nil, publicError(err)
	}
	err = o.tree.Pause(true, func(p *tree.Paused) (err error) {
		s.Close() // nothing can change now, and a discard must be able to free what it drops
		if !s.Current() || p.View.Policy != s.view.Policy {
			if apply, err = o.planPaused(p, plan); err != nil {
				return err
			}
		}
		result, err = apply(p)
		return err
	})
	if err != nil {
		return nil, publicError(err)
	}
	return result, nil
}

func (o *Overlay) planPaused(p *tree.Paused, plan func(*view.View) (action, error)) (action, error) {
	if err := o.prepare(p); err != nil {
		return nil, err
	}
	return plan(asNow(p.View))
}

// asNow returns a view that goes on showing the present while the tables change, as a picture must.
func asNow(v *view.View) *view.View {
	present := *v
	present.Tables = present.Tables.With(&state.Batch{})
	return &present
}

// check holds a plan to the laws.
func check(before merge.Trees, plan *merge.Plan) error {
	err := merge.Check(before, plan)
	if err == nil {
		return nil
	}
	return problem.New(err, "this is a fault of agentfs, and worth reporting; `agentfs diff` still shows all changes",
		"nothing was changed, because the %s would have gone wrong at %v", plan.Verb, err)
}

// publicError turns a refusal into a *ConflictError.
func publicError(err error) error {
	if refusal, ok := errors.AsType[*merge.Refusal](err); ok {
		return &ConflictError{convert(refusal.Conflicts, newConflict)}
	}
	return err
}

// rewriteView applies a plan that leaves the workspace alone. more makes the verb's other changes to the tables.
func rewriteView(p *tree.Paused, picture *change.Picture, plan *merge.Plan, more func(*rewrite.Editor) error) error {
	return rewrite.Run(p, tree.Replace, func(e *rewrite.Editor) error {
		draft, err := e.Draft(picture, plan)
		if err != nil {
			return err
		}
		draft.Apply(nil, nil)
		if err := more(e); err != nil {
			return err
		}
		e.Prune()
		return e.Freshen(picture.Overlay.Tables)
	}, nil)
}
