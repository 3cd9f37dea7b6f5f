package commit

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

// An editor rewrites the tables in a transaction. Its view shows each change at once.
type editor struct {
	*state.Batch
	*view.View
	db   *state.DB
	now  int64
	made []store.ID
}

func newEditor(p *tree.Paused, batch *state.Batch) *editor {
	return &editor{Batch: batch, View: p.View, db: p.DB, now: time.Now().UnixNano()}
}

func rewrite(p *tree.Paused, files tree.Files, edit func(*editor) error) error {
	return p.Rewrite(files, func(batch *state.Batch) error {
		e := newEditor(p, batch)
		defer e.close()
		return edit(e)
	})
}

func (e *editor) close() {
	for _, id := range e.made {
		e.db.Release(id)
	}
}

func (e *editor) putBlob(data []byte) (store.ID, error) {
	id, err := e.db.PutBlob(data)
	e.made = append(e.made, id)
	return id, err
}

// update changes an inode, if it is still there.
func (e *editor) update(id uint64, change func(*state.Inode)) {
	if inode := e.Tables.Inode(id); inode != nil {
		inode = inode.Clone()
		change(inode)
		e.PutInode(inode)
	}
}

// override makes sure that the file at a path of the view has an inode.
func (e *editor) override(path string) (view.Place, error) {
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
	// Of a workspace file's several names, only this one is meant.
	place.Inode.HostLinks = 0
	e.PutInode(place.Inode)
	e.Bind(dir.Inode.ID, name, state.Entry{Inode: place.Inode.ID})
	return place, nil
}

// touch gives the file at a path an mtime, if there is such a file.
func (e *editor) touch(path string, mtime int64) {
	if place, err := e.Find(path); err != nil || place.Type() != unix.S_IFREG || e.Stat(&place).Mtime == mtime {
		return
	}
	if place, err := e.override(path); err == nil {
		inode := e.Snapshot(&place, 0)
		inode.Own, inode.Mtime, inode.Ctime = inode.Own|state.OwnTimes, mtime, e.now
		e.PutInode(inode)
	}
}

// freshen gives the present as their mtime to the files that differ from those of an earlier state.
func (e *editor) freshen(earlier *state.Tables) error {
	before := *e.View
	before.Tables = earlier
	mtimes := map[string]int64{}
	err := change.Compare(&before, e.View, func(path string, old, now *view.Place) error {
		if now == nil {
			return nil
		}
		// The same content keeps its mtime, which may be an earlier freshening.
		if mtimes[path] = e.now; old != nil && change.SameContent(&before, old, e.View, now) {
			mtimes[path] = before.Stat(old).Mtime
		}
		return nil
	})
	for path, mtime := range mtimes {
		e.touch(path, mtime)
	}
	return err
}

// own makes a file independent of its origin's content.
func (e *editor) own(id uint64) error {
	place, err := e.Override("", state.Entry{Inode: id})
	if err != nil || !place.Backed() || !place.Host.Exists() {
		return err
	}
	inode := e.Snapshot(&place, 0)
	if inode.Xattrs, err = e.Xattrs(&place); err != nil {
		return err
	}
	switch inode.Own, inode.Since = state.OwnAll, e.now; inode.Type() {
	case unix.S_IFLNK:
		inode.Target, err = e.Readlink(&place)
	case unix.S_IFREG:
		var content *view.Content
		if content, err = e.Open(&place); err != nil {
			return err
		}
		defer content.Close()
		inode.Size = content.Size
		inode.Blob, err = e.db.NewBlob(func(file host.File) error { return content.CopyTo(file, content.Size) })
		e.made = append(e.made, inode.Blob)
	}
	e.PutInode(inode)
	return err
}

// sever turns a file into one that the agent made, because its origin is about to show again, or to change.
func (e *editor) sever(id uint64) error {
	err := e.own(id)
	e.update(id, func(inode *state.Inode) {
		if inode.Owns(state.OwnContent) {
			inode.Origin, inode.HostLinks, inode.File.Ino = "", 0, state.NewInos+id
		}
	})
	return err
}

// severRest severs the files that keep a name when these changes go, though their origin is no longer claimed.
func (e *editor) severRest(going []*change.Change) error {
	sources, names := map[string]bool{}, map[uint64]int{}
	for _, c := range going {
		if sources[c.Source] = true; c.Kind != change.Deleted {
			names[c.Place.Inode.ID]++
		}
	}
	var rest []uint64
	for id, inode := range e.Tables.Inodes() {
		switch {
		case inode.IsDir() || inode.Origin == "" || !sources[inode.Origin] && names[id] == 0:
		case names[id] < e.Tables.Names(id) && sources[inode.Origin]:
			rest = append(rest, id)
		case e.Tables.Names(id) == 0:
			e.DropInode(id)
		case inode.HostLinks > 1 && names[id] == e.Tables.Names(id):
			e.update(id, func(inode *state.Inode) { inode.HostLinks = 0 })
		}
	}
	for _, id := range rest {
		if err := e.sever(id); err != nil {
			return err
		}
	}
	return nil
}

// setText replaces a regular file's content.
func (e *editor) setText(id uint64, text []byte) error {
	blob, err := e.putBlob(text)
	e.update(id, func(inode *state.Inode) {
		inode.Blob, inode.Size, inode.Mtime, inode.Ctime = blob, int64(len(text)), e.now, e.now
	})
	return err
}

// claim takes the file that a workspace path holds now as its base.
func (e *editor) claim(path string) error {
	st, err := e.Host.Stat(path)
	if err != nil || !st.Exists() {
		e.DropBase(path)
		return err
	}
	base := &state.Base{Stamp: st.Stamp, Links: st.Links, Since: e.now}
	if st.IsSymlink() {
		base.Target, err = e.Host.Readlink(path)
	} else if data, readErr := e.Read(change.Real(path, st), view.MergeMax); readErr == nil && int64(len(data)) == st.Size {
		if base.Sum = view.Sum(data); view.IsText(data) {
			base.Flags = state.Kept
			base.Blob, err = e.putBlob(data)
		}
	}
	e.PutBase(path, base)
	return err
}

// remap follows directories that have moved in the workspace, given old path to new.
func (e *editor) remap(moves map[string]string) {
	if len(moves) == 0 {
		return
	}
	moved := func(path string) (string, bool) {
		for dir := path; dir != host.Top && dir != ""; dir = host.Parent(dir) {
			if to, ok := moves[dir]; ok {
				return to + path[len(dir):], true
			}
		}
		return path, false
	}
	bases := map[string]*state.Base{}
	for path, base := range e.Tables.Bases() {
		if to, ok := moved(path); ok {
			bases[to] = base
			e.DropBase(path)
		}
	}
	for path, base := range bases {
		if st, _ := e.Host.Stat(path); st.Moved(base.Stamp) {
			base = base.Clone()
			base.Stamp = st.Stamp
		}
		e.PutBase(path, base)
	}
	origins := map[uint64]string{}
	for id, inode := range e.Tables.Inodes() {
		if to, ok := moved(inode.Origin); ok {
			origins[id] = to
			// All let go before any takes its new origin, which may be another's old one.
			e.update(id, func(inode *state.Inode) { inode.Origin = "" })
		}
	}
	for id, to := range origins {
		e.update(id, func(inode *state.Inode) { inode.Origin = to })
	}
}

// prune drops the overrides below a directory that hold nothing, and reports whether it is one itself.
func (e *editor) prune(dir *state.Inode) (needless bool) {
	for name, entry := range e.Tables.Entries(dir.ID) {
		inode := e.Tables.Inode(entry.Inode)
		inPlace := !dir.Owns(state.OwnContent) && inode.Origin == host.Join(dir.Origin, name) && e.Tables.Base(inode.Origin) == nil
		if inode.IsDir() {
			if e.prune(inode) && inPlace && !entry.Subdir {
				e.Unbind(dir.ID, name)
			}
		} else if inPlace && inode.Own == state.OwnTimes && e.Tables.Names(inode.ID) == 1 {
			if st, err := e.Host.Stat(inode.Origin); err == nil && st.Mtime != inode.HostMtime {
				e.Unbind(dir.ID, name)
			}
		}
	}
	return dir.Own&^state.OwnTimes == 0 && len(e.Tables.Entries(dir.ID))+len(e.Tables.BasesIn(dir.Origin)) == 0
}

func (e *editor) pruneAll() { e.prune(e.Tables.Inode(state.RootID)) }

// rehome gives directories the origin that they should have by now: a new one
// that of the deleted directory whose place it has, and a moved one its own
// path, if the owner has made the same move.
func rehome(p *tree.Paused) error {
	for {
		v, homes, moves := p.View, map[uint64]string{}, map[string]string{}
		var walk func(dir *state.Inode)
		walk = func(dir *state.Inode) {
			for name, entry := range v.Tables.Entries(dir.ID) {
				inode := v.Tables.Inode(entry.Inode)
				if inode == nil || !inode.IsDir() {
					continue
				}
				walk(inode)
				if dir.Owns(state.OwnContent) || !entry.Subdir {
					continue
				}
				slot := host.Join(dir.Origin, name)
				base := v.Tables.Base(slot)
				if inode.Origin == "" && base != nil && base.IsDir() && v.Tables.ByOrigin(slot) == nil {
					homes[inode.ID] = slot
				} else if !inode.Owns(state.OwnContent) && inode.Origin != slot && base == nil && v.Tables.ByOrigin(slot) == nil {
					from, _ := v.Host.Stat(inode.Origin)
					if to, _ := v.Host.Stat(slot); !from.Exists() && to.IsDir() {
						moves[inode.Origin] = slot
					}
				}
			}
		}
		if walk(v.Tables.Inode(state.RootID)); len(homes)+len(moves) == 0 {
			return nil
		}
		err := rewrite(p, tree.CarryOn, func(e *editor) error {
			for id, slot := range homes {
				e.update(id, func(inode *state.Inode) { inode.Origin, inode.Own = slot, inode.Own&^state.OwnContent })
			}
			e.remap(moves)
			return nil
		})
		if err != nil {
			return err
		}
	}
}
