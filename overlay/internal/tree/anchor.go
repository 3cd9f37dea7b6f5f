package tree

import (
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
)

// Anchor makes a path show as an empty directory that stays where it is, until release is called.
// Any parent that is missing, or no directory, shows as one too.
func (t *Tree) Anchor(path string) (release func()) {
	t.countAnchor(path, +1)
	return func() { t.countAnchor(path, -1) }
}

func (t *Tree) countAnchor(path string, by int) {
	defer t.Settle(Caller{})
	t.mu.Lock()
	defer t.mu.Unlock()
	apply := func() {
		if t.view.Anchors[path] += by; t.view.Anchors[path] == 0 {
			delete(t.view.Anchors, path)
		}
	}
	// The kernel can be told of a name only while no anchor lies on it or below.
	if by < 0 {
		apply()
	} else {
		defer apply()
	}
	dir := t.nodes[RootID]
	for name := range strings.SplitSeq(path, "/") {
		at := link{dir, name}
		n := dir.dir.children[name]
		passes := n != nil && n.dir != nil && !n.dir.anchor && host.Join(dir.path(), name) != path
		if passes || n != nil && t.view.Anchored(at.path()) && n.dir != nil {
			dir = n
			continue
		}
		t.nodeChangedLocked(dir)
		if t.entryChangedLocked(at); n != nil {
			t.evictLocked(at)
		}
		return
	}
}
