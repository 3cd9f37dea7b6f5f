package change

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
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

// IsGitDir reports whether a workspace directory is a repository's: a .git, a submodule's within one, or the whole root.
func IsGitDir(v *view.View, path string, inGit bool) bool {
	if _, name := host.Split(path); name != git.DotGit && !inGit && path != host.Top {
		return false
	}
	head, _ := v.Host.Stat(host.Join(path, "HEAD"))
	objects, _ := v.Host.Stat(host.Join(path, "objects"))
	return head.Exists() && objects.IsDir()
}

// gitKeeps reports whether a workspace path is git's own business, in a repository that the view still has.
// No change is listed there, so a claim on such a path does not mean that the file is gone.
func (p *Picture) gitKeeps(path string) bool {
	return slices.ContainsFunc(p.Repos, func(repo *Repo) bool {
		dir := repo.Place.Origin
		return path != dir && host.Within(path, dir) && git.Bookkeeping(git.NameIn(dir, path))
	})
}

// isLitter reports whether a new folder lies in a git directory of the owner's, and holds no file anywhere.
// That is no change.
func (g *gatherer) isLitter(parent *folder, at *Name, slot string) bool {
	inGitDir := parent.gitDir != "" && parent.Backed()
	return inGitDir && !g.real(slot).Exists() && g.claimed(slot) == nil && g.onlyFolders(at.Inode.ID)
}

func (g *gatherer) onlyFolders(dir uint64) bool {
	for _, entry := range g.Overlay.Tables.Entries(dir) {
		inode := g.Overlay.Tables.Inode(entry.Inode)
		if inode == nil || !inode.IsDir() || inode.Origin != "" || !g.onlyFolders(inode.ID) {
			return false
		}
	}
	return true
}

// guardRepos blocks the changes that would break a repository of the owner's.
func (s *Set) guardRepos() {
	s.findWorktrees()
	for _, c := range s.All {
		removes := c.Kind == merge.Deleted || c.Kind == merge.Renamed
		edits := c.Kind == merge.Modified && !c.IsDir()
		dir, name := host.Split(c.Path)
		switch {
		case removes && host.Within(c.Source, git.DotGit) && (c.Source == git.DotGit || s.Overlay.Tables.ByOrigin(git.DotGit) == nil):
			c.Blocked = ownRepo
		case removes && s.gitKeeps(c.Source):
			c.Blocked = gitsOwn
		case edits && strings.HasSuffix("/"+host.Parent(dir), "/.git/worktrees") && git.Pins(name):
			c.Blocked = otherTree
		case c.Kind == merge.Added && !c.Void && s.makesWorktree(c):
			c.Blocked = newTree
		case edits && name == "config" && s.reformats(c):
			c.Blocked = newFormat
		case c.Parent != nil && s.of[c.Parent].Blocked == bothRepos,
			c.IsDir() && c.Twin != nil && IsGitDir(s.Overlay, c.Slot, git.AtDir(c.Slot)):
			c.Blocked = bothRepos
		}
	}
}

// textOf returns a file's text, or nothing if it has none.
func textOf(file merge.File) (text []byte) {
	if content := ContentOf(file); content != nil {
		text, _ = content.Text()
	}
	return text
}

// formatLine matches the settings of a git config that say how refs and objects are stored.
var formatLine = regexp.MustCompile(`(?im)^\s*(?:refstorage|objectformat)\s*=\s*"?(reftable|sha256)`)

// reformats reports whether a change to a repository's config would have git look for its refs or objects in another form.
func (s *Set) reformats(c *Change) bool {
	if !c.Writes() || !IsGitDir(s.Overlay, host.Parent(c.Source), git.AtDir(c.Source)) {
		return false
	}
	formats := func(config merge.File) (names []string) {
		for _, match := range formatLine.FindAllSubmatch(textOf(config), -1) {
			names = append(names, string(match[1]))
		}
		slices.Sort(names)
		return names
	}
	return !slices.Equal(formats(c.Result()), formats(c.Now))
}

// MakesRepo reports whether the change adds a git directory.
func (c *Change) MakesRepo() bool {
	_, name := host.Split(c.Path)
	return c.Kind == merge.Added && c.IsDir() && name == git.DotGit
}

// tieRepos makes a unit of each git directory that the agent deleted, of the history in each that it made, whose
// objects then go without saying, and of each folder of Jujutsu's.
func (s *Set) tieRepos() {
	deleted, made := map[string]*merge.Change{}, map[*merge.Change]*merge.Change{} // the top of each part
	s.tieJujutsu()
	for _, c := range s.All {
		switch {
		case c.Kind == merge.Deleted && deleted[host.Parent(c.Source)] != nil:
			deleted[c.Source] = deleted[host.Parent(c.Source)]
			s.Diff.Tie("", deleted[c.Source], c.Change)
		case c.Kind == merge.Deleted && s.Base[c.Source+"/HEAD"].Exists() && s.Base[c.Source+"/objects"].Exists():
			deleted[c.Source] = c.Change
		case c.MakesRepo():
			made[c.Change] = c.Change
		case c.Kind == merge.Added && made[c.Parent] != nil && git.Inert(git.NameIn(made[c.Parent].Path, c.Path)):
			top := made[c.Parent]
			made[c.Change] = top
			c.folded = host.Within(c.Path, top.Path+"/objects") || host.Within(c.Path, top.Path+"/lfs")
			s.Diff.Tie("", top, c.Change)
		}
	}
}
