package overlay

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

const (
	// automaticKept is how many automatic checkpoints are kept, beside those that hold dropped work.
	automaticKept = 20
	labelMax      = 200
)

// The labels of the automatic checkpoints that a verb takes before it drops work.
const (
	beforeCommit  = "before commit"
	beforeDiscard = "before discard"
	beforeRestore = "before restore"
	beforeSettle  = "before settle"
	beforeSync    = "before sync"
)

func holdsDropped(point state.Checkpoint) bool {
	labels := []string{beforeCommit, beforeDiscard, beforeRestore, beforeSettle, beforeSync}
	return point.Automatic && slices.Contains(labels, point.Label)
}

// isPromised reports whether a checkpoint holds dropped work that can still be had back.
func isPromised(point state.Checkpoint) bool {
	return holdsDropped(point) && time.Since(time.Unix(0, point.Time)) < land.DroppedFor
}

// Checkpoint is a saved state of the overlay.
type Checkpoint struct {
	ID    int
	Label string
	// Of the automatic checkpoints, the last 20 are kept, and for 30 days those that hold dropped work.
	Automatic bool
	Time      time.Time
	// ByAgent marks one that the agent asked for. HoldsDropped marks one that is within those 30 days.
	ByAgent, HoldsDropped bool
}

func newCheckpoint(point state.Checkpoint) Checkpoint {
	return Checkpoint{point.ID, point.Label, point.Automatic, time.Unix(0, point.Time), point.ByAgent, isPromised(point)}
}

// Checkpoint saves the overlay as it is. It copies nothing.
func (o *Overlay) Checkpoint(label string, automatic bool) (Checkpoint, error) {
	return o.checkpoint(state.Checkpoint{Label: label, Automatic: automatic}, true)
}

// AgentCheckpoint is Checkpoint on the agent's behalf. Its label never takes the place of one of the owner's.
func (o *Overlay) AgentCheckpoint(label string) (Checkpoint, error) {
	return o.checkpoint(state.Checkpoint{Label: label, ByAgent: true}, true)
}

// QuickCheckpoint is Checkpoint without the look at every process's mappings.
// It misses what a program that is still running has written to a mapped file and not yet synced.
func (o *Overlay) QuickCheckpoint(label string, automatic bool) (Checkpoint, error) {
	return o.checkpoint(state.Checkpoint{Label: label, Automatic: automatic}, false)
}

func (o *Overlay) checkpoint(point state.Checkpoint, flush bool) (Checkpoint, error) {
	label := point.Label
	if _, err := strconv.Atoi(label); err == nil {
		return Checkpoint{}, problem.Usage("put a letter in it",
			"the label %q could be taken for a checkpoint's id", label)
	}
	if len(label) > labelMax || !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl) {
		return Checkpoint{}, problem.Usage("use one short line of text",
			"a label has at most %d bytes, and no control characters", labelMax)
	}
	err := o.tree.Pause(flush, func(p *tree.Paused) (err error) {
		if err := o.repos.NoteLinked(p); err != nil {
			return err
		}
		if point, err = p.DB.Save(point); err != nil || !point.Automatic {
			return err
		}
		return thin(p.DB)
	})
	return newCheckpoint(point), err
}

// saveFirst takes an automatic checkpoint before something that drops work.
func saveFirst(p *tree.Paused, label string) (state.Checkpoint, error) {
	point, err := p.DB.Checkpoint(label, true)
	if err != nil {
		return point, err
	}
	return point, thin(p.DB)
}

// thin forgets the automatic checkpoints that have had their time.
func thin(db *state.DB) error {
	later := 0
	for _, point := range slices.Backward(db.Checkpoints()) {
		if !point.Automatic || isPromised(point) {
			continue
		}
		later++
		if later <= automaticKept {
			continue
		}
		if err := db.DropCheckpoint(point.ID); err != nil {
			return err
		}
	}
	return nil
}

// findCheckpoint returns the checkpoint with an id, or the newest with a label: the owner's, if there is one.
func findCheckpoint(db *state.DB, name string) (state.Checkpoint, error) {
	return findCheckpointFor(db, name, false)
}

// findCheckpointFor lets a label mean a checkpoint of whoever asks, if there is one.
func findCheckpointFor(db *state.DB, name string, agentAsks bool) (state.Checkpoint, error) {
	for _, byAgent := range []bool{agentAsks, !agentAsks} {
		for _, point := range slices.Backward(db.Checkpoints()) {
			named := name != "" && (point.Label == name || strconv.Itoa(point.ID) == name)
			if named && point.ByAgent == byAgent {
				return point, nil
			}
		}
	}
	return state.Checkpoint{}, problem.New(nil, "`agentfs checkpoints` lists them", "there is no checkpoint %q", name)
}

// Checkpoints lists the checkpoints, oldest first.
func (o *Overlay) Checkpoints() []Checkpoint { return convert(o.db.Checkpoints(), newCheckpoint) }

// DeleteCheckpoint forgets the checkpoint with an id, or the newest with a label.
func (o *Overlay) DeleteCheckpoint(labelOrID string) error {
	return o.tree.Pause(false, func(p *tree.Paused) error {
		point, err := findCheckpoint(p.DB, labelOrID)
		if err != nil {
			return err
		}
		if err := p.DB.DropCheckpoint(point.ID); err != nil {
			return err
		}
		return p.DB.Tidy(false)
	})
}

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
