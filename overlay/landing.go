package overlay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

// lockWorkspace keeps commits of all overlays apart, and recovers any that was interrupted.
func (o *Overlay) lockWorkspace(ctx context.Context) (lock io.Closer, notes []string, err error) {
	lock, err = host.AwaitLock(ctx, filepath.Join(o.stateDir, "lock"))
	if err != nil {
		return nil, nil, err
	}
	if notes, err = land.Recover(o.stateDir, o.host); err != nil {
		lock.Close()
		return nil, nil, err
	}
	return lock, notes, nil
}

// exclusively runs a verb that may write to the workspace.
func (o *Overlay) exclusively(ctx context.Context, verb func() (*Result, error)) (*Result, error) {
	return o.withSnapshots(ctx, func() (*Result, error) {
		lock, notes, err := o.lockWorkspace(ctx)
		if err != nil {
			return nil, err
		}
		defer lock.Close()
		result, err := verb()
		if err == nil {
			result.Notes = append(notes, result.Notes...)
		}
		return result, err
	})
}

// recover finishes or takes back an interrupted commit, and takes in this overlay's own if it was done.
// A new overlay has none, whatever an earlier one of its name left.
func (o *Overlay) recover(isNew bool) (notes []string, err error) {
	ids, err := land.IDs(o.stateDir)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	lock, notes, err := o.lockWorkspace(context.Background())
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	return notes, o.tree.Pause(false, func(p *tree.Paused) error {
		for _, id := range ids {
			data, pending, err := land.Rebase(o.stateDir, id, o.name)
			if err == nil && pending {
				err = o.takeIn(p, id, data, isNew)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (o *Overlay) takeIn(p *tree.Paused, id uint64, data []byte, skip bool) error {
	var rebase state.Batch
	record, err := land.Load(o.stateDir, o.host, id)
	if err = errors.Join(err, rebase.UnmarshalBinary(data)); err != nil {
		return err
	}
	if skip {
		return record.Settled()
	}
	if noteID(p.View.Tables, noteApplied) < id {
		err = p.Rewrite(tree.CarryOn, func(batch *state.Batch) error {
			batch.Add(&rebase)
			return nil
		})
	}
	if err != nil {
		return err
	}
	return settle(p, record)
}

// settle ends a record that the tables have taken in, whether it has just landed or was recovered.
// The agent knows what was written, unless edits of the owner's are in it.
func settle(p *tree.Paused, record *land.Record) error {
	unread := change.PathSet(record.Merged)
	for _, entry := range record.Entries {
		stamp := entry.After.Stamp
		if base := p.View.Tables.Base(entry.Path); base != nil {
			stamp = base.Stamp
		}
		switch {
		case !entry.After.IsRegular() || entry.After.FileID == entry.Before.FileID:
		case entry.From != "":
			p.SeenMoved(entry.From, entry.Path)
		case unread.Cover(entry.Path):
			p.Seen(entry.Path, host.Stamp{})
		default:
			p.Seen(entry.Path, stamp)
		}
	}
	_ = p.SaveSeen() // the upkeep tries again, and its loss is no loss of work
	if err := p.DB.Flush(); err != nil {
		return err
	}
	return record.Settled()
}

func noteID(tables *state.Tables, name string) uint64 {
	id, _ := strconv.ParseUint(tables.Note(name), 10, 64)
	return id
}

func idNote(id uint64) string { return strings.TrimLeft(strconv.FormatUint(id, 10), "0") }

// A landing is a change to the workspace, and what it means for the overlay.
type landing struct {
	// picture and plan are nil if only git has a part.
	picture *change.Picture
	plan    *merge.Plan
	steps   *land.Plan
	// spared are the folders that stay for their hidden files.
	spared   []string
	record   *land.Record
	progress func(done, total int)
	// more makes the verb's other changes to the tables.
	more func(*rewrite.Editor) error
}

// newLanding turns a plan into what each path of the workspace is to hold.
// describe gives a new file its owner, group and attributes.
func (o *Overlay) newLanding(picture *change.Picture, plan *merge.Plan, describe change.Describe) (*landing, error) {
	var err error
	l := &landing{picture: picture, plan: plan, record: &land.Record{Forced: plan.Overridden}}
	if l.steps, err = picture.Steps(plan, describe); err == nil {
		l.spared, err = l.steps.Complete()
	}
	for _, c := range plan.Merged {
		if c.Part() == nil {
			l.record.Merged = append(l.record.Merged, c.Source, c.Path)
		}
	}
	return l, asRefusal(err)
}

// notes names the folders that stay.
func (l *landing) notes() (notes []string) {
	for _, dir := range l.spared {
		if !slices.Contains(l.spared, host.Parent(dir)) {
			const note = "%q stays in the workspace for the hidden files in it, and out of the view"
			notes = append(notes, fmt.Sprintf(note, dir))
		}
	}
	return notes
}

// edit brings the tables along with the workspace, which land changes on the way.
func (o *Overlay) edit(p *tree.Paused, e *rewrite.Editor, l *landing, land func() error) (err error) {
	var draft *rewrite.Draft
	var below *advance
	if l.plan != nil {
		below = o.beginAdvance(p, e)
		if draft, err = e.Draft(l.picture, l.plan); err != nil {
			return err
		}
	}
	if err := land(); err != nil {
		return err
	}
	landed := map[string]host.Stamp{}
	for _, entry := range l.record.Entries {
		landed[entry.Path] = entry.After.Stamp
	}
	if draft != nil {
		draft.Apply(landed, l.spared)
		if err := below.follow(l.plan, l.record); err != nil {
			return err
		}
		draft.KeepTimes(landed)
	}
	if err = l.more(e); err == nil {
		err = below.mend()
	}
	e.Prune()
	return err
}

// carryOut does a landing, wholly or not at all.
func (o *Overlay) carryOut(ctx context.Context, p *tree.Paused, l *landing, result *Result) error {
	if l.plan != nil {
		p.Replaces(l.picture.Replaced(l.plan)...)
	}
	record := l.record
	if l.steps.Empty() && len(record.Git) == 0 && record.Undoes == 0 {
		return rewrite.Run(p, tree.CarryOn, func(e *rewrite.Editor) error {
			return o.edit(p, e, l, func() error { return nil })
		}, nil)
	}
	record.Overlay, result.Undoable = o.name, record.Undoes == 0 && !record.Final
	if err := p.DB.Flush(); err != nil {
		return err
	}
	if l.progress == nil {
		l.progress = func(int, int) {}
	}
	if err := land.Stage(ctx, o.stateDir, l.steps, record, l.progress); err != nil {
		return asRefusal(err)
	}
	p.SaveOrphans(l.steps.Removes)
	err := rewrite.Run(p, tree.CarryOn, func(e *rewrite.Editor) error {
		if err := o.edit(p, e, l, func() error { return record.Apply(ctx) }); err != nil {
			return err
		}
		if result.Undoable {
			e.PutNote(noteCommit, idNote(record.ID))
		}
		e.PutNote(noteApplied, idNote(record.ID))
		rebase, _ := p.DB.Pending().MarshalBinary()
		if err := p.DB.Store.SyncAll(); err != nil {
			return err
		}
		return record.MarkDone(rebase)
	}, func(cause error) error { return abort(record, cause) })
	if err != nil {
		return err
	}
	// The commit stands. Whatever fails from here on, recovery does again.
	notes, err := record.Finish()
	result.Notes = append(result.Notes, notes...)
	if err = errors.Join(err, settle(p, record)); err != nil {
		result.note("the files have landed, and the next commit or start finishes the rest: %s", err.Error())
	}
	return nil
}

// abort takes back a record that failed, and says why it did.
func abort(record *land.Record, cause error) error {
	notes, err := record.Abort()
	switch {
	case err != nil:
		return fmt.Errorf("%w; taking it back failed too, and the next command tries again: %w", cause, err)
	case len(notes) > 0 && !errors.As(cause, new(*land.Clash)):
		return fmt.Errorf("%w; %s", cause, strings.Join(notes, "; "))
	}
	return asRefusal(cause, notes...)
}

func asRefusal(err error, notes ...string) error {
	if clash, ok := errors.AsType[*land.Clash](err); ok {
		return merge.Refuse(clash.Path, merge.InTheWay.With(strings.Join(append([]string{clash.Why}, notes...), "; ")))
	}
	return err
}
