package change

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Why a change to a git directory never lands.
const (
	ownRepo   = "the workspace's own repository is never moved or deleted"
	gitsOwn   = "git's own folders are never moved out of a repository"
	otherTree = "the HEAD and index of another worktree are never replaced"
	newFormat = "it names another format of refs or objects than the repository has"
	newTree   = "a worktree that the agent added stays in the overlay; its branch lands as any other"
	bothRepos = "the owner has made a repository here too, and the two are never mixed"
)

// GitName returns the name within a git directory of a path below it. If the
// whole root is one, that of a linked worktree, each worktree's own files count as the directory's.
func GitName(gitDir, path string) string {
	if gitDir != host.Top {
		return path[len(gitDir)+1:]
	}
	if parts := strings.SplitN(path, "/", 3); len(parts) == 3 && parts[0] == "worktrees" {
		return parts[2]
	}
	return path
}

// IsGitDir reports whether a workspace directory is a repository's: a .git, a submodule's within one, or the whole root.
func IsGitDir(v *view.View, path string, inGit bool) bool {
	if _, name := host.Split(path); name != ".git" && !inGit && path != host.Top {
		return false
	}
	head, _ := v.Host.Stat(host.Join(path, "HEAD"))
	objects, _ := v.Host.Stat(host.Join(path, "objects"))
	return head.Exists() && objects.IsDir()
}

// inGitDir reports whether a path is a .git, or lies in one.
func inGitDir(path string) bool { return strings.Contains("/"+path+"/", "/.git/") }

// gitKeeps reports whether a workspace path is git's own business, in a repository that the view still has.
// The scan lists no change there, so a claim on such a path does not mean that the file is gone.
func (s *scanner) gitKeeps(path string) bool {
	return slices.ContainsFunc(s.Repos, func(repo *Repo) bool {
		dir := repo.Place.Origin
		return path != dir && host.Within(path, dir) && git.Bookkeeping(GitName(dir, path))
	})
}

// voidEmptyFolders takes a new folder in a git directory of the owner's for no change, if no file lies anywhere in it.
func (s *scanner) voidEmptyFolders() {
	for _, c := range s.All {
		if c.Kind != Added || !c.IsDir() || c.Place.Backed() || c.Twin.Exists() || s.claimed(c.Slot) != nil {
			continue
		}
		if dir := s.folders[host.Parent(c.Slot)]; c.Slot != "" && dir != nil && dir.gitDir != "" {
			c.Void = s.onlyFolders(c.Place.Inode.ID)
		} else if c.Parent != nil && c.Parent.Void && !c.Parent.Place.Backed() {
			c.Void = true
		}
	}
}

func (s *scanner) onlyFolders(dir uint64) bool {
	for _, entry := range s.View.Tables.Entries(dir) {
		if inode := s.View.Tables.Inode(entry.Inode); inode == nil || !inode.IsDir() || inode.Origin != "" || !s.onlyFolders(inode.ID) {
			return false
		}
	}
	return true
}

// guardRepos blocks the changes that would break a repository of the owner's.
func (s *scanner) guardRepos() {
	for _, c := range s.All {
		removes := c.Kind == Deleted || c.Kind == Renamed
		switch {
		case removes && host.Within(c.Source, ".git") && (c.Source == ".git" || s.View.Tables.ByOrigin(".git") == nil):
			c.Blocked = ownRepo
		case removes && s.gitKeeps(c.Source):
			c.Blocked = gitsOwn
		case c.Kind == Modified && !c.IsDir() && strings.HasSuffix("/"+host.Parent(host.Parent(c.Source)), "/.git/worktrees") && git.Pins(c.Name):
			c.Blocked = otherTree
		case c.Kind == Added && !c.Void && s.makesWorktree(c):
			c.Blocked = newTree
		case s.reformats(c):
			c.Blocked = newFormat
		case c.Parent != nil && c.Parent.Blocked == bothRepos,
			c.IsDir() && c.Twin.IsDir() && IsGitDir(s.View, c.Slot, inGitDir(c.Slot)):
			c.Blocked, c.Conflict = bothRepos, ""
		}
	}
}

// makesWorktree reports whether a new file is part of what links a new worktree to a repository of
// the owner's. Its HEAD and index can name objects that never land, which would break the owner's git gc.
func (s *scanner) makesWorktree(c *Change) bool {
	if c.Name == ".git" && !c.IsDir() {
		pointer, _ := Text(s.View, &c.Place) // anything else is no pointer
		_, tree, linked := strings.Cut(strings.TrimSpace(string(pointer)), "/.git/worktrees/")
		return linked && slices.ContainsFunc(s.Repos, func(repo *Repo) bool {
			place, err := s.View.Find(host.Join(repo.Place.Path, "worktrees/"+tree))
			return err == nil && !place.Backed()
		})
	}
	if c.Parent != nil && c.Parent.Blocked == newTree {
		return true
	}
	return c.IsDir() && slices.ContainsFunc(s.Repos, func(repo *Repo) bool {
		return host.Parent(c.Path) == host.Join(repo.Place.Path, "worktrees")
	})
}

// formatLine matches the settings of a git config that say how refs and objects are stored.
var formatLine = regexp.MustCompile(`(?im)^\s*(?:refstorage|objectformat)\s*=\s*"?(reftable|sha256)`)

// reformats reports whether a change to a repository's config would have git look for its refs or objects in another form.
func (s *scanner) reformats(c *Change) bool {
	if c.Kind != Modified || c.Name != "config" || !c.Writes || !IsGitDir(s.View, host.Parent(c.Source), inGitDir(c.Source)) {
		return false
	}
	formats := func(text []byte) (names []string) {
		for _, match := range formatLine.FindAllSubmatch(text, -1) {
			names = append(names, string(match[1]))
		}
		slices.Sort(names)
		return names
	}
	theirs, _ := Text(s.View, Real(c.Source, c.Now)) // a config is text
	ours := c.Merged
	if ours == nil {
		ours, _ = Text(s.View, &c.Place)
	}
	return !slices.Equal(formats(ours), formats(theirs))
}

// tieDeletedRepos makes a git directory that the agent deleted come back whole if any of it does.
// What the owner has put in it meanwhile is worthless without the rest.
func (s *scanner) tieDeletedRepos() {
	tops := map[string]*Change{} // by the source of each directory in one
	for _, c := range s.All {
		if c.Kind != Deleted {
			continue
		}
		if top := tops[host.Parent(c.Source)]; top != nil {
			tops[c.Source] = top
			tie(c, top)
		} else if c.IsDir() && s.claimed(c.Source+"/HEAD") != nil && s.claimed(c.Source+"/objects") != nil {
			tops[c.Source] = c
		}
	}
}

// foldNewRepos makes the objects of a repository that the agent made go without saying, and land with its refs.
func (s *scanner) foldNewRepos() {
	tops := map[*Change]*Change{}
	for _, c := range s.All {
		if c.Kind == Added && c.IsDir() && c.Name == ".git" {
			tops[c] = c
		} else if top := tops[c.Parent]; top != nil && c.Kind == Added && git.Inert(GitName(top.Path, c.Path)) {
			tops[c], c.folded = top, host.Within(c.Path, top.Path+"/objects") || host.Within(c.Path, top.Path+"/lfs")
			tie(c, top)
		}
	}
}
