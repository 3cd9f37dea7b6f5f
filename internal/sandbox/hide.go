package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/state"
)

// ownFolders are where agentfs keeps things, besides the state in use.
var ownFolders = [...]string{
	"${XDG_CONFIG_HOME:-~/.config}/agentfs", "${XDG_STATE_HOME:-~/.local/state}/agentfs",
	"${XDG_CACHE_HOME:-~/.cache}/agentfs", "$XDG_RUNTIME_DIR/agentfs",
}

// hide settles which paths the command must not see. The daemon hides those
// that lie in a view, and the jail masks the rest.
func (p *plan) hide(Options) error {
	mounts, err := jail.ReadMountTable()
	if err != nil {
		return err
	}
	homes := p.homes()
	p.keepLogins()
	p.request.Reveal = slices.Concat(p.request.Keep, p.realPaths(expandAll(slices.Concat(p.profile.Reveal, p.config.Sandbox.Reveal))))
	shown := slices.Concat(p.request.Reveal, p.request.AllowWrite, p.roots())

	// In the workspace, policy alone decides: it may be the repository of the owner's dotfiles.
	hidden := slices.DeleteFunc(p.realPaths(p.credentials(homes)), func(path string) bool { return holds(p.at.Workspace, path) })
	hidden = Except(append(hidden, p.realPaths(expandAll(p.config.Sandbox.Hide))...), shown)
	own := append(p.realPaths(everyPlace(ownFolders[:], homes)), p.at.State)
	for _, dir := range own {
		if err := p.guardOwn(dir); err != nil {
			return err
		}
	}
	hidden = append(hidden, own...)

	var others []string
	for _, path := range slices.Concat(hidden, p.roots()) {
		others = append(others, mounts.Aliases(path, path != p.request.Home)...)
	}
	for _, path := range append(others, mounts.Foreign()...) {
		inHidden := slices.ContainsFunc(hidden, func(dir string) bool { return holds(dir, path) })
		if !inHidden && !holds(p.at.Workspace, path) && !slices.ContainsFunc(shown, func(s string) bool { return holds(path, s) }) {
			hidden = append(hidden, path)
		}
	}
	slices.Sort(hidden)
	p.spec.Hide = slices.Compact(hidden)
	// The daemon has no use for those outside the roots.
	p.request.Hide = slices.DeleteFunc(slices.Clone(p.spec.Hide), func(path string) bool {
		return !slices.ContainsFunc(p.roots(), func(root string) bool { return holds(root, path) })
	})
	for _, dir := range p.request.Native {
		if slices.ContainsFunc(p.spec.Hide, func(path string) bool { return holds(path, dir) }) {
			return invalid("name a folder that a build fills", "--native: %s is hidden from the sandbox", dir)
		}
	}
	return nil
}

// keepLogins lists the profile's login files. Only those in home can be kept.
func (p *plan) keepLogins() {
	p.request.Keep, p.request.Refuse = p.realPaths(expandAll(p.profile.Keep)), p.profile.Refuse
	for _, path := range p.request.Keep {
		if _, err := os.Stat(path); err == nil && !p.canWrite(path) {
			p.warnings = append(p.warnings, "the login "+path+" is outside your home, so the agent cannot refresh it; --allow-write its folder to let it")
		}
	}
}

// guardOwn sees to it that one of agentfs's own folders can be masked.
func (p *plan) guardOwn(dir string) error {
	for _, inner := range slices.Concat(p.roots(), p.request.AllowWrite) {
		if holds(dir, inner) {
			return invalid("an agent that could write there could change its own policy", "%s is in agentfs's own folder %s", inner, dir)
		}
	}
	// What is not there cannot be masked, and the command could make it.
	if slices.ContainsFunc(p.request.AllowWrite, func(outer string) bool { return holds(outer, dir) }) {
		return os.MkdirAll(dir, 0o700)
	}
	return nil
}

// canWrite reports whether a real path lies where the command can write.
func (p *plan) canWrite(path string) bool {
	return slices.ContainsFunc(slices.Concat(p.roots(), p.request.AllowWrite), func(dir string) bool { return holds(dir, path) })
}

// expandAll leaves out a path that needs a variable which is not set.
func expandAll(templates []string) (paths []string) {
	for _, template := range templates {
		if path := config.Expand(template); filepath.IsAbs(path) {
			paths = append(paths, filepath.Clean(path))
		}
	}
	return paths
}

// realPaths follows symlinks. A path that is not there is kept only if it would
// appear in a writable place; it is resolved as far as it goes.
func (p *plan) realPaths(paths []string) (resolved []string) {
	parents := map[string]string{} // many share one
	for _, path := range paths {
		dir, name := filepath.Split(path)
		if _, known := parents[dir]; !known {
			parents[dir], _ = state.Resolve(dir)
		}
		path = filepath.Join(parents[dir], name)
		info, err := os.Lstat(path)
		if err == nil && info.Mode().Type() == os.ModeSymlink {
			path, _ = state.Resolve(path)
		}
		// A history that is linked to /dev/null must not hide that.
		if (err == nil || p.canWrite(path)) && !strings.HasPrefix(path, "/dev/") {
			resolved = append(resolved, path)
		}
	}
	return resolved
}

// Except takes the shown paths out of the hidden ones. A hidden folder with
// something shown inside gives way to its other entries.
func Except(hidden, shown []string) (left []string) {
	for _, path := range hidden {
		switch {
		case slices.Contains(shown, path):
		case slices.ContainsFunc(shown, func(inner string) bool { return holds(path, inner) }):
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				left = append(left, Except([]string{filepath.Join(path, entry.Name())}, shown)...)
			}
		default:
			left = append(left, path)
		}
	}
	return left
}
