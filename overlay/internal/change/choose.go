package change

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
)

// Paths are the paths that the owner named. None stands for all.
type Paths map[string]bool

// NewPaths cleans paths, and refuses those that lead outside.
func NewPaths(names []string) (Paths, error) {
	paths := Paths{}
	for _, name := range names {
		clean := path.Clean(name)
		if name == "" || path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../") || strings.Contains(name, "\x00") {
			return nil, problem.Usage("name paths inside the workspace", "%q is outside the workspace", name)
		}
		paths[clean] = true
	}
	return paths, nil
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
func (p Paths) Want(c *Change) bool {
	if p.Cover(c.Path) || p.Cover(c.Source) {
		return true
	}
	for dir := c.Parent; dir != nil; dir = dir.Parent {
		if p.Cover(dir.Source) {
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
	for _, c := range s.All {
		for _, end := range []string{c.Path, c.Source} {
			for ; end != "" && end != host.Top && !known[end]; end = host.Parent(end) {
				known[end] = true
			}
		}
		if c.Kind != Renamed || !c.IsDir() || paths.Want(c) {
			continue
		}
		for path := range paths {
			if host.Within(path, c.Path) || host.Within(path, c.Source) && !s.Shows(path) {
				return insideRename(path, c)
			}
		}
	}
	for path := range paths {
		if !known[path] && !s.Shows(path) {
			return problem.Usage("`agentfs status` lists the changed paths", "there is no %q in the overlay or the workspace", path)
		}
	}
	return nil
}

// Shows reports whether the view has a file at a path.
func (s *Set) Shows(path string) bool {
	_, err := s.View.Find(path)
	return err == nil
}

func insideRename(path string, rename *Change) error {
	return problem.Usage(fmt.Sprintf("name the whole folder, %q", rename.Path),
		"%q needs the rename of %q to %q", path, rename.Source, rename.Path)
}

// Choice is a set of changes.
type Choice map[*Change]bool

// Of lists those of a set's changes that are chosen, in order.
func (ch Choice) Of(s *Set) []*Change {
	return slices.DeleteFunc(slices.Clone(s.All), func(c *Change) bool { return !ch[c] })
}

// Request says which changes to land.
type Request struct {
	Paths              Paths
	Ignored, Sensitive bool
}

// HoldsIgnored reports whether a change is ignored, and was not asked for by flag or by name.
func (r *Request) HoldsIgnored(c *Change) bool {
	if !c.Ignored || r.Ignored || r.Paths[c.Path] {
		return false
	}
	return c.IgnoredUnder == "" || !host.Within(r.Paths.nearest(c.Path), c.IgnoredUnder)
}

func (r *Request) holdsSensitive(c *Change) bool {
	// A new directory comes along with a file in it that is named.
	return c.Sensitive && !r.Sensitive && !r.Paths[c.Path] && !r.Paths[c.Source] && (c.Kind != Added || c.children == 0)
}

// ToLand returns what a commit lands, and what else was asked for but is held. It leaves out the dropped.
func (s *Set) ToLand(r *Request, dropped Choice) (land Choice, held []*Change, err error) {
	stuck, dependents := Choice{}, map[*Change][]*Change{}
	for _, c := range s.All {
		for _, needed := range c.prerequisites() {
			dependents[needed] = append(dependents[needed], c)
		}
	}
	var stick func(*Change)
	stick = func(c *Change) {
		if !stuck[c] {
			stuck[c] = true
			for _, dependent := range dependents[c] {
				stick(dependent)
			}
		}
	}
	for _, c := range s.All {
		comesAlong := c.Kind == Added && c.IsDir()
		if !c.Void && (dropped[c] || c.Blocked != "" || r.holdsSensitive(c) || r.HoldsIgnored(c) && !comesAlong) {
			stick(c)
		}
	}
	land = Choice{}
	var take func(*Change)
	take = func(c *Change) {
		if land[c] || stuck[c] {
			return
		}
		land[c] = true
		if dir := c.Parent; dir != nil && dir.Kind == Renamed && !r.Paths.Want(dir) && !c.Void {
			err = insideRename(c.Path, dir)
		}
		for _, other := range slices.Concat(c.prerequisites(), c.tied) {
			take(other)
		}
	}
	for _, c := range s.All {
		if r.Paths.Want(c) && !c.Void && !r.HoldsIgnored(c) && (c.Kind != Added || c.children == 0) {
			take(c)
		}
	}
	// A deleted directory goes with the last thing in it.
	for _, c := range slices.Backward(s.All) {
		if c.Kind == Deleted && c.children > 0 && c.Conflict == "" && !slices.ContainsFunc(c.needs, func(n *Change) bool { return !land[n] }) {
			take(c)
		}
	}
	for _, c := range s.All {
		if c.Void && (c.Parent == nil || land[c.Parent] || c.Parent.Kind == Renamed) {
			land[c] = true
		} else if !land[c] && !dropped[c] && !c.Implied() && r.Paths.Want(c) {
			held = append(held, c)
		}
	}
	return land, held, err
}

func (c *Change) prerequisites() []*Change {
	if c.Parent == nil || c.Void {
		return c.needs
	}
	return append(c.needs[:len(c.needs):len(c.needs)], c.Parent)
}

// ToDrop returns some changes, and all that cannot stay without them.
func (s *Set) ToDrop(seeds []*Change) Choice {
	drop, with := Choice{}, map[*Change][]*Change{}
	for _, c := range s.All {
		// What lies in a directory goes with it. What comes back needs its name, and its directory.
		if c.Parent != nil {
			with[c.Parent] = append(with[c.Parent], c)
		}
		for _, needed := range c.needs {
			with[needed] = append(with[needed], c)
		}
		for dir := c.Source; c.Kind == Renamed && dir != host.Top; {
			if dir = host.Parent(dir); s.bySource[dir] != nil && s.bySource[dir].Kind == Renamed {
				with[s.bySource[dir]] = append(with[s.bySource[dir]], c)
			}
		}
	}
	var take func(*Change)
	take = func(c *Change) {
		if drop[c] {
			return
		}
		drop[c] = true
		for _, other := range slices.Concat(with[c], c.tied) {
			take(other)
		}
	}
	for _, c := range seeds {
		take(c)
	}
	// A directory that was made only for what is dropped goes too.
	left := map[*Change]int{}
	for _, c := range slices.Backward(s.All) {
		if c.Kind == Added && c.children > 0 && left[c] == 0 {
			take(c)
		}
		if !drop[c] {
			left[c.Parent]++
		}
	}
	return drop
}
