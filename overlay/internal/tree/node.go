package tree

import (
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A node is a file that the kernel or a tool knows. Its fields are guarded by Tree.mu.
type node struct {
	id   NodeID     // immutable
	kind uint32     // immutable; the S_IFMT bits
	dir  *directory // immutable; nil for all else

	// writing is held across a change of content, most of which runs outside Tree.mu.
	writing sync.Mutex

	holds   int32  // by tools
	lookups uint64 // by the kernel
	links   []link // the names that are known, not all that exist
	inode   *state.Inode
	// file is the workspace file that backs it. If the owner replaces that, the name gets a new node.
	file host.FileID
	// lastPath is set while it has no links.
	lastPath string
	// superseded is set once one of the owner's verbs has taken the file out of the view. It can then only be read.
	superseded bool
	// successor is the file that took its name, if any, to which appends go. This node holds it.
	successor *node

	// carried is set once the node has gone on with the file that a commit landed. That landing is no news.
	carried bool

	ino   uint64 // the number last shown
	size  int64  // the size last shown
	told  uint64 // hash of the attributes that the kernel was last given
	pages uint64 // hash of the workspace stamp that the kernel's pages go with
}

type link struct {
	parent *node
	name   string
}

type directory struct {
	children map[string]*node
	anchor   bool
	// absences is set once the kernel may have cached a name as absent.
	absences bool
	// listed is a hash of the listing that the kernel was last given, or zero.
	listed  uint64
	listing []listed // while a listing is being read
	// origin is a hash of which workspace directory backed it when the kernel last asked, or zero.
	origin uint64
	// unsure is set if the listing can change with no event.
	unsure  bool
	watched string // the workspace path that is watched for it
}

// orphan reports whether the file lives on only for those who have it open.
// Its inode is then in no table, and the node holds its blob.
func (n *node) orphan() bool { return n.inode != nil && n.inode.ID == 0 }

func (n *node) path() string {
	switch {
	case n.id == RootID:
		return host.Top
	case len(n.links) == 0:
		return n.lastPath
	}
	return n.links[0].path()
}

func (l link) path() string { return string(l.appendPath(make([]byte, 0, 256))) }

func (l link) appendPath(path []byte) []byte {
	switch {
	case l.parent.id == RootID:
		return append(path, l.name...)
	case len(l.parent.links) == 0:
		return append(path, host.Join(l.parent.lastPath, l.name)...)
	}
	return append(append(l.parent.links[0].appendPath(path), '/'), l.name...)
}

// placeLocked says where a node is, without asking the workspace.
func (t *Tree) placeLocked(n *node) view.Place {
	place := view.Place{Path: n.lastPath, Inode: n.inode}
	place.Host.Mode = n.kind
	if n.inode != nil {
		place.Origin, place.Host.Mode = n.inode.Origin, 0
	}
	if n.id == RootID {
		place.Path = host.Top
	}
	if len(n.links) == 0 {
		return place
	}
	if place.Anchor = n.dir != nil && n.dir.anchor; !place.Backed() {
		place.Path = n.path()
		return place
	}
	name, parent := n.links[0].name, t.placeLocked(n.links[0].parent)
	place.Path = host.Join(parent.Path, name)
	if _, bound := t.view.Entry(&parent, name); n.inode == nil || !bound {
		if place.Origin = place.Path; parent.Origin != parent.Path {
			place.Origin = parent.Slot(name)
		}
	}
	return place
}

// statLocked is placeLocked with the workspace's present word. A node whose file is gone gives ESTALE.
func (t *Tree) statLocked(n *node) (view.Place, error) {
	for {
		place := t.placeLocked(n)
		if !place.Backed() {
			return place, nil
		}
		if place.Origin == "" {
			return place, unix.ESTALE
		}
		st, err := t.view.Host.Stat(place.Origin)
		switch {
		case err != nil:
			return place, err
		case st.Type() == n.kind && (n.dir != nil || st.FileID == n.file):
			place.Host = st
			return place, nil
		case n.dir != nil && n.inode != nil:
			return place, nil
		case len(n.links) == 0 || t.view.Anchored(place.Path):
			return place, unix.ESTALE
		}
		t.evictLocked(n.links[0])
	}
}

func (t *Tree) nodeLocked(id NodeID) (*node, error) {
	if n := t.nodes[id]; n != nil {
		return n, nil
	}
	return nil, unix.ESTALE
}

// knownLocked returns the node that a clean path already has, or nil.
func (t *Tree) knownLocked(path string) *node {
	n := t.nodes[RootID]
	for name := range strings.SplitSeq(path, "/") {
		if n == nil || n.dir == nil {
			return nil
		}
		n = n.dir.children[name]
	}
	return n
}

// dirLocked returns a directory that is still in the view.
func (t *Tree) dirLocked(id NodeID) (*node, view.Place, error) {
	switch n := t.nodes[id]; {
	case n == nil:
		return nil, view.Place{}, unix.ESTALE
	case n.dir == nil:
		return nil, view.Place{}, unix.ENOTDIR
	case len(n.links) == 0 && id != RootID:
		return nil, view.Place{}, unix.ENOENT
	default:
		return n, t.placeLocked(n), nil
	}
}

// shows reports whether a node still stands for the file at a place. A
// directory keeps its node, so that a shell standing in it carries on.
func (n *node) shows(place *view.Place) bool {
	switch {
	case n.kind != place.Type():
		return false
	case n.dir != nil:
		return true
	case place.Backed():
		return !n.inode.Owns(state.OwnContent) && n.file == place.Host.FileID
	}
	return n.inode.Owns(state.OwnContent) && n.inode.ID == place.Inode.ID && n.inode.Blob == place.Inode.Blob
}

// attachLocked returns the node for the place at a name, and makes it if need be.
func (t *Tree) attachLocked(at link, place *view.Place) *node {
	n := at.parent.dir.children[at.name]
	if n != nil && !n.shows(place) {
		t.evictLocked(at)
		n = nil
	}
	if n == nil {
		if n = t.twinLocked(place); n == nil {
			t.lastNode++
			n = &node{id: t.lastNode, kind: place.Type()}
			if place.IsDir() {
				n.dir = &directory{}
			}
			t.nodes[n.id] = n
		}
		t.linkLocked(at, n)
	}
	joined := t.joinedLocked(n)
	if t.bindLocked(n, place); joined != t.joinedLocked(n) {
		t.rejoinedLocked(n)
	}
	return n
}

// twinLocked returns the node that another name of the same file already has.
func (t *Tree) twinLocked(place *view.Place) *node {
	var n *node
	if place.Inode != nil {
		n = t.byInode[place.Inode.ID]
	} else if n = t.byFile[place.Host.FileID]; n != nil && (len(n.links) == 0 || n.inode != nil ||
		t.view.Allowed(n.path(), false) != t.view.Allowed(place.Path, false)) {
		return nil
	}
	if n == nil || !n.shows(place) {
		return nil
	}
	return n
}

func (t *Tree) bindLocked(n *node, place *view.Place) {
	t.setInodeLocked(n, place.Inode)
	if t.byFile[n.file] == n {
		delete(t.byFile, n.file)
	}
	n.file = place.Host.FileID
	if n.dir != nil {
		n.dir.anchor = place.Anchor
	} else if place.Host.Links > 1 {
		t.byFile[n.file] = n
	}
}

func (t *Tree) setInodeLocked(n *node, inode *state.Inode) {
	if inode != nil && inode.ID == 0 {
		t.db.Hold(inode.Blob)
		t.orphanBytes += storedSize(inode)
	}
	if n.orphan() {
		t.db.Release(n.inode.Blob)
		t.orphanBytes -= storedSize(n.inode)
	} else if n.inode != nil && t.byInode[n.inode.ID] == n {
		delete(t.byInode, n.inode.ID)
	}
	if n.inode = inode; inode != nil && inode.ID != 0 && n.dir == nil {
		t.byInode[inode.ID] = n
	}
}

func storedSize(inode *state.Inode) int64 {
	if inode == nil || inode.Blob == 0 {
		return 0
	}
	return inode.Size
}

func (t *Tree) orphanLocked(n *node) {
	orphan := n.inode.Clone()
	orphan.ID, orphan.HostLinks = 0, 0
	if n.dir != nil {
		orphan.Own = state.OwnAll
	}
	t.setInodeLocked(n, orphan)
}

func (t *Tree) linkLocked(at link, n *node) {
	if at.parent.dir.children == nil {
		at.parent.dir.children = map[string]*node{}
	}
	at.parent.dir.children[at.name] = n
	n.links, n.lastPath = append(n.links, at), ""
}

// unlinkLocked takes a name from its node, and returns the node.
func (t *Tree) unlinkLocked(at link) *node {
	n := at.parent.dir.children[at.name]
	delete(at.parent.dir.children, at.name)
	if n.links = slices.DeleteFunc(n.links, func(l link) bool { return l == at }); len(n.links) == 0 {
		n.lastPath = at.path()
	}
	return n
}

// settleLocked decides what becomes of a node that lost a name.
func (t *Tree) settleLocked(n *node) {
	if len(n.links) > 0 {
		return
	}
	if n.dir != nil {
		for name := range n.dir.children {
			t.settleLocked(t.unlinkLocked(link{n, name}))
		}
		t.unwatchLocked(n)
	}
	if n.inode != nil && !n.orphan() {
		// A file may have other names, which the kernel has not looked up.
		stored := t.db.Tables.Inode(n.inode.ID)
		if n.dir == nil && stored != nil && sameContent(stored, n.inode) && t.byInode[stored.ID] == n {
			t.setInodeLocked(n, stored)
		} else {
			t.orphanLocked(n)
		}
	}
	t.pruneLocked(n)
}

// evictLocked takes a name from a node that no longer stands for it, and tells the kernel.
func (t *Tree) evictLocked(at link) {
	t.newsOfLossLocked(at)
	t.entryChangedLocked(at)
	n := t.unlinkLocked(at)
	t.attrChangedLocked(n)
	t.settleLocked(n)
}

// pruneLocked forgets a node that nobody knows, and then any such parent.
func (t *Tree) pruneLocked(n *node) {
	if n.lookups > 0 || n.holds > 0 || n.dir != nil && len(n.dir.children) > 0 || t.nodes[n.id] == nil {
		return
	}
	delete(t.nodes, n.id)
	if t.byFile[n.file] == n {
		delete(t.byFile, n.file)
	}
	t.setInodeLocked(n, nil)
	t.unwatchLocked(n)
	t.unwatchLinkedLocked(n)
	links := n.links
	n.links = nil
	for _, l := range links {
		delete(l.parent.dir.children, l.name)
	}
	for _, l := range links {
		t.pruneLocked(l.parent)
	}
	if n.successor != nil {
		t.releaseLocked(n.successor)
	}
}

// Forget takes back lookups: the kernel's, or those that a direct caller was given.
func (t *Tree) Forget(c Caller, id NodeID, count uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.nodes[id]; n != nil {
		if c.direct {
			n.holds -= int32(count)
		} else {
			n.lookups -= min(count, n.lookups)
		}
		t.pruneLocked(n)
	}
}

// Known counts the nodes in memory.
func (t *Tree) Known() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.nodes)
}
