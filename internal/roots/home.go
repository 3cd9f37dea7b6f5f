package roots

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

// IsDotPath reports whether a path of a private root is, or lies in, one of home's top-level dot entries.
// Any private root but home is what such an entry links to.
func (r *Root) IsDotPath(path string) bool {
	return r.Slug != config.HomeSlug || path != "." && strings.HasPrefix(path, ".")
}

// HomeGuard judges the changes of a private root for one commit.
type HomeGuard struct {
	set       *Set
	root      *Root
	config    string   // the owner's file
	obeyed    []string // real paths whose files the host runs or reads as settings
	sensitive bool     // the owner has passed --sensitive
	projects  map[string]project
}

// project is a folder of home. Unless it has a repository or a policy file, both fields are nil.
type project struct {
	rules *policy.Policy
	fault error
}

// NewHomeGuard takes the folders on the owner's PATH, to which it adds the daemon's.
func NewHomeGuard(set *Set, r *Root, configFile string, searchPath []string, sensitive bool) *HomeGuard {
	g := &HomeGuard{set: set, root: r, config: configFile, sensitive: sensitive, projects: map[string]project{}}
	// Most systems put ~/bin on PATH once it exists, and dot files are often links into a plain folder.
	named := slices.Concat(searchPath, filepath.SplitList(os.Getenv("PATH")), []string{r.Path + "/bin"})
	for _, pattern := range []string{".*", ".*/*", ".config/*/*", ".local/bin/*", "bin/*"} {
		found, _ := fs.Glob(os.DirFS(r.Path), pattern) // the patterns are sound
		for _, path := range found {
			named = append(named, filepath.Join(r.Path, path))
		}
	}
	for _, path := range named {
		if filepath.IsAbs(path) {
			links, end := layout.Follow(path)
			g.obeyed = append(append(g.obeyed, links...), end)
		}
	}
	g.obeyed = slices.DeleteFunc(g.obeyed, func(path string) bool {
		inside, within := layout.Within(r.Path, path)
		return !within || inside == "." || r.IsDotPath(inside)
	})
	return g
}

// NeedsSensitive reports whether a path lands only with --sensitive, which the owner has not passed.
func (g *HomeGuard) NeedsSensitive(path string) bool {
	inObeyed := func(dir string) bool { return layout.Holds(dir, filepath.Join(g.root.Path, path)) }
	return !g.sensitive && (g.root.IsDotPath(path) || slices.ContainsFunc(g.obeyed, inObeyed))
}

// Withhold is for overlay.CommitOptions.
func (g *HomeGuard) Withhold(c overlay.Change) string {
	// A link or a moved folder brings along all that is below it.
	carries := c.Type == "symlink" || c.Type == "dir" && c.From != ""
	for _, path := range []string{c.Path, cmp.Or(c.From, c.Path)} {
		full := filepath.Join(g.root.Path, path)
		below := func(inner string) bool { return carries && layout.Holds(full, inner) }
		if links, file := layout.Follow(g.config); file == full || below(file) || slices.Contains(links, full) {
			return "it would change agentfs's own config"
		}
		if outer, _ := g.set.Around(full); outer != nil && outer != g.root {
			return "it lands only with " + outer.Path
		}
		if g.NeedsSensitive(path) || !g.sensitive && slices.ContainsFunc(g.obeyed, below) {
			return "in home, dot paths and folders on PATH need --sensitive"
		}
	}
	switch {
	case c.Kind == "deleted":
		return g.denied(c.Path, c.Type == "dir", policy.Delete)
	case c.From != "":
		return cmp.Or(g.denied(c.Path, c.Type == "dir", policy.Write), g.deniedMove(c.From, c.Path))
	}
	return g.denied(c.Path, c.Type == "dir", policy.Write)
}

// deniedMove asks for both ends of everything that a rename takes along.
func (g *HomeGuard) deniedMove(from, to string) (why string) {
	top := filepath.Join(g.root.Path, from)
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			rest := path[len(top):]
			why = cmp.Or(g.denied(from+rest, entry.IsDir(), policy.Write), g.denied(to+rest, entry.IsDir(), policy.Write))
		}
		if why != "" {
			return fs.SkipAll
		}
		return nil
	})
	return why
}

// denied asks the policy of each project that holds a path. Nobody has approved what a rule asks for.
func (g *HomeGuard) denied(path string, isDir bool, right policy.Rights) string {
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		p, inside := g.projectAt(dir), path[len(dir)+1:]
		allow, _ := p.rules.Rights(inside, isDir)
		masked, _ := p.rules.Masked(inside)
		switch {
		case p.fault != nil:
			return fmt.Sprintf("the policy of ~/%s is wrong: %v", dir, p.fault)
		case p.rules.Hidden(inside, isDir):
			return fmt.Sprintf("~/%s forbids it by %s", dir, p.rules.Why(inside, isDir, 0))
		case masked != nil && !isDir:
			return fmt.Sprintf("in ~/%s it never lands, by %s", dir, masked)
		case allow&right == 0:
			return fmt.Sprintf("~/%s denies %s by %s", dir, right, p.rules.Why(inside, isDir, right))
		}
	}
	return ""
}

func (g *HomeGuard) projectAt(dir string) project {
	p, known := g.projects[dir]
	if known {
		return p
	}
	full := filepath.Join(g.root.Path, dir)
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(full, name))
		return err == nil
	}
	if has(".git") || has(policy.WorkspaceFile) {
		own, errOwn := config.WorkspacePolicy(full)
		owners, errOwners := config.Load(g.config, full)
		if p.fault = cmp.Or(errOwn, errOwners); p.fault == nil {
			p.rules = policy.New(own, owners.Policy, owners.Masks)
		}
	}
	g.projects[dir] = p
	return p
}
