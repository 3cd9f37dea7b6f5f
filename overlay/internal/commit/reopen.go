package commit

import (
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A reopener keeps the view as it is while undo changes the workspace under
// it: what the view showed of each path becomes an override, and what the path holds afterwards its base.
type reopener struct {
	plan *land.Plan
	// forced covers the paths at which the commit overrode the owner. They conflict again.
	forced change.Paths
	// stays are the directories that only change mode.
	stays map[string]bool
	shown map[string]string // the view's path of each overridden directory, by origin
}

func (r *reopener) locateDirs(e *editor, dir *state.Inode, path string) {
	if !dir.Owns(state.OwnContent) {
		r.shown[dir.Origin] = path
	}
	for name, entry := range e.Tables.Entries(dir.ID) {
		if inode := e.Tables.Inode(entry.Inode); inode.IsDir() {
			r.locateDirs(e, inode, host.Join(path, name))
		}
	}
}

// override makes sure that whatever shows a workspace path has an inode, and reports whether anything does.
func (r *reopener) override(e *editor, origin string) (view.Place, bool) {
	dir := origin
	for r.shown[dir] == "" {
		dir = host.Parent(dir)
	}
	path := r.shown[dir]
	if dir != origin {
		path = host.Join(path, strings.TrimPrefix(origin, dir+"/"))
	}
	if place, err := e.Find(path); err != nil || place.Origin != origin {
		return place, false
	}
	place, err := e.override(path)
	return place, err == nil
}

func (r *reopener) before(e *editor) error {
	r.stays, r.shown = map[string]bool{}, map[string]string{}
	r.locateDirs(e, e.Tables.Inode(state.RootID), host.Top)
	paths, movesTo := r.plan.Paths(), map[string]string{}
	var goneDirs []view.Place
	for _, path := range paths {
		file := r.plan.Puts(path)
		if file != nil && file.From != "" {
			movesTo[file.From] = path
		}
		r.override(e, host.Parent(path))
		st, err := e.Host.Stat(path)
		if err != nil {
			return err
		}
		r.stays[path] = st.IsDir() && file.IsDir()
		if place, shows := r.override(e, path); shows && st.Exists() {
			inode := e.Snapshot(&place, 0)
			inode.Own |= state.OwnMode
			if e.PutInode(inode); st.IsDir() && !file.IsDir() {
				goneDirs = append(goneDirs, place)
			}
		}
	}
	origins := map[uint64]string{}
	for id, inode := range e.Tables.Inodes() {
		if inode.IsDir() || !r.plan.Removes(inode.Origin) {
			continue
		}
		if origins[id] = movesTo[inode.Origin]; origins[id] != "" {
			continue
		}
		if file := r.plan.Puts(inode.Origin); file != nil && !file.IsDir() {
			origins[id] = inode.Origin
		}
		if err := e.own(id); err != nil {
			return err
		}
	}
	for id, origin := range origins {
		e.update(id, func(inode *state.Inode) {
			if origin != "" || inode.Owns(state.OwnContent) {
				inode.Origin, inode.HostLinks = origin, 0
			}
		})
		if e.Tables.Names(id) == 0 {
			e.DropInode(id)
		}
	}
	for i := range goneDirs {
		parent, name := host.Split(goneDirs[i].Path)
		dir, err := e.Find(parent)
		if err != nil {
			return err
		}
		id := goneDirs[i].Inode.ID
		e.update(id, func(inode *state.Inode) { inode.Origin, inode.Own, inode.Since = "", state.OwnAll, e.now })
		e.PutEntry(dir.Inode.ID, name, state.Entry{Inode: id, Subdir: true})
	}
	return nil
}

func (r *reopener) after(e *editor) error {
	for _, path := range r.plan.Paths() {
		if r.stays[path] {
			continue
		}
		if err := e.claim(path); err != nil {
			return err
		}
		if base := e.Tables.Base(path); base != nil && base.IsRegular() && r.forced.Cover(path) {
			base = base.Clone()
			base.Flags |= state.Unseen
			e.PutBase(path, base)
		}
		// A directory that stayed for its hidden files is simply deleted again.
		for dir := host.Parent(path); e.Tables.Base(dir).Is(state.Leftover); dir = host.Parent(dir) {
			e.PutBase(dir, &state.Base{Stamp: e.Tables.Base(dir).Stamp, Since: e.now})
		}
	}
	e.pruneAll()
	return nil
}
