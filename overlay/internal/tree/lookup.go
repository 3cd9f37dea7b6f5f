package tree

import (
	"errors"
	"hash/maphash"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// Attr is a node and its attributes.
type Attr struct {
	Node NodeID
	host.Stat
	// Volatile means that the owner could change the file unseen, so it must not be cached for long.
	Volatile bool
}

var seed = maphash.MakeSeed()

// Lookup finds a name, and counts one lookup of its node. If the error is
// ENOENT, Volatile says whether that answer may be cached.
func (t *Tree) Lookup(c Caller, parent NodeID, name string) (Attr, error) {
	defer t.awaitStalePages(c)
	t.mu.Lock()
	defer t.mu.Unlock()
	dir, place, err := t.dirLocked(parent)
	if err != nil {
		return Attr{Volatile: true}, err
	}
	return t.lookupLocked(c, link{dir, name}, &place)
}

func (t *Tree) lookupLocked(c Caller, at link, parent *view.Place) (Attr, error) {
	place, err := t.view.Child(parent, at.name)
	if errors.Is(err, unix.ENOENT) && !c.direct {
		at.parent.dir.absences = true
		if at.parent.dir.children[at.name] != nil {
			t.evictLocked(at)
		}
	}
	if err != nil {
		// An entry that shows nothing has lost its origin, which may come back.
		_, bound := t.view.Entry(parent, at.name)
		return Attr{Volatile: bound || unwatched(at.parent, parent)}, err
	}
	n := t.attachLocked(at, &place)
	if _, bound := t.view.Entry(parent, at.name); !bound && place.Inode.Owns(state.OwnContent|state.OwnMode) {
		t.adoptLocked(n, at)
	}
	return t.handOutLocked(c, n, &place), nil
}

// adoptLocked records that another of a workspace file's names shows the
// agent's change. While writers are paused, that is left to a later lookup.
func (t *Tree) adoptLocked(n *node, at link) {
	if !t.pause.TryRLock() {
		return
	}
	defer t.pause.RUnlock()
	if !t.closed {
		_ = t.editLocked(Caller{quiet: true}, func(e *edit) error { return e.bind(n, at) })
	}
}

// Adopt does for a path what a lookup does for a name: if it is another hard link to a file that the agent has changed,
// it is then listed as changed too.
func (t *Tree) Adopt(path string) error {
	return t.change(Own(Caller{}), func(e *edit) error {
		n, _, err := t.findLocked(path)
		if err != nil {
			return nil //nolint:nilerr // the link has gone
		}
		e.then(func() { t.pruneLocked(n) })
		for _, at := range n.links {
			if n.inode.Owns(state.OwnContent|state.OwnMode) && err == nil {
				err = e.bind(n, at)
			}
		}
		return err
	})
}

// handOutLocked counts a lookup.
func (t *Tree) handOutLocked(c Caller, n *node, place *view.Place) Attr {
	if c.direct {
		n.holds++
	} else if n.lookups++; t.watchLocked(n, place) {
		// The directory may have changed before its watch began.
		if st, _ := t.view.Host.Stat(place.Origin); st.IsDir() {
			place.Host = st
		}
	} else if t.watchLinkedLocked(n, place) {
		if st, _ := t.view.Host.Stat(place.Origin); st.FileID == place.Host.FileID {
			place.Host = st
		}
	}
	return t.attrLocked(c, n, place)
}

// GetAttr returns a node's attributes.
func (t *Tree) GetAttr(c Caller, id NodeID) (Attr, error) {
	defer t.awaitStalePages(c)
	t.mu.Lock()
	defer t.mu.Unlock()
	n, place, err := t.fileLocked(id)
	if err != nil {
		return Attr{}, err
	}
	t.noteRefusedOpenLocked(c, &place)
	return t.attrLocked(c, n, &place), nil
}

func (t *Tree) fileLocked(id NodeID) (*node, view.Place, error) {
	n, err := t.nodeLocked(id)
	if err != nil {
		return nil, view.Place{}, err
	}
	place, err := t.statLocked(n)
	return n, place, err
}

// shownLocked returns the attributes of the view, whose mode bits drop denied rights.
func (t *Tree) shownLocked(n *node, place *view.Place) host.Stat {
	st := t.view.Stat(place)
	if n.orphan() {
		st.Links = 0
	}
	st.Mode &^= t.droppedBitsLocked(place)
	return st
}

// droppedBitsLocked keeps the bits of a right that the owner can be asked for,
// since the daemon must see the attempt to queue it.
func (t *Tree) droppedBitsLocked(place *view.Place) (bits uint32) {
	if place.Type() != unix.S_IFREG {
		return 0
	}
	allow, ask := t.view.Rights(place)
	if (allow|ask)&policy.Read == 0 {
		bits |= 0o444
	}
	if (allow|ask)&policy.Write == 0 {
		bits |= 0o222
	}
	return bits
}

func (t *Tree) attrLocked(c Caller, n *node, place *view.Place) Attr {
	if c.direct {
		return Attr{Node: n.id, Stat: t.view.Stat(place)}
	}
	attr := Attr{Node: n.id, Stat: t.shownLocked(n, place), Volatile: t.volatileLocked(n, place)}
	n.ino, n.size, n.told = attr.Ino, attr.Size, maphash.Comparable(seed, attr.Stat)
	if (t.checkPagesLocked(n, place) || t.checkOriginLocked(n, place)) && attr.Volatile {
		t.notices.stalePages.Store(true)
	}
	return attr
}

// checkPagesLocked drops the kernel's pages of a file that the owner has changed, and reports whether it did.
func (t *Tree) checkPagesLocked(n *node, place *view.Place) bool {
	if n.dir != nil || !place.Backed() {
		return false
	}
	was := n.pages
	if n.pages = place.Host.Hash(); t.view.IsStandIn(place) {
		n.pages = ^n.pages
	}
	if was == 0 || was == n.pages {
		return false
	}
	t.nodeChangedLocked(n)
	return true
}

func unwatched(n *node, place *view.Place) bool { return place.Backed() && n.dir.watched == "" }

// checkOriginLocked refreshes a directory if another, or none, is now at its origin, and reports whether it did.
// No event says so when the owner moves a parent of the origin that the view does not show.
func (t *Tree) checkOriginLocked(n *node, place *view.Place) bool {
	if n.dir == nil || !place.Backed() {
		return false
	}
	was := n.dir.origin
	if n.dir.origin = maphash.Comparable(seed, place.Host.FileID); was == 0 || was == n.dir.origin {
		return false
	}
	t.refreshDirLocked(n, &refresh{rewatch: true})
	return true
}

// strayed reports whether an origin lies outside the watch of the node's own
// directory, which is the only one sure to last while the kernel knows the node.
func (n *node) strayed(origin string) bool {
	return n.id != RootID && (len(n.links) == 0 || n.links[0].parent.dir.watched != host.Parent(origin))
}

func (t *Tree) volatileLocked(n *node, place *view.Place) bool {
	switch {
	case !place.Backed():
		return t.awaitsJoinUnseenLocked(n)
	case place.Host.Still:
		return false
	case n.dir != nil:
		return n.dir.watched == "" || n.strayed(place.Origin)
	case place.Host.Links > 1:
		return !t.isWatchedLinkLocked(n, place)
	}
	return n.strayed(place.Origin)
}

// Readlink returns a symbolic link's target.
func (t *Tree) Readlink(id NodeID) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, place, err := t.fileLocked(id)
	if err != nil {
		return "", err
	}
	return t.view.Readlink(&place)
}

// Statfs describes the space that the overlay can grow into.
func (t *Tree) Statfs() (unix.Statfs_t, error) {
	st, err := t.db.Store.Statfs()
	if limit := t.maxBytes.Load(); err == nil && limit > 0 {
		left := uint64(max(0, limit-t.Size()) / st.Bsize)
		st.Blocks, st.Bfree, st.Bavail = min(st.Blocks, uint64(limit/st.Bsize)), min(st.Bfree, left), min(st.Bavail, left)
	}
	st.Namelen = view.NameMax
	return st, err
}

// Size returns the total size of the agent's files.
func (t *Tree) Size() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.db.Tables.Bytes() + t.orphanBytes
}

// Sync makes every change so far durable.
func (t *Tree) Sync() error { return t.db.Flush() }
