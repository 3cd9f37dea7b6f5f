package repo

import (
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// In a copy of the view, the agent's git begins as the owner's was when that was laid out. The overlay hears of its
// work only later, when the owner's may have moved on.

// NoteHeadNow notes where the owner's HEAD is, as a change by the agent would.
func (k *Keeper) NoteHeadNow(c tree.Caller) { k.noteHead(c, time.Now().UnixNano()) }

// AtNotedHead runs work whose changes count as begun on the HEAD that was last noted.
func (k *Keeper) AtNotedHead(work func() error) error {
	k.heads.mu.Lock()
	defer k.heads.mu.Unlock()
	return work()
}

// Follows reports whether a place is a git directory whose refs, HEAD and index are still the owner's.
func Follows(v *view.View, dir *view.Place) bool {
	return dir.IsDir() && dir.Backed() && pinOf(v, dir) == nil && change.IsGitDir(v, dir.Origin, true)
}

// PinFor returns what a pin of a git directory would note now.
func (k *Keeper) PinFor(v *view.View, dir *view.Place) *git.Pin {
	return k.ownersThen(v, dir, trees(v, dir))
}

// Backdate replaces what the pin of a git directory notes.
func (k *Keeper) Backdate(c tree.Caller, dir *view.Place, pin *git.Pin) error {
	return k.notePin(c, dir, pin)
}
