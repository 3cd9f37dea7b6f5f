package overlay

import (
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// OnlyWritesUnder reports whether it is certain that the agent has deleted and moved nothing, and has written only
// at or below top-level names that within accepts. It asks no disk, so it is far quicker than Status.
func (o *Overlay) OnlyWritesUnder(within func(name string) bool) (only bool) {
	o.tree.Look(func(v *view.View) {
		top := v.Tables.Inode(state.RootID)
		for name := range v.Tables.Entries(top.ID) {
			if !within(name) {
				return
			}
		}
		only = keepsEveryName(v.Tables, top)
	})
	return only
}

// keepsEveryName reports whether each file that is claimed at or below a folder has a successor of its type.
func keepsEveryName(tables *state.Tables, dir *state.Inode) bool {
	entries := tables.Entries(dir.ID)
	for name, base := range tables.BasesIn(dir.Origin) {
		successor := tables.Inode(entries[name].Inode)
		succeeded := successor != nil && successor.Type() == base.Type()
		if base.Exists() && (!succeeded || base.IsDir() && successor.Origin == "") {
			return false
		}
	}
	for _, entry := range entries {
		if inner := tables.Inode(entry.Inode); inner == nil || inner.IsDir() && !keepsEveryName(tables, inner) {
			return false
		}
	}
	return true
}
