package change

import (
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
)

// Worktree is one that the agent has added, inside the workspace, to a repository of the owner's.
type Worktree struct {
	Path string
	Repo *Repo
	// Tree is the folder that holds its HEAD and index, within the git directory.
	Tree string

	top *Change
}

// isNamedIn reports whether some paths name a worktree that is sensitive as a whole. It is listed as one change, so that
// is how its files are asked for.
func (w *Worktree) isNamedIn(paths Paths) bool {
	return w != nil && w.top != nil && w.top.Sensitive && paths[w.Path]
}

// worktreeAt returns the worktree that a new file links to its repository, if it is such a file.
func (s *Set) worktreeAt(c *Change) *Worktree {
	dir, name := host.Split(c.Path)
	if name != git.DotGit || c.IsDir() || c.Kind != merge.Added {
		return nil
	}
	pointer := strings.TrimSpace(string(textOf(c.Ours)))
	at := strings.LastIndex(pointer, "/worktrees/")
	if at < 0 {
		return nil
	}
	for _, repo := range s.Repos {
		tree := pointer[at+1:]
		place, err := s.Overlay.Find(host.Join(repo.Place.Path, tree))
		if err == nil && !place.Backed() && strings.HasSuffix(pointer[:at], "/"+repo.Place.Path) {
			return &Worktree{Path: dir, Repo: repo, Tree: tree, top: s.of[c.Parent]}
		}
	}
	return nil
}

// findWorktrees marks the changes that make up each added worktree.
func (s *Set) findWorktrees() {
	tops := map[string]*Worktree{}
	for _, c := range s.All {
		if worktree := s.worktreeAt(c); worktree != nil && worktree.Path != host.Top {
			s.Worktrees = append(s.Worktrees, worktree)
			tops[worktree.Path], tops[host.Join(worktree.Repo.Place.Path, worktree.Tree)] = worktree, worktree
		}
	}
	if len(tops) == 0 {
		return
	}
	for _, c := range s.All {
		// A change to a file of the owner's is never folded away.
		for at := c.Path; at != host.Top && c.Worktree == nil && c.Kind == merge.Added; at = host.Parent(at) {
			c.Worktree = tops[at]
		}
	}
}

// makesWorktree reports whether a new file is part of what links a new worktree to a repository of
// the owner's. Its HEAD and index can name objects that never land, which would break the owner's git gc.
func (s *Set) makesWorktree(c *Change) bool {
	if s.worktreeAt(c) != nil || c.Parent != nil && s.of[c.Parent].Blocked == newTree {
		return true
	}
	for _, repo := range s.Repos {
		if c.IsDir() && host.Parent(c.Path) == host.Join(repo.Place.Path, "worktrees") {
			return true
		}
	}
	return false
}

// IgnorerIn says what the git of an added worktree would ignore.
func (s *Set) IgnorerIn(work string) *Ignorer {
	outer := s.holder().Ignorer
	g := &Ignorer{view: outer.view, indexes: outer.indexes, excludes: outer.excludes, dirs: map[string]*ignoreDir{}}
	g.dirs[work] = g.withIgnoreFile(work, g.repoRules(work, git.Repo{}))
	return g
}
