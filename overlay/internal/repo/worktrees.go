package repo

import (
	"maps"
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/patch"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Added is a worktree that the agent has added inside the workspace. To the overlay all its files are new, but its
// changes are those against its own HEAD.
type Added struct {
	Path, Branch string
	Changes      []OwnChange
}

// OwnChange is a difference between a file of an added worktree and that worktree's HEAD.
type OwnChange struct {
	Path string
	Kind merge.Kind
	// Old is the file in HEAD, if it was asked for and there is one.
	Old patch.Side
}

// Worktrees describes the added worktrees. One that git cannot read has no Branch.
// withOld says of which changed files the old content is wanted.
func (k *Keeper) Worktrees(set *change.Set, withOld func(path string) bool) (all []Added) {
	for _, worktree := range set.Worktrees {
		added := Added{Path: worktree.Path}
		dir := &worktree.Repo.Place
		r := &repository{dir: dir, pin: pinOf(set.Overlay, dir), tree: worktree.Tree}
		r.owners = git.At(k.Host.Abs(dir.Origin))
		if r.pin == nil {
			r.pin = &git.Pin{}
		}
		_ = k.withShadow(set.Overlay, r, func(shadow *git.Shadow) error {
			// Commits on a detached HEAD are listed nowhere else, yet their files land.
			base, err := shadow.OnRefs()
			if err != nil {
				return err
			}
			head, err := shadow.Files(base)
			if err != nil {
				return err
			}
			changes, err := ownChanges(set, worktree.Path, head)
			for i, c := range changes {
				if old := head[relative(worktree.Path, c.Path)]; err == nil && old.Exists() && withOld(c.Path) {
					changes[i].Old = patch.Side{Path: c.Path, Mode: old.FileMode()}
					changes[i].Old.Content, err = shadow.Blob(old)
				}
			}
			if err == nil {
				added.Branch, added.Changes = shadow.Head.Name(), changes
			}
			return err
		})
		all = append(all, added)
	}
	return all
}

func ownChanges(set *change.Set, work string, head git.Files) (changes []OwnChange, err error) {
	kinds := map[string]merge.Kind{}
	for name, version := range head {
		path := host.Join(work, name)
		switch now := fileAt(set.Overlay, path); {
		case version.IsSubmodule() || now.is(version):
		case now.content == nil:
			kinds[path] = merge.Deleted
		default:
			kinds[path] = merge.Modified
		}
	}
	top, err := set.Overlay.Find(work)
	if err != nil {
		return nil, err
	}
	// The folder may be ignored as a whole, as a place for worktrees often is.
	ignorer := set.IgnorerIn(work)
	err = set.Overlay.Walk(&top, func(place *view.Place) (enter bool, err error) {
		ignored, _ := ignorer.Match(place.Path, place.IsDir())
		if ignored || git.AtDir(place.Path) {
			return false, nil
		}
		if !place.IsDir() && !head[relative(work, place.Path)].Exists() {
			kinds[place.Path] = merge.Added
		}
		return true, nil
	})
	for _, path := range slices.Sorted(maps.Keys(kinds)) {
		changes = append(changes, OwnChange{Path: path, Kind: kinds[path]})
	}
	return changes, err
}
