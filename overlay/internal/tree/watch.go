package tree

import (
	"errors"
	"strings"
	"sync"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/watchshare"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// maxPending bounds the events that wait. Past it, all is refreshed instead.
const maxPending = 1 << 16

// watcher follows the owner's edits in every directory that the kernel knows.
type watcher struct {
	inotify *fsnotify.Watcher // immutable
	prefix  string            // immutable; what fsnotify calls the workspace
	stopped chan struct{}     // immutable

	// Guarded by Tree.mu.
	dirs                     map[string]*node      // by workspace path
	files                    map[host.FileID]*node // inotify has one watch for each inode, whatever its path
	ids                      map[*node]host.FileID
	shared                   map[uint64]bool // by mount: whether it can change with no event
	linked                   map[*node]linkedWatch
	linkedAt                 map[string]*node // by workspace path
	folderShare, linkedShare *watchshare.Share
	exhausted                bool // the limit on watches has been reported

	mu       sync.Mutex
	pending  []hostEvent
	queued   map[hostEvent]struct{}
	overflow bool
}

type hostEvent struct {
	path string
	what Novelty
}

// Attach starts to keep a mount's caches true. There can be one at a time.
func (t *Tree) Attach(kernel Kernel) error {
	if !t.notices.attach(kernel) {
		return unix.EBUSY
	}
	inotify, err := fsnotify.NewWatcher()
	if err != nil {
		t.events(Event{Kind: EventFault, Reason: "the workspace cannot be watched, so the view is slower: " + err.Error()})
		return nil
	}
	w := &watcher{
		inotify: inotify, prefix: t.view.Workspace.ProcPath(), stopped: make(chan struct{}),
		dirs: map[string]*node{}, files: map[host.FileID]*node{}, ids: map[*node]host.FileID{},
		shared: map[uint64]bool{}, queued: map[hostEvent]struct{}{},
		linked: map[*node]linkedWatch{}, linkedAt: map[string]*node{},
		folderShare: watchshare.Open(watchshare.Folders), linkedShare: watchshare.Open(watchshare.LinkedFiles),
	}
	wake := make(chan struct{}, 1)
	go w.collect(wake)
	go t.follow(w, wake)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watcher = w
	place := t.placeLocked(t.nodes[RootID])
	t.watchLocked(t.nodes[RootID], &place)
	return nil
}

// Detach forgets a mount that has ended.
func (t *Tree) Detach() {
	t.mu.Lock()
	w := t.watcher
	t.watcher, t.news.announce = nil, nil
	for _, n := range t.nodes {
		if n.lookups, n.pages = 0, 0; n.dir != nil {
			n.dir.watched, n.dir.absences, n.dir.listed, n.dir.listing = "", false, 0, nil
		}
	}
	for _, n := range t.nodes {
		t.pruneLocked(n)
	}
	t.mu.Unlock()
	if w != nil {
		w.inotify.Close()
		<-w.stopped
		w.folderShare.Close()
		w.linkedShare.Close()
	}
	t.notices.attach(nil)
}

// watchLocked makes sure that a directory is watched if it can be, and reports whether that is new.
func (t *Tree) watchLocked(n *node, place *view.Place) bool {
	w := t.watcher
	if w == nil || n.dir == nil || place.Backed() && n.dir.watched == place.Origin {
		return false
	}
	t.unwatchLocked(n)
	if !place.Backed() {
		return false
	}
	st, _ := t.view.Host.Stat(place.Origin)
	if !st.IsDir() {
		return false
	}
	if st.Still {
		n.dir.watched = place.Origin // there will be nothing to hear
		return false
	}
	// A snapshot's folder is watched for the live entries in it.
	if st, _ = t.view.Workspace.Stat(place.Origin); !st.IsDir() {
		return false
	}
	shared, known := w.shared[st.Mount]
	if !known {
		shared = t.view.Workspace.Shared(place.Origin)
		w.shared[st.Mount] = shared
	}
	if shared {
		return false
	}
	for _, other := range []*node{w.dirs[place.Origin], w.files[st.FileID]} {
		if other != nil {
			t.unwatchLocked(other)
		}
	}
	if err := w.add(place.Origin); err != nil {
		if errors.Is(err, unix.ENOSPC) && !w.exhausted {
			w.exhausted = true
			t.events(Event{Kind: EventFault, Reason: "some folders cannot be watched, so the view is slower, and watchers in it miss your edits there: raise fs.inotify.max_user_watches"})
		}
		return false
	}
	n.dir.watched, w.dirs[place.Origin], w.files[st.FileID], w.ids[n] = place.Origin, n, n, st.FileID
	return true
}

// add watches a directory, if that is within the share.
func (w *watcher) add(dir string) error {
	if !w.folderShare.Take() {
		return unix.ENOSPC
	}
	err := w.inotify.Add(w.prefix + "/" + dir)
	if err != nil {
		w.folderShare.Give()
	}
	return err
}

func (t *Tree) unwatchLocked(n *node) {
	w := t.watcher
	if w == nil || n.dir == nil || n.dir.watched == "" {
		return
	}
	if id, known := w.ids[n]; known {
		_ = w.inotify.Remove(w.prefix + "/" + n.dir.watched) // it went with its directory
		delete(w.dirs, n.dir.watched)
		delete(w.files, id)
		delete(w.ids, n)
		w.folderShare.Give()
	}
	n.dir.watched = ""
}

// collect drains fsnotify without ever waiting for the tree.
func (w *watcher) collect(wake chan<- struct{}) {
	defer close(wake)
	for {
		var event fsnotify.Event
		var err error
		open := false
		select {
		case event, open = <-w.inotify.Events:
		case err, open = <-w.inotify.Errors:
		}
		if !open {
			return
		}
		change := hostEvent{path: host.Top, what: noveltyOf(event.Op)}
		if path, below := strings.CutPrefix(event.Name, w.prefix+"/"); below {
			change.path = path
		}
		w.mu.Lock()
		if errors.Is(err, fsnotify.ErrEventOverflow) || len(w.pending) == maxPending {
			w.overflow = true
		} else if _, again := w.queued[change]; !again && err == nil {
			w.pending, w.queued[change] = append(w.pending, change), struct{}{}
		}
		w.mu.Unlock()
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

func noveltyOf(op fsnotify.Op) Novelty {
	switch {
	case op&^(fsnotify.Write|fsnotify.Chmod) != 0:
		return Renamed
	case op.Has(fsnotify.Write):
		return Written
	}
	return Attributed
}

func (t *Tree) follow(w *watcher, wake <-chan struct{}) {
	defer close(w.stopped)
	for range wake {
		w.mu.Lock()
		pending, overflow := w.pending, w.overflow
		w.pending, w.queued, w.overflow = nil, map[hostEvent]struct{}{}, false
		w.mu.Unlock()
		if overflow {
			t.mu.Lock()
			t.unwatchAllLinkedLocked(w)
			t.refreshAllLocked(&refresh{rewatch: true})
			t.mu.Unlock()
			t.hooks.HostChanged(host.Top)
		}
		for _, event := range pending {
			t.mu.Lock()
			t.hostChangedLocked(w, event)
			t.mu.Unlock()
			t.hooks.HostChanged(event.path)
		}
	}
}

func (t *Tree) hostChangedLocked(w *watcher, event hostEvent) {
	t.linkedChangedLocked(w, event)
	// The file may show somewhere else, where the agent moved it.
	if inode := t.db.Tables.ByOrigin(event.path); inode != nil {
		if n := t.byInode[inode.ID]; n != nil && len(n.links) > 0 {
			t.nameChangedLocked(n.links[0], event)
		}
	}
	if n := w.dirs[event.path]; n != nil {
		if t.attrChangedLocked(n); event.what == Renamed {
			// fsnotify drops the watch of a directory that moves, and keeps the old names for those below it.
			defer func() {
				if t.nodes[n.id] != nil && (len(n.links) > 0 || n.id == RootID) {
					t.refreshDirLocked(n, &refresh{rewatch: true})
				}
			}()
		}
	}
	parent, name := host.Split(event.path)
	if dir := w.dirs[parent]; dir != nil && event.path != host.Top {
		if event.what == Renamed {
			t.nodeChangedLocked(dir)
		}
		t.nameChangedLocked(link{dir, name}, event)
	}
}

func (t *Tree) nameChangedLocked(at link, event hostEvent) {
	if at.parent.dir.children[at.name] == nil {
		if t.showsThroughLocked(at, event.path) {
			t.newsLocked(at, event.what)
		}
		if event.what == Renamed && at.parent.dir.absences {
			t.entryChangedLocked(at)
		}
		return
	}
	parent := t.placeLocked(at.parent)
	n := t.refreshLocked(at, &parent, &refresh{})
	if n != nil && t.showsThroughLocked(at, event.path) && (event.what != Renamed || !n.carried) {
		t.newsLocked(at, event.what)
	}
	switch {
	case n == nil:
	case n.dir == nil && !n.inode.Owns(state.OwnContent):
		t.nodeChangedLocked(n) // two edits within one clock tick have one stamp
	case n.dir != nil && event.what == Renamed && n.dir.watched == "":
		t.refreshDirLocked(n, &refresh{rewatch: true})
	}
}

// showsThroughLocked reports whether a name of the view follows a workspace path, so that a change there is one here.
func (t *Tree) showsThroughLocked(at link, origin string) bool {
	parent := t.placeLocked(at.parent)
	if entry, bound := t.view.Entry(&parent, at.name); bound {
		inode := t.db.Tables.Inode(entry.Inode)
		return inode != nil && !entry.Subdir && !inode.Owns(state.OwnContent) && inode.Origin == origin
	}
	return !t.view.Covers(origin) && t.view.IsLive(origin)
}

// RefreshSecrets looks again at the names that the real index decides about.
func (t *Tree) RefreshSecrets(paths []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, path := range paths {
		if t.watcher != nil {
			t.hostChangedLocked(t.watcher, hostEvent{path: path, what: Renamed})
		}
	}
}
