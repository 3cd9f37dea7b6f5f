// Package commit is the owner's side of an overlay: status and diff, commit
// and undo, discard, sync and checkpoints. Each runs while writers are paused.
package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"golang.org/x/sys/unix"
)

// The overlay's notes.
const (
	noteCommit    = "commit"    // the last commit that has not been undone
	noteApplied   = "applied"   // the last record, of commit or undo, that the tables have taken in
	noteHeads     = "heads"     // where the owner's HEAD was while the agent worked
	noteLinked    = "linked"    // in a linked worktree, the owner's commit when the agent's git may first have been pinned
	noteDiscarded = "discarded" // the paths that were discarded while the agent had history of its own
	notePin       = "pin:"      // and the inode of a git directory
)

// Desk is where the owner works on one overlay. It is safe for concurrent use.
type Desk struct {
	// All of these are immutable.
	Tree           *tree.Tree
	Host           *host.Root
	Indexes        *git.Indexes
	StateDir, Name string

	heads headLog

	// These are guarded by the tree's pause.
	revisions []*revision
	reports   map[string]*RepoStatus // by the version of the repository

	secretsMu sync.Mutex
	secrets   []string // the tracked files with secret names
}

// Note says something about a path.
type Note struct{ Path, Why string }

// ConflictError says that nothing was changed, and why.
type ConflictError struct{ Conflicts []Note }

func (e *ConflictError) Error() string { return fmt.Sprintf("%d conflicts", len(e.Conflicts)) }

// Result is what an operation did.
type Result struct {
	Changes, Held []*change.Change
	Merged        []string
	Conflicts     []Note
	Notes         []string
	Undoable      bool
}

// lockWorkspace keeps commits of all overlays apart.
func (d *Desk) lockWorkspace(ctx context.Context) (io.Closer, error) {
	for {
		lock, err := host.Lock(filepath.Join(d.StateDir, "lock"), false)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// exclusively runs work that may write to the workspace, after recovering any interrupted commit.
func (d *Desk) exclusively(ctx context.Context, work func(*tree.Paused, *Result) error) (*Result, error) {
	lock, err := d.lockWorkspace(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	result := &Result{}
	if result.Notes, err = land.Recover(d.StateDir, d.Host); err != nil {
		return nil, err
	}
	if err := d.Tree.Pause(true, func(p *tree.Paused) error { return work(p, result) }); err != nil {
		return nil, err
	}
	return result, nil
}

// Recover finishes or takes back an interrupted commit, and takes in this
// overlay's own if it was done. A new overlay has none, whatever an earlier one of its name left.
func (d *Desk) Recover(isNew bool) (notes []string, err error) {
	ids, err := land.IDs(d.StateDir)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	result, err := d.exclusively(context.Background(), func(p *tree.Paused, _ *Result) error {
		for _, id := range ids {
			data, pending, err := land.Rebase(d.StateDir, id, d.Name)
			if err == nil && pending {
				err = d.takeIn(p, id, data, isNew)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return result.Notes, nil
}

func (d *Desk) takeIn(p *tree.Paused, id uint64, data []byte, skip bool) error {
	var rebase state.Batch
	record, err := land.Load(d.StateDir, d.Host, id)
	if err = errors.Join(err, rebase.UnmarshalBinary(data)); err != nil {
		return err
	}
	if !skip && noteID(p, noteApplied) < id {
		err = p.Rewrite(tree.CarryOn, func(batch *state.Batch) error {
			batch.Add(&rebase)
			return nil
		})
	}
	if err = errors.Join(err, p.DB.Flush()); err != nil {
		return err
	}
	return record.Settled()
}

func noteID(p *tree.Paused, name string) uint64 {
	id, _ := strconv.ParseUint(p.View.Tables.Note(name), 10, 64)
	return id
}

func idNote(id uint64) string { return strings.TrimLeft(strconv.FormatUint(id, 10), "0") }

// scan finds the changes, with all their conflicts.
func (d *Desk) scan(ctx context.Context, p *tree.Paused) (*change.Set, error) {
	if err := rehome(p); err != nil {
		return nil, err
	}
	set, err := change.Scan(ctx, p.View, d.Indexes)
	if err != nil {
		return nil, err
	}
	for _, repo := range set.Repos {
		// The agent's change may have come just before the pause, or a kill.
		if err := d.pinIfChanged(p.Caller(), repo.Place.Path); err != nil {
			return nil, err
		}
	}
	d.judgeHistory(set)
	return set, nil
}

// carryOut does a job, wholly or not at all.
func (d *Desk) carryOut(ctx context.Context, p *tree.Paused, job *job, result *Result) error {
	record := job.record
	record.Overlay = d.Name
	if err := p.DB.Flush(); err != nil {
		return err
	}
	if err := land.Stage(ctx, d.StateDir, job.plan, record, job.progress); err != nil {
		return asConflict(err)
	}
	p.SaveOrphans(job.plan.Removes)
	err := p.RewriteOr(tree.CarryOn, func(batch *state.Batch) error {
		e := newEditor(p, batch)
		defer e.close()
		if err := job.before(e); err != nil {
			return err
		}
		if err := record.Apply(ctx); err != nil {
			return err
		}
		if err := job.after(e); err != nil {
			return err
		}
		e.PutNote(noteApplied, idNote(record.ID))
		rebase, _ := p.DB.Pending().MarshalBinary()
		if err := p.DB.Store.SyncAll(); err != nil {
			return err
		}
		return record.MarkDone(rebase)
	}, func(cause error) error {
		notes, err := record.Abort()
		if err != nil {
			return fmt.Errorf("%w; taking it back failed too, and the next command tries again: %w", cause, err)
		}
		if clash, ok := errors.AsType[*land.Clash](cause); ok {
			return &ConflictError{[]Note{{clash.Path, strings.Join(append([]string{clash.Why}, notes...), "; ")}}}
		}
		if len(notes) > 0 {
			return fmt.Errorf("%w; %s", cause, strings.Join(notes, "; "))
		}
		return cause
	})
	if err != nil {
		return err
	}
	result.Undoable = record.Undoes == 0 && !record.Final
	// The commit stands. Whatever fails from here on, recovery does again.
	notes, err := record.Finish()
	result.Notes = append(result.Notes, notes...)
	if flushErr := p.DB.Flush(); flushErr != nil {
		err = errors.Join(err, flushErr)
	} else {
		err = errors.Join(err, record.Settled())
	}
	if err != nil {
		result.Notes = append(result.Notes, "the files have landed, and the next commit or start finishes the rest: "+err.Error())
	}
	return nil
}

// A job is a change to the workspace, and what it means for the overlay.
type job struct {
	plan     *land.Plan
	record   *land.Record
	progress func(done, total int)
	// before runs ahead of the first step and after behind the last, in one transaction.
	before, after func(*editor) error
}

func asConflict(err error) error {
	if clash, ok := errors.AsType[*land.Clash](err); ok {
		return &ConflictError{[]Note{{clash.Path, clash.Why}}}
	}
	return err
}
