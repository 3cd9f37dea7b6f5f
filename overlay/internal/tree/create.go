package tree

import (
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// NewFile describes a file to make.
type NewFile struct {
	// Mode holds the type, and the permissions after the umask.
	Mode uint32
	Rdev uint64
	// Target is a symbolic link's.
	Target string
}

// Create makes a file of any type, and counts one lookup of its node.
func (t *Tree) Create(c Caller, parent NodeID, name string, file NewFile) (attr Attr, err error) {
	err = t.change(c, func(e *edit) error {
		at, err := e.vacancy("create", parent, name, file.Mode&unix.S_IFMT)
		if err != nil {
			return err
		}
		if err := e.touch(at); err != nil {
			return err
		}
		inode := e.newInode(at.parent.inode, file)
		e.PutInode(inode)
		if inode, err = e.enterName(at, inode); err != nil {
			return err
		}
		place, err := t.view.Override(at.path(), state.Entry{Inode: inode.ID})
		e.event = Event{Op: "create", Path: place.Path}
		e.then(func() { attr = t.handOutLocked(c, t.attachLocked(at, &place), &place) })
		return err
	})
	return attr, err
}

// Tmpfile makes a regular file with no name, and counts one lookup of its node.
func (t *Tree) Tmpfile(c Caller, parent NodeID, mode uint32) (attr Attr, err error) {
	err = t.change(c, func(e *edit) error {
		dir, place, err := t.dirLocked(parent)
		if err == nil {
			err = t.permitNameLocked(c, "create", &place, "#tmpfile", unix.S_IFREG)
		}
		if err == nil {
			err = e.override(dir)
		}
		if err != nil {
			return err
		}
		inode := e.newInode(dir.inode, NewFile{Mode: mode&0o7777 | unix.S_IFREG})
		inode.ID = 0
		e.then(func() {
			t.lastNode++
			n := &node{id: t.lastNode, kind: unix.S_IFREG, lastPath: link{dir, "#tmpfile"}.path()}
			t.nodes[n.id] = n
			t.setInodeLocked(n, inode)
			place := t.placeLocked(n)
			attr = t.handOutLocked(c, n, &place)
			attr.Links = 1 // the kernel takes one off
		})
		return nil
	})
	return attr, err
}

// Link gives a file another name, and counts one lookup of its node.
func (t *Tree) Link(c Caller, id, parent NodeID, name string) (attr Attr, err error) {
	err = t.change(c, func(e *edit) error {
		n, place, err := t.fileLocked(id)
		if err != nil {
			return err
		}
		if n.dir != nil {
			return unix.EPERM
		}
		at, err := e.vacancy("link", parent, name, n.kind)
		if err != nil {
			return err
		}
		if !n.orphan() || place.Origin != "" {
			if err := t.permitMoveLocked(c, "link", &place, at.path()); err != nil {
				return err
			}
		}
		if err := e.touch(at); err != nil {
			return err
		}
		if err := e.update(n, e.changeLinks); err != nil {
			return err
		}
		if len(n.links) > 0 {
			if err := e.hold(n, n.links[0]); err != nil {
				return err
			}
		}
		inode := n.inode
		if n.orphan() {
			inode = inode.Clone()
			inode.ID = t.db.NewID()
			e.PutInode(inode)
		}
		if inode, err = e.enterName(at, inode); err != nil {
			return err
		}
		e.set(n, inode)
		e.event = Event{Op: "link", Path: at.path()}
		e.then(func() {
			t.linkLocked(at, n)
			place.Inode, place.Path = inode, at.path()
			attr = t.handOutLocked(c, n, &place)
		})
		return nil
	})
	return attr, err
}

func (e *edit) changeLinks(inode *state.Inode, _ *view.Place) error {
	inode.Ctime = e.now
	return nil
}

// vacancy checks that a name is free, and that a file of this type may take it.
func (e *edit) vacancy(op string, parent NodeID, name string, kind uint32) (link, error) {
	dir, place, err := e.dirLocked(parent)
	if err != nil {
		return link{}, err
	}
	at := link{dir, name}
	taken, _, err := e.child(at, &place)
	if err != nil {
		return at, err
	}
	if taken != nil {
		// The owner made it a moment ago, and the kernel still has it as absent.
		e.entryChangedLocked(at)
		return at, unix.EEXIST
	}
	return at, e.permitNameLocked(e.c, op, &place, name, kind)
}

func (e *edit) newInode(parent *state.Inode, file NewFile) *state.Inode {
	inode := &state.Inode{
		ID: e.db.NewID(), Own: state.OwnAll, Mode: file.Mode, UID: e.c.UID, GID: e.c.GID, Rdev: file.Rdev,
		Size: int64(len(file.Target)), Target: file.Target, Atime: e.now, Mtime: e.now, Ctime: e.now, Since: e.now,
	}
	inode.File.Ino, inode.File.Birth = state.NewInos+inode.ID, e.now
	if parent.Mode&unix.S_ISGID != 0 {
		if inode.GID = parent.GID; inode.IsDir() {
			inode.Mode |= unix.S_ISGID
		}
	}
	return inode
}

// enterName gives a stored inode a name in an overridden directory. A new file
// in the place of a deleted one becomes its successor, so that editors that
// save by replacing change a file rather than add one.
func (e *edit) enterName(at link, inode *state.Inode) (*state.Inode, error) {
	parent := e.placeLocked(at.parent)
	e.Bind(at.parent.inode.ID, at.name, state.Entry{Inode: inode.ID, Subdir: inode.IsDir()})
	slot := parent.Slot(at.name)
	base := e.db.Tables.Base(slot)
	if slot == "" || base == nil || inode.Origin == slot {
		return inode, nil
	}
	if inode.Origin == "" && base.Type() == inode.Type() && e.db.Tables.ByOrigin(slot) == nil {
		inode = inode.Clone()
		if inode.Origin = slot; inode.IsDir() {
			// All that the deleted directory held is claimed, so it shows nothing but what the owner adds.
			inode.Own &^= state.OwnContent
			if st, _ := e.view.Host.Stat(slot); st.IsDir() {
				inode.HostMtime = st.Mtime
			}
		}
		e.PutInode(inode)
	}
	return inode, e.replaced(slot)
}
