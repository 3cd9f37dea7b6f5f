package roots

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// maxAliases bounds what commands can make a root remember.
const maxAliases = 16

// Paths returns the absolute paths that name the root.
func (r *Root) Paths() []string {
	paths := []string{r.Path}
	if dir := r.Mountpoint(); dir != "" {
		paths = append(paths, dir)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return append(paths, r.aliases...)
}

// AddAlias notes a path if it does lead to the root. A command that stands in the view sends a
// path there, which the daemon must not touch.
func (r *Root) AddAlias(alias string) {
	paths := r.Paths()
	known := slices.ContainsFunc(paths, func(dir string) bool { return layout.Holds(dir, alias) })
	if known || len(paths) > maxAliases {
		return
	}
	if target, err := layout.Resolve(alias); err == nil && target == r.Path {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.aliases = append(r.aliases, alias)
	}
}

// Relative returns a path as the engine takes it, and whether it lies in the root.
func (r *Root) Relative(given string) (string, bool) {
	clean := path.Clean(given)
	if !path.IsAbs(clean) {
		return clean, given != "" && clean != ".." && !strings.HasPrefix(clean, "../")
	}
	tops := r.Paths()
	if r.Slug != "" {
		tops = append(tops, "/"+r.Slug)
	}
	for _, top := range tops {
		if inside, ok := layout.Within(top, clean); ok {
			return inside, true
		}
	}
	return "", false
}

// Find returns the root with a slug. Only the owner may know of a private one.
func (s *Set) Find(slug string, owner bool) (*Root, error) {
	hint := "a [[root]] in the owner's config adds one"
	var slugs []string
	for _, r := range s.All() {
		if r.Kind == Private && !owner {
			continue
		}
		if r.Slug == slug {
			return r, nil
		}
		if r.Slug != "" {
			slugs = append(slugs, r.Slug)
			hint = "the roots are: " + strings.Join(slugs, ", ")
		}
	}
	return nil, problem.Usage(hint, "the overlay has no root %q", slug)
}

// Resolve returns the chosen root, and the chosen paths as the engine takes them.
func (s *Set) Resolve(selection ctl.Selection, owner bool) (*Root, []string, error) {
	r, err := s.Find(selection.Root, owner)
	if err != nil {
		return nil, nil, err
	}
	var paths []string
	for _, given := range selection.RawPaths() {
		inside, ok := r.Relative(given)
		if !ok {
			return nil, nil, problem.Usage(s.hintOutside(given), "%q is outside %s", given, r.Path)
		}
		paths = append(paths, inside)
	}
	if r.Slug == config.HomeSlug && r.Kind == Private {
		return s.pastLinks(r, paths)
	}
	return r, paths, nil
}

// pastLinks follows paths of home into the root that a dot entry links to, as ~/.claude may.
func (s *Set) pastLinks(home *Root, paths []string) (*Root, []string, error) {
	var chosen *Root
	var inner []string
	for _, given := range paths {
		r, inside := s.pastLink(home, given)
		if chosen != nil && r != chosen {
			return nil, nil, problem.Usage("name each in a command of its own", "%q and %q are in different roots", paths[0], given)
		}
		chosen, inner = r, append(inner, inside)
	}
	return cmp.Or(chosen, home), inner, nil
}

func (s *Set) pastLink(home *Root, given string) (*Root, string) {
	for dir := given; home.IsDotPath(dir); dir = path.Dir(dir) {
		// The agent may have replaced the link, which is a change of home's.
		if _, err := home.Files(0).ReadlinkIfPossible(dir); err != nil {
			continue
		}
		_, target := layout.Follow(path.Join(home.Path, dir))
		for _, r := range s.OfKind(Private) {
			if r != home && r.Path == target {
				return r, path.Join(".", given[len(dir):])
			}
		}
	}
	return home, given
}

func (s *Set) hintOutside(given string) string {
	for _, other := range s.OfKind(Extra) {
		if _, ok := other.Relative(given); ok {
			return "it is in another root: pass --root " + other.Slug
		}
	}
	return "paths are relative to the current folder, or to the top of a --root"
}

// Around returns the innermost root that a real path is strictly inside, or nil, and the path in it.
func (s *Set) Around(path string) (outer *Root, inside string) {
	for _, r := range s.All() {
		rest, within := layout.Within(r.Path, path)
		innermost := outer == nil || len(r.Path) > len(outer.Path)
		if within && rest != "." && innermost {
			outer, inside = r, rest
		}
	}
	return outer, inside
}

// CheckOutside refuses a path at which the daemon would make something in a real folder that
// only commit may write to, or in its own mount.
func (s *Set) CheckOutside(what, name string) error {
	for _, r := range s.All() {
		for _, top := range r.Paths() {
			isHome := r.Kind == Private && top == r.Path
			if !isHome && layout.Holds(top, path.Clean(name)) {
				const fix = "choose a path outside the workspace and its view"
				return problem.Usage(fix, "%s %s is inside %s", what, name, top)
			}
		}
	}
	return nil
}

// PatternsIn returns patterns that match exactly those of the paths that lie in dir.
func PatternsIn(dir string, paths []string) (patterns []string) {
	for _, path := range paths {
		inside, ok := layout.Within(dir, path)
		if !ok || inside == "." {
			continue
		}
		pattern := []byte{'/'}
		for _, c := range []byte(inside) {
			if c < ' ' {
				c = '?' // a pattern cannot hold it
			} else if strings.IndexByte(`\*?[{ `, c) >= 0 {
				pattern = append(pattern, '\\')
			}
			pattern = append(pattern, c)
		}
		patterns = append(patterns, string(pattern))
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}
