package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/overlay"
)

// Mounted is the Summary.State of an overlay that is mounted.
const Mounted = "mounted"

// Summary is a line of `agentfs list`.
type Summary struct {
	Name string `json:"name"`
	// State is stopped, idle, mounted, running, serving or unreadable.
	State      string `json:"state"`
	Changes    int    `json:"changes"`
	Commits    int    `json:"git_commits"`
	Size       int64  `json:"size"`
	PID        int    `json:"pid,omitempty"`
	Mountpoint string `json:"mountpoint,omitempty"`
	Error      string `json:"error,omitempty"`

	inUse  bool
	hasGit bool
}

// Names returns the overlays of a place's workspace.
func Names(place layout.Place) ([]string, error) { return namesIn(place.Dir()) }

func namesIn(stateDir string) ([]string, error) {
	names, err := overlay.Names(stateDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

// List describes the overlays of a place's workspace, and starts no daemon.
func List(ctx context.Context, place layout.Place) ([]Summary, error) {
	names, err := Names(place)
	return convert(names, func(name string) Summary { return summarize(ctx, place.Named(name)) }), err
}

func summarize(ctx context.Context, place layout.Place) Summary {
	s := Summary{Name: place.Name}
	status, err := inspect(ctx, place)
	if err != nil {
		s.State, s.Error = "unreadable", err.Error()
		return s
	}
	s.Changes, s.Size, s.PID, s.Mountpoint = len(status.Changes), status.Size, status.PID, status.Mountpoint
	for _, r := range status.Roots {
		s.Changes += len(r.Changes)
	}
	for _, repository := range status.Git {
		s.Commits += len(repository.Commits)
		s.hasGit = s.hasGit || repository.Staged || len(repository.Commits)+len(repository.Refs) > 0
	}
	switch s.inUse = len(status.Users) > 0; {
	case s.PID == 0:
		s.State = "stopped"
	case !s.inUse:
		s.State = "idle"
	case slices.Contains(status.Users, userRun):
		s.State = "running"
	case slices.Contains(status.Users, userMount):
		s.State = Mounted
	default:
		s.State = "serving"
	}
	return s
}

// inspect asks the overlay's daemon for its status or, if there is none, opens the overlay here.
func inspect(ctx context.Context, place layout.Place) (*ctl.Status, error) {
	for deadline := time.Now().Add(lockTimeout); ; {
		status, err := launch.Running(place).Status(ctx, ctl.StatusRequest{})
		if !launch.Absent(err) {
			return status, err
		}
		// The lock may be held by a daemon on its way out, or by one that will soon answer.
		briefly, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		lock, err := place.Own(briefly)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && time.Now().Before(deadline) {
			continue
		} else if err != nil {
			return nil, err
		}
		defer lock.Close()
		return inspectClosed(ctx, place)
	}
}

func inspectClosed(ctx context.Context, place layout.Place) (*ctl.Status, error) {
	if err := mustExist(place); err != nil {
		return nil, err
	}
	d, err := open(ctx, place)
	if err != nil {
		return nil, err
	}
	status, err := d.describe(ctx, d.workspace, true)
	if err == nil {
		status.PID = 0
	}
	return status, errors.Join(err, d.closed())
}

// Remove deletes overlays of a place's workspace. It first checks that all of them may go:
// without force, only one that is unused and holds no changes.
func Remove(ctx context.Context, place layout.Place, names []string, force bool) error {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, name := range names {
		if err := mustExist(place.Named(name)); err != nil {
			return err
		}
		if force {
			continue
		}
		if err := summarize(ctx, place.Named(name)).checkEmpty(); err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := remove(ctx, place.Named(name)); err != nil {
			return err
		}
	}
	return nil
}

func (s Summary) checkEmpty() error {
	var why string
	switch {
	case s.Error != "":
		why = "cannot be read, so it may hold changes: " + s.Error
	case s.Changes > 0:
		why = "holds " + display.Count(s.Changes, "change")
	case s.hasGit:
		why = "holds work in git"
	case s.inUse:
		why = "is " + s.State
	default:
		return nil
	}
	return &ctl.Error{
		Code:    ctl.CodeBusy,
		Message: fmt.Sprintf("the overlay %s %s", s.Name, why),
		Hint:    strings.ReplaceAll("see `agentfs -n NAME status`; `agentfs remove --force NAME` deletes it for good", "NAME", s.Name),
	}
}

func remove(ctx context.Context, place layout.Place) error {
	turn, err := place.TurnToStart(ctx) // so that no daemon starts between the stop and the lock
	if err != nil {
		return err
	}
	defer turn.Close()
	if _, err := launch.Running(place).Stop(ctx, ctl.UnmountRequest{}); err != nil && !launch.Absent(err) {
		return err
	}
	lock, err := own(ctx, place)
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, err := clearDead(place); err != nil {
		return err
	}
	return erase(place)
}

// erase deletes an overlay from every root that it has ever covered, the workspace last.
// Preconditions: the caller owns the overlay.
func erase(place layout.Place) error {
	roots := filepath.Dir(place.RootDir("", ""))
	entries, _ := os.ReadDir(roots)
	stateDirs := convert(entries, func(entry os.DirEntry) string { return filepath.Join(roots, entry.Name()) })
	for _, stateDir := range append(stateDirs, place.Dir()) {
		names, err := namesIn(stateDir)
		if err == nil && slices.Contains(names, place.Name) {
			err = overlay.Remove(stateDir, place.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
