package tree

import (
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// An end is a name, and what it holds.
type end struct {
	link
	dir   view.Place
	node  *node // nil if the name is free
	place view.Place
}

func (e *edit) end(parent NodeID, name string) (*end, error) {
	dir, place, err := e.dirLocked(parent)
	if err != nil {
		return nil, err
	}
	at := &end{link: link{dir, name}, dir: place}
	if at.node, at.place, err = e.child(at.link, &at.dir); err != nil {
		return nil, err
	}
	if e.view.Anchored(at.path()) {
		return nil, unix.EBUSY
	}
	return at, nil
}

// Remove deletes a name: that of an empty directory if dir is set, else of any other file.
func (t *Tree) Remove(c Caller, parent NodeID, name string, dir bool) error {
	return t.change(c, func(e *edit) error {
		at, err := e.end(parent, name)
		switch {
		case err != nil:
			return err
		case at.node == nil:
			return unix.ENOENT
		}
		if err := e.replaceable(at, dir); err != nil {
			return err
		}
		if err := t.permitLocked(c, "delete", &at.place, policy.Delete); err != nil {
			return err
		}
		e.urgent, e.event = true, Event{Op: "delete", Path: at.place.Path}
		if err := e.release(at); err != nil {
			return err
		}
		e.drop(at)
		return nil
	})
}

func (e *edit) replaceable(at *end, byDir bool) error {
	switch {
	case byDir && !at.place.IsDir():
		return unix.ENOTDIR
	case !byDir && at.place.IsDir():
		return unix.EISDIR
	case !byDir:
		return nil
	}
	entries, err := e.view.List(&at.place)
	if err == nil && len(entries) > 0 {
		err = unix.ENOTEMPTY
	}
	return err
}

// hold makes a node independent of one of its names: it gets an entry, and its origin is claimed.
func (e *edit) hold(n *node, at link) error {
	place, err := e.statLocked(n)
	if err != nil {
		return err
	}
	if err := e.bind(n, at); err != nil {
		return err
	}
	if place.Backed() && place.Host.Exists() && (n.inode.HostLinks < 2 || e.db.Tables.Base(place.Origin) != nil) {
		e.claim(place.Origin, place.Host)
	}
	return nil
}

// release readies a name to be given up.
func (e *edit) release(at *end) error {
	if err := e.touch(at.link); err != nil {
		return err
	}
	e.keepApart(at.link)
	err := e.update(at.node, func(inode *state.Inode, place *view.Place) error {
		if _, bound := e.view.Entry(&at.dir, at.name); !bound && place.Backed() && e.db.Tables.Names(inode.ID) == 0 {
			inode.Origin = at.dir.Slot(at.name) // of a file's several names, this is the one that moves
		}
		return e.changeLinks(inode, place)
	})
	if err != nil {
		return err
	}
	if e.c.direct {
		e.then(func() { e.attrChangedLocked(at.node) })
	}
	if err := e.hold(at.node, at.link); err != nil {
		return err
	}
	e.keepCovered(at.dir.Slot(at.name))
	return nil
}

// drop deletes a released name.
func (e *edit) drop(at *end) {
	n := at.node
	// The blob must outlive the record, if the file is still open.
	blob := n.inode.Blob
	e.db.Hold(blob)
	release := func() { e.db.Release(blob) }
	e.undo, e.last = append(e.undo, release), append(e.last, release)
	e.Unbind(at.parent.inode.ID, at.name)
	e.then(func() {
		if e.unlinkLocked(at.link); len(n.links) > 0 && e.db.Tables.Inode(n.inode.ID) == nil {
			e.setInodeLocked(n, nil)
		}
		e.settleLocked(n)
	})
}

// Rename moves a name, with the flags of renameat2(2). It copies nothing.
func (t *Tree) Rename(c Caller, oldParent NodeID, oldName string, newParent NodeID, newName string, flags uint32) error {
	return t.change(c, func(e *edit) error {
		from, err := e.end(oldParent, oldName)
		if err != nil {
			return err
		}
		to, err := e.end(newParent, newName)
		if err != nil {
			return err
		}
		exchange := flags == unix.RENAME_EXCHANGE
		switch {
		case flags != 0 && flags != unix.RENAME_NOREPLACE && !exchange:
			return unix.EINVAL
		case from.node == nil || to.node == nil && exchange:
			return unix.ENOENT
		case to.node != nil && flags == unix.RENAME_NOREPLACE:
			return unix.EEXIST
		case from.node == to.node:
			return nil
		}
		if err := e.mayRename(from, to, exchange); err != nil {
			return err
		}
		e.event = Event{Op: "rename", Path: to.path(), From: from.path()}
		return e.rename(from, to, exchange)
	})
}

func (e *edit) mayRename(from, to *end, exchange bool) error {
	mayMove := func(from, to *end) error {
		if host.Within(to.path(), from.path()) {
			return unix.EINVAL
		}
		if err := e.permitNameLocked(e.c, "rename", &to.dir, to.name, from.place.Type()); err != nil {
			return err
		}
		return e.permitMoveLocked(e.c, "rename", &from.place, to.path())
	}
	if err := mayMove(from, to); err != nil || to.node == nil {
		return err
	}
	if exchange {
		return mayMove(to, from)
	}
	if err := e.replaceable(to, from.place.IsDir()); err != nil {
		return err
	}
	return e.permitLocked(e.c, "rename", &to.place, policy.Write)
}

func (e *edit) rename(from, to *end, exchange bool) error {
	err := e.release(from)
	if err == nil && to.node != nil {
		err = e.release(to)
	} else if err == nil {
		err = e.touch(to.link)
	}
	if err != nil {
		return err
	}
	e.DropEntry(from.parent.inode.ID, from.name)
	moves := []*end{from, to}
	if exchange {
		e.DropEntry(to.parent.inode.ID, to.name)
		moves = append(moves, to, from)
	} else if to.node != nil {
		e.drop(to)
		if err := e.succeed(from.node, to.node.inode); err != nil {
			return err
		}
	}
	for i := 0; i < len(moves); i += 2 {
		inode, err := e.enterName(moves[i+1].link, moves[i].node.inode)
		if err != nil {
			return err
		}
		e.set(moves[i].node, inode)
	}
	e.then(func() {
		for i := 0; i < len(moves); i += 2 {
			e.unlinkLocked(moves[i].link)
		}
		for i := 0; i < len(moves); i += 2 {
			e.linkLocked(moves[i+1].link, moves[i].node)
			e.movedLocked(moves[i].node, &moves[i].place)
		}
	})
	return nil
}

// succeed lets a new file carry on the one that it replaces, wherever that came from.
func (e *edit) succeed(n *node, replaced *state.Inode) error {
	if n.inode.Origin != "" || replaced.Origin == "" || n.kind != unix.S_IFREG || replaced.Type() != unix.S_IFREG ||
		e.db.Tables.Inode(replaced.ID) != nil {
		return nil
	}
	inode := n.inode.Clone()
	inode.Origin = replaced.Origin
	e.save(n, inode)
	return e.replaced(inode.Origin)
}

// movedLocked brings the kernel up to date with what else a rename changed.
func (t *Tree) movedLocked(n *node, was *view.Place) {
	if !n.inode.Owns(state.OwnContent) && n.strayed(n.inode.Origin) {
		t.attrChangedLocked(n) // it may no longer be cached for long
	}
	if n.dir != nil && (n.inode.Origin != was.Origin || t.view.Policy.HasRules() || t.view.Policy.HasBlacklist()) {
		t.refreshDirLocked(n, &refresh{})
	}
}
