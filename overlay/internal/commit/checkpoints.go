package commit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

const (
	// automaticKept is how many automatic checkpoints are kept.
	automaticKept = 20
	labelMax      = 200
)

// Checkpoint saves the overlay as it is. flush is as for Tree.Pause.
func (d *Desk) Checkpoint(label string, automatic, flush bool) (point state.Checkpoint, err error) {
	if _, err := strconv.Atoi(label); err == nil {
		return point, problem.Usage("put a letter in it", "the label %q could be taken for a checkpoint's id", label)
	}
	if len(label) > labelMax || !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl) {
		return point, problem.Usage("use one short line of text", "a label has at most %d bytes, and no control characters", labelMax)
	}
	err = d.Tree.Pause(flush, func(p *tree.Paused) error {
		if err := d.noteLinked(p); err != nil {
			return err
		}
		if point, err = p.DB.Checkpoint(label, automatic); err != nil || !automatic {
			return err
		}
		return thin(p.DB)
	})
	return point, err
}

// saveFirst takes an automatic checkpoint before something that drops work.
func (d *Desk) saveFirst(p *tree.Paused, label string) error {
	if _, err := p.DB.Checkpoint(label, true); err != nil {
		return err
	}
	return thin(p.DB)
}

func thin(db *state.DB) error {
	automatic := slices.DeleteFunc(db.Checkpoints(), func(point state.Checkpoint) bool { return !point.Automatic })
	for _, point := range automatic[:max(0, len(automatic)-automaticKept)] {
		if err := db.DropCheckpoint(point.ID); err != nil {
			return err
		}
	}
	return nil
}

// find returns the checkpoint with an id, or the newest with a label.
func find(db *state.DB, name string) (state.Checkpoint, error) {
	for _, point := range slices.Backward(db.Checkpoints()) {
		if name != "" && (point.Label == name || strconv.Itoa(point.ID) == name) {
			return point, nil
		}
	}
	return state.Checkpoint{}, &problem.Error{Message: fmt.Sprintf("there is no checkpoint %q", name), Fix: "`agentfs checkpoints` lists them"}
}

// DeleteCheckpoint forgets a checkpoint, and frees what only it held.
func (d *Desk) DeleteCheckpoint(name string) error {
	return d.Tree.Pause(false, func(p *tree.Paused) error {
		point, err := find(p.DB, name)
		if err != nil {
			return err
		}
		if err := p.DB.DropCheckpoint(point.ID); err != nil {
			return err
		}
		return p.DB.Tidy(false)
	})
}

// Restore goes back to a checkpoint, and returns the one that it took of the present.
func (d *Desk) Restore(name string) (saved state.Checkpoint, err error) {
	err = d.Tree.Pause(true, func(p *tree.Paused) error {
		point, err := find(p.DB, name)
		if err != nil {
			return err
		}
		back, present := p.DB.BackTo(point.ID), p.View.Tables.With(&state.Batch{})
		if then, changes := back.Note(noteCommit); changes && then != present.Note(noteCommit) {
			return &problem.Error{
				Message: fmt.Sprintf("a commit or an undo has changed the workspace since checkpoint %q", name),
				Fix:     "a checkpoint saves the overlay, not the workspace: run `agentfs undo` first if it is older than the last commit",
			}
		}
		if saved, err = p.DB.Checkpoint("before restore", true); err != nil {
			return err
		}
		err = rewrite(p, tree.Replace, func(e *editor) error {
			e.Add(back)
			e.PutNote(noteApplied, present.Note(noteApplied))
			return e.freshen(present)
		})
		if err != nil {
			return err
		}
		return thin(p.DB)
	})
	return saved, err
}
