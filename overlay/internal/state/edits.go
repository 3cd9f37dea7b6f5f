package state

// Unbind removes a name, if it is overridden. An inode goes with its last name,
// unless the workspace has more names for it that show the agent's change.
// Preconditions: the batch is a transaction's.
func (b *Batch) Unbind(dir uint64, name string) {
	t := b.live.Tables
	entry, bound := t.entries[dir][name]
	if !bound {
		return
	}
	b.DropEntry(dir, name)
	inode := t.inodes[entry.Inode]
	if inode == nil || t.names[inode.ID] > 0 || inode.Owns(OwnAll) && t.HostNames(inode, inode.HostLinks) > 0 {
		return
	}
	for child := range t.entries[inode.ID] {
		b.Unbind(inode.ID, child)
	}
	b.DropInode(inode.ID)
}

// Bind gives an inode a name, in the place of any other.
// Preconditions: the batch is a transaction's.
func (b *Batch) Bind(dir uint64, name string, entry Entry) {
	if b.live.Tables.entries[dir][name].Inode != entry.Inode {
		b.Unbind(dir, name)
	}
	b.PutEntry(dir, name, entry)
}

// HostNames counts the unclaimed workspace names that show an inode, given the link count of its origin.
func (t *Tables) HostNames(inode *Inode, links uint32) int {
	if inode.HostLinks < 2 {
		return 0
	}
	return max(0, int(links)-t.claimedLinks[inode.File])
}
