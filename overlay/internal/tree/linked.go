package tree

import (
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// An edit is reported only to the directory of the name that it was made through. So a file with several names, as all
// are that pnpm installs, has a watch of its own, or else is not cached for long.

// A linkedWatch is the watch of one such file.
type linkedWatch struct {
	path string
	file host.FileID
}

// watchLinkedLocked makes sure that a file with several names is watched if it can be, and reports whether that is new.
func (t *Tree) watchLinkedLocked(n *node, place *view.Place) bool {
	w, st := t.watcher, &place.Host
	changesUnseen := st.Links > 1 && st.IsRegular() && !st.Still && place.Backed()
	if w == nil || !changesUnseen || w.linked[n].file == st.FileID {
		return false
	}
	if !n.showsInDirOf(place.Origin) {
		return false
	}
	for _, other := range []*node{n, w.linkedAt[place.Origin], w.files[st.FileID]} {
		if other != nil && t.unwatchLinkedLocked(other) {
			t.attrChangedLocked(other)
		}
	}
	if !w.linkedShare.Take() {
		return false
	}
	if w.inotify.Add(w.prefix+"/"+place.Origin) != nil {
		w.linkedShare.Give()
		return false
	}
	w.linked[n], w.linkedAt[place.Origin], w.files[st.FileID] = linkedWatch{place.Origin, st.FileID}, n, n
	return true
}

// unwatchLinkedLocked reports whether a node had a watch.
func (t *Tree) unwatchLinkedLocked(n *node) bool {
	w := t.watcher
	if w == nil {
		return false
	}
	watch, had := w.linked[n]
	if had {
		_ = w.inotify.Remove(w.prefix + "/" + watch.path) // it went with its file
		delete(w.linked, n)
		delete(w.linkedAt, watch.path)
		delete(w.files, watch.file)
		w.linkedShare.Give()
	}
	return had
}

// unwatchAllLinkedLocked is for when events were lost: any of these watches may have ended with its file's move.
func (t *Tree) unwatchAllLinkedLocked(w *watcher) {
	for n := range w.linked {
		if t.unwatchLinkedLocked(n) {
			t.attrChangedLocked(n)
		}
	}
}

// linkedChangedLocked follows an event at the path by which a file is watched. That need not be a name of it any more.
func (t *Tree) linkedChangedLocked(w *watcher, event hostEvent) {
	n := w.linkedAt[event.path]
	if n == nil {
		return
	}
	// fsnotify drops the watch of a file that moves.
	if event.what&Renamed != 0 {
		t.unwatchLinkedLocked(n)
	}
	t.attrChangedLocked(n)
	if event.what&Written != 0 && !n.inode.Owns(state.OwnContent) {
		t.nodeChangedLocked(n)
		t.newsOfNodeLocked(n, Written)
	}
}

// isWatchedLinkLocked reports whether a file with several names has its own watch, which follows its content,
// and whether its directory's follows this name.
func (t *Tree) isWatchedLinkLocked(n *node, place *view.Place) bool {
	return t.watcher != nil && t.watcher.linked[n].file == place.Host.FileID && n.showsInDirOf(place.Origin)
}

// showsInDirOf reports whether one of a node's names is in the directory whose watch covers an origin.
func (n *node) showsInDirOf(origin string) bool {
	return slices.ContainsFunc(n.links, func(at link) bool { return at.parent.dir.watched == host.Parent(origin) })
}
