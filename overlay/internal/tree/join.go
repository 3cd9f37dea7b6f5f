package tree

import (
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// joinedLocked reports whether a directory that the agent made shows the owner's of the same name too, and the tables do not say so yet.
func (t *Tree) joinedLocked(n *node) bool {
	return n.dir != nil && n.inode != nil && n.inode.File.Ino >= state.NewInos && !n.inode.Owns(state.OwnContent) &&
		t.db.Tables.Inode(n.inode.ID).Owns(state.OwnContent)
}

// keepJoins stores the joins of a node and of the directories above it, since a change may rest on them.
func (e *edit) keepJoins(n *node) {
	for _, at := range n.links {
		e.keepJoins(at.parent)
		if !e.joinedLocked(n) {
			continue
		}
		if st, _ := e.view.Host.Stat(n.inode.Origin); st.IsDir() && !at.parent.inode.Owns(state.OwnContent) {
			e.PutInode(n.inode)
			e.PutEntry(at.parent.inode.ID, at.name, state.Entry{Inode: n.inode.ID})
		} else {
			e.set(n, e.db.Tables.Inode(n.inode.ID)) // the owner's has just gone
			e.last = append(e.last, func() { e.rejoinedLocked(n) })
		}
	}
}

// keepApart stops a repository that the agent made from joining the owner's as it
// gives up a name. Or rm -r would go on, past the .git, into the owner's files.
func (e *edit) keepApart(at link) {
	if dir := at.parent.inode; dir.Origin == "" && slices.Contains(view.RepositoryMarks(), at.name) {
		dir = dir.Clone()
		dir.Own |= state.WasRepository
		e.save(at.parent, dir)
	}
}

// rejoinedLocked tells the kernel of the entries that came or went with the owner's directory.
func (t *Tree) rejoinedLocked(n *node) {
	if n.inKernel() && len(n.links) > 0 {
		t.attrChangedLocked(n)
		t.refreshDirLocked(n, &refresh{rewatch: true})
	}
}

// awaitsJoinUnseenLocked reports whether the owner could make a directory for this one to join, with no event to say so.
func (t *Tree) awaitsJoinUnseenLocked(n *node) bool {
	if n.dir == nil || n.inode == nil || len(n.links) == 0 {
		return false
	}
	at := n.links[0]
	if at.parent.dir.watched != "" || at.parent.inode.Owns(state.OwnContent) {
		return false
	}
	parent := t.placeLocked(at.parent)
	return t.view.MayJoin(n.inode, parent.Slot(at.name))
}
