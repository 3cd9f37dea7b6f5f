// Package rewrite applies a plan to the overlay's tables.
package rewrite

import (
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// Editor rewrites the tables in a transaction. Its view shows each change at once.
type Editor struct {
	*state.Batch
	*view.View
	// Now is the time of all that it does.
	Now int64

	db   *state.DB
	made []store.ID
}

// Run edits the tables in one transaction. After a failure it calls failed, if set, before readers go on.
func Run(p *tree.Paused, files tree.Files, edit func(*Editor) error, failed func(error) error) error {
	if failed == nil {
		failed = func(err error) error { return err }
	}
	news := newTeller(p, files)
	err := p.RewriteOr(files, func(batch *state.Batch) error {
		e := &Editor{Batch: batch, View: p.View, Now: time.Now().UnixNano(), db: p.DB}
		defer func() {
			for _, id := range e.made {
				e.db.Release(id)
			}
		}()
		return edit(e)
	}, failed)
	if err == nil {
		news.tell()
	}
	return err
}

// store makes a blob that lasts until the transaction ends, or as long as a record names it.
func (e *Editor) store(content *change.Content) (store.ID, error) {
	if content.Size == 0 {
		return 0, nil
	}
	id, err := e.db.NewBlob(content.CopyTo)
	e.made = append(e.made, id)
	return id, err
}

// Update changes an inode, if it is still there.
func (e *Editor) Update(id uint64, change func(*state.Inode)) {
	if inode := e.Tables.Inode(id); inode != nil {
		inode = inode.Clone()
		change(inode)
		e.PutInode(inode)
	}
}

// override makes sure that the file at a path of the view has an inode.
func (e *Editor) override(path string) (view.Place, error) {
	if path == host.Top {
		return e.Root()
	}
	parent, name := host.Split(path)
	dir, err := e.override(parent)
	if err != nil {
		return dir, err
	}
	place, err := e.Child(&dir, name)
	if err != nil || place.Inode != nil {
		return place, err
	}
	place.Inode = e.Snapshot(&place, e.db.NewID())
	e.PutInode(place.Inode)
	// All names of a workspace file show its inode. One gets an entry when it has a change, and a base with that.
	if place.Inode.HostLinks < 2 {
		e.Bind(dir.Inode.ID, name, state.Entry{Inode: place.Inode.ID})
	}
	return place, nil
}

// Touch gives the file at a path an mtime, if there is such a file.
func (e *Editor) Touch(path string, mtime int64) {
	if place, err := e.Find(path); err != nil || place.Type() != unix.S_IFREG || e.Stat(&place).Mtime == mtime {
		return
	}
	if place, err := e.override(path); err == nil {
		inode := e.Snapshot(&place, 0)
		inode.Own, inode.Mtime, inode.Ctime = inode.Own|state.OwnTimes, mtime, e.Now
		e.PutInode(inode)
	}
}

// Freshen gives the present as their mtime to the files that differ from those of an earlier state, so that make
// notices.
func (e *Editor) Freshen(earlier *state.Tables) error {
	before := *e.View
	before.Tables = earlier
	before = *before.Shown()
	mtimes := map[string]int64{}
	err := change.Compare(&before, e.View, func(path string, old, now *view.Place) error {
		if old != nil && now != nil && change.SameContent(&before, old, e.View, now) {
			mtimes[path] = before.Stat(old).Mtime // it may be from an earlier freshening
		} else if now != nil {
			mtimes[path] = e.Now
		}
		return nil
	})
	for path, mtime := range mtimes {
		e.Touch(path, mtime)
	}
	return err
}

// own makes an inode hold a content itself.
func (e *Editor) own(inode *state.Inode, content *change.Content) (err error) {
	if !inode.Owns(state.OwnContent) {
		place, _ := e.Override("", state.Entry{Inode: inode.ID}) // a new inode has no attributes but its origin's
		if place.Inode == nil {
			place = *content.Place
		}
		if inode.Xattrs, err = e.Xattrs(&place); err != nil {
			return err
		}
		inode.Own, inode.Since = state.OwnAll, e.Now
	}
	inode.Size, inode.Target, inode.Blob = content.Size, content.Target, 0
	if inode.Type() == unix.S_IFREG {
		inode.Blob, err = e.store(content)
	}
	return err
}

// Sever turns a file into one that the agent made, because its origin is about to show again.
func (e *Editor) Sever(id uint64) error {
	place, err := e.Override("", state.Entry{Inode: id})
	if err != nil || place.Backed() && !place.Host.Exists() {
		return err
	}
	inode := e.Snapshot(&place, 0)
	if place.Backed() {
		content, err := change.ContentAt(e.View, &place)
		if err == nil {
			err = e.own(inode, content)
		}
		if err != nil {
			return err
		}
	}
	disown(inode)
	e.PutInode(inode)
	return nil
}

// disown leaves an inode nothing of the workspace file that it came from, whose number is that file's again.
func disown(inode *state.Inode) {
	inode.Origin, inode.HostLinks, inode.File.Ino = "", 0, state.NewInos+inode.ID
}

// Reset drops every override, and every note but some.
func (e *Editor) Reset(keeps func(note string) bool) {
	for name := range e.Tables.Entries(state.RootID) {
		e.Unbind(state.RootID, name)
	}
	for id := range e.Tables.Inodes() {
		if id != state.RootID {
			e.DropInode(id)
		}
	}
	e.Update(state.RootID, func(root *state.Inode) { root.Own, root.Xattrs = 0, nil })
	for path := range e.Tables.Bases() {
		e.DropBase(path)
	}
	for name := range e.Tables.Notes() {
		if !keeps(name) {
			e.PutNote(name, "")
		}
	}
}

// prune drops the overrides below a directory that hold nothing, and reports whether it is one itself.
func (e *Editor) prune(dir *state.Inode) (needless bool) {
	for name, entry := range e.Tables.Entries(dir.ID) {
		inode := e.Tables.Inode(entry.Inode)
		unclaimed := !inode.Owns(state.OwnContent) && e.Tables.Base(inode.Origin) == nil
		inPlace := unclaimed && !dir.Owns(state.OwnContent) && inode.Origin == host.Join(dir.Origin, name)
		if inode.IsDir() {
			if e.prune(inode) && inPlace && !entry.Subdir {
				e.Unbind(dir.ID, name)
			}
		} else if unclaimed && e.hasLapsed(inode, inPlace) {
			e.Unbind(dir.ID, name)
		}
	}
	return dir.Own&^state.OwnTimes == 0 && len(e.Tables.Entries(dir.ID))+len(e.Tables.BasesIn(dir.Origin)) == 0
}

// hasLapsed reports whether an override of attributes alone has lost its file, or if it is of times, their meaning.
func (e *Editor) hasLapsed(inode *state.Inode, inPlace bool) bool {
	st, err := e.Host.Stat(inode.Origin)
	onlyTimes := inPlace && inode.Own == state.OwnTimes && e.Tables.Names(inode.ID) == 1
	return err == nil && (!st.Exists() && !inPlace || onlyTimes && st.Mtime != inode.HostMtime)
}

// Prune drops the records that no longer do anything.
func (e *Editor) Prune() {
	for id, inode := range e.Tables.Inodes() {
		// Such a file lived on for its other hard links, as long as its own name was deleted.
		nameless := id != state.RootID && e.Tables.Names(id) == 0 && inode.Owns(state.OwnContent|state.OwnMode)
		if nameless && e.Tables.Base(inode.Origin) == nil {
			e.DropInode(id)
		}
	}
	e.prune(e.Tables.Inode(state.RootID))
}
