package rules

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/policy"
)

// maxLinks is how many symbolic links the kernel follows in one path.
const maxLinks = 40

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
	if err := checkOutOfReach(place, chosen, cfg.Roots); err != nil {
		return nil, err
	}
	cfg.Chosen = true
	return cfg, nil
}

// ChooseConfig turns the FILE of --config into the path that stays with the overlay.
func ChooseConfig(place layout.Place, typed string) (string, error) {
	if typed == "" {
		return "", nil
	}
	if !filepath.IsAbs(typed) {
		here, err := layout.Resolve(".")
		if err != nil {
			return "", err
		}
		typed = here + "/" + typed
	}
	if _, err := os.Stat(typed); err != nil {
		return "", problem.Usage("--config takes a file such as config.toml, or '' for the usual one", "%v", err)
	}
	// Another overlay of this workspace may land in the usual config's roots.
	var usualRoots []config.Root
	if usual, err := loadConfig(place, ""); err == nil {
		usualRoots = usual.Roots
	}
	if err := checkOutOfReach(place, typed, usualRoots); err != nil {
		return "", err
	}
	if _, err := loadConfig(place, typed); err != nil {
		return "", err
	}
	return layout.Resolve(typed)
}

// checkOutOfReach refuses a config that the agent could edit, or lead elsewhere by editing a link on the way.
func checkOutOfReach(place layout.Place, file string, extras []config.Root) error {
	reached := append(layout.AllMounts(), place.Workspace)
	for _, root := range extras {
		reached = append(reached, root.Path)
	}
	saved, _ := settings.Read(place) // whoever opens the overlay reports what is wrong with them
	for _, root := range saved.Roots {
		if root.Slug != config.HomeSlug { // nothing lands from there, and the sandbox masks the file
			reached = append(reached, root.Path)
		}
	}
	for _, step := range linksAndEnd(file) {
		for _, dir := range reached {
			if layout.Holds(dir, step) {
				return &policy.Error{
					File:    step,
					Message: "--config cannot lie inside " + dir + ", where the agent's edit of it could land",
					Fix:     "keep the file outside the workspace and every further root",
				}
			}
		}
	}
	return nil
}

// linksAndEnd returns the real path of each symbolic link that an absolute path goes through, and of its end.
func linksAndEnd(path string) (steps []string) {
	at, rest := "/", strings.Split(path, "/")
	for len(rest) > 0 && len(steps) < maxLinks {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		steps = append(steps, next)
		rest = append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	return append(steps, at)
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
