package overlay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/commit"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
)

// ConflictError says that nothing was changed, because of what the owner has
// done, or because the changes are not those that were expected.
type ConflictError struct{ Conflicts []Note }

func (e *ConflictError) Error() string {
	if len(e.Conflicts) == 1 {
		return "1 conflict; nothing was changed"
	}
	return fmt.Sprintf("%d conflicts; nothing was changed", len(e.Conflicts))
}

// Result is what an operation did.
type Result struct {
	// Changes are those that were landed, dropped, undone or synced.
	Changes []Change
	// Held are those that a commit left in the overlay.
	Held []Change
	// Merged are the files that hold both sides' edits.
	Merged []string
	// Conflicts are what a sync left for the agent to resolve.
	Conflicts []Note
	// Notes tell the owner of anything else, such as history that arrived under another name.
	Notes []string
	// Undoable is set if a commit changed the workspace or its repository, so that Undo will take it back.
	Undoable bool
}

func newResult(result *commit.Result, err error) (*Result, error) {
	if conflict, ok := errors.AsType[*commit.ConflictError](err); ok {
		return nil, &ConflictError{convert(conflict.Conflicts, newNote)}
	}
	if err != nil {
		return nil, err
	}
	return &Result{
		convert(result.Changes, newChange), convert(result.Held, newChange),
		result.Merged, convert(result.Conflicts, newNote), result.Notes, result.Undoable,
	}, nil
}

// CommitOptions say what to land, and how.
type CommitOptions struct {
	// Paths, if any, limit the commit to these files and folders, and to files alone: no git history lands.
	Paths []string
	// Hunks lands only some of these files' hunks, counted from 0 in their Diff.
	Hunks map[string][]int
	// Ignored and Sensitive land those classes too. DryRun only says what would happen.
	Ignored, Sensitive, DryRun bool
	// Prefer, "overlay" or "workspace", settles conflicts.
	Prefer string
	// Expect is a revision. If the chosen changes are not as they were then, that is a conflict.
	Expect string
	// Branch, if set, makes a git branch of the work instead, whose last commit has this Message.
	Branch, Message string
	// NoUndo keeps nothing of what the commit replaces.
	NoUndo bool
	// Progress, if set, is called as files are staged.
	Progress func(done, total int)
	// WorkTree is for an overlay of a linked worktree's git directory: the
	// overlay of the work tree, already committed, which says what was held back.
	// With Branch, the options apply to that overlay, and its Undo takes the branch back.
	WorkTree *Overlay
}

// Commit lands changes in the workspace, all of them or none, even if ctx ends
// or the process is killed. It never overwrites what the owner has changed: it
// merges, or returns a *ConflictError.
func (o *Overlay) Commit(ctx context.Context, options CommitOptions) (*Result, error) {
	inner := commit.Options{
		Paths: options.Paths, Hunks: options.Hunks, Ignored: options.Ignored, Sensitive: options.Sensitive, DryRun: options.DryRun,
		Prefer: options.Prefer, Expect: options.Expect, Branch: options.Branch, Message: options.Message,
		NoUndo: options.NoUndo, Progress: options.Progress,
	}
	if options.WorkTree != nil {
		inner.WorkTree = options.WorkTree.desk
	}
	return newResult(o.desk.Commit(ctx, inner))
}

// Undo takes this overlay's last commit back out of the workspace, and keeps
// what the owner has done since. The view stays as it is, so the changes are
// pending again. prefer is as in CommitOptions, with the undoing as the overlay's side.
func (o *Overlay) Undo(ctx context.Context, prefer string) (*Result, error) {
	return newResult(o.desk.Undo(ctx, prefer))
}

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
func (o *Overlay) Discard(ctx context.Context, options DiscardOptions) (*Result, error) {
	return newResult(o.desk.Discard(ctx, commit.DiscardOptions(options)))
}

// Sync merges the owner's edits into the agent's files, after taking a checkpoint.
// Where they conflict, the agent's file gets conflict markers.
func (o *Overlay) Sync(ctx context.Context) (*Result, error) { return newResult(o.desk.Sync(ctx)) }

// Checkpoint is a saved state of the overlay.
type Checkpoint struct {
	ID    int
	Label string
	// Of the automatic checkpoints, the last 20 are kept.
	Automatic bool
	Time      time.Time
}

func newCheckpoint(point state.Checkpoint) Checkpoint {
	return Checkpoint{point.ID, point.Label, point.Automatic, time.Unix(0, point.Time)}
}

// Checkpoint saves the overlay as it is. It copies nothing.
func (o *Overlay) Checkpoint(label string, automatic bool) (Checkpoint, error) {
	point, err := o.desk.Checkpoint(label, automatic, true)
	return newCheckpoint(point), err
}

// QuickCheckpoint is Checkpoint without the look at every process's mappings.
// It misses what a program that is still running has written to a mapped file and not yet synced.
func (o *Overlay) QuickCheckpoint(label string, automatic bool) (Checkpoint, error) {
	point, err := o.desk.Checkpoint(label, automatic, false)
	return newCheckpoint(point), err
}

// Checkpoints lists the checkpoints, oldest first.
func (o *Overlay) Checkpoints() []Checkpoint { return convert(o.db.Checkpoints(), newCheckpoint) }

// DeleteCheckpoint forgets the checkpoint with an id, or the newest with a label.
func (o *Overlay) DeleteCheckpoint(labelOrID string) error { return o.desk.DeleteCheckpoint(labelOrID) }

// Restore goes back to a checkpoint, and returns the one that it first took of
// the present. It refuses to cross a commit that has not been undone.
func (o *Overlay) Restore(ctx context.Context, labelOrID string) (saved Checkpoint, err error) {
	if err := ctx.Err(); err != nil {
		return Checkpoint{}, err
	}
	point, err := o.desk.Restore(labelOrID)
	return newCheckpoint(point), err
}
