package change

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Jujutsu's folder holds a log of operations, each of which names the one before it and some of git's commits.
// With any of those missing, jj fails. So the folder lands whole, and only with the history.

// jujutsuFolder returns the one that a path is or lies in, or the empty string.
func jujutsuFolder(path string) string {
	at := strings.Index("/"+path+"/", "/"+git.Jujutsu+"/")
	if at < 0 {
		return ""
	}
	return path[:at+len(git.Jujutsu)]
}

// isJujutsuConfig reports whether a path holds settings of jj's, which can name programs.
func isJujutsuConfig(path string) bool {
	folder := jujutsuFolder(path)
	return folder != "" && (path == folder+"/repo/config.toml" || path == folder+"/workspace-config.toml")
}

func (s *Set) tieJujutsu() {
	first := map[string]*merge.Change{}
	for _, c := range s.All {
		folder := jujutsuFolder(c.Path)
		if folder == "" || c.Void || isJujutsuConfig(c.Path) {
			continue
		}
		first[folder] = cmp.Or(first[folder], c.Change)
		s.Diff.Tie("", first[folder], c.Change)
		c.NeedsHistory = len(s.Repos) > 0
	}
}

// SpareJujutsu takes the folders that the owner's jj has used since a commit out of its record, so that an undo leaves
// them whole. jj follows git's refs back by itself.
func SpareJujutsu(v *view.View, record *land.Record) (notes []string) {
	used := map[string]bool{}
	for _, entry := range record.Entries {
		if folder := jujutsuFolder(entry.Path); folder != "" && !isAsLanded(v.Workspace, &entry) {
			used[folder] = true
		}
	}
	record.Entries = slices.DeleteFunc(record.Entries, func(entry land.Entry) bool {
		return used[jujutsuFolder(entry.Path)] && !isJujutsuConfig(entry.Path)
	})
	for _, folder := range slices.Sorted(maps.Keys(used)) {
		notes = append(notes, fmt.Sprintf("%q stays, since the owner's jj has used it", folder))
	}
	return notes
}

func isAsLanded(root *host.Root, entry *land.Entry) bool {
	now, _ := root.Stat(entry.Path)
	return now.Exists() == entry.After.Exists() && (!now.IsRegular() || now.Moved(entry.After.Stamp))
}
