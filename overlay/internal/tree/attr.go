package tree

import (
	"maps"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// xattrsMax bounds the attributes of one file, which every record of it repeats.
const xattrsMax = 64 << 10

// SetAttr lists attributes to change. Nil leaves one as it is.
type SetAttr struct {
	Mode, UID, GID     *uint32
	Size, Atime, Mtime *int64
	// DropSetID clears the set-uid and set-gid bits, as a change by an unprivileged process must.
	DropSetID bool
}

func dropSetID(inode *state.Inode) {
	mode := inode.Mode &^ unix.S_ISUID
	if mode&unix.S_IXGRP != 0 {
		mode &^= unix.S_ISGID
	}
	if mode != inode.Mode && !inode.IsDir() {
		inode.Mode, inode.Own = mode, inode.Own|state.OwnMode
	}
}

// apply returns the name of the weightiest thing that it did.
func (s *SetAttr) apply(inode *state.Inode) (op string) {
	op = "touch"
	if s.DropSetID {
		dropSetID(inode)
	}
	if s.Atime != nil {
		inode.Atime, inode.Own = *s.Atime, inode.Own|state.OwnTimes
	}
	if s.Mtime != nil {
		inode.Mtime, inode.Own = *s.Mtime, inode.Own|state.OwnTimes
	}
	if s.UID != nil && *s.UID != inode.UID {
		op, inode.UID, inode.Own = "chown", *s.UID, inode.Own|state.OwnOwner
	}
	if s.GID != nil && *s.GID != inode.GID {
		op, inode.GID, inode.Own = "chown", *s.GID, inode.Own|state.OwnOwner
	}
	if s.Mode != nil && *s.Mode&0o7777 != inode.Mode&0o7777 {
		op, inode.Mode, inode.Own = "chmod", inode.Type()|*s.Mode&0o7777, inode.Own|state.OwnMode
	}
	return op
}

// SetAttr changes attributes. Only a change of size copies data.
func (t *Tree) SetAttr(c Caller, id NodeID, set SetAttr) (attr Attr, err error) {
	if set.Size != nil {
		if err := t.truncate(c, id, set); err != nil {
			return Attr{}, err
		}
		return t.GetAttr(c, id)
	}
	err = t.changeInode(c, id, "write", func(e *edit, n *node, inode *state.Inode, place *view.Place) error {
		if set.Mode != nil {
			// A tool that copies the mode it was shown means no change to the dropped bits.
			mode := *set.Mode | inode.Mode&t.droppedBitsLocked(place)
			set.Mode = &mode
		}
		e.event.Op = set.apply(inode)
		if place.Backed() && place.Host.Exists() && inode.Owns(state.OwnMode) && t.db.Tables.Base(place.Origin) == nil && n.dir == nil {
			e.claim(place.Origin, place.Host)
		}
		e.then(func() {
			place.Inode = n.inode
			attr = t.attrLocked(c, n, place)
		})
		return nil
	})
	return attr, err
}

func (t *Tree) changeInode(c Caller, id NodeID, op string, change func(*edit, *node, *state.Inode, *view.Place) error) error {
	return t.change(c, func(e *edit) error {
		n, err := t.nodeLocked(id)
		if err != nil {
			return err
		}
		if c.direct {
			e.then(func() {
				t.attrChangedLocked(n)
				t.newsOfNodeLocked(n, Attributed)
			})
		}
		return e.update(n, func(inode *state.Inode, place *view.Place) error {
			if err := t.permitNodeLocked(c, op, n, place, policy.Write); err != nil {
				return err
			}
			inode.Ctime, e.event = e.now, Event{Op: op, Path: place.Path}
			return change(e, n, inode, place)
		})
	})
}

// Xattrs returns a file's user attributes, which the caller must not change.
// They count as content: of an unreadable file there are none.
func (t *Tree) Xattrs(id NodeID) (map[string]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, place, err := t.fileLocked(id)
	if err != nil {
		return nil, err
	}
	if allow, _ := t.view.Rights(&place); allow&policy.Read == 0 || t.view.Hides(&place) {
		return nil, nil
	}
	return t.view.Xattrs(&place)
}

// SetXattr sets an attribute with the flags of setxattr(2), or removes it if the value is nil.
func (t *Tree) SetXattr(c Caller, id NodeID, name string, value *string, flags int) error {
	if !strings.HasPrefix(name, host.XattrPrefix) {
		return unix.ENOTSUP
	}
	return t.changeInode(c, id, "xattr", func(_ *edit, _ *node, inode *state.Inode, place *view.Place) error {
		old, err := t.view.Xattrs(place)
		_, exists := old[name]
		switch {
		case err != nil:
			return err
		case exists && flags&unix.XATTR_CREATE != 0:
			return unix.EEXIST
		case !exists && (value == nil || flags&unix.XATTR_REPLACE != 0):
			return unix.ENODATA
		}
		inode.Xattrs, inode.Own = map[string]string{}, inode.Own|state.OwnXattrs
		maps.Copy(inode.Xattrs, old)
		if value == nil {
			delete(inode.Xattrs, name)
			return nil
		}
		inode.Xattrs[name] = *value
		size := 0
		for name, value := range inode.Xattrs {
			size += len(name) + len(value)
		}
		if size > xattrsMax {
			return unix.ENOSPC
		}
		return nil
	})
}
