package overlays

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/roots"
)

// Remove deletes overlays of a place's workspace. It first checks that all of them may go:
// without force, only one that is unused and holds no pending work.
// With force, the last overlay of a workspace that is gone takes the rest of its state along.
func Remove(ctx context.Context, place layout.Place, names []string, force bool) error {
	return RemoveAndWarn(ctx, place, names, force, func(...string) {})
}

// RemoveAndWarn is Remove that says what goes with the overlays' kept sandboxes.
func RemoveAndWarn(ctx context.Context, place layout.Place, names []string, force bool, warn func(...string)) error {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, name := range names {
		if err := place.Named(name).MustExist(); err != nil {
			return err
		}
		if force {
			continue
		}
		if err := summarize(ctx, place.Named(name)).checkEmpty(place); err != nil {
			return err
		}
	}
	for _, name := range names {
		if keepsSandbox(ctx, place.Named(name)) {
			if was, err := launch.Running(place.Named(name)).Stop(ctx, ctl.UnmountRequest{}); err == nil { // else remove fails
				warn(was.Warnings...)
			}
		}
		if err := remove(ctx, place.Named(name), force); err != nil {
			return err
		}
	}
	if left, err := Names(place); err != nil || len(left) > 0 || !force || !place.Gone() {
		return err
	}
	return forget(place)
}

// pending says why an overlay must not be deleted unasked, or returns the empty string.
func (s Summary) pending() string {
	switch {
	case s.Error != "":
		return "cannot be read, so it may hold changes: " + s.Error
	case s.Changes > 0:
		return "holds " + display.Count(s.Changes, "change")
	case s.Unlisted > 0:
		return "holds " + display.Count(s.Unlisted, "change") + " that policy hides, or whose folder is out of reach"
	case s.InHome > 0:
		return "holds " + display.Count(s.InHome, "change") + " in your home"
	case s.hasGit:
		return "holds work in git"
	case s.setAside != "":
		return "holds files that were not taken in from its copy, in " + s.setAside
	case s.inUse:
		return "is " + s.State
	}
	return ""
}

func (s Summary) checkEmpty(place layout.Place) error {
	why := s.pending()
	if why == "" {
		return nil
	}
	fix := fmt.Sprintf("see `agentfs -n %s status`; `agentfs remove --force %[1]s` deletes it for good", s.Name)
	if why == "is "+s.State {
		fix = fmt.Sprintf("it holds no work; `agentfs -n %s stop` ends its use", s.Name)
	}
	if place.Gone() {
		fix = fmt.Sprintf("if the folder was moved, run `agentfs adopt %s` in it; --force deletes the overlay for good",
			layout.Quote(place.Workspace))
	}
	return problem.Busy.New(fix, "the overlay %s %s", s.Name, why)
}

func remove(ctx context.Context, place layout.Place, force bool) error {
	release, err := seize(ctx, place)
	if err != nil {
		return err
	}
	defer release()
	if !force {
		// An agent may have begun since the first look.
		if err := summarizeBy(ctx, place, inspectClosed).checkEmpty(place); err != nil {
			return err
		}
	}
	return roots.Erase(place)
}

// Stop ends an overlay's daemon, if it has one, and returns once that has let go of the overlay.
func Stop(ctx context.Context, place layout.Place) error {
	release, err := seize(ctx, place)
	if err == nil {
		release()
	}
	return err
}

// seize ends an overlay's daemon, and keeps another from starting until release is called.
func seize(ctx context.Context, place layout.Place) (release func(), err error) {
	turn, err := place.TurnToStart(ctx) // so that no daemon starts between the stop and the lock
	if err != nil {
		return nil, err
	}
	var lock *os.File
	if _, err = launch.Running(place).Stop(ctx, ctl.UnmountRequest{}); err == nil || launch.Absent(err) {
		lock, err = place.OwnSoon(ctx)
	}
	if err != nil {
		turn.Close()
		return nil, err
	}
	release = func() {
		lock.Close()
		turn.Close()
	}
	if _, err := roots.ClearDead(place); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// ClearDead removes an overlay's mounts whose daemon has died, and returns one of their paths.
// It first gives a daemon that is on its way out the time to go.
func ClearDead(place layout.Place) (string, error) {
	if len(place.Mounts()) == 0 {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if lock, err := place.Own(ctx); err == nil {
		defer lock.Close()
	}
	return roots.ClearDead(place)
}
