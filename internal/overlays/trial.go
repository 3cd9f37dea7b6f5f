package overlays

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/overlay"
)

// trialPrefix starts the name of a trial: a fork that shows what the workspace would be after a commit.
const trialPrefix = "try."

// trialLock marks an overlay as a trial. It is locked for as long as the trial is wanted.
func trialLock(place layout.Place) string { return filepath.Join(place.RunDir(), "trial.lock") }

// WithTrial makes a trial, calls use, and removes the trial again.
func WithTrial(c *verbs.Call, request sandbox.TryRequest, use func(sandbox.Trial)) (err error) {
	removeAbandonedTrials(c.Ctx, c.Place)
	saved := c.Settings.Get()
	cfg := c.Rules.Now().Config
	kept, _ := sandbox.Flags(saved.Sandbox).NoWiderThan(saved.SandboxNetwork, cfg)
	flags, err := sandbox.ForTrial(kept, saved.LastNetwork, cfg)
	if err != nil {
		return err
	}
	place := c.Place.Named(trialPrefix + strings.ToLower(rand.Text()[:8]))
	if err := place.Make(); err != nil {
		return err
	}
	lock, err := lockTrial(place, os.O_CREATE)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer func() { err = errors.Join(err, removeTrial(context.WithoutCancel(c.Ctx), place)) }()
	if err := c.History.Fork(c.Ctx, place.Name); err != nil {
		return err
	}
	warnings, err := settleTrial(c.Ctx, place, request)
	if err != nil {
		return err
	}
	// Started from here, its daemon is under this one's config, whatever the caller's is.
	if _, err := launch.Client(layout.Position{Place: place}, rules.Flags{}).Info(c.Ctx); err != nil {
		return err
	}
	secrets := append(sandbox.Flags(saved.Sandbox).SecretNames(), sandbox.Flags(saved.LastNetwork).SecretNames()...)
	use(sandbox.Trial{Name: place.Name, Flags: flags, Secrets: secrets, Warnings: warnings})
	return nil
}

// settleTrial drops from a fork what a commit would hold back, and merges the rest with the workspace.
func settleTrial(ctx context.Context, place layout.Place, request sandbox.TryRequest) (warnings []string, err error) {
	owned, err := place.OwnSoon(ctx)
	if err != nil {
		return nil, err
	}
	defer owned.Close()
	err = withOpen(place, func(fork *verbs.Overlay) error {
		workspace := fork.Roots.Workspace()
		options := overlay.CommitOptions{DryRun: true, Ignored: request.Ignored, Sensitive: request.Sensitive}
		landed, err := verbs.Land(&verbs.Call{Overlay: fork, Ctx: ctx, Owner: true}, workspace, options)
		if err != nil {
			return err
		}
		var held []string
		for _, change := range landed.Held {
			held = append(held, change.Raw())
		}
		if len(held) > 0 {
			warnings = []string{"left out, as a commit would hold them back (see --ignored and --sensitive): " + display.Some(held)}
			if _, err := workspace.Overlay.DiscardHeld(ctx, request.Ignored, request.Sensitive); err != nil {
				return err
			}
		}
		synced, err := fork.History.Sync(ctx, workspace, overlay.SyncOptions{Thaw: true})
		if err == nil && len(synced.Conflicts) > 0 { // the owner has saved something this instant
			err = &overlay.ConflictError{Conflicts: synced.Conflicts}
		}
		return err
	})
	return warnings, err
}

func lockTrial(place layout.Place, flags int) (*os.File, error) {
	lock, err := os.OpenFile(trialLock(place), os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		return nil, err
	}
	return lock, nil
}

func removeTrial(ctx context.Context, place layout.Place) error {
	if place.Exists() {
		// Its run may not have noticed yet that the caller has gone.
		_, _ = launch.Running(place).Stop(ctx, ctl.UnmountRequest{Force: true})
		if err := remove(ctx, place, true); err != nil {
			return err
		}
	}
	return os.RemoveAll(place.RunDir()) // its name is never used again, so nobody waits for its locks
}

// removeAbandonedTrials clears up after a daemon that was killed during a trial.
func removeAbandonedTrials(ctx context.Context, place layout.Place) {
	names, _ := Names(place)
	for _, name := range names {
		if lock, err := lockTrial(place.Named(name), 0); err == nil {
			_ = removeTrial(ctx, place.Named(name)) // the next trial tries again
			lock.Close()
		}
	}
}
