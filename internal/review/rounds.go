package review

import (
	"context"
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/overlay"
)

// roundsKept is as many as there can be automatic checkpoints.
const roundsKept = 20

// A round begins with the owner's first comment or verdict, and takes a checkpoint then. So whatever the agent does
// while the owner reads on counts as changed since.
type round struct {
	ctl.Round
	Revision string `json:"revision"`
}

func (r *round) label() string { return fmt.Sprint("review round ", r.Number) }

// takePart notes that the owner is reviewing. That begins a round, unless one is open or nothing has changed since
// the last.
func (l *Ledger) takePart(ctx context.Context, r *record) error {
	next := &round{Round: ctl.Round{Number: 1}}
	var last *round
	if len(r.Rounds) > 0 {
		last = r.Rounds[len(r.Rounds)-1]
		next.Number = last.Number + 1
	}
	stands := last != nil && l.hasCheckpoint(last)
	if stands && !last.Finished {
		return nil
	}
	var err error
	_, next.Revision, err = l.roots.Root("").Digests(ctx, func(overlay.Change) bool { return false })
	if err != nil || stands && last.Revision == next.Revision {
		return err
	}
	if err := l.roots.QuickCheckpoint(next.label()); err != nil {
		return err
	}
	for _, point := range l.roots.Checkpoints() {
		if point.Automatic && point.Label == next.label() {
			next.Checkpoint, next.Time = point.ID, point.Time
		}
	}
	r.Rounds, r.dirty = append(r.Rounds[max(0, len(r.Rounds)-roundsKept):], next), true
	return nil
}

func (l *Ledger) hasCheckpoint(r *round) bool {
	return slices.ContainsFunc(l.roots.Checkpoints(), func(point overlay.Checkpoint) bool {
		return point.ID == r.Checkpoint && point.Label == r.label()
	})
}

func (r *record) finishRound() {
	if len(r.Rounds) > 0 {
		r.Rounds[len(r.Rounds)-1].Finished, r.dirty = true, true
	}
}

// Finish ends the round. With none open, the owner has seen the present and had nothing to say, which is a round too.
func (l *Ledger) Finish(ctx context.Context) error {
	return l.with(func(r *record) error {
		err := l.takePart(ctx, r)
		r.finishRound()
		return err
	})
}

// Rounds returns those whose checkpoint is still there, and the one that "since the last round" means: the last that
// is finished, or else the first.
func (l *Ledger) Rounds() (rounds []ctl.Round, last *ctl.Round, err error) {
	rounds = []ctl.Round{}
	err = l.with(func(r *record) error {
		for _, one := range r.Rounds {
			if !l.hasCheckpoint(one) {
				continue
			}
			rounds = append(rounds, one.Round)
			if one.Finished || last == nil {
				last = new(one.Round)
			}
		}
		return nil
	})
	return rounds, last, err
}
