package repo

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A discard of some paths leaves the agent's commits and index as they are, and
// those may hold the same changes. The paths are noted until the history lands or goes.

// discardedPaths says when each was last discarded.
func discardedPaths(v *view.View) map[string]int64 {
	paths := map[string]int64{}
	for entry := range strings.SplitSeq(v.Tables.Note(noteDiscarded), "\x00") {
		if when, path, ok := strings.Cut(entry, " "); ok {
			paths[path], _ = strconv.ParseInt(when, 10, 64)
		}
	}
	return paths
}

// addDiscarded adds some changes to the note, or ends it if the agent has no commits or index of its own.
func addDiscarded(e *rewrite.Editor, set *change.Set, changes []*change.Change) {
	paths := discardedPaths(e.View)
	for _, c := range changes {
		if !c.Ignored && (!c.IsDir() || c.Kind == merge.Renamed) {
			paths[c.Path], paths[c.Source] = e.Now, e.Now
		}
	}
	if delete(paths, ""); len(paths) == 0 {
		return
	}
	if !gitLiesElsewhere(e.Host) && !AnyPinned(e.View, set.Repos) {
		clear(paths)
	}
	var note strings.Builder
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		fmt.Fprintf(&note, "%d %s\x00", paths[path], path)
	}
	e.PutNote(noteDiscarded, note.String())
}

// ForgetDiscarded ends a linked worktree's notes, once its git directory follows the owner's again.
func (k *Keeper) ForgetDiscarded(gitDir *Keeper) {
	pinned := true
	gitDir.Tree.Look(func(v *view.View) {
		if root, err := v.Root(); err == nil {
			pinned = pinOf(v, &root) != nil
		}
	})
	if !pinned {
		// A note that stays can at worst send later history to a side branch.
		_ = k.Tree.Pause(false, func(p *tree.Paused) error {
			if !hasRounds(p.View.Tables) {
				_ = k.Tree.SetNote(p.Caller(), noteLanded, "")
			}
			return k.Tree.SetNote(p.Caller(), noteDiscarded, "")
		})
	}
}

// discarded returns a judge of the versions that git holds of a path: is this one that the owner has discarded?
// It is not if git first stored it after the discard, or if the view shows it: then the agent has made it since.
func discarded(v *view.View, stored func(blob string) int64) func(path string, version git.Version) bool {
	paths := discardedPaths(v)
	return func(path string, version git.Version) bool {
		last := discardedAt(paths, path)
		return last != 0 && stored(version.Blob) <= last && !fileAt(v, path).is(version)
	}
}

// stored returns when the agent's git wrote a loose object, or 0.
func (r *repository) stored(v *view.View, id string) int64 {
	if id == "" {
		return 0
	}
	place, err := v.Find(below(r.dir.Path, "objects", id[:2], id[2:]))
	if err != nil || place.Origin != "" {
		return 0
	}
	return place.Inode.Since
}

// discardedAt returns when a path, or a folder above it, was last discarded, or 0.
func discardedAt(paths map[string]int64, path string) (last int64) {
	for at := path; at != host.Top && len(paths) > 0; at = host.Parent(at) {
		last = max(last, paths[at])
	}
	return last
}
