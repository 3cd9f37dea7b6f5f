package overlay

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
)

// A program may give the top of the commands' state as its StateDir. Its overlay then lies in the
// workspace's folder below that. Names, Remove and Verify are told of no workspace, so they find the
// overlay by a link, TOP/opened/NAME, and see none that the program has not opened.
const linksDir = "opened"

// whose says how the options name an overlay.
type whose int

const (
	programs      whose = iota // the commands do not see it
	commands                   // by no StateDir, or by the workspace's
	commandsByTop              // by the top of the commands' state
)

// findPlace returns where an overlay is, and whether it is one that the commands share.
func findPlace(options Options) (place layout.Place, _ whose, err error) {
	if options.Workspace == "" {
		return place, programs, problem.Usage("set Options.Workspace", "an overlay needs a workspace")
	}
	if options.StateDir == "" {
		at, err := layout.Find(options.Workspace, options.Name)
		if err == nil {
			err = at.Check()
		}
		return at.Place, commands, err
	}
	if place.Workspace, err = layout.Resolve(options.Workspace); err != nil {
		return place, programs, err
	}
	if place.State, err = layout.Resolve(options.StateDir); err != nil {
		return place, programs, err
	}
	place.Name = nameOf(options)
	// A program may name the workspace's folder itself. The overlay's flags are then part of its default policy.
	above := layout.Place{State: filepath.Dir(place.State), Workspace: place.Workspace, Name: place.Name}
	if options.Policy == nil && above.Dir() == place.State {
		return above, commands, nil
	}
	// The first release stored such an overlay in the top itself, where it stays.
	if isTop(place) && !state.Exists(place.State, place.Name) {
		return place, commandsByTop, nil
	}
	return place, programs, nil
}

// isTop reports whether the commands can keep a workspace's overlays under place.State, and would or have.
func isTop(place layout.Place) bool {
	top, _ := layout.Top() // with none, only the second can hold
	_, unused := os.Stat(place.Dir())
	return (place.State == top || unused == nil) && place.Check() == nil
}

func linkOf(top, name string) string { return filepath.Join(top, linksDir, name) }

// link lets Names, Remove and Verify find an overlay from the top of the state.
func link(place layout.Place) error {
	path, target := linkOf(place.State, place.Name), "../"+filepath.Base(place.Dir())
	if now, _ := os.Readlink(path); now == target {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(target, path)
}

// holderOf returns the folder that holds an overlay which was opened with this StateDir.
func holderOf(stateDir, name string) string {
	target, err := os.Readlink(linkOf(stateDir, name))
	if err != nil || state.Exists(stateDir, name) {
		return stateDir
	}
	return filepath.Join(stateDir, filepath.Base(target))
}

// withLinked adds to names the overlays that stateDir has links to.
func withLinked(stateDir string, names []string) []string {
	links, _ := os.ReadDir(filepath.Join(stateDir, linksDir)) // most have none
	for _, entry := range links {
		if state.Exists(holderOf(stateDir, entry.Name()), entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
