package overlay

import (
	"bytes"
	"hash/fnv"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/patch"
	"github.com/agentfs-go/agentfs/overlay/internal/render"
)

// A worktree that the agent adds inside the workspace is a whole checkout of new files. It is shown as one change.

// shown returns changes as the owner is shown them.
func shown(changes []*change.Change) []Change {
	public, members := []Change{}, map[*change.Worktree][]*change.Change{}
	for _, c := range changes {
		if c.Worktree == nil || c.Conflict.Exists() {
			public = append(public, newChange(c))
		} else {
			members[c.Worktree] = append(members[c.Worktree], c)
		}
	}
	for worktree, changes := range members {
		if len(changes) == 1 {
			public = append(public, newChange(changes[0])) // the owner has named it
		} else {
			public = append(public, foldWorktree(worktree.Path, changes))
		}
	}
	if len(members) > 0 {
		slices.SortStableFunc(public, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	}
	return public
}

// foldWorktree returns one change, of the class of those of its files that land most readily.
func foldWorktree(path string, changes []*change.Change) Change {
	reluctance := func(c *change.Change) int {
		switch {
		case c.Blocked != "":
			return 3
		case c.Ignored:
			return 2
		case c.Sensitive:
			return 1
		}
		return 0
	}
	folded := newChange(slices.MinFunc(changes, func(a, b *change.Change) int { return reluctance(a) - reluctance(b) }))
	stamps := fnv.New64a()
	for _, c := range changes {
		stamps.Write([]byte(c.Path + "\x00" + stamp(c)))
	}
	folded.Path, folded.Kind, folded.Type = path, string(merge.Added), "dir"
	folded.Stamp = strconv.FormatUint(stamps.Sum64(), 16)
	return folded
}

// addedWorktrees describes them for a status.
func (o *Overlay) addedWorktrees(set *change.Set) (repositories []Repository) {
	for _, added := range o.repos.Worktrees(set, func(string) bool { return false }) {
		repository := Repository{Path: added.Path, Branch: added.Branch, Worktree: true}
		for _, c := range added.Changes {
			repository.Changes = append(repository.Changes, Change{Path: c.Path, Kind: string(c.Kind), Type: "file"})
		}
		if added.Branch == "" {
			repository.Fault = "its HEAD cannot be read"
		}
		repositories = append(repositories, repository)
	}
	return repositories
}

// diffWorktrees gives the own changes of each added worktree. One that git cannot read has only new files.
func (o *Overlay) diffWorktrees(set *change.Set, differ *render.Differ) error {
	read := map[string]bool{}
	for _, added := range o.repos.Worktrees(set, differ.Request.Paths.Cover) {
		read[added.Path] = added.Branch != ""
		for _, c := range added.Changes {
			if err := differ.Against(c.Old, c.Path); err != nil {
				return err
			}
		}
	}
	return differ.InWorktrees(set, func(worktree *change.Worktree) bool { return !read[worktree.Path] })
}

// asComment writes the patch of a file that the workspace lacks, in a form that git apply passes over.
func asComment(w io.Writer, old, now patch.Side) (patch.Count, error) {
	var text, comment bytes.Buffer
	count, err := patch.Write(&text, old, now, false)
	if err != nil {
		return count, err
	}
	for line := range bytes.Lines(text.Bytes()) {
		comment.WriteString("# ")
		comment.Write(line)
	}
	_, err = w.Write(comment.Bytes())
	return count, err
}
