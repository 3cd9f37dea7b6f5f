package tree

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// An edit is one operation's transaction. Tables and the nodes' inodes change
// as it goes, and change back if it fails; all else about nodes waits for then.
type edit struct {
	*Tree
	*state.Batch
	c      Caller
	now    int64
	urgent bool
	undo   []func()
	done   []func()
	last   []func() // after done
	event  Event
}

// change runs an edit for the agent.
func (t *Tree) change(c Caller, do func(*edit) error) error {
	return t.write(c, func() (event Event, err error) {
		t.mu.Lock()
		defer t.mu.Unlock()
		err = t.editLocked(c, func(e *edit) error {
			defer func() { event = e.event }()
			return do(e)
		})
		return event, err
	})
}

// write admits a writer, and reports what it did.
func (t *Tree) write(c Caller, do func() (Event, error)) error {
	began := now()
	leave, err := t.enter(c)
	if err != nil {
		return err
	}
	event, err := do()
	if t.makeRoom(err) {
		event, err = do()
	}
	leave()
	if err != nil || c.quiet || event.Op == "" {
		return err
	}
	event.Kind, event.PID = EventChange, c.PID
	t.report(c, event)
	t.hooks.Changed(c, event.Path, began)
	if event.From != "" {
		t.hooks.Changed(c, event.From, began)
	}
	return nil
}

// report logs a change, or leaves that to the transaction that it is part of.
func (t *Tree) report(c Caller, event Event) {
	if c.unreported == nil {
		t.events(event)
	} else {
		*c.unreported = append(*c.unreported, event)
	}
}

func (t *Tree) editLocked(c Caller, do func(*edit) error) error {
	e := &edit{Tree: t, Batch: t.db.Begin(), c: c, now: now()}
	committed := false
	// Deferred, so that a panic does not leave the transaction open.
	defer func() {
		if !committed {
			t.db.Rollback()
			for i := len(e.undo) - 1; i >= 0; i-- {
				e.undo[i]()
			}
		}
	}()
	if err := do(e); err != nil {
		return err
	}
	if err := t.db.Commit(e.urgent); err != nil {
		return err
	}
	committed = true
	for _, then := range append(e.done, e.last...) {
		then()
	}
	return nil
}

func (e *edit) then(do func()) { e.done = append(e.done, do) }

// set changes a node's inode, but not the table.
func (e *edit) set(n *node, inode *state.Inode) {
	was := n.inode
	e.undo = append(e.undo, func() { e.setInodeLocked(n, was) })
	e.setInodeLocked(n, inode)
}

func (e *edit) save(n *node, inode *state.Inode) {
	if inode.ID != 0 {
		e.PutInode(inode)
	}
	e.set(n, inode)
}

// update changes a node's inode, and overrides the file first if it is untouched.
func (e *edit) update(n *node, change func(*state.Inode, *view.Place) error) error {
	// The overlay's own work on such a file only keeps it readable.
	if n.superseded && !e.c.quiet {
		return unix.ESTALE
	}
	e.keepJoins(n)
	place, err := e.statLocked(n)
	if err != nil {
		return err
	}
	var id uint64
	if n.inode == nil {
		id = e.db.NewID()
	}
	inode := e.view.Snapshot(&place, id)
	if err := change(inode, &place); err != nil {
		return err
	}
	e.save(n, inode)
	// A file's other names in the workspace show its inode without an entry.
	// They need one only to be listed as changed.
	if inode.HostLinks > 1 && !inode.Owns(state.OwnContent|state.OwnMode) || id == 0 && inode.HostLinks < 2 {
		return nil
	}
	for _, at := range n.links {
		if err := e.bind(n, at); err != nil {
			return err
		}
	}
	return nil
}

// override makes sure that a node has an inode.
func (e *edit) override(n *node) error {
	if n.inode != nil {
		return nil
	}
	return e.update(n, func(*state.Inode, *view.Place) error { return nil })
}

// bind makes sure that one of an overridden node's names has an entry.
func (e *edit) bind(n *node, at link) error {
	if err := e.override(at.parent); err != nil {
		return err
	}
	if e.db.Tables.Entries(at.parent.inode.ID)[at.name].Inode == n.inode.ID {
		return nil
	}
	if n.inode.HostLinks > 1 {
		parent := e.placeLocked(at.parent)
		st, err := e.view.Host.Stat(parent.Slot(at.name))
		if err != nil {
			return err
		}
		if !st.Exists() {
			return unix.ESTALE
		}
		e.claimLink(parent.Slot(at.name), st, n.inode)
	}
	e.Bind(at.parent.inode.ID, at.name, state.Entry{Inode: n.inode.ID})
	return nil
}

// touch stamps a directory whose entries change.
func (e *edit) touch(at link) error {
	if e.c.direct {
		e.newsOfLossLocked(at)
		e.then(func() {
			e.entryChangedLocked(at)
			e.nodeChangedLocked(at.parent)
		})
	}
	return e.update(at.parent, func(inode *state.Inode, place *view.Place) error {
		if place.Backed() && !place.Host.Exists() {
			e.last = append(e.last, func() { e.checkEmptiedLocked(at.parent) })
		}
		inode.Own |= state.OwnTimes
		inode.Mtime, inode.Ctime = e.now, e.now
		return nil
	})
}

// child returns the node at a name, held until the edit ends. If there is none, it returns nil.
func (e *edit) child(at link, parent *view.Place) (*node, view.Place, error) {
	place, err := e.view.Child(parent, at.name)
	if errors.Is(err, unix.ENOENT) {
		if at.parent.dir.children[at.name] != nil {
			e.evictLocked(at)
		}
		return nil, place, nil
	}
	if err != nil {
		return nil, place, err
	}
	n := e.attachLocked(at, &place)
	n.holds++
	release := func() {
		n.holds--
		e.pruneLocked(n)
	}
	e.undo = append(e.undo, release)
	e.last = append(e.last, release)
	return n, place, nil
}
