package tree

import (
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// Write is one write to a file.
type Write struct {
	Data   []byte
	Offset int64
	// Append writes at the file's real end, whatever the offset.
	Append bool
	// DropSetID clears the set-uid and set-gid bits.
	DropSetID bool
}

// A rewrite is one change to a file's content.
type rewrite struct {
	// resize gives the new size from the old.
	resize func(size int64) int64
	// apply changes the blob, which holds size bytes. Nil means that the content stays as it is, mtime too.
	apply func(blob host.File, size int64) error
	set   SetAttr
	// appends is set if the change rests on no offset, and so can follow a file that a verb has rewritten.
	appends bool
	// target is filled in with the node that the change went to.
	target NodeID
}

// Write writes all of the data to a file, or nothing.
func (t *Tree) Write(c Caller, id NodeID, write Write) error {
	at, data := write.Offset, write.Data
	change := &rewrite{
		resize: func(size int64) int64 {
			if write.Append {
				at = size
			}
			return max(size, at+int64(len(data)))
		},
		apply: func(blob host.File, size int64) error {
			if at > size {
				if err := trim(blob, size); err != nil {
					return err
				}
			}
			_, err := blob.WriteAt(data, at)
			return err
		},
		set:     SetAttr{DropSetID: write.DropSetID},
		appends: write.Append,
	}
	err := t.rewrite(c, id, change)
	switch {
	case c.direct:
	case err == nil && change.target != id:
		// The kernel takes this for a write to the old file, and a read by name may come right after it.
		t.notices.invalidateNow(change.target)
	case err != nil || at != write.Offset:
		// The kernel has put the bytes in its cache already, where they do not belong.
		t.notices.add(notice{node: id})
	}
	return err
}

// trim cuts off what a failed write left past the recorded size, before the file grows over it.
func trim(blob host.File, size int64) error {
	st, err := host.StatAt(int(blob), "")
	if err != nil || st.Size <= size {
		return err
	}
	return unix.Ftruncate(int(blob), size)
}

func (t *Tree) truncate(c Caller, id NodeID, set SetAttr) error {
	return t.rewrite(c, id, &rewrite{
		resize: func(int64) int64 { return *set.Size },
		apply: func(blob host.File, size int64) error {
			if *set.Size <= size {
				return nil // the blob shrinks once the record has
			}
			if err := trim(blob, size); err != nil {
				return err
			}
			return unix.Ftruncate(int(blob), *set.Size)
		},
		set: set,
	})
}

// Fallocate is fallocate(2).
func (t *Tree) Fallocate(c Caller, id NodeID, mode uint32, offset, length int64) error {
	if mode&^(unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_ZERO_RANGE) != 0 {
		return unix.ENOTSUP
	}
	return t.rewrite(c, id, &rewrite{
		resize: func(size int64) int64 {
			if mode&unix.FALLOC_FL_KEEP_SIZE != 0 {
				return size
			}
			return max(size, offset+length)
		},
		apply: func(blob host.File, size int64) error {
			if limit := t.maxBytes.Load(); limit > 0 && length > limit && mode&unix.FALLOC_FL_PUNCH_HOLE == 0 {
				return unix.ENOSPC
			}
			if err := trim(blob, size); err != nil {
				return err
			}
			return unix.Fallocate(int(blob), mode, offset, length)
		},
	})
}

// A draft is content on its way to becoming a node's.
type draft struct {
	node    *node
	place   view.Place
	source  *view.Content
	size    int64    // the new size
	blob    store.ID // the new content
	inPlace bool
	base    *state.Base // set if the file is being copied up
	xattrs  map[string]string
}

func (t *Tree) rewrite(c Caller, id NodeID, change *rewrite) error {
	return t.write(c, func() (Event, error) {
		t.mu.Lock()
		n, err := t.targetLocked(id, change)
		t.mu.Unlock()
		if err != nil {
			return Event{}, err
		}
		change.target = n.id
		n.writing.Lock()
		defer n.writing.Unlock()
		d := &draft{node: n}
		if err := t.beginDraft(c, d, change); err != nil {
			return Event{}, err
		}
		defer d.source.Close()
		err = t.fillDraft(d, change)
		if !d.inPlace {
			defer t.db.Release(d.blob)
		}
		if d.base != nil {
			defer t.db.Release(d.base.Blob)
		}
		if err == nil {
			err = t.finishDraft(c, d, change)
		}
		if err == nil && d.inPlace && d.size < d.source.Size {
			t.shrink(d)
		}
		return Event{Op: "write", Path: d.place.Path}, err
	})
}

// shrink cuts a blob to its new size, once no durable record says that it is longer. If it cannot, trim does.
func (t *Tree) shrink(d *draft) {
	if t.db.Store.IsNew(d.blob) || t.db.Flush() == nil {
		_ = unix.Ftruncate(int(d.source.File), d.size)
	}
}

func (t *Tree) beginDraft(c Caller, d *draft, change *rewrite) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if d.source, d.place, err = t.openLocked(d.node); err != nil {
		return err
	}
	inode := d.node.inode
	d.size = change.resize(d.source.Size)
	d.inPlace = change.apply != nil && d.size > 0 && inode.Owns(state.OwnContent) && inode.Blob != 0 && t.db.Writable(inode)
	t.checkPagesLocked(d.node, &d.place)
	if err = t.permitNodeLocked(c, "write", d.node, &d.place, policy.Write); err == nil {
		err = t.roomLocked(c, d.size-storedSize(inode))
	}
	if err == nil && d.size < 0 {
		err = unix.EFBIG
	}
	if err != nil {
		d.source.Close()
	}
	return err
}

// fillDraft does the slow part, under no lock that stops other files.
func (t *Tree) fillDraft(d *draft, change *rewrite) (err error) {
	if d.inPlace {
		d.blob = d.place.Inode.Blob
		blob, err := t.db.Store.Get(d.blob)
		if err != nil {
			return err
		}
		defer blob.Close()
		return blob.Change(func(file host.File) error { return change.apply(file, d.source.Size) })
	}
	kept, from := min(d.size, d.source.Size), d.source
	if d.place.Backed() {
		if d.xattrs, err = d.source.File.Xattrs(); err != nil {
			return err
		}
		d.base = &state.Base{Stamp: from.Host.Stamp, Links: from.Host.Links, Since: now()}
		if !git.InDir(d.place.Origin) {
			if d.base, err = t.withContent(d.base, from); err != nil {
				return err
			}
		}
		// Copy the base, not the file again: the owner may be writing to it.
		if d.base.Blob != 0 {
			if from, err = t.view.OpenBlob(d.base.Blob, d.base.Size); err != nil {
				return err
			}
			defer from.Close()
		}
	}
	if d.size == 0 {
		return nil
	}
	d.blob, err = t.db.NewBlob(func(file host.File) error {
		if err := from.CopyTo(file, kept); err != nil || change.apply == nil {
			return err
		}
		return change.apply(file, kept)
	})
	return err
}

func (t *Tree) finishDraft(c Caller, d *draft, change *rewrite) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.editLocked(c, func(e *edit) error {
		e.urgent = d.size < d.source.Size
		if c.direct && change.apply != nil {
			e.then(func() {
				t.nodeChangedLocked(d.node)
				t.newsOfNodeLocked(d.node, Written)
			})
		}
		return e.update(d.node, func(inode *state.Inode, _ *view.Place) error {
			if d.base != nil {
				if !inode.Owns(state.OwnXattrs) {
					inode.Xattrs = d.xattrs
				}
				inode.Ctime, inode.Since, inode.Own = max(inode.Ctime, d.base.Ctime), d.base.Since, state.OwnAll
				if inode.ID != 0 {
					inode.Origin = d.place.Origin
				}
				if inode.ID != 0 && !e.replacedAt(inode.Origin) {
					e.PutBase(inode.Origin, d.base)
				}
			}
			inode.Blob, inode.Size = d.blob, d.size
			if change.apply == nil {
				return nil
			}
			inode.Mtime, inode.Ctime = e.now, e.now
			change.set.apply(inode)
			if d.size == 0 && d.source.Size > 0 && inode.ID != 0 {
				return e.replaced(inode.Origin)
			}
			return nil
		})
	})
}

// copyUp makes a regular file independent of the workspace, and changes nothing that shows.
func (t *Tree) copyUp(c Caller, id NodeID) error {
	return t.rewrite(c, id, &rewrite{resize: func(size int64) int64 { return size }})
}
