package tree

import (
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/state"
)

// losses are the nodes that one of the owner's verbs took names from, each with the paths that it lost.
// A nil one records nothing.
type losses map[*node][]string

// note records that a name is about to be evicted, and with it all the names below.
func (l losses) note(at link) {
	if l == nil {
		return
	}
	n := at.parent.dir.children[at.name]
	l[n] = append(l[n], at.path())
	if n.dir == nil {
		return
	}
	for name := range n.dir.children {
		l.note(link{n, name})
	}
}

// supersedeLocked closes to changes the files that a verb has taken out of the view: nobody would see those.
// It differs from the agent's own unlink, after which a program expects to go on writing.
func (t *Tree) supersedeLocked(lost losses) {
	for n, paths := range lost {
		forgotten := t.nodes[n.id] == nil
		inView := len(n.links) > 0 || n.inode != nil && !n.orphan()
		if forgotten || inView {
			continue
		}
		n.superseded = true
		if n.kind == unix.S_IFREG {
			t.keepReadableLocked(n)
			n.successor = t.findSuccessorLocked(paths)
		}
	}
	if len(lost) > 0 {
		t.skipSupersededLocked()
	}
}

// keepReadableLocked lets an untouched file that lost its name go on showing the workspace file, while that lasts.
func (t *Tree) keepReadableLocked(n *node) {
	if n.inode != nil {
		return
	}
	place := t.placeLocked(n)
	st, err := t.view.Host.Stat(place.Path)
	if err != nil || st.FileID != n.file {
		return
	}
	place.Origin, place.Host = place.Path, st
	t.setInodeLocked(n, t.view.Snapshot(&place, 0))
}

// findSuccessorLocked holds and returns the regular file that the paths now name. There is none if they
// name several, since a write does not say by which name its file was opened.
func (t *Tree) findSuccessorLocked(paths []string) *node {
	var successor *node
	for _, path := range paths {
		n, _, err := t.findLocked(path)
		switch {
		case err != nil || n == successor:
		case n.kind != unix.S_IFREG:
			t.pruneLocked(n)
		case successor == nil:
			successor = n
			n.holds++
		default:
			t.pruneLocked(n)
			t.releaseLocked(successor)
			return nil
		}
	}
	return successor
}

// skipSupersededLocked moves on from each successor that has itself been superseded,
// so that a log which stays open does not keep every version in between.
func (t *Tree) skipSupersededLocked() {
	for _, n := range t.nodes {
		between := n.successor
		if between == nil || !between.superseded {
			continue
		}
		n.successor = between.successor
		if n.successor != nil {
			n.successor.holds++
		}
		t.releaseLocked(between)
	}
}

func (t *Tree) releaseLocked(n *node) {
	n.holds--
	t.pruneLocked(n)
}

// targetLocked returns the node that a change of content through a descriptor goes to.
func (t *Tree) targetLocked(id NodeID, change *rewrite) (*node, error) {
	n, err := t.nodeLocked(id)
	switch {
	case err != nil:
		return nil, err
	case !n.superseded || change.apply == nil:
		return n, nil
	case change.appends && n.successor != nil:
		return n.successor, nil
	}
	return nil, unix.ESTALE
}

// sameContent reports whether two records of one inode give the same bytes.
func sameContent(a, b *state.Inode) bool {
	return a.Blob == b.Blob && a.Owns(state.OwnContent) == b.Owns(state.OwnContent)
}
