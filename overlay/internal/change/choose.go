package change

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
)

// Paths are the paths that the owner named. None stands for all.
type Paths map[string]bool

// NewPaths cleans paths, and refuses those that lead outside.
func NewPaths(names []string) (Paths, error) {
	paths := Paths{}
	for _, name := range names {
		clean := path.Clean(name)
		if !filepath.IsLocal(name) || strings.Contains(name, "\x00") {
			return nil, problem.Usage("name paths inside the workspace", "%q is outside the workspace", name)
		}
		paths[clean] = true
	}
	return paths, nil
}

// PathSet returns a set that covers these paths, and no others even if there are none.
func PathSet(paths []string) Paths {
	set := Paths{"": true}
	for _, path := range paths {
		set[path] = true
	}
	return set
}

// Cover reports whether a path is, or lies below, one that was named.
func (p Paths) Cover(path string) bool { return len(p) == 0 || p.nearest(path) != "" }

func (p Paths) nearest(path string) string {
	for ; path != "" && !p[path]; path = host.Parent(path) {
		if path == host.Top {
			return ""
		}
	}
	return path
}

// Want reports whether either end of a change, or of the rename that it lies in, is covered.
func (p Paths) Want(c *merge.Change) bool {
	if p.Cover(c.Path) || p.Cover(c.Source) {
		return true
	}
	for dir := c.Parent; dir != nil; dir = dir.Parent {
		if dir.Kind == merge.Renamed && p.Cover(dir.Source) {
			return true
		}
	}
	return false
}

// Check refuses a path that names nothing, or only part of a renamed directory.
func (s *Set) Check(paths Paths) error {
	if len(paths) == 0 {
		return nil
	}
	known := map[string]bool{}
	for _, c := range s.Diff.Changes {
		for _, end := range []string{c.Path, c.Source} {
			for ; end != "" && end != host.Top && !known[end]; end = host.Parent(end) {
				known[end] = true
			}
		}
		if c.Kind != merge.Renamed || !c.IsDir() || paths.Want(c) {
			continue
		}
		for path := range paths {
			if host.Within(path, c.Path) || host.Within(path, c.Source) && !s.Shows(path) {
				return insideRename(&merge.PartOfMove{Path: path, Move: c})
			}
		}
	}
	for path := range paths {
		if !known[path] && !s.Shows(path) {
			return problem.Usage("`agentfs status` lists the changed paths",
				"there is no %q in the overlay or the workspace", path)
		}
	}
	return nil
}

func insideRename(part *merge.PartOfMove) error {
	return problem.Usage(fmt.Sprintf("name the whole folder, %q", part.Move.Path), "%v", part)
}

// Request says which changes to land.
type Request struct {
	Paths              Paths
	Ignored, Sensitive bool
	// History is set if the agent's git history lands too.
	History bool
}

// HoldsIgnored reports whether an ignored path was not asked for, by flag or by name.
// under is the topmost ignored folder that holds it, if any.
func (r *Request) HoldsIgnored(path, under string) bool {
	if r.Ignored || r.Paths[path] {
		return false
	}
	return under == "" || !host.Within(r.Paths.nearest(path), under)
}

func (r *Request) hold(c *Change) merge.Hold {
	// A new directory comes along with a file in it that is named.
	comesAlong := c.Kind == merge.Added && c.Children > 0
	asked := r.Sensitive || r.Paths[c.Path] || r.Paths[c.Source] || comesAlong || c.Worktree.isNamedIn(r.Paths)
	switch {
	case c.Blocked != "" || c.Sensitive && !asked || c.NeedsHistory && !r.History:
		return merge.Firm
	case c.Ignored && r.HoldsIgnored(c.Path, c.IgnoredUnder) && !r.Paths[c.Database]:
		return merge.Ignored
	}
	return merge.Free
}

// ToLand returns what a commit lands, and what else was asked for but is held.
func (s *Set) ToLand(r *Request) (land merge.Choice, held []*Change, err error) {
	if err := s.Check(r.Paths); err != nil {
		return nil, nil, err
	}
	land, err = s.Diff.ToLand(r.Paths.Want, func(c *merge.Change) merge.Hold { return r.hold(s.of[c]) })
	if part, ok := errors.AsType[*merge.PartOfMove](err); ok {
		return nil, nil, insideRename(part)
	}
	for _, c := range s.All {
		if !land[c.Change] && !c.Implied() && r.Paths.Want(c.Change) {
			held = append(held, c)
		}
	}
	return land, held, err
}
