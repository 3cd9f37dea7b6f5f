package commit

import (
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
)

// keepReposWhole amends the commit's entries, so that a git directory that it made or moved goes
// back in one piece or not at all. What the owner has put in one since is worthless without the rest.
func (u *undoer) keepReposWhole() error {
	landed := map[string]*land.Entry{}
	for _, entry := range u.done.Entries {
		landed[entry.Path] = &entry
	}
	handled := pathSet(nil)
	for _, entry := range slices.Clone(u.done.Entries) {
		dir := entry.Path
		head, objects := landed[dir+"/HEAD"], landed[dir+"/objects"]
		if head == nil || objects == nil || head.Before.Exists() || !objects.After.IsDir() || handled.Cover(dir) {
			continue
		}
		handled[dir] = true
		if now, err := u.view.Host.Stat(dir); err != nil {
			return err
		} else if !now.IsDir() {
			continue
		}
		if err := u.keepWhole(dir, head.From, landed); err != nil {
			return err
		}
	}
	return nil
}

// keepWhole deals with one git directory, whose HEAD may have been moved from elsewhere.
func (u *undoer) keepWhole(dir, headFrom string, landed map[string]*land.Entry) error {
	used := false
	var since []land.Entry
	err := change.WalkReal(u.view, dir, func(path string, _ uint32) error {
		now, err := u.view.Host.Stat(path)
		if entry := landed[path]; entry == nil {
			since = append(since, land.Entry{Path: path, After: land.Version{Stat: now}})
		} else if !u.is(path, now, &entry.After) {
			used = true
		}
		return err
	})
	switch {
	case err != nil || !used && len(since) == 0:
		return err
	case headFrom != "":
		for _, entry := range since {
			back := land.Entry{Path: host.Parent(headFrom) + entry.Path[len(dir):], Before: entry.After}
			if !entry.After.IsDir() {
				entry.From = back.Path
			}
			u.done.Entries = append(u.done.Entries, entry, back)
		}
		return nil
	case u.prefer == git.Ours:
		u.done.Entries = append(u.done.Entries, since...)
		return nil
	case u.prefer == git.Neither:
		u.conflicts = append(u.conflicts, Note{dir, "the commit made this repository, and the owner has used it since"})
	}
	u.result.Notes = append(u.result.Notes, fmt.Sprintf("the repository %q stays, since the owner has used it", dir))
	u.done.Entries = slices.DeleteFunc(u.done.Entries, func(entry land.Entry) bool { return host.Within(entry.Path, dir) })
	return nil
}
