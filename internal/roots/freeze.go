package roots

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/overlay"
)

// Freeze freezes the workspace, with its git directory wherever that lies. The other roots stay live.
func (h *History) Freeze(ctx context.Context, options overlay.FreezeOptions) (_ *overlay.Result, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if options.GitDir, err = h.set.gitDir(); err != nil {
		return nil, err
	}
	return h.set.Workspace().Overlay.Freeze(ctx, options)
}

// gitDir returns the overlay of a git directory that lies outside the workspace, and opens it if no run has yet.
func (s *Set) gitDir() (*overlay.Overlay, error) {
	if follower := s.FollowerOf(s.Workspace()); follower != nil {
		return follower.Overlay, nil
	}
	dir := layout.OutsideGitDir(s.place.Workspace)
	home, _ := layout.Resolve(os.Getenv("HOME")) // with none, it holds nothing
	overlaps := func(r *Root) bool { return layout.Holds(dir, r.Path) || r.Kind != Private && layout.Holds(r.Path, dir) }
	if dir == "" || layout.Holds(dir, home) || slices.ContainsFunc(s.All(), overlaps) {
		return nil, nil
	}
	follower, err := s.Add(Spec{Slug: config.GitSlug, Path: dir, Kind: Follower})
	if err != nil {
		return nil, err
	}
	return follower.Overlay, nil
}

// Sync merges the owner's edits into a root and its follower.
func (h *History) Sync(ctx context.Context, r *Root, options overlay.SyncOptions) (Rewritten, error) {
	if r.Kind == Workspace && (options.Rebase || r.Overlay.Frozen() != nil) {
		gitDir, err := h.set.gitDir()
		if err != nil {
			return Rewritten{}, err
		}
		options.GitDir = gitDir
	}
	if options.GitDir != nil {
		return h.syncAsOne(ctx, r, options)
	}
	sync := func(ctx context.Context, o *overlay.Overlay) (*overlay.Result, error) {
		return o.SyncWith(ctx, options)
	}
	return h.rewrite(ctx, "sync", r, sync, sync)
}

// syncAsOne is for a sync in which the workspace and its follower depend on each other.
func (h *History) syncAsOne(ctx context.Context, r *Root, options overlay.SyncOptions) (Rewritten, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	saved, err := h.saveAllLocked("before sync")
	if err != nil {
		return Rewritten{}, err
	}
	options.NoCheckpoint = true
	result, err := r.Overlay.SyncWith(ctx, options)
	if errors.Is(err, overlay.ErrUsage) {
		// It was refused before it began. One checkpoint too many does no harm.
		_ = errors.Join(r.Overlay.DeleteCheckpoint(strconv.Itoa(saved.ID)), h.mirrorLocked(h.newest()))
	}
	return Rewritten{Result: result, Before: &saved}, err
}
