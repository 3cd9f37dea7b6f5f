package tree

import (
	"sync"
	"sync/atomic"
	"time"
)

// Kernel is the mount whose caches the tree keeps true. Its methods may block on requests in flight.
type Kernel interface {
	// InvalidateNode drops a node's attributes, and its pages or listing too if data is set.
	// It first writes back any pages that are dirty.
	InvalidateNode(id NodeID, data bool)
	// InvalidateEntry drops a name, even one that is cached as absent.
	InvalidateEntry(parent NodeID, name string)
	// MappedInos lists the inode numbers that processes have mapped for writing.
	MappedInos() []uint64
}

type notice struct {
	node     NodeID
	name     string // set for an entry
	attrOnly bool
}

// notifier sends notices from a goroutine of its own: one can wait for a
// request that holds the kernel's locks, and that request for ours.
type notifier struct {
	// stalePages is set when a reply should wait for the notices so far.
	stalePages atomic.Bool

	mu      sync.Mutex
	kernel  Kernel
	queue   []notice
	queued  map[notice]struct{}
	waiting []chan struct{} // closed once queue has been sent
	sending bool
}

func newNotifier() *notifier { return &notifier{queued: map[notice]struct{}{}} }

// attach reports false if another kernel is attached.
func (q *notifier) attach(kernel Kernel) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if kernel != nil && q.kernel != nil {
		return false
	}
	q.kernel = kernel
	return true
}

func (q *notifier) attached() Kernel {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.kernel
}

func (q *notifier) add(n notice) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, again := q.queued[n]; again || q.kernel == nil {
		return
	}
	q.queue, q.queued[n] = append(q.queue, n), struct{}{}
	if !q.sending {
		q.sending = true
		go q.send()
	}
}

func (q *notifier) send() {
	for {
		q.mu.Lock()
		queue, waiting, kernel := q.queue, q.waiting, q.kernel
		q.queue, q.waiting, q.queued = nil, nil, map[notice]struct{}{}
		q.sending = len(queue) > 0
		q.mu.Unlock()
		for _, n := range queue {
			switch {
			case kernel == nil:
			case n.name != "":
				kernel.InvalidateEntry(n.node, n.name)
			default:
				kernel.InvalidateNode(n.node, !n.attrOnly)
			}
		}
		for _, sent := range waiting {
			close(sent)
		}
		if len(queue) == 0 {
			return
		}
	}
}

// await returns once all notices so far have been sent, or after the limit.
func (q *notifier) await(limit time.Duration) {
	q.mu.Lock()
	if !q.sending {
		q.mu.Unlock()
		return
	}
	sent := make(chan struct{})
	q.waiting = append(q.waiting, sent)
	q.mu.Unlock()
	select {
	case <-sent:
	case <-time.After(limit):
	}
}

// invalidateNow drops a node's pages before it returns. It passes the queue, where a notice may be waiting for the
// caller's own request. The limit is for a kernel that waits for that request all the same.
//
// Preconditions: the request is about another node, and the tree's locks are not held.
func (q *notifier) invalidateNow(id NodeID) {
	const limit = 5 * time.Second
	kernel := q.attached()
	if kernel == nil {
		return
	}
	sent := make(chan struct{})
	go func() {
		kernel.InvalidateNode(id, true)
		close(sent)
	}()
	select {
	case <-sent:
	case <-time.After(limit):
	}
}

// Settle returns once the mount shows all that has happened.
func (t *Tree) Settle(c Caller) {
	// The overlay's own work may run inside a request, which a notice could be waiting for.
	if !c.paused && !c.quiet {
		t.notices.await(time.Minute)
	}
}

// awaitStalePages holds a reply back for a moment if it has just found that an
// unwatched file changed, so that the read which follows misses the old pages.
// The wait is bounded because the notice may be behind this very request.
func (t *Tree) awaitStalePages(c Caller) {
	if !c.direct && t.notices.stalePages.Load() && t.notices.stalePages.Swap(false) {
		t.notices.await(10 * time.Millisecond)
	}
}

func (n *node) inKernel() bool { return n.lookups > 0 || n.id == RootID }

func (t *Tree) nodeChangedLocked(n *node) {
	if n.inKernel() {
		t.notices.add(notice{node: n.id})
	}
}

func (t *Tree) attrChangedLocked(n *node) {
	if n.inKernel() {
		t.notices.add(notice{node: n.id, attrOnly: true})
	}
}

// entryChangedLocked spares the way to an anchor: the kernel would detach what is mounted there.
func (t *Tree) entryChangedLocked(at link) {
	if at.parent.inKernel() && (len(t.view.Anchors) == 0 || !t.view.Anchored(at.path())) {
		t.notices.add(notice{node: at.parent.id, name: at.name})
	}
}
