package commit

import (
	"maps"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A discard of some paths leaves the agent's commits and index as they are, and
// those may hold the same changes. The paths are noted until the history lands or goes.

func discardedPaths(v *view.View) change.Paths {
	return pathSet(strings.Split(v.Tables.Note(noteDiscarded), "\x00"))
}

// noteDiscarded adds some changes to the note, or ends it if the agent has no commits or index of its own.
func (e *editor) noteDiscarded(set *change.Set, changes []*change.Change) {
	paths := discardedPaths(e.View)
	for _, c := range changes {
		if !c.Ignored && (!c.IsDir() || c.Kind == change.Renamed) {
			paths[c.Path], paths[c.Source] = true, true
		}
	}
	if delete(paths, ""); len(paths) == 0 {
		return
	}
	// The pin of a linked worktree lies in another root.
	if owners, _ := git.Find(e.Host.Abs(host.Top)); owners.Dir == owners.Common && !anyPinned(e.View, set.Repos) {
		clear(paths)
	}
	e.PutNote(noteDiscarded, strings.Join(slices.Sorted(maps.Keys(paths)), "\x00"))
}

// forgetDiscarded ends a linked worktree's note, once its git directory follows the owner's again.
func (d *Desk) forgetDiscarded(gitDir *Desk) {
	pinned := true
	gitDir.Tree.Look(func(v *view.View) {
		if root, err := v.Root(); err == nil {
			pinned = pinOf(v, &root) != nil
		}
	})
	if !pinned {
		// A note that stays can at worst send later history to a side branch.
		_ = d.Tree.Pause(false, func(p *tree.Paused) error { return d.Tree.SetNote(p.Caller(), noteDiscarded, "") })
	}
}

// discarded returns a judge of the versions that git holds of a path: is this one that the owner has discarded?
// It is not if the view shows it, for then the agent has made the change again.
func discarded(v *view.View) func(path string, version git.Version) bool {
	paths := discardedPaths(v)
	return func(path string, version git.Version) bool { return paths.Cover(path) && !shows(v, path, version) }
}

// shows reports whether the view has a version at a path. When in doubt, it has not.
func shows(v *view.View, path string, version git.Version) bool {
	place, err := v.Find(path)
	if err != nil || place.IsDir() {
		return version.Blob == ""
	}
	st := v.Stat(&place)
	if st.IsSymlink() {
		target, err := v.Readlink(&place)
		return err == nil && version.Holds([]byte(target))
	}
	content, err := v.Read(&place, diffMax)
	return err == nil && version.Holds(content) && version.Executable == (st.Mode&0o100 != 0)
}
