package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
)

// locate makes real, absolute paths of a config's list, whose relative paths
// start at the workspace, and of a flag's, whose paths start where the user stands.
func (p *plan) locate(configured, flagged []string) (paths []string, err error) {
	for i, path := range slices.Concat(configured, flagged) {
		base := p.spec.Dirs[0]
		if path == "" {
			return nil, problem.Usage("name a folder; is a variable unset?", "the folder of --allow-write or --native is empty")
		} else if i < len(configured) {
			path, base = p.expand(path), p.at.Workspace
		}
		path = absolute(path, base, p.environ["HOME"])
		resolved, err := layout.Resolve(path)
		if err != nil {
			return nil, err
		}
		// The link may be a stranger's, or the agent's.
		if holds(p.at.Workspace, filepath.Clean(path)) && !holds(p.at.Workspace, resolved) {
			return nil, problem.Usage("if you mean that folder, name it", "%s is a link that leaves the workspace, to %s", path, resolved)
		}
		paths = append(paths, resolved)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

func (p *plan) allowWrites(options Options) (err error) {
	if p.request.AllowWrite, err = p.locate(p.config.Sandbox.AllowWrite, options.AllowWrite); err != nil {
		return err
	}
	for _, dir := range p.request.AllowWrite {
		kernels := anyHolds([]string{"/dev", "/proc", "/sys"}, dir)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return problem.Usage("make the folder first", "--allow-write: %s is not a folder", dir)
		} else if kernels || holds(dir, insideBin) || slices.Contains(p.roots(), dir) {
			return problem.Usage("name a folder inside it, or beside it", "--allow-write: %s cannot be written through", dir)
		}
		p.bind(jail.Direct, Folder{dir, dir})
	}
	return nil
}

func (p *plan) placeNative(options Options) (err error) {
	if p.request.Native, err = p.locate(p.config.Sandbox.Native, options.Native); err != nil {
		return err
	}
	const hint = "name a folder that a build fills, such as node_modules, target or ~/.cache/go-build"
	for _, dir := range p.request.Native {
		inside := func(outer string) bool { return outer != dir && holds(outer, dir) }
		switch info, err := os.Stat(dir); {
		case !slices.ContainsFunc(p.roots(), inside):
			return problem.Usage(hint, "--native: %s is not inside the workspace, your home or another root", dir)
		case slices.ContainsFunc(p.roots(), func(root string) bool { return holds(dir, root) }) || strings.Contains(dir+"/", "/.git/"):
			return problem.Usage(hint, "--native: %s holds files that must stay in the view", dir)
		case err == nil && !info.IsDir():
			return problem.Usage(hint, "--native: %s is not a folder", dir)
		case err == nil && holds(p.at.Workspace, dir) && p.tracksFilesIn(dir):
			return problem.Usage(hint, "--native: git tracks files in %s, and the agent would find them deleted", dir)
		case slices.ContainsFunc(p.request.Native, inside) || overlapsAny(p.request.AllowWrite, dir):
			return problem.Usage("leave out one of them", "--native: %s overlaps another --native or --allow-write folder", dir)
		}
	}
	return nil
}

// tracksFilesIn overlooks the dotfile that keeps an empty build folder in a repository.
func (p *plan) tracksFilesIn(dir string) bool {
	names, _ := p.listFiles("--", ":(literal)"+dir) // it fails where there is no repository
	return slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(filepath.Base(name), ".") })
}
