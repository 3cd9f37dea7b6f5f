package rewrite

import (
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// remap follows files and directories that have moved in the workspace, given old path to new.
func (e *Editor) remap(moves map[string]string) {
	if len(moves) == 0 {
		return
	}
	moved := func(path string) (string, bool) {
		for dir := path; dir != host.Top && dir != ""; dir = host.Parent(dir) {
			if to, ok := moves[dir]; ok {
				return to + path[len(dir):], true
			}
		}
		return path, false
	}
	bases := map[string]*state.Base{}
	for path, base := range e.Tables.Bases() {
		// What stayed for its hidden files stays again.
		if to, ok := moved(path); ok && !base.Is(state.Leftover) {
			bases[to] = base
			e.DropBase(path)
		}
	}
	for path, base := range bases {
		if st, _ := e.Host.Stat(path); st.Moved(base.Stamp) {
			base = base.Clone()
			base.Stamp = st.Stamp
		}
		e.PutBase(path, base)
	}
	origins := map[uint64]string{}
	for id, inode := range e.Tables.Inodes() {
		if to, ok := moved(inode.Origin); ok {
			origins[id] = to
			// All let go before any takes its new origin, which may be another's old one.
			e.Update(id, func(inode *state.Inode) { inode.Origin = "" })
		}
	}
	for id, to := range origins {
		e.Update(id, func(inode *state.Inode) { inode.Origin = to })
	}
}

// Rehome returns a view whose overrides have the origin that they should have by now, and the changes that lead to it.
// A new directory gets that of the deleted one whose place it has. A moved file or directory gets its own path, if the
// owner has made the same move.
//
// Only a verb that goes through stores these changes. The owner may be on another branch for a moment, and a mere
// look at the overlay must not make the agent's move the owner's.
func Rehome(v view.View) (*view.View, *state.Batch) {
	all := &state.Batch{}
	for {
		h := &homes{View: &v, adopted: map[uint64]string{}, moves: map[string]string{}}
		h.find(v.Tables.Inode(state.RootID))
		if len(h.adopted)+len(h.moves) == 0 {
			return &v, all
		}
		e := &Editor{Batch: &state.Batch{}, View: &v}
		for id, slot := range h.adopted {
			e.Update(id, func(inode *state.Inode) { inode.Origin, inode.Own = slot, inode.Own&^state.OwnContent })
		}
		if e.Empty() {
			e.remap(h.moves)
		}
		all.Add(e.Batch)
		v.Tables = v.Tables.With(e.Batch)
	}
}

type homes struct {
	*view.View
	adopted map[uint64]string
	moves   map[string]string
}

func (h *homes) find(dir *state.Inode) {
	tables := h.Tables
	for name, entry := range tables.Entries(dir.ID) {
		inode := tables.Inode(entry.Inode)
		if inode != nil && inode.IsDir() {
			h.find(inode)
		}
		if inode == nil || dir.Owns(state.OwnContent) || inode.Origin == "" && !inode.IsDir() {
			continue
		}
		slot := host.Join(dir.Origin, name)
		if inode.Origin == slot || tables.ByOrigin(slot) != nil {
			continue
		}
		base := tables.Base(slot)
		if inode.Origin == "" && base != nil && base.IsDir() {
			h.adopted[inode.ID] = slot
		} else if base == nil && h.ownerMovedToo(inode, slot) {
			h.moves[inode.Origin] = slot
		}
	}
}

// ownerMovedToo reports whether an inode's origin is gone, and the workspace has a file of its type at the slot.
func (h *homes) ownerMovedToo(inode *state.Inode, slot string) bool {
	tables := h.Tables
	if inode.Origin == "" || tables.Base(inode.Origin) == nil || inode.IsDir() && inode.Owns(state.OwnContent) {
		return false
	}
	// The base of a file that another has replaced is that other's.
	parent, name := host.Split(inode.Origin)
	if dir := tables.ByOrigin(parent); !inode.IsDir() && dir != nil && tables.Entries(dir.ID)[name].Inode != 0 {
		return false
	}
	to, _ := h.Host.Stat(slot)
	if to.Type() != inode.Type() || h.HidesOrigin(slot, to.Type()) {
		return false
	}
	from, err := h.Host.Stat(inode.Origin)
	return err == nil && !from.Exists()
}
