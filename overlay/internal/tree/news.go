package tree

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// The kernel tells a watcher in the view only of what is done through the mount. All other changes are gathered here, by
// name, for the mount to announce. What is said of a name is decided when its turn comes, from what it holds then.

// Novelty is what has happened to a name.
type Novelty uint8

// A name is Renamed if a file has come, gone or been replaced there.
const (
	Renamed Novelty = 1 << iota
	Written
	Attributed
)

// News is what to tell the watchers of one name, in the order of its fields.
type News struct {
	// Dir holds the name. Path is the directory's, and empty if that has gone too.
	Dir        NodeID
	Path, Name string
	// Old, unless zero, is the node that had the name, and that the kernel still knows. It has no name any more.
	Old NodeID
	// Removed and Created are the S_IFMT bits of what went and of what came, or zero.
	Removed, Created uint32
	// Closed says that a writer is done.
	Written, Closed, Attributed bool
}

type newsKey struct {
	dir  NodeID
	name string
}

type pendingNews struct {
	newsKey
	what Novelty
	// slot is the workspace path that the name covers, or else its own path.
	slot string
	// old is the node that had the name, and oldOrigin its workspace path. oldKind is zero if no file is known to have shown.
	old       NodeID
	oldOrigin string
	oldKind   uint32
}

// newsroom is guarded by Tree.mu.
type newsroom struct {
	announce func(News) // nil unless a mount listens
	queue    []*pendingNews
	queued   map[newsKey]*pendingNews
	sending  bool
}

// Announce has a function called for each change that does not come through the mount, once the mount shows it.
// That may use the mount. It is called from one goroutine at a time, until Detach.
func (t *Tree) Announce(announce func(News)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.news.announce, t.news.queued = announce, map[newsKey]*pendingNews{}
}

// mayBeWatched reports whether a name can have a watcher. A watch on a file does not keep its directory in the kernel.
func (l link) mayBeWatched() bool {
	n := l.parent.dir.children[l.name]
	return l.parent.inKernel() || n != nil && n.inKernel()
}

// newsLocked notes a change.
func (t *Tree) newsLocked(at link, what Novelty) *pendingNews {
	room, key := &t.news, newsKey{at.parent.id, at.name}
	if room.announce == nil || !at.mayBeWatched() {
		return &pendingNews{}
	}
	pending := room.queued[key]
	if pending == nil {
		parent := t.placeLocked(at.parent)
		pending = &pendingNews{newsKey: key, slot: host.Join(cmp.Or(parent.Origin, parent.Path), at.name)}
		room.queue, room.queued[key] = append(room.queue, pending), pending
	}
	if pending.what |= what; !room.sending {
		room.sending = true
		go t.sendNews()
	}
	return pending
}

// newsOfNodeLocked notes a change under each name of a node.
func (t *Tree) newsOfNodeLocked(n *node, what Novelty) {
	for _, at := range n.links {
		t.newsLocked(at, what)
	}
}

// newsOfLossLocked notes that a name is about to lose its node, if it has one, and so all the names below it.
func (t *Tree) newsOfLossLocked(at link) {
	if t.news.announce == nil {
		return
	}
	n := at.parent.dir.children[at.name]
	if n != nil && n.dir != nil {
		for name := range n.dir.children {
			t.newsOfLossLocked(link{n, name})
		}
	}
	if pending := t.newsLocked(at, Renamed); n != nil && pending.old == 0 {
		pending.old, pending.oldOrigin, pending.oldKind = n.id, t.placeLocked(n).Origin, n.kind
	}
}

func (t *Tree) sendNews() {
	for {
		// A transaction is heard of when it has ended.
		t.pause.RLock()
		t.mu.Lock()
		room := &t.news
		queue, announce := room.queue, room.announce
		room.queue, room.sending = nil, len(queue) > 0
		clear(room.queued)
		t.mu.Unlock()
		t.pause.RUnlock()
		if len(queue) == 0 {
			return
		}
		t.notices.await(time.Minute)
		// A directory goes after all that was in it.
		slices.SortStableFunc(queue, func(a, b *pendingNews) int { return cmp.Compare(a.turn(), b.turn()) })
		for _, pending := range queue {
			if news, worthIt := t.decide(pending); worthIt {
				announce(news)
			}
		}
	}
}

// turn is greater for what must be told later. A directory's node is older than those of the directories in it, unless
// they were moved there.
func (p *pendingNews) turn() uint64 {
	if p.oldKind != unix.S_IFDIR {
		return 0
	}
	return ^p.old
}

func (t *Tree) decide(pending *pendingNews) (news News, worthIt bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	dir := t.nodes[pending.dir]
	if t.news.announce == nil || dir == nil {
		return news, false
	}
	at, parent := link{dir, pending.name}, t.placeLocked(dir)
	if t.view.Anchored(at.path()) {
		return news, false
	}
	news = News{Dir: dir.id, Name: pending.name}
	var now view.Place
	err := error(unix.ENOENT)
	if len(dir.links) > 0 || dir.id == RootID {
		news.Path = parent.Path
		now, err = t.view.Child(&parent, pending.name)
	}
	if old := t.nodes[pending.old]; old != nil && old.inKernel() && len(old.links) == 0 {
		news.Old = old.id
		t.reads.cool(pending.oldOrigin) // announcing its end removes its watches
	}
	if err != nil {
		news.Removed = cmp.Or(pending.oldKind, unix.S_IFREG)
		return news, pending.what&Renamed != 0 && !t.mayBeHiddenLocked(at.path(), pending)
	}
	if pending.what&Renamed != 0 {
		news.Created = now.Type()
		if pending.oldKind != 0 && (pending.oldKind == unix.S_IFDIR || now.IsDir()) {
			news.Removed = pending.oldKind
		}
	}
	news.Written = now.Type() == unix.S_IFREG && pending.what&(Renamed|Written) != 0
	// While a file is open for writing, it cannot be run.
	news.Closed = news.Written && t.view.Stat(&now).Mode&0o111 == 0
	news.Attributed = pending.what&Attributed != 0
	return news, true
}

// mayBeHiddenLocked reports whether policy could be why a path of the view shows nothing.
func (t *Tree) mayBeHiddenLocked(path string, pending *pendingNews) bool {
	hides := func(kind uint32) bool {
		return t.view.Policy.Hidden(path, kind == unix.S_IFDIR) || t.view.HidesOrigin(pending.slot, kind)
	}
	if pending.oldKind == 0 {
		return hides(unix.S_IFREG) || hides(unix.S_IFDIR)
	}
	// The view has shown it, so only new rules, or a new file of the owner's, can hide it.
	st, _ := t.view.Host.Stat(pending.slot)
	return t.view.Policy.Hidden(path, pending.oldKind == unix.S_IFDIR) || st.Exists() && hides(st.Type())
}

// StandIn counts one lookup of a node that has lost its name, so that the kernel can be made to unlink it. The size is
// the one that the kernel has: another would cut off the pages of whoever still has the file open.
func (t *Tree) StandIn(id NodeID) (attr Attr, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.nodes[id]
	if n == nil || !n.inKernel() || len(n.links) > 0 {
		return attr, false
	}
	n.lookups++
	attr.Node, attr.Mode, attr.Ino, attr.Size = id, n.kind, n.ino, n.size
	if n.inode.Owns(state.OwnContent) && n.dir == nil {
		attr.Size = n.inode.Size
	}
	return attr, true
}

// Listens reports whether there could be a watcher in a directory of the view.
func (p *Paused) Listens(dir string) bool {
	t := p.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.news.announce != nil && (dir == host.Top || t.knownLocked(dir) != nil)
}

// Tell notes a change that a rewrite has made at a path of the view. was is the type of what it held, or zero.
func (p *Paused) Tell(path string, what Novelty, was uint32) {
	t := p.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	parent, name := host.Split(path)
	dir := t.nodes[RootID]
	if parent != host.Top {
		dir = t.knownLocked(parent)
	}
	if dir != nil && dir.dir != nil {
		pending := t.newsLocked(link{dir, name}, what)
		pending.oldKind = cmp.Or(pending.oldKind, was)
	}
}
