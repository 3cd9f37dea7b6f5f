package layout

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/agentfs-go/agentfs/internal/problem"
)

// PolicyFile is the name of a workspace's policy file.
const PolicyFile = ".agentfs.toml"

var errNowhere = problem.Usage("cd to the workspace, or name it with -C", "the current folder is gone")

// Position is an overlay, and where in it the user stands.
type Position struct {
	Place
	// Here is the current folder, relative to the workspace or its mount; "." if it is in neither.
	Here string
	// Spelling is the workspace's path as the user's shell writes it, symlinks and all.
	Spelling string
}

// Find works out which overlay a command means, from its -C and -n, either of which may be empty.
func Find(dir, name string) (Position, error) {
	top, err := Top()
	if err != nil {
		return Position{}, err
	}
	// Unlike $PWD, the kernel's answer holds no symlink, and needs nothing of a dead mount.
	cwd, cwdErr := syscall.Getwd()
	start := cwd
	if dir != "" {
		if start, err = Resolve(dir); err != nil {
			return Position{}, err
		}
	} else if cwdErr != nil {
		return Position{}, errNowhere
	}

	at := Position{Place: Place{State: top, Workspace: start}, Here: "."}
	shown, mountpoint := mountAround(top, start)
	switch {
	case mountpoint != "":
		at.Workspace = shown.Workspace
	case dir == "":
		at.Workspace = nearest(top, start)
	default:
		if err := checkWorkspace(start); err != nil {
			return Position{}, err
		}
	}
	at.Name = cmp.Or(name, shown.Name, os.Getenv("AGENTFS_NAME"), DefaultName)

	if here, ok := Within(at.Workspace, cwd); ok {
		at.Here = here
	} else if shown, mountpoint := mountAround(top, cwd); mountpoint != "" && shown.Workspace == at.Workspace {
		at.Here, _ = Within(mountpoint, cwd)
	}
	at.Spelling = spelling(dir, at.Here)
	return at, CheckName(at.Name)
}

func spelling(dir, here string) string {
	if path.IsAbs(dir) {
		return path.Clean(dir)
	}
	pwd, _ := os.Getwd() // $PWD, if that is true; if there is none, the spelling leads nowhere
	if dir != "" {
		return path.Join(pwd, dir)
	}
	return strings.TrimSuffix(path.Clean(pwd), "/"+here)
}

// nearest returns the first folder upward that looks like a workspace, or else start.
func nearest(top, start string) string {
	for dir := start; ; dir = path.Dir(dir) {
		if exists(dir+"/.git") || exists(dir+"/"+PolicyFile) || hasOverlay(Place{State: top, Workspace: dir}) {
			return dir
		}
		if dir == "/" {
			return start
		}
	}
}

func hasOverlay(p Place) bool {
	overlays, _ := os.ReadDir(path.Join(p.Dir(), "overlays"))
	return len(overlays) > 0
}

func checkWorkspace(dir string) error {
	info, err := os.Stat(dir)
	var why string
	switch {
	case errors.Is(err, fs.ErrNotExist):
		why = "does not exist"
	case err != nil:
		why = "cannot be reached: " + errors.Unwrap(err).Error()
	case !info.IsDir():
		why = "is not a folder"
	default:
		return nil
	}
	return problem.Usage("-C takes the real folder that the agent is to work on", "the workspace %s %s", dir, why)
}

// Path turns a path that the user typed into one from the top of the workspace. One that leads
// out of the workspace comes back absolute, since it may lie in a mount or in another root.
func (at Position) Path(typed string) string {
	if !path.IsAbs(typed) {
		typed = path.Join(at.Workspace, at.Here, typed)
	}
	typed = path.Clean(typed)
	if inside, ok := Within(at.Workspace, typed); ok {
		return inside
	}
	// The user may know the workspace by a symlink.
	if parent, err := Resolve(path.Dir(typed)); err == nil {
		typed = path.Join(parent, path.Base(typed))
	}
	if inside, ok := Within(at.Workspace, typed); ok {
		return inside
	}
	return typed
}

// FindDeleted is Find for an overlay whose workspace has been deleted. It reports whether there is one.
func FindDeleted(dir, name string) (Place, bool) {
	top, err := Top()
	start := dir
	if !path.IsAbs(dir) {
		here, gone := syscall.Getwd()
		if gone != nil {
			here = os.Getenv("PWD") // all that is left of where the user stands
		}
		start = path.Join(here, dir)
	}
	if err != nil || !path.IsAbs(start) {
		return Place{}, false
	}
	place := Place{State: top, Name: cmp.Or(name, os.Getenv("AGENTFS_NAME"), DefaultName)}
	place.Workspace, err = Resolve(start)
	if err == nil && dir == "" {
		place.Workspace = nearest(top, place.Workspace)
	}
	return place, err == nil && place.MustExist() == nil
}
