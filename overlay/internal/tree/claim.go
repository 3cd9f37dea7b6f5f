package tree

import (
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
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

// Fill gives a regular file that the caller has just made, and which is empty, a stored content and an mtime.
func (t *Tree) Fill(c Caller, id NodeID, blob store.ID, size, mtime int64) error {
	return t.changeInode(c, id, "write", func(_ *edit, _ *node, inode *state.Inode, _ *view.Place) error {
		inode.Blob, inode.Size, inode.Mtime = blob, size, mtime
		return t.roomLocked(c, size)
	})
}
