package rules

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/policy"
)

// Config loads the config that an overlay has once a command with these flags has reached it.
// It is for a process that does not own the overlay.
func Config(place layout.Place, given Flags) (*config.Config, error) {
	if given.Config != nil {
		return loadConfig(place, *given.Config)
	}
	saved, err := settings.Read(place)
	if err != nil {
		return nil, err
	}
	return loadConfig(place, saved.Config)
}

// loadConfig loads a file that --config chose, or with none, the usual config.
func loadConfig(place layout.Place, chosen string) (*config.Config, error) {
	if chosen == "" {
		return config.Load(layout.UsualConfig(), place.Workspace)
	}
	// The usual config may be absent. This one was meant to hold rules.
	if _, err := os.Lstat(chosen); err != nil {
		const fix = "it is the overlay's --config: put it back, or give --config another file, or '' for the usual one"
		return nil, &policy.Error{File: chosen, Message: "cannot be read: there is no such file", Fix: fix}
	}
	cfg, err := config.Load(chosen, place.Workspace)
	if err != nil {
		return nil, err
	}
	if err := checkOutOfReach(place, "--config", chosen, cfg.Roots); err != nil {
		return nil, err
	}
	cfg.Chosen = true
	return cfg, nil
}

// ChooseConfig turns the FILE of --config into the path that stays with the overlay. It may be a link.
func ChooseConfig(place layout.Place, typed string) (string, error) {
	if typed == "" {
		return "", nil
	}
	typed, err := absolute(typed)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(typed); err != nil {
		return "", problem.Usage("--config takes a file such as config.toml, or '' for the usual one", "%v", err)
	}
	// Another overlay of this workspace may land in the usual config's roots.
	var usualRoots []config.Root
	if usual, err := loadConfig(place, ""); err == nil {
		usualRoots = usual.Roots
	}
	if err := checkOutOfReach(place, "--config", typed, usualRoots); err != nil {
		return "", err
	}
	if _, err := loadConfig(place, typed); err != nil {
		return "", err
	}
	return typed, nil
}

// absolute keeps a path's symbolic links, so that the owner can point one elsewhere later. Only
// what comes before a ".." is resolved, since that does not mean its parent as it is spelt.
func absolute(typed string) (string, error) {
	start, rest := ".", typed
	if filepath.IsAbs(typed) {
		start = "/"
	}
	if last := strings.LastIndex("/"+typed, "/../"); last >= 0 {
		end := last + len("..")
		start, rest = typed[:end], typed[end:]
	}
	start, err := layout.Resolve(start)
	return filepath.Join(start, rest), err
}

// checkOutOfReach refuses a config that the agent could edit, or lead elsewhere by editing a link on the way.
func checkOutOfReach(place layout.Place, flag, file string, extras []config.Root) error {
	reached := append(layout.AllMounts(), place.Workspace)
	for _, root := range extras {
		reached = append(reached, root.Path)
	}
	reached = append(reached, addedRoots(place)...)
	for _, other := range siblings(place) {
		reached = slices.Concat(reached, addedRoots(other), configuredRoots(other))
	}
	links, end := layout.Follow(file)
	for _, step := range append(links, end) {
		if layout.Holds("/proc", step) { // as /dev/stdin is, which would be the daemon's
			const fix = "name the file by a path that lasts"
			return &policy.Error{File: file, Message: flag + " cannot lead through /proc", Fix: fix}
		}
		for _, dir := range reached {
			if layout.Holds(dir, step) {
				return &policy.Error{
					File:    step,
					Message: flag + " cannot lie inside " + dir + ", where the agent's edit of it could land",
					Fix:     "keep the file outside the workspace and every further root of its overlays",
				}
			}
		}
	}
	return nil
}

// siblings returns the workspace's other overlays.
func siblings(place layout.Place) (others []layout.Place) {
	entries, _ := os.ReadDir(filepath.Dir(place.OverlayDir())) // there may be none yet
	for _, entry := range entries {
		if entry.Name() != place.Name {
			others = append(others, place.Named(entry.Name()))
		}
	}
	return others
}

// addedRoots returns the folders that runs have added to an overlay, and in which its changes can land.
func addedRoots(place layout.Place) (dirs []string) {
	saved, _ := settings.Read(place) // whoever opens the overlay reports what is wrong with them
	for _, root := range saved.Roots {
		if root.Kind != "private" { // the sandbox masks the file there, and a commit of home refuses it
			dirs = append(dirs, root.Path)
		}
	}
	return dirs
}

// configuredRoots returns the folders that an overlay's config names, if that can be read.
func configuredRoots(place layout.Place) (dirs []string) {
	saved, _ := settings.Read(place)
	if cfg, err := config.Load(configPath(saved.Config), place.Workspace); err == nil {
		for _, root := range cfg.Roots {
			dirs = append(dirs, root.Path)
		}
	}
	return dirs
}

// holdsSiblingsConfig reports whether an edit in dir could change the --config of another of the workspace's overlays.
func holdsSiblingsConfig(place layout.Place, dir string) bool {
	inDir := func(step string) bool { return layout.Holds(dir, step) }
	for _, other := range siblings(place) {
		if saved, _ := settings.Read(other); saved.Config != "" {
			links, end := layout.Follow(saved.Config)
			if inDir(end) || slices.ContainsFunc(links, inDir) {
				return true
			}
		}
	}
	return false
}

// configPath returns the file that loadConfig reads.
func configPath(chosen string) string { return cmp.Or(chosen, layout.UsualConfig()) }

// IgnoresConfig reports whether a caller whose usual config is at this path would expect other
// rules or settings than these. With --config the overlay has one config for all callers.
func (r *Rules) IgnoresConfig(usual string) bool {
	if r.Config.Chosen || usual == r.Config.Path {
		return false
	}
	theirs, ours := readNow(usual), r.files[r.Config.Path]
	bothEmpty := holdsNothing(theirs) && holdsNothing(ours)
	return theirs != ours && !bothEmpty
}
