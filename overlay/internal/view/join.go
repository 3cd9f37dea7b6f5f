package view

import (
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
)

// RepositoryMarks are the names that make a directory a work tree, or a bare repository.
func RepositoryMarks() []string { return []string{git.DotGit, "HEAD"} }

// MayJoin reports whether a directory that the agent made would show the entries of one that the owner makes at slot.
// Two repositories, or two rebases in one, must never be mixed.
func (v *View) MayJoin(inode *state.Inode, slot string) bool {
	if !v.Joins || slot == "" || !inode.IsDir() || inode.Origin != "" || inode.Owns(state.WasRepository) || git.AtDir(slot) {
		return false
	}
	for _, mark := range RepositoryMarks() {
		if v.Tables.Entries(inode.ID)[mark].Inode != 0 {
			return false
		}
	}
	return v.Tables.Base(slot) == nil && v.Tables.ByOrigin(slot) == nil
}

// join makes one directory of the agent's and the owner's, if both have made one of this name, as a commit would.
// The place then has an inode that is not the stored one.
func (v *View) join(place *Place, dir *Place, name string) {
	if !place.IsDir() || place.Origin != "" || !v.MayJoin(place.Inode, dir.Slot(name)) {
		return
	}
	slot := dir.Slot(name)
	if st, _ := v.Host.Stat(slot); st.IsDir() && !v.HidesOrigin(slot, st.Type()) {
		place.Origin, place.Host, place.Inode = slot, st, place.Inode.Clone()
		place.Inode.Origin, place.Inode.Own = slot, 0
	}
}
