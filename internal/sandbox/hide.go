package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
)

// ownFolders are where agentfs keeps things, besides the state in use.
var ownFolders = [...]string{
	"${XDG_CONFIG_HOME:-~/.config}/agentfs", "${XDG_STATE_HOME:-~/.local/state}/agentfs",
	"${XDG_CACHE_HOME:-~/.cache}/agentfs", "$XDG_RUNTIME_DIR/agentfs",
}

// ownPlaces returns the real paths of ownFolders for these homes, and the state in use.
func (p *plan) ownPlaces(homes []string) []string {
	return append(p.realPaths(p.everyPlace(ownFolders[:], homes)), p.at.State)
}

// hide settles which paths the command must not see. The daemon hides those
// that lie in a view, and the jail masks the rest.
func (p *plan) hide(options Options) error {
	mounts, err := jail.ReadMountTable()
	if err != nil {
		return err
	}
	homes := p.homes()
	p.otherHomes = homes[1:]
	p.listProfileFiles()
	wanted, pointed := p.pointedAt(slices.Concat(options.Env, p.config.Sandbox.Env, p.profile.Env, p.switchedOn()))
	credentials := p.realPaths(append(p.credentials(homes), pointed...))
	configured := p.realPaths(p.expandAll(p.config.Sandbox.Hide))
	wanted = append(wanted, p.toReveal(slices.Concat(credentials, configured))...)
	p.request.Reveal = p.realPaths(append(p.expandAll(slices.Concat(p.profile.Keep, p.profile.Reveal, p.config.Sandbox.Reveal)), wanted...))
	shown := slices.Concat(p.request.Reveal, p.request.AllowWrite, p.roots())

	// In the workspace, policy alone decides: it may be the repository of the owner's dotfiles.
	inWorkspace := func(path string) bool { return holds(p.at.Workspace, path) }
	hidden := slices.DeleteFunc(credentials, inWorkspace)
	hidden = slices.Concat(hidden, p.redactMixed(homes, shown), p.maskLinked(shown))
	hidden = Except(append(hidden, configured...), shown)
	p.noteHidden(hidden)
	if err := p.concealInWorkspace(); err != nil {
		return err
	}
	hidden = append(hidden, Except(p.veilAgents(homes, slices.Concat(p.request.Reveal, p.request.AllowWrite, p.readable)), shown)...)
	policies := rules.ClientPolicies(p.at.Place)
	own := slices.Concat(p.ownPlaces(homes), p.configPlaces(), p.realPaths(policies))
	if err := p.guardConfigLinks(own, policies); err != nil {
		return err
	}
	for _, dir := range own {
		if err := p.guardOwn(dir); err != nil {
			return err
		}
	}
	values, err := p.secretFiles()
	if err != nil {
		return err
	}
	hidden = slices.Concat(hidden, own, values)

	var others []string
	for _, path := range slices.Concat(hidden, p.roots()) {
		others = append(others, mounts.Aliases(path, !slices.Contains(p.request.Homes(), path))...)
	}
	for _, path := range append(slices.DeleteFunc(others, inWorkspace), mounts.Foreign()...) {
		if !anyHolds(hidden, path) && !slices.ContainsFunc(shown, func(s string) bool { return holds(path, s) }) {
			hidden = append(hidden, path)
		}
	}
	slices.Sort(hidden)
	p.spec.Hide = slices.Compact(hidden)
	// The daemon has no use for those outside the roots.
	p.request.Hide = slices.DeleteFunc(slices.Clone(p.spec.Hide), func(path string) bool { return !anyHolds(p.roots(), path) })
	for _, dir := range p.request.Native {
		if anyHolds(p.spec.Hide, dir) {
			return problem.Usage("name a folder that a build fills", "--native: %s is hidden from the sandbox", dir)
		}
	}
	return nil
}

// noteHidden names those of the paths that exist. Nobody misses the system's own secrets.
func (p *plan) noteHidden(paths []string) {
	system := strings.Fields(systemSecrets)
	for _, path := range paths {
		if p.links.follow(path).exists && !slices.Contains(system, path) {
			p.notePath(noticeHidden, path)
		}
	}
}

// guardOwn sees to it that one of agentfs's own folders, or the config's file, can be masked.
func (p *plan) guardOwn(dir string) error {
	for _, inner := range slices.Concat(p.roots(), p.request.AllowWrite) {
		if holds(dir, inner) {
			return problem.Usage("an agent that could write there could change its own policy", "%s is in agentfs's own folder %s", inner, dir)
		}
	}
	// What is not there cannot be masked, and the command could make it.
	if _, err := os.Lstat(dir); err != nil && anyHolds(p.request.AllowWrite, dir) {
		return os.MkdirAll(dir, 0o700)
	}
	return nil
}

// canWrite reports whether a real path lies where the command can write.
func (p *plan) canWrite(path string) bool {
	return anyHolds(p.roots(), path) || anyHolds(p.request.AllowWrite, path)
}

// expand puts the caller's variables into a path of the config.
func (p *plan) expand(template string) string {
	return config.ExpandIn(template, func(name string) string { return p.environ[name] })
}

// expandAll leaves out a path that needs a variable which is not set.
func (p *plan) expandAll(templates []string) (paths []string) {
	for _, template := range templates {
		if path := p.expand(template); filepath.IsAbs(path) {
			paths = append(paths, matches(filepath.Clean(path))...)
		}
	}
	return paths
}

// matches returns the path itself, unless its last name is a pattern.
func matches(path string) (paths []string) {
	dir, pattern := filepath.Split(path)
	if !strings.ContainsAny(pattern, "*?") {
		return []string{path}
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if matched, _ := filepath.Match(pattern, entry.Name()); matched || entry.Name() == pattern {
			paths = append(paths, dir+entry.Name())
		}
	}
	return paths
}

// realPaths follows symlinks. A path that is not there is kept only if it would
// appear in a writable place; it is resolved as far as it goes.
func (p *plan) realPaths(paths []string) (resolved []string) {
	for _, path := range paths {
		// A history that is linked to /dev/null must not hide that.
		if found := p.links.follow(path); (found.exists || p.canWrite(found.path)) && !holds("/dev", found.path) {
			resolved = append(resolved, found.path)
		}
	}
	return resolved
}

// links remembers where paths lead. Every run looks for some hundred, which share a few parents.
type links map[string]destination

type destination struct {
	path   string
	exists bool
}

func (l links) follow(path string) destination {
	if path == "/" {
		return destination{path, true}
	}
	found, known := l[path]
	if known {
		return found
	}
	found = l.follow(filepath.Dir(path))
	if found.path = filepath.Join(found.path, filepath.Base(path)); found.exists {
		info, err := os.Lstat(found.path)
		if found.exists = err == nil; found.exists && info.Mode().Type() == os.ModeSymlink {
			found.path, _ = layout.Resolve(found.path)
		}
	}
	l[path] = found
	return found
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
