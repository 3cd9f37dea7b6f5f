package tree

import "github.com/agentfs-go/agentfs/overlay/internal/state"

// SetBase replaces the base of a workspace path, for a change that was made from another copy.
func (t *Tree) SetBase(c Caller, path string, base *state.Base) error {
	return t.change(c, func(e *edit) error {
		e.PutBase(path, base)
		return nil
	})
}

// SetOrigin says which workspace file a file with content of its own is a later version of.
// Preconditions: no node of it is in use.
func (t *Tree) SetOrigin(c Caller, path, origin string) error {
	return t.change(c, func(e *edit) error {
		place, err := t.view.Find(path)
		if err == nil && place.Inode.Owns(state.OwnContent) {
			inode := place.Inode.Clone()
			inode.Origin = origin
			e.PutInode(inode)
		}
		return err
	})
}
