package change

import (
	"path/filepath"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// ignoreFileMax is the size of the largest ignore file that is obeyed.
const ignoreFileMax = 4 << 20

// Ignorer says what git would ignore, going by the ignore files of the view.
// It remembers each directory, and so is for one piece of work.
type Ignorer struct {
	view     *view.View
	indexes  *git.Indexes
	excludes string
	// obeyed gathers that of git.Settings, for each repository met so far.
	obeyed []string
	dirs   map[string]*ignoreDir
}

type ignoreDir struct {
	repo  *ignoreRepo
	rules *policy.Ignore
	// under is the topmost ignored directory at or above this one, or empty.
	under string
	inGit bool
}

type ignoreRepo struct {
	// A path of the view is one of the repository with top cut off and prefix put on.
	top, prefix string
	owners      *git.Index
	// loadOwn returns the agent's index. It is called at most once.
	loadOwn func() *git.Index
	own     *git.Index
}

func (r *ignoreRepo) name(path string) string {
	if r.top != host.Top {
		return strings.TrimPrefix(path[len(r.top):], "/")
	}
	return strings.TrimSuffix(r.prefix+view.PolicyPath(path), "/")
}

func (r *ignoreRepo) tracks(path string) bool {
	if r.loadOwn != nil {
		r.own, r.loadOwn = r.loadOwn(), nil
	}
	return r.owners.Has(r.name(path)) || r.own.Has(r.name(path))
}

// NewIgnorer reads the rules that hold at the top of the workspace.
func NewIgnorer(v *view.View, indexes *git.Indexes) *Ignorer {
	g := &Ignorer{view: v, indexes: indexes, dirs: map[string]*ignoreDir{}}
	workspace := v.Host.Abs(host.Top)
	repo, found := git.Find(workspace)
	top := &ignoreDir{repo: &ignoreRepo{top: host.Top}}
	if found {
		settings := repo.Settings()
		g.excludes, g.obeyed = settings.Excludes, settings.Obeyed
		top = g.repoRules(host.Top, repo)
	}
	if above := repo.Rel(workspace); found && above != "" {
		// The workspace is a folder of a larger repository.
		top.repo.prefix = above + "/"
		dir := ""
		for name := range strings.SplitSeq(above, "/") {
			rules, _ := git.ReadReal(filepath.Join(repo.Work, dir, ".gitignore"))
			top.rules, dir = top.rules.With(dir, rules), filepath.Join(dir, name)
			if top.rules.Match(dir, true) {
				// That repository has no say in a folder that it ignores.
				top = &ignoreDir{repo: &ignoreRepo{top: host.Top}}
				break
			}
		}
	}
	g.dirs[host.Top] = g.withIgnoreFile(host.Top, top)
	return g
}

func (g *Ignorer) repoRules(path string, owners git.Repo) *ignoreDir {
	dir := &ignoreDir{repo: &ignoreRepo{top: path}}
	gitDir := host.Join(path, git.DotGit)
	read := func(name string) ([]byte, error) { return g.view.ReadFile(gitDir+"/"+name, git.FileMax) }
	dir.repo.loadOwn = func() *git.Index {
		if place, err := g.view.Find(gitDir + "/index"); err != nil || place.Backed() && place.Origin == place.Path {
			return nil
		}
		index, _ := git.ReadIndex(read)
		return index
	}
	global, _ := git.ReadReal(g.excludes)
	local, err := read("info/exclude")
	if owners.Dir != "" {
		if dir.repo.owners = g.indexes.Of(owners); err != nil {
			local, _ = owners.Read("info/exclude")
		}
	}
	dir.rules = dir.rules.With("", global).With("", local)
	return dir
}

func (g *Ignorer) withIgnoreFile(path string, dir *ignoreDir) *ignoreDir {
	file := host.Join(path, ".gitignore")
	rules, err := g.view.ReadFile(file, ignoreFileMax)
	if err != nil && g.view.Tables.Base(path) != nil {
		// It went with its directory.
		st, _ := g.view.Host.Stat(file)
		rules, err = g.view.Read(Real(file, st), ignoreFileMax)
	}
	if err == nil {
		dir.rules = dir.rules.With(dir.repo.name(path), rules)
	}
	return dir
}

func (g *Ignorer) dir(path string) *ignoreDir {
	if dir := g.dirs[path]; dir != nil {
		return dir
	}
	parent, name := host.Split(path)
	dir := new(*g.dir(parent))
	switch {
	case dir.under != "" || dir.inGit:
	case name == git.DotGit:
		dir.inGit = true
	case dir.rules.Match(dir.repo.name(path), true):
		dir.under = path
	default:
		if _, err := g.view.Find(path + "/.git"); err == nil {
			owners, _ := git.Find(g.view.Host.Abs(path))
			if owners.Work != g.view.Host.Abs(path) {
				owners = git.Repo{}
			} else {
				g.obeyed = append(g.obeyed, owners.Settings().Obeyed...)
			}
			dir = g.repoRules(path, owners)
		}
		g.withIgnoreFile(path, dir)
	}
	g.dirs[path] = dir
	return dir
}

// Match reports whether a path is ignored and untracked, and the topmost ignored directory that it is or lies in.
func (g *Ignorer) Match(path string, isDir bool) (ignored bool, under string) {
	if path == host.Top {
		return false, ""
	}
	parent := g.dir(host.Parent(path))
	if under = parent.under; isDir {
		under = g.dir(path).under
	}
	ignored = under != "" || !isDir && !parent.inGit && parent.rules.Match(parent.repo.name(path), false)
	if !ignored || parent.repo.tracks(path) {
		return false, ""
	}
	return true, under
}

func (g *Ignorer) ignores(path string, dir bool) bool {
	ignored, _ := g.Match(path, dir)
	return ignored
}
