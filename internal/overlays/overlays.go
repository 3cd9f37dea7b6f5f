// Package overlays does what needs no running daemon, and starts none: it lists and removes a workspace's overlays.
package overlays

import (
	"context"
	"errors"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/users"
	"github.com/agentfs-go/agentfs/internal/verbs"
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
	s := Summary{Name: place.Name}
	status, err := inspect(ctx, place)
	if err != nil {
		s.State, s.Error = "unreadable", err.Error()
		if errors.Is(err, overlay.ErrBusy) {
			s.State = "held" // by a program, through the Go library
		}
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
	s.inUse = len(status.Users) > 0
	switch {
	case s.PID == 0:
		s.State = "stopped"
	case !s.inUse:
		s.State = "idle"
	case slices.Contains(status.Users, users.Run):
		s.State = "running"
	case slices.Contains(status.Users, users.Mount):
		s.State = Mounted
	default:
		s.State = "serving"
	}
	return s
}

// inspect asks the overlay's daemon for its status or, if there is none, opens the overlay here.
func inspect(ctx context.Context, place layout.Place) (*ctl.Status, error) {
	waiting, cancel := context.WithTimeout(ctx, layout.OwnTimeout)
	defer cancel()
	for {
		status, err := launch.Running(place).Status(ctx, ctl.StatusRequest{})
		if !launch.Absent(err) {
			return status, err
		}
		lock, err := place.OwnBriefly(waiting)
		if err != nil {
			return nil, err
		}
		if lock != nil {
			defer lock.Close()
			return inspectClosed(ctx, place)
		}
	}
}

func inspectClosed(ctx context.Context, place layout.Place) (*ctl.Status, error) {
	if err := place.MustExist(); err != nil {
		return nil, err
	}
	opened, err := verbs.Open(place, rules.Flags{})
	if err != nil {
		return nil, err
	}
	status, err := opened.Describe(ctx)
	if err == nil {
		status.PID = 0
	}
	return status, errors.Join(err, opened.Close())
}
