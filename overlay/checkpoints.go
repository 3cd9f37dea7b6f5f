package overlay

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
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
