// Package overlays does what needs no running daemon, and starts none: it lists, removes, repairs and
// imports overlays, and frees what is old.
package overlays

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/sandbox/runs"
	"github.com/agentfs-go/agentfs/internal/users"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/overlay"
)

// Mounted is the Summary.State of an overlay that is mounted.
const Mounted = "mounted"

// Summary is a line of `agentfs list`.
type Summary struct {
	Name string `json:"name"`
	// State is stopped, idle, mounted, running, serving, unreadable, or orphaned if the workspace is gone.
	State      string `json:"state"`
	Changes    int    `json:"changes"`
	Commits    int    `json:"git_commits"`
	Size       int64  `json:"size"`
	PID        int    `json:"pid,omitempty"`
	Mountpoint string `json:"mountpoint,omitempty"`
	Error      string `json:"error,omitempty"`
	// Ignored counts those of the Changes that git ignores.
	Ignored int `json:"ignored"`
	// Unlisted counts the changes that status cannot list: policy hides them, or their folder is out of reach.
	Unlisted int  `json:"unlisted"`
	Disk     Disk `json:"disk"`
	// Added and Removed count lines, as diff does.
	Added   int `json:"added"`
	Removed int `json:"removed"`
	Activity
	// Frozen is nil for a live overlay.
	Frozen *ctl.Frozen `json:"frozen,omitempty"`
	// InHome counts the changes in home that lie outside its top-level dot entries.
	InHome int `json:"in_home,omitempty"`

	inUse  bool
	hasGit bool
	// setAside is a folder with files that were not taken in from a copy.
	setAside string
}

// Names returns the overlays of a place's workspace.
func Names(place layout.Place) ([]string, error) { return overlay.Names(place.Dir()) }

// List describes the overlays of a place's workspace, and starts no daemon.
func List(ctx context.Context, place layout.Place) ([]Summary, error) {
	names, err := Names(place)
	summaries := []Summary{}
	for _, name := range names {
		summaries = append(summaries, summarize(ctx, place.Named(name)))
	}
	return summaries, err
}

func summarize(ctx context.Context, place layout.Place) Summary {
	return summarizeBy(ctx, place, inspect)
}

type inspector func(context.Context, layout.Place) (*ctl.Status, error)

func summarizeBy(ctx context.Context, place layout.Place, inspect inspector) Summary {
	s := Summary{Name: place.Name}
	if place.Gone() {
		info, err := launch.Running(place).Info(ctx)
		s.State, s.Unlisted, s.inUse = "orphaned", unseenWork(place, nil), err == nil && len(info.Users) > 0
		s.InHome, s.setAside = unseenWorkInHome(place), setAside(place)
		return s
	}
	status, err := inspect(ctx, place)
	if err != nil {
		s.State, s.Error = "unreadable", err.Error()
		if errors.Is(err, overlay.ErrBusy) {
			s.State = "held" // by a program, through the Go library
		}
		return s
	}
	s.Changes, s.Size, s.PID, s.Mountpoint = len(status.Changes), status.Size, status.PID, status.Mountpoint
	s.Ignored, s.hasGit = countIgnored(status.Changes), slices.ContainsFunc(status.Git, holdsWork)
	s.Frozen, s.setAside = status.Frozen, setAside(place)
	listed := []string{place.Dir()}
	for _, r := range status.Roots {
		s.Changes += len(r.Changes)
		s.Ignored += countIgnored(r.Changes)
		s.hasGit = s.hasGit || slices.ContainsFunc(r.Git, holdsWork)
		listed = append(listed, place.RootDir(r.Slug, r.Path))
	}
	for _, home := range status.Home {
		s.InHome += home.Work
	}
	s.Unlisted = status.Hidden + unseenWork(place, listed)
	for _, repository := range status.Git {
		s.Commits += len(repository.Commits)
	}
	s.inUse = len(status.Users) > 0
	switch {
	case s.PID == 0:
		s.State = "stopped"
	case !s.inUse:
		s.State = "idle"
	case slices.Contains(status.Users, users.Run) || slices.Contains(status.Users, users.Sandbox):
		s.State = "running"
	case slices.Contains(status.Users, users.Mount):
		s.State = Mounted
	default:
		s.State = "serving"
	}
	return s
}

// holdsWork takes a history that cannot be read for work. A branch whose commits the owner has is only a name.
func holdsWork(r ctl.Repository) bool {
	return r.Staged || r.Fault != "" || len(r.Commits) > 0 || len(r.Refs) > len(r.Taken)
}

func countIgnored(changes []ctl.Change) (count int) {
	for _, c := range changes {
		if c.Ignored {
			count++
		}
	}
	return count
}

// unseenWork counts the overrides in the roots that could land and are not listed, such as one that has left the
// config. A root that cannot be read counts as one.
func unseenWork(place layout.Place, listed []string) (count int) {
	for _, part := range partsOf(place) {
		if part.home || slices.Contains(listed, part.stateDir) {
			continue
		}
		if stored, err := overlay.Inspect(part.stateDir, place.Name); err == nil {
			count += stored.Overrides
		} else {
			count++
		}
	}
	return count
}

// unseenWorkInHome is InHome from what is stored alone. It counts one for each top-level name that may hold work.
func unseenWorkInHome(place layout.Place) (count int) {
	for _, part := range partsOf(place) {
		if part.slug != config.HomeSlug {
			continue
		}
		stored, err := overlay.Inspect(part.stateDir, place.Name)
		if err != nil {
			return 1
		}
		for _, name := range stored.Under {
			if !strings.HasPrefix(name, ".") {
				count++
			}
		}
	}
	return count
}

// setAside returns a folder with what a root that could land has refused of a copy, or the empty string.
func setAside(place layout.Place) string {
	for _, part := range partsOf(place) {
		if dir := overlay.RefusedDir(part.stateDir, place.Name); dir != "" && !part.home {
			return dir
		}
	}
	return ""
}

// reach runs served, which calls the overlay's daemon. If there is none, it owns the overlay and runs closed.
func reach(ctx context.Context, place layout.Place, served, closed func() error) error {
	waiting, cancel := context.WithTimeout(ctx, layout.OwnTimeout)
	defer cancel()
	for {
		if err := served(); !launch.Absent(err) {
			return err
		}
		lock, err := place.OwnBriefly(waiting)
		if err != nil {
			return err
		}
		if lock != nil {
			defer lock.Close()
			return closed()
		}
	}
}

// inspect asks the overlay's daemon for its status or, if there is none, opens the overlay here.
func inspect(ctx context.Context, place layout.Place) (status *ctl.Status, err error) {
	served := func() (err error) {
		status, err = launch.Running(place).Status(ctx, ctl.StatusRequest{})
		return err
	}
	err = reach(ctx, place, served, func() (err error) {
		status, err = inspectClosed(ctx, place)
		return err
	})
	return status, err
}

func inspectClosed(ctx context.Context, place layout.Place) (status *ctl.Status, err error) {
	err = withOpen(place, func(o *verbs.Overlay) (err error) {
		if status, err = o.Describe(ctx); err == nil {
			status.PID = 0
			o.AddDrift(ctx, status)
			err = o.AddHome(ctx, status)
		}
		return err
	})
	return status, err
}

// withOpen runs work on an overlay that exists, and that the caller owns.
func withOpen(place layout.Place, work func(*verbs.Overlay) error) error {
	if err := place.MustExist(); err != nil {
		return err
	}
	opened, err := verbs.Open(place, rules.Flags{})
	if err != nil {
		return err
	}
	if err := new(runs.Runs).Recover(opened); err != nil { // a kill may have left work in a copy
		return errors.Join(err, opened.Close())
	}
	return errors.Join(work(opened), opened.Close())
}
