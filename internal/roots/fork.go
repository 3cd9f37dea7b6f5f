package roots

import (
	"context"
	"errors"
	"slices"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/review"
	"github.com/agentfs-go/agentfs/overlay"
)

// Fork copies every root, the settings and the review to a new overlay.
func (h *History) Fork(ctx context.Context, name string) error {
	if err := layout.CheckName(name); err != nil {
		return err
	}
	fork := h.set.place.Named(name)
	exists := problem.Usage("choose another name, or `agentfs remove "+name+"` first", "the overlay %s exists", name)
	if fork.Exists() {
		return exists
	}
	// No daemon may serve the fork before it has its blacklist.
	lock, err := fork.OwnSoon(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if fork.Exists() {
		return exists
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.set.All() {
		if err := r.Overlay.Fork(name); err != nil {
			return errors.Join(err, Erase(fork))
		}
	}
	if err := errors.Join(h.set.settings.Fork(fork), review.Fork(h.set.place, fork)); err != nil {
		return errors.Join(err, Erase(fork))
	}
	return nil
}

// Erase deletes an overlay from every root that it has ever covered, the workspace last.
// Preconditions: the caller owns the overlay, and it is not open.
func Erase(place layout.Place) error {
	for _, stateDir := range place.StateDirs() {
		names, err := overlay.Names(stateDir)
		if err == nil && slices.Contains(names, place.Name) {
			err = overlay.Remove(stateDir, place.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
