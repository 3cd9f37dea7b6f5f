package tree

import "github.com/agentfs-go/agentfs/overlay/internal/host"

// The kernel serves a warmed file without a word to the daemon. So the agent is
// supposed to have read it, which is the safe side to be killed on, until its
// watch shows that it has not.

// Watch names whatever notices the first read of one warmed file. Zero is none.
type Watch int32

// SetWarmer names the process that reads files only to warm the kernel's caches.
// unread ends a watch, and reports whether its file has not been read. It must not block.
func (t *Tree) SetWarmer(pid int, unread func(Watch) bool) {
	t.reads.mu.Lock()
	defer t.reads.mu.Unlock()
	t.reads.unread = unread
	t.warmer.Store(int64(pid))
}

func (t *Tree) warming(c Caller) bool {
	return !c.direct && c.PID != 0 && int64(c.PID) == t.warmer.Load()
}

// MayWarm reports whether the daemon can do without seeing the agent's next read of a workspace file.
func (t *Tree) MayWarm(path string, stamp host.Stamp) bool {
	return !t.reportReads.Load() && !t.reads.outdated(path, stamp)
}

// Warmed gives the watch of a workspace file that the warmer has read.
func (t *Tree) Warmed(path string, watch Watch) {
	r, key := t.reads, hashPath(path)
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, supposed := r.supposed[key]; supposed {
		r.supposed[key] = watch
	}
}

// Cooled says that the kernel's caches are gone, and which watches saw no read to the end.
func (t *Tree) Cooled(unread map[Watch]bool) {
	r := t.reads
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, watch := range r.supposed {
		if unread[watch] {
			r.setLocked(key, 0)
		}
	}
	r.supposed = map[uint64]Watch{}
}

// cool says that the warmed version of a workspace file has left the view, so that its watch has the last word.
func (r *reads) cool(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.coolLocked(hashPath(path))
}

func (r *reads) coolLocked(key uint64) {
	watch := r.supposed[key]
	delete(r.supposed, key)
	if watch != 0 && r.unread(watch) {
		r.setLocked(key, 0)
	}
}

// suppose records a read by the warmer, but never over one by the agent. It reports whether that was news.
func (r *reads) suppose(path string, stamp host.Stamp) bool {
	key := hashPath(path)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.versions[key] != 0 {
		return false
	}
	r.setLocked(key, hashVersion(stamp))
	r.supposed[key] = 0
	return true
}
