package overlays

import (
	"context"
	"fmt"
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
// without force, only one that is unused and holds no changes.
func Remove(ctx context.Context, place layout.Place, names []string, force bool) error {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, name := range names {
		if err := place.Named(name).MustExist(); err != nil {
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
	fix := fmt.Sprintf("see `agentfs -n %s status`; `agentfs remove --force %[1]s` deletes it for good", s.Name)
	return problem.Busy.New(fix, "the overlay %s %s", s.Name, why)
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
	lock, err := place.OwnSoon(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, err := roots.ClearDead(place); err != nil {
		return err
	}
	return roots.Erase(place)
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
