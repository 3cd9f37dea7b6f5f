package repo

import (
	"errors"
	"fmt"

	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

// madeBranch reports whether a landing is that of a commit to a branch.
func madeBranch(landing *git.Landing) bool { return landing.OldHead == git.Head{} }

// A repin is a pinned git directory in which an undo takes something back.
type repin struct {
	path string
	refs []git.RefUpdate
	// follows is set if the owner's HEAD and index are as they were pinned.
	follows bool
}

// Undoing is git's part of an undo.
type Undoing struct {
	Notes    []string
	Landings []*git.Landing

	// Restores is set by the caller if a frozen overlay goes back to the snapshot from before the commit.
	Restores bool

	keeper *Keeper
	repins []repin
}

// Undo plans the way back from a commit's landings, and keeps the history that is about to be taken back in the view.
func (k *Keeper) Undo(p *tree.Paused, done []*git.Landing) (*Undoing, error) {
	u := &Undoing{keeper: k}
	for _, landing := range done {
		inverse := landing.Inverse()
		u.Landings = append(u.Landings, inverse)
		feasible := inverse.Feasible()
		switch summary := feasible.Summary(); {
		case summary == "":
		case madeBranch(landing) && landing.Refs[0].Old != "":
			u.Notes = append(u.Notes, fmt.Sprintf("the branch %s goes back to %.7s from %.12s",
				summary, landing.Refs[0].Old, landing.Refs[0].New))
		case madeBranch(landing):
			// The overlay may have been discarded since.
			u.Notes = append(u.Notes, fmt.Sprintf("the branch %s goes; `git branch NAME %.12s` brings it back", summary, landing.Refs[0].New))
		default:
			u.Notes = append(u.Notes, "git goes back: "+summary)
		}
		path, inside := k.pathOf(git.At(landing.Dir))
		dir, err := p.View.Find(path)
		// A branch that was made from the overlay left all in it.
		if !inside || err != nil || madeBranch(landing) {
			continue
		}
		if err := k.keep(p, git.At(landing.Dir), landing.Brought()); err != nil {
			return nil, fmt.Errorf("the overlay cannot take the agent's commits back: %w", err)
		}
		r := k.open(p.View, &dir, nil)
		u.repins = append(u.repins, repin{path, feasible.Refs, r == nil || r.owners.Tree() == r.pin.Trees[r.tree]})
		if err := k.pin(p.Caller(), path); err != nil {
			return nil, err
		}
	}
	return u, nil
}

// Apply changes the tables, in the undo's transaction.
func (u *Undoing) Apply(e *rewrite.Editor) error {
	for _, pinned := range u.repins {
		if u.Restores {
			pinned.noteSnapshot(u.keeper, e)
		} else {
			pinned.noteRefs(e)
		}
	}
	return nil
}

// Finish follows the undo.
func (u *Undoing) Finish(p *tree.Paused) (err error) {
	for _, pinned := range u.repins {
		if !u.Restores {
			err = errors.Join(err, pinned.noteTrees(u.keeper, p))
		}
	}
	return err
}

// noteSnapshot has the agent's git begin where the snapshot's is, as it did before the commit.
func (r repin) noteSnapshot(k *Keeper, e *rewrite.Editor) {
	dir, _ := e.Find(r.path) // what is gone has no pin
	if pinOf(e.View, &dir) != nil {
		e.PutNote(pinName(&dir), formatPin(k.ownersThen(e.View, &dir, trees(e.View, &dir))))
	}
}

// noteRefs makes the refs that go back count as moved by the agent, or the next commit would drop them.
// So it is part of the undo's transaction.
func (r repin) noteRefs(e *rewrite.Editor) {
	dir, _ := e.Find(r.path) // what is gone has no pin
	if pin := pinOf(e.View, &dir); pin != nil && pin.Refs != nil {
		for _, ref := range r.refs {
			pin.Refs[ref.Name] = ref.New
		}
		e.PutNote(pinName(&dir), formatPin(pin))
	}
}

// noteTrees keeps the undo from counting as a move of HEAD and index by the owner. Without it, history arrives as a side branch.
func (r repin) noteTrees(k *Keeper, p *tree.Paused) error {
	dir, _ := p.View.Find(r.path) // as above
	pin := pinOf(p.View, &dir)
	if pin == nil || !r.follows {
		return nil
	}
	pin.Trees = k.ownersNow(&dir, trees(p.View, &dir)).Trees
	return k.notePin(p.Caller(), &dir, pin)
}
