package workcopy

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

var errOvertaken = errors.New("it has been changed in the overlay too")

// findDeparted tells a move from a deletion by the file's identity.
func (t *intake) findDeparted(top *file) {
	arrived := map[host.FileID]*file{}
	top.eachDiffering(func(f *file) { arrived[f.FileID] = f })
	t.departed = map[host.FileID]*entry{}
	var walk func(f *file, e *entry)
	walk = func(f *file, e *entry) {
		if e.Role == anchor || f != nil && (!f.differs || f.closed) {
			return
		}
		stayed := f != nil && f.FileID == e.Copy.FileID
		if there := arrived[e.Copy.FileID]; !stayed && there != nil && isSameFile(there.Stamp, e.Copy) {
			t.departed[e.Copy.FileID] = e
		}
		for name, child := range e.Children {
			walk(f.child(name), child)
		}
	}
	walk(top, t.manifest.Top)
}

// isSameFile judges two stamps of one identity. Without times of birth, a new file can have an old one's.
func isSameFile(a, b host.Stamp) bool {
	return a.Type() == b.Type() && (a.Birth != 0 || a.Mtime == b.Mtime && a.Size == b.Size)
}

func (t *intake) hasDeparted(e *entry) bool { return t.departed[e.Copy.FileID] == e }

func (t *intake) holdsDeparted(e *entry) (holds bool) {
	e.each(func(inner *entry) { holds = holds || t.hasDeparted(inner) })
	return holds
}

// arrange makes the new folders and repeats the moves, parents first.
func (t *intake) arrange(folder *file, dir *entry) {
	for _, f := range folder.children {
		if !f.differs {
			continue
		}
		done := true
		switch from, e := t.departed[f.FileID], dir.child(f.name); {
		case from == nil:
		case from == e:
			delete(t.departed, f.FileID) // it has come along with its folder
		case e != nil && e.Copy.FileID == f.FileID: // another of its names
		default:
			done = t.move(from, dir, f)
		}
		if done && f.IsDir() {
			done = t.makeFolder(dir, f)
		}
		if !done {
			t.reject(f, dir)
		} else if f.IsDir() {
			t.arrange(f, dir.child(f.name))
		}
	}
}

// keepUnmoved leaves among the departed only those whose move has been refused. The rest have lost one of several names.
func (t *intake) keepUnmoved() {
	refused := map[host.FileID]bool{}
	for _, f := range t.refused {
		refused[f.FileID] = true
		f.eachDiffering(func(inner *file) { refused[inner.FileID] = true })
	}
	maps.DeleteFunc(t.departed, func(id host.FileID, _ *entry) bool { return !refused[id] })
}

// move repeats a move in the view. Where the view no longer has the file, it leaves the copy's to count as new.
func (t *intake) move(from, dir *entry, f *file) bool {
	old := dir.child(f.name)
	t.followLanded(from)
	t.followLanded(old)
	if now := t.look(from.path()); now == nil || !from.View.leadsTo(now.version) {
		delete(t.departed, f.FileID)
		return true
	}
	replaces := old != nil && !old.Copy.IsDir() && !f.IsDir() && !t.hasDeparted(old)
	if !replaces && !t.vacate(old) {
		return false
	}
	if now := t.look(f.path()); now != nil && !t.mayCover(now, dir.child(f.name)) {
		delete(t.departed, f.FileID)
		return true
	}
	moved := t.rename(from, dir, f.name, f.Stamp)
	if moved {
		delete(t.departed, f.FileID)
	}
	return moved
}

// mayCover reports whether a move may end on a file of the view: the one that was laid out, or a new one of the owner's.
func (t *intake) mayCover(now *shown, e *entry) bool {
	if e == nil {
		return now.Inode == nil && !now.IsDir()
	}
	return e.View.leadsTo(now.version)
}

func (t *intake) rename(e, dir *entry, name string, stamp host.Stamp) bool {
	path, old := host.Join(dir.path(), name), dir.child(name)
	oldParent, errOld := t.node(e.parent)
	newParent, errNew := t.node(dir)
	rename := func() error { return t.tree.Rename(t.caller, oldParent, e.name, newParent, name, 0) }
	moved := t.attempt(path, stamp, func() (err error) {
		if err = errors.Join(errOld, errNew); err == nil && old == nil && t.look(path) != nil {
			err = t.claim(t.caller, newParent, name, nil)
		}
		if err == nil && (t.hasLostMask(e) || t.hasLostMask(old)) {
			err = errMasked
		}
		if err == nil {
			err = t.onBase(old, func() error { return t.onBase(e, rename) })
		}
		if err != nil {
			return fmt.Errorf("the move from %s: %w", e.path(), err)
		}
		return nil
	})
	if moved {
		e.forget()
		dir.adopt(name, e)
	}
	return moved
}

// vacate frees an entry's name. What has yet to move elsewhere waits under another name. e may be nil.
func (t *intake) vacate(e *entry) bool {
	if e == nil {
		return true
	}
	if !t.holdsDeparted(e) || t.look(e.path()) == nil {
		return t.remove(e)
	}
	t.parked++
	// The end of the name stays, since rules go by that.
	name := fmt.Sprintf("moved-%d-%d-%s", e.Copy.Ino, t.parked, e.name[max(0, len(e.name)-200):])
	return t.rename(e, e.parent, name, host.Stamp{})
}

// makeFolder sees to it that a folder of the copy has an entry, and its mode in the view.
func (t *intake) makeFolder(dir *entry, f *file) bool {
	e := dir.child(f.name)
	if e != nil && e.Copy.IsDir() && !t.hasDeparted(e) {
		t.setFolderMode(e, f)
		return true
	}
	if !t.vacate(e) {
		return false
	}
	parent, err := t.node(dir)
	e = &entry{Copy: t.asLeft(f), Made: true}
	made := t.attempt(f.path(), host.Stamp{FileID: f.FileID}, func() error {
		now := t.look(f.path())
		if err == nil && now != nil && !now.IsDir() {
			err = t.claim(t.caller, parent, f.name, nil)
		}
		if err != nil || now != nil && now.IsDir() {
			return err
		}
		attr, err := t.tree.Create(t.caller, parent, f.name, tree.NewFile{Mode: f.Mode})
		if err == nil {
			t.nodes[e] = attr.Node
		}
		return err
	})
	if made {
		dir.adopt(f.name, e)
		t.recordView(e)
	}
	return made
}

// asLeft returns a folder's stamp as the scan has left it.
func (t *intake) asLeft(f *file) host.Stamp {
	stamp := f.Stamp
	if t.ended {
		stamp.Mode |= ownerBits
	}
	return stamp
}

func (t *intake) setFolderMode(e *entry, f *file) {
	changed := f.Mode != e.Copy.Mode
	e.Copy = t.asLeft(f)
	if !changed {
		return
	}
	node, err := t.node(e)
	t.attempt(f.path(), f.Stamp, func() error {
		if err == nil {
			_, err = t.tree.SetAttr(t.caller, node, tree.SetAttr{Mode: new(f.Perm())})
		}
		return err
	})
	e.View.Mode = f.Mode // if the view's is another, the next LayOut sets that
}

// prune deletes what the copy no longer has, or has as another type.
func (t *intake) prune(folder *file, dir *entry) {
	if folder.closed {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(dir.Children)) {
		switch e, f := dir.Children[name], folder.child(name); {
		case f == nil:
			if !t.remove(e) {
				t.lapsed = append(t.lapsed, e)
			}
		case !f.differs || f.refused:
		case f.IsDir():
			t.prune(f, e)
		case f.Type() != e.Copy.Type() && !t.remove(e):
			t.reject(f, dir)
		}
	}
}

// remove deletes an entry's file from the view, and reports whether the entry is gone.
func (t *intake) remove(e *entry) bool {
	if t.hasDeparted(e) {
		return false // its move was refused, so it stays
	}
	whole := true
	for _, name := range slices.Sorted(maps.Keys(e.Children)) {
		whole = t.remove(e.Children[name]) && whole
	}
	t.followLanded(e)
	now := t.look(e.path())
	switch {
	case !whole:
		return false
	case e.Role == anchor || now == nil || now.Inode == nil && now.Type() != e.Copy.Type():
		e.forget()
		return true
	}
	parent, err := t.node(e.parent)
	gone := t.attempt(e.path(), host.Stamp{}, func() error {
		if err != nil {
			return err
		}
		if t.hasLostMask(e) {
			return errMasked
		}
		if !e.Copy.IsDir() && !t.leadsTo(e, now) {
			return errOvertaken
		}
		err := t.onBase(e, func() error { return t.tree.Remove(t.caller, parent, e.name, e.Copy.IsDir()) })
		if errors.Is(err, unix.ENOTEMPTY) {
			return nil // it stays for what the command has never seen
		}
		return err
	})
	if gone {
		e.forget()
	}
	return gone
}
