// Package tree is the live overlay: the nodes that the kernel and the tools
// work on, the one gate that every operation passes, and the upkeep of the
// kernel's caches.
//
// Lock order:
//
//	Tree.pause
//	  node.writing
//	    Tree.mu
//	      the locks of state.DB, notifier and reads
//
// Every change holds pause for reading and mu. So the tables can be read under
// either mu, or pause held for writing. Nothing waits for the kernel under any of them.
package tree

import (
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// NodeID names a node. No id is used twice.
type NodeID = uint64

// RootID is the top directory's node.
const RootID NodeID = 1

// Caller is on whose behalf an operation runs.
type Caller struct {
	PID      int
	UID, GID uint32

	// direct marks a caller that does not come through the kernel, which must then be told.
	direct bool
	// paused marks a caller that holds pause already.
	paused bool
	// quiet marks the overlay's own work, which policy and the log do not concern.
	quiet bool
	// unreported gathers the changes of a transaction, which are news only if it commits.
	unreported *[]Event
}

// Hooks tell the rest of the overlay what happens. They run under no lock but, for a paused caller, pause.
type Hooks struct {
	// Changed follows each change by the agent.
	Changed func(c Caller, path string, began int64)
	// HostChanged follows each change by the owner in a watched directory.
	HostChanged func(path string)
}

// Tree is safe for concurrent use.
type Tree struct {
	db      *state.DB   // immutable
	hooks   Hooks       // immutable once in use
	events  func(Event) // immutable
	reads   *reads      // immutable
	notices *notifier   // immutable
	upkeep  *upkeep     // immutable

	maxBytes    atomic.Int64
	reportReads atomic.Bool
	warmer      atomic.Int64

	pause  sync.RWMutex
	closed bool // guarded by pause

	mu          sync.Mutex
	view        view.View
	nodes       map[NodeID]*node
	byInode     map[uint64]*node      // overridden files
	byFile      map[host.FileID]*node // untouched files with several names
	lastNode    NodeID
	orphanBytes int64
	unsummed    []string // bases whose Sum is yet to be taken
	watcher     *watcher // nil unless mounted
	news        newsroom
}

// New makes the tree over an open overlay, whose own folder is dir.
func New(db *state.DB, v view.View, dir string, events func(Event)) *Tree {
	root := &node{id: RootID, kind: unix.S_IFDIR, inode: db.Tables.Inode(state.RootID), dir: &directory{}, holds: 1}
	v.Anchors = map[string]int{}
	t := &Tree{
		db: db, events: events, reads: loadReads(filepath.Join(dir, "reads")), notices: newNotifier(),
		hooks: Hooks{Changed: func(Caller, string, int64) {}, HostChanged: func(string) {}},
		view:  v, nodes: map[NodeID]*node{RootID: root}, lastNode: RootID,
		byInode: map[uint64]*node{}, byFile: map[host.FileID]*node{},
	}
	t.upkeep = &upkeep{tree: t}
	return t
}

// Start sets the hooks and begins the upkeep. Recovery comes before it, and all else after.
func (t *Tree) Start(hooks Hooks) {
	t.hooks = hooks
	t.db.OnDirty(t.upkeep.schedule)
	t.upkeep.schedule()
}

// Close makes all durable and closes the state. Later changes fail.
func (t *Tree) Close() error {
	t.Detach()
	t.sumBases()
	t.upkeep.stop()
	t.pause.Lock()
	defer t.pause.Unlock()
	if t.closed {
		return nil
	}
	t.closed = true
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, n := range t.nodes {
		if n.orphan() {
			t.setInodeLocked(n, nil)
		}
	}
	// On a full disk the first makes room for the second, whose loss is no loss of work.
	err := t.db.Close()
	if err := t.reads.save(); err != nil {
		t.events(Event{Kind: EventFault, Reason: "recording what the agent has read: " + err.Error()})
	}
	return err
}

// SetMaxBytes limits the total size of the agent's files. Zero is no limit.
func (t *Tree) SetMaxBytes(limit int64) { t.maxBytes.Store(limit) }

// SetReportReads turns the event for each file's first read on or off.
func (t *Tree) SetReportReads(on bool) { t.reportReads.Store(on) }

// See runs a function on the agent's view while nothing changes it. It must be brief.
func (t *Tree) See(look func(*view.View)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	look(&t.view)
}

// Look is See with every inode as it is stored.
func (t *Tree) Look(look func(*view.View)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	v := t.view
	v.Joins = false
	look(&v)
}

// enter admits a writer.
func (t *Tree) enter(c Caller) (leave func(), err error) {
	if c.paused {
		return func() {}, nil
	}
	t.pause.RLock()
	if t.closed {
		t.pause.RUnlock()
		return nil, unix.ESHUTDOWN
	}
	return t.pause.RUnlock, nil
}

func now() int64 { return time.Now().UnixNano() }
