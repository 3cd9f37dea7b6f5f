package tree

import (
	"errors"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// Direct returns the caller for a tool, which does not come through the kernel.
func Direct(pid int) Caller {
	return Caller{PID: pid, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()), direct: true}
}

// Own returns the caller for work that the overlay does of its own accord, in c's wake.
func Own(c Caller) Caller {
	own := Direct(0)
	own.quiet, own.paused = true, c.paused
	return own
}

// Find looks up a clean path through no symbolic link, and counts one lookup of its node.
// Preconditions: the caller is direct.
func (t *Tree) Find(c Caller, path string) (Attr, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n, place, err := t.findLocked(path)
	if err != nil {
		return Attr{}, err
	}
	return t.handOutLocked(c, n, &place), nil
}

// findLocked returns the node at a path, which the caller must hold or prune.
func (t *Tree) findLocked(path string) (*node, view.Place, error) {
	n := t.nodes[RootID]
	place, err := t.view.Root()
	if path != host.Top {
		for name := range strings.SplitSeq(path, "/") {
			if n.dir == nil {
				err = unix.ENOENT
			}
			if err == nil {
				place, err = t.view.Child(&place, name)
			}
			if err != nil {
				break
			}
			// Held, since evicting its only child would prune it.
			parent := n
			parent.holds++
			n = t.attachLocked(link{parent, name}, &place)
			parent.holds--
		}
	}
	if err != nil {
		t.pruneLocked(n)
		return nil, place, err
	}
	return n, place, nil
}

// UntouchedDir is the short way to a real folder that no override lies on the way to: one stat, under no lock.
func (t *Tree) UntouchedDir(path string) (view.Place, bool) {
	t.mu.Lock()
	v := t.view
	origin, ok := v.Untouched(path)
	ok = ok && len(v.Anchors) == 0
	t.mu.Unlock()
	if !ok {
		return view.Place{}, false
	}
	return v.RealDir(path, origin)
}

// OpenUntouched is the short way to read a plain file that the overlay has no
// say in, with no lock held across a system call. Otherwise it returns nil.
func (t *Tree) OpenUntouched(c Caller, path string, peek bool) *view.Content {
	t.mu.Lock()
	v := t.view
	origin, ok := v.Untouched(path)
	t.mu.Unlock()
	if !ok {
		return nil
	}
	content, err := v.OpenOrigin(origin)
	if err != nil {
		return nil
	}
	place := view.Place{Path: path, Origin: origin, Host: content.Host}
	plain := content.Host.Links <= 1 && !v.IsStandIn(&place)
	if allow, _ := v.Rights(&place); allow&policy.Read == 0 || v.Hides(&place) || !plain {
		content.Close()
		return nil
	}
	if !peek {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.noteReadLocked(c, &place)
	}
	return content
}

// settledAfter is how old a file's last change must be for the next to show in its stamp. The coarsest clock is FAT's.
const settledAfter = 2 * time.Second

// UntouchedVersion condenses the stamp of a file that OpenUntouched would open, without opening it.
// For any other file, and for one that has just changed, it returns zero.
func (t *Tree) UntouchedVersion(path string) uint64 {
	t.mu.Lock()
	v := t.view
	origin, ok := v.Untouched(path)
	t.mu.Unlock()
	if !ok {
		return 0
	}
	place := view.Place{Path: path, Origin: origin, Host: v.Host.Glance(origin)}
	plain := place.Host.IsRegular() && place.Host.Links <= 1
	if !plain || place.Host.Ctime > now()-int64(settledAfter) {
		return 0
	}
	if allow, _ := v.Rights(&place); allow&policy.Read == 0 || v.Hides(&place) || v.IsStandIn(&place) {
		return 0
	}
	return place.Host.Hash()
}

// Transact runs work while all other writers wait. If that fails, none of it has happened.
func (t *Tree) Transact(c Caller, work func(Caller) error) (err error) {
	if !c.paused {
		defer t.Settle(c)
		t.pause.Lock()
		defer t.pause.Unlock()
		if t.closed {
			return unix.ESHUTDOWN
		}
	}
	outer := c
	c.paused, c.unreported = true, new([]Event)
	t.db.Begin()
	size, done := t.db.Tables.Bytes(), false
	defer func() {
		if done {
			return
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		changed := !t.db.Pending().Empty()
		if t.db.Rollback(); changed {
			t.refreshAllLocked(&refresh{kept: map[*node]bool{}})
		}
	}()
	if err := work(c); err != nil {
		return err
	}
	err = t.db.Commit(t.db.Tables.Bytes() <= size)
	if done = err == nil; done {
		for _, event := range *c.unreported {
			t.report(outer, event)
		}
	}
	return err
}

// Freeze makes the file or directory tree at a path stop following the
// workspace. Where there is nothing, nothing will show.
// Preconditions: the caller is the overlay's own, and in a transaction.
func (t *Tree) Freeze(c Caller, path string) error {
	attr, err := t.Find(c, path)
	if errors.Is(err, unix.ENOENT) {
		return t.freezeAbsence(c, path)
	}
	if err != nil {
		return err
	}
	defer t.Forget(c, attr.Node, 1)
	var place view.Place
	var entries []host.Entry
	t.mu.Lock()
	if place, err = t.statLocked(t.nodes[attr.Node]); err == nil && attr.IsDir() {
		entries, err = t.view.List(&place)
	}
	t.mu.Unlock()
	for _, entry := range entries {
		err = errors.Join(err, t.Freeze(c, host.Join(path, entry.Name)))
	}
	switch {
	case err != nil || !place.Backed():
		return err
	case attr.IsRegular():
		return t.copyUp(c, attr.Node)
	}
	return t.change(c, func(e *edit) error {
		n := t.nodes[attr.Node]
		if n.dir != nil {
			e.then(func() { t.unwatchLocked(n) })
		}
		err := e.update(n, func(inode *state.Inode, place *view.Place) (err error) {
			if place.Host.Exists() {
				e.claim(place.Origin, place.Host)
			}
			if inode.Own = state.OwnAll; attr.IsSymlink() {
				inode.Target, err = t.view.Readlink(place)
			}
			return err
		})
		if err == nil && n.dir != nil {
			e.PutEntry(n.links[0].parent.inode.ID, n.links[0].name, state.Entry{Inode: n.inode.ID, Subdir: true})
		}
		return err
	})
}

func (t *Tree) freezeAbsence(c Caller, path string) error {
	parent, name := host.Split(path)
	dir, err := t.Find(c, parent)
	if err != nil {
		return nil //nolint:nilerr // nothing can appear in a directory that is not there
	}
	defer t.Forget(c, dir.Node, 1)
	return t.change(c, func(e *edit) error {
		n, place, err := t.dirLocked(dir.Node)
		if slot := place.Slot(name); err == nil && slot != "" && t.db.Tables.Base(slot) == nil {
			e.PutBase(slot, &state.Base{Since: e.now})
			return e.override(n)
		}
		return err
	})
}

// Override gives the file or directory at a path an inode, and changes nothing that shows.
func (t *Tree) Override(c Caller, path string) error {
	return t.change(c, func(e *edit) error {
		n, _, err := t.findLocked(path)
		if err != nil {
			return err
		}
		e.then(func() { t.pruneLocked(n) })
		return e.override(n)
	})
}

// SetNote stores a note.
func (t *Tree) SetNote(c Caller, name, text string) error {
	return t.change(c, func(e *edit) error {
		e.PutNote(name, text)
		return nil
	})
}

// SetYields says whether the override of a workspace file lapses when the owner changes that.
func (t *Tree) SetYields(c Caller, path string, yields bool) error {
	return t.change(c, func(e *edit) error {
		if base := t.db.Tables.Base(path); base != nil && base.Is(state.Yields) != yields {
			base = base.Clone()
			base.Flags ^= state.Yields
			e.PutBase(path, base)
		}
		return nil
	})
}
