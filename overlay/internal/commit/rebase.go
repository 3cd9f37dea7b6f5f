package commit

import (
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A rebase takes the landed changes out of the overlay, and leaves the view as it is.
type rebase struct {
	*landing
	spared []string
	repos  []*change.Repo
}

func (r *rebase) before(e *editor) error {
	if len(r.dropped) > 0 {
		earlier := e.Tables.With(&state.Batch{})
		if err := e.drop(r.dropped); err != nil {
			return err
		}
		if err := e.freshen(earlier); err != nil {
			return err
		}
	}
	for _, repo := range r.repos {
		if err := e.dropGit(&repo.Place); err != nil {
			return err
		}
	}
	if r.options.whole() {
		e.PutNote(noteLinked, "")
	}
	e.noteDiscarded(r.Set, nil)
	return e.severRest(r.chosen)
}

func (r *rebase) after(e *editor) error {
	moves := map[string]string{}
	for _, c := range r.chosen {
		if c.Base != nil {
			e.DropBase(c.Source)
		}
		switch {
		case c.Kind == change.Deleted || r.parts[c] != nil:
		case !c.IsDir():
			e.Unbind(c.Dir, c.Name)
		case c.Kind == change.Renamed:
			moves[c.Source] = c.Path
		}
	}
	e.remap(moves)
	for _, c := range r.chosen {
		if c.Kind != change.Deleted && c.IsDir() && !c.Void {
			r.settleDir(e, c)
		}
	}
	for _, c := range r.chosen {
		if part := r.parts[c]; part != nil {
			if err := advance(e, c, part); err != nil {
				return err
			}
		} else if c.Void && c.Stat.IsRegular() {
			e.keepMtime(c)
		}
	}
	for _, dir := range r.spared {
		if st, _ := e.Host.Stat(dir); st.IsDir() {
			e.PutBase(dir, &state.Base{Stamp: st.Stamp, Since: e.now, Flags: state.Leftover})
		}
	}
	for _, dir := range r.spared {
		_, _ = e.override(host.Parent(dir)) // it fails below another leftover
	}
	e.pruneAll()
	return nil
}

// keepMtime follows the end of a void override. Its file shows the owner's
// content from then on, which is either news or, like it, newer than any build.
func (e *editor) keepMtime(c *change.Change) {
	mtime := c.Stat.Mtime
	if c.Base != nil && c.Now.Stamp != c.Base.Stamp {
		mtime = e.now
	}
	e.touch(c.Path, mtime)
}

// settleDir makes a landed directory follow the real one at its path.
func (r *rebase) settleDir(e *editor, c *change.Change) {
	id := c.Place.Inode.ID
	st, _ := e.Host.Stat(c.Path)
	e.update(id, func(inode *state.Inode) {
		inode.Origin, inode.Own, inode.Xattrs, inode.File = c.Path, 0, nil, st.FileID
	})
	if id != state.RootID && e.Tables.Inode(id) != nil {
		e.PutEntry(c.Dir, c.Name, state.Entry{Inode: id})
		e.DropBase(c.Path)
	}
}

// advance makes the part of a file that has landed its base.
func advance(e *editor, c *change.Change, part []byte) error {
	id := c.Place.Inode.ID
	st, err := e.Host.Stat(c.Path)
	if err != nil {
		return err
	}
	base := &state.Base{Stamp: st.Stamp, Links: 1, Sum: view.Sum(part), Since: e.now, Flags: state.Kept}
	// The owner's edits may have been merged in, so only the sum can say whether the file is this.
	base.Size, base.Ctime = int64(len(part)), 0
	base.Blob, err = e.putBlob(part)
	e.PutBase(c.Path, base)
	e.update(id, func(inode *state.Inode) { inode.Origin, inode.Mode = c.Path, st.Mode })
	return err
}
