package tree

import (
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// claim takes a workspace path out of the view, with the file that it holds now as its base.
func (e *edit) claim(path string, st host.Stat) {
	old := e.db.Tables.Base(path)
	if old != nil && !old.Is(state.Leftover) && (old.Stamp == st.Stamp || st.IsDir() || e.replacedAt(path)) {
		return
	}
	e.reads.outdated(path, st.Stamp) // asked now, since a deleted file loses its watch
	base := &state.Base{Stamp: st.Stamp, Links: st.Links, Since: e.now}
	if st.IsSymlink() {
		base.Target, _ = e.view.Host.Readlink(path) // an empty target differs from any real one
	}
	e.PutBase(path, base)
	if st.IsRegular() && st.Size <= view.SumMax && !git.InDir(path) {
		// Hashing here would double the cost of rm -r.
		if e.unsummed = append(e.unsummed, path); len(e.unsummed) == 1 {
			time.AfterFunc(time.Millisecond, e.sumBases)
		}
	}
}

// replacedAt reports whether the agent has put another file in the place of a claimed one. The base is then that
// file's, and must stay as it is when the agent changes or deletes the old file under its new name: else the owner's
// edits since would pass for ones that the agent had seen, and removed.
func (e *edit) replacedAt(path string) bool {
	tables := e.db.Tables
	parent, name := host.Split(path)
	dir, base := tables.ByOrigin(parent), tables.Base(path)
	if dir == nil || base == nil || base.Is(state.Yields) {
		return false
	}
	inode := tables.Inode(tables.Entries(dir.ID)[name].Inode)
	return inode != nil && !inode.IsDir() && (inode.Owns(state.OwnContent) || inode.Origin != path)
}

// keepCovered follows the agent's giving up a name. If its file covered one of the owner's, the name is free and the
// owner's stays out of the view. Or an editor that saves by rename would take that file for its own, and overwrite it.
func (e *edit) keepCovered(slot string) {
	if slot == "" || e.db.Tables.Base(slot) != nil || git.InDir(slot) {
		return
	}
	if st, _ := e.view.Host.Stat(slot); st.Exists() && !e.view.HidesOrigin(slot, st.Type()) {
		e.PutBase(slot, &state.Base{Since: e.now})
	}
}

// claimLink claims another name of a workspace file that the agent has changed. It shares the base of the first name,
// since that is what the agent's copy was made from.
func (e *edit) claimLink(path string, st host.Stat, inode *state.Inode) {
	first := e.db.Tables.Base(inode.Origin)
	if inode.Owns(state.OwnContent) && first != nil && first.FileID == st.FileID && e.db.Tables.Base(path) == nil {
		e.PutBase(path, first)
	} else {
		e.claim(path, st)
	}
}

// replaced notes that the agent puts a whole new file in the place of a claimed one.
func (e *edit) replaced(path string) error {
	old := e.db.Tables.Base(path)
	if old == nil || !old.IsRegular() {
		return nil
	}
	base := old.Clone()
	base.Flags &^= state.Yields
	if e.reads.outdated(path, base.Stamp) {
		base.Flags |= state.Unseen
	}
	if !base.Is(state.Kept) && !git.InDir(path) {
		if content, err := e.view.OpenOrigin(path); err == nil {
			defer content.Close()
			if content.Host.Stamp == base.Stamp {
				if base, err = e.withContent(base, content); err != nil {
					return err
				}
				defer e.db.Release(base.Blob)
			}
		}
	}
	if *base != *old {
		e.PutBase(path, base)
	}
	return nil
}

// withContent returns a base with its sum and, for text, its content. The caller releases the blob.
func (t *Tree) withContent(base *state.Base, content *view.Content) (*state.Base, error) {
	if content.Size > view.MergeMax {
		return base, nil
	}
	data, err := content.Bytes()
	if err != nil || int64(len(data)) != base.Size {
		return base, err
	}
	base = base.Clone()
	if base.Sum = view.Sum(data); view.IsText(data) {
		base.Flags |= state.Kept
		base.Blob, err = t.db.PutBlob(data)
	}
	return base, err
}

// sumBases hashes the files that were claimed without being read, so that a mere touch by the owner is no conflict.
func (t *Tree) sumBases() {
	t.mu.Lock()
	paths := t.unsummed
	t.unsummed = nil
	t.mu.Unlock()
	const perEdit = 64
	for len(paths) > 0 {
		some := paths[:min(len(paths), perEdit)]
		paths = paths[len(some):]
		leave, err := t.enter(Caller{})
		if err != nil {
			return
		}
		sums := map[string]state.Base{}
		for _, path := range some {
			if content, err := t.view.OpenOrigin(path); err == nil {
				if sum, err := content.Sum(); err == nil && unchanged(content) {
					sums[path] = state.Base{Stamp: content.Host.Stamp, Sum: sum}
				}
				content.Close()
			}
		}
		t.mu.Lock()
		// Without its sum a base is only stricter.
		_ = t.editLocked(Caller{quiet: true}, func(e *edit) error {
			for path, summed := range sums {
				if base := t.db.Tables.Base(path); base != nil && base.Stamp == summed.Stamp && base.Sum == "" {
					base = base.Clone()
					base.Sum = summed.Sum
					e.PutBase(path, base)
				}
			}
			return nil
		})
		t.mu.Unlock()
		leave()
	}
}

// unchanged reports whether a workspace file is still as it was when opened.
func unchanged(content *view.Content) bool {
	if content.Host.Still {
		return true
	}
	st, err := host.StatAt(int(content.File), "")
	return err == nil && st.Ctime == content.Host.Ctime && st.Size == content.Size
}
