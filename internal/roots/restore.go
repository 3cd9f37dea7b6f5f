package roots

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/agentfs-go/agentfs/overlay"
)

// Restore takes every root back to a checkpoint, and returns the one that it first took of the
// present. Only the owner's restore reaches the private roots: they hold the memory of the very
// agent that would be asking.
func (h *History) Restore(ctx context.Context, labelOrID string, owner bool) (
	saved overlay.Checkpoint, result *overlay.Result, err error,
) {
	h.mu.Lock()
	defer h.mu.Unlock()
	id, err := h.find(labelOrID, owner)
	if err != nil {
		return overlay.Checkpoint{}, nil, err
	}
	before, crosses := h.newest(), h.holdsDropped(id)
	options := overlay.RestoreOptions{Checkpoint: strconv.Itoa(id)}
	saved, result, err = h.set.Workspace().Overlay.RestoreWith(ctx, options)
	if err != nil {
		return overlay.Checkpoint{}, nil, errors.Join(err, h.mirrorLocked(before))
	}
	for _, r := range h.set.All()[1:] {
		var failed error
		if !r.hasMirror(saved.ID) {
			_, failed = r.Overlay.Checkpoint(mirrorLabel(saved.ID), false)
		}
		if reached := owner || r.Kind != Private; reached && failed == nil {
			failed = r.restoreMirror(context.WithoutCancel(ctx), id, crosses, result)
		}
		if failed != nil {
			failed = fmt.Errorf("the workspace's view is restored, but not that of %s: %w", r.Path, failed)
			err = errors.Join(err, failed)
		}
	}
	return saved, result, errors.Join(err, h.mirrorLocked(before))
}

// holdsDropped reports whether a verb took a checkpoint before it dropped work. A mirror does not say.
func (h *History) holdsDropped(id int) bool {
	labels := []string{"before commit", "before discard", "before restore", "before settle", "before sync"}
	return slices.ContainsFunc(h.Checkpoints(), func(c overlay.Checkpoint) bool {
		return c.ID == id && c.Automatic && slices.Contains(labels, c.Label)
	})
}

// restoreMirror takes a root back, and notes in the workspace's result what that has left to resolve.
func (r *Root) restoreMirror(ctx context.Context, id int, acrossCommits bool, result *overlay.Result) error {
	if !r.hasMirror(id) {
		_, err := r.Overlay.Discard(ctx, overlay.DiscardOptions{NoCheckpoint: true})
		return err
	}
	options := overlay.RestoreOptions{Checkpoint: mirrorLabel(id), AcrossCommits: acrossCommits}
	_, restored, err := r.Overlay.RestoreWith(ctx, options)
	if err != nil {
		return err
	}
	for _, conflict := range restored.Conflicts {
		result.Notes = append(result.Notes, fmt.Sprintf("in %s, %q is in conflict: %s", r.Path, conflict.Path, conflict.Why))
	}
	for _, note := range restored.Notes {
		result.Notes = append(result.Notes, fmt.Sprintf("in %s, %s", r.Path, note))
	}
	return nil
}
