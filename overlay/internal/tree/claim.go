package tree

import (
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/state"
)

// Claim frees a name that has no override, for a change that was made some time ago in a copy of the view. The base is
// what the workspace held then; one with no stamp says that the name held nothing.
// Where the name covers no path of the workspace, or is claimed already, nothing happens.
// Preconditions: the caller is in a transaction, in which it goes on to put a file there through the gate.
func (t *Tree) Claim(c Caller, parent NodeID, name string, base *state.Base) error {
	return t.change(c, func(e *edit) error {
		dir, place, err := t.dirLocked(parent)
		if err != nil {
			return err
		}
		at, slot := link{dir, name}, place.Slot(name)
		if _, bound := t.view.Entry(&place, name); bound || slot == "" || t.db.Tables.Base(slot) != nil {
			return nil
		}
		if t.view.Anchored(at.path()) {
			return unix.EBUSY
		}
		if err := e.touch(at); err != nil {
			return err
		}
		e.PutBase(slot, base)
		e.then(func() {
			if dir.dir.children[name] != nil {
				t.evictLocked(at)
			}
		})
		return nil
	})
}
