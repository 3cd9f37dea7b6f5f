package tree

import (
	"errors"
	"hash/maphash"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// A refresh compares known nodes with the view, and tells the kernel what differs.
type refresh struct {
	// kept, if set, lets a file's node carry on with whatever file now has its
	// name, as it must across a commit. It holds the nodes that have done so.
	kept map[*node]bool
	// replaced are the nodes that may not carry on so, since their bytes have changed.
	replaced map[*node]bool
	// lost is set if the refresh follows one of the owner's verbs.
	lost losses
	// rewatch renews the watch of each directory.
	rewatch bool
}

func (t *Tree) refreshAllLocked(r *refresh) {
	// Only a verb changes the layer, under the pause.
	if below := t.view.Shown().Host; below != t.view.Host {
		t.view.Host, r.rewatch = below, true
	}
	root := t.nodes[RootID]
	root.inode = t.db.Tables.Inode(state.RootID)
	t.attrChangedLocked(root)
	t.refreshDirLocked(root, r)
	for _, n := range t.nodes {
		if n == root || len(n.links) > 0 {
			continue
		}
		// It may be in the view under a name that nobody has looked up.
		wasStored := n.inode != nil && !n.orphan()
		if wasStored && r.lost != nil && r.lost[n] == nil {
			r.lost[n] = nil
		}
		t.settleLocked(n)
	}
	t.supersedeLocked(r.lost)
}

func (t *Tree) refreshDirLocked(n *node, r *refresh) {
	n.holds++
	defer func() {
		n.holds--
		t.pruneLocked(n)
	}()
	place := t.placeLocked(n)
	if r.rewatch {
		t.unwatchLocked(n)
	}
	if n.inKernel() {
		t.watchLocked(n, &place)
	}
	defer t.view.Enter(&place)()
	for name := range n.dir.children {
		if child := t.refreshLocked(link{n, name}, &place, r); child != nil && child.dir != nil {
			t.refreshDirLocked(child, r)
		}
	}
	if !n.dir.absences && n.dir.listed == 0 {
		return
	}
	entries, err := t.view.List(&place)
	relisted := n.dir.listed != 0 && (err != nil || n.dir.listed != hashListing(entries))
	if relisted {
		t.nodeChangedLocked(n)
	}
	for _, entry := range entries {
		if n.dir.children[entry.Name] != nil {
			continue
		}
		if n.dir.absences {
			t.entryChangedLocked(link{n, entry.Name})
		}
		// A verb says itself what it has changed. Here no event has, as when the directory was replaced.
		if relisted && r.lost == nil {
			t.newsLocked(link{n, entry.Name}, Renamed)
		}
	}
}

// refreshLocked checks one known name, and returns its node if that still stands.
func (t *Tree) refreshLocked(at link, parent *view.Place, r *refresh) *node {
	n := at.parent.dir.children[at.name]
	place, err := t.view.Child(parent, at.name)
	stands := err == nil && n.shows(&place)
	mayCarryOn := r.kept != nil && !r.replaced[n] && n.dir == nil
	if err == nil && mayCarryOn && n.kind == place.Type() {
		stands = stands || !r.kept[n] && t.twinLocked(&place) == nil
		r.kept[n] = r.kept[n] || stands
	}
	if !stands {
		if t.view.Anchored(at.path()) || err != nil && !errors.Is(err, unix.ENOENT) && r.kept != nil {
			return nil
		}
		t.nodeChangedLocked(at.parent) // the listing holds inode numbers
		r.lost.note(at)
		t.evictLocked(at)
		return nil
	}
	replaced := n.dir == nil && !n.shows(&place)
	landedDir := n.dir != nil && r.kept != nil && n.file != place.Host.FileID
	n.carried = n.carried || replaced || landedDir
	t.bindLocked(n, &place)
	allow, _ := t.view.Rights(&place)
	shown := t.shownLocked(n, &place)
	if shown.Ino != n.ino {
		t.nodeChangedLocked(at.parent)
	}
	switch {
	case t.checkPagesLocked(n, &place):
		if r.rewatch && r.lost == nil {
			t.newsLocked(at, Written)
		}
	case replaced || n.dir == nil && allow&policy.Read == 0, t.view.IsStandIn(&place):
		t.nodeChangedLocked(n)
	case n.told != maphash.Comparable(seed, shown):
		t.attrChangedLocked(n)
	}
	return n
}

// checkEmptiedLocked looks again at a directory that the owner has removed, and
// at its parents. It showed only for the agent's files in it, which may have gone.
func (t *Tree) checkEmptiedLocked(n *node) {
	for len(n.links) > 0 {
		at := n.links[0]
		parent := t.placeLocked(at.parent)
		if t.refreshLocked(at, &parent, &refresh{}) != nil {
			return
		}
		n = at.parent
	}
}

// SetPolicy changes the rules. When it returns, the mount obeys them.
func (t *Tree) SetPolicy(rules *policy.Policy) {
	t.pause.RLock()
	t.mu.Lock()
	t.view.Policy = rules
	t.refreshAllLocked(&refresh{})
	t.mu.Unlock()
	t.pause.RUnlock()
	t.Settle(Caller{})
}
