package roots

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/overlay"
)

// Commit commits a root, and its follower if that was all of the workspace.
func (h *History) Commit(ctx context.Context, r *Root, options overlay.CommitOptions) (*overlay.Result, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if options.DryRun || r.Kind == Workspace && h.set.FollowerOf(r) == nil {
		return h.commitLocked(ctx, r, options)
	}
	// Only a root's engine knows whether its commit drops work, and by then it is too late to save the others.
	saved, err := h.saveAllLocked("before commit")
	if err != nil {
		return nil, err
	}
	result, err := h.commitLocked(ctx, r, options)
	if own := h.takenApart(); own != 0 && err == nil {
		reword(result, fmt.Sprintf("`agentfs restore %d`", own), fmt.Sprintf("`agentfs restore %d`", saved.ID))
	} else {
		_ = h.set.Workspace().Overlay.DeleteCheckpoint(strconv.Itoa(saved.ID)) // one too many does no harm
	}
	if err == nil && r.Kind != Workspace {
		reword(result, "`agentfs undo`", "`agentfs undo --root "+r.Slug+"`")
	}
	_ = h.mirrorLocked(h.newest()) // it only tidies, as the next checkpoint does again
	return result, err
}

// reword corrects a command that an engine, which knows of no other root, has put in its notes.
func reword(result *overlay.Result, command, right string) {
	for i, note := range result.Notes {
		result.Notes[i] = strings.ReplaceAll(note, command, right)
	}
}

func (h *History) commitLocked(ctx context.Context, r *Root, options overlay.CommitOptions) (*overlay.Result, error) {
	before := h.newest()
	inFollower := overlay.CommitOptions{
		DryRun: options.DryRun, Prefer: options.Prefer, Sensitive: options.Sensitive, WorkTree: r.Overlay,
	}
	options.Expect, inFollower.Expect = splitRevision(options.Expect)
	whole := len(options.Paths)+len(options.Hunks) == 0
	follower, first := h.set.FollowerOf(r), r
	if follower != nil && options.Branch != "" {
		first, options.WorkTree = follower, r.Overlay // it holds the agent's commits
	}
	if follower != nil && (whole || options.Branch != "") {
		if err := follower.expect(ctx, inFollower.Expect); err != nil {
			return nil, err
		}
	}
	result, err := first.Overlay.Commit(ctx, options)
	if err != nil {
		return nil, err
	}
	if r.Kind == Workspace && h.newest().ID > before.ID && first == r {
		if err := h.mirrorLocked(before); err != nil {
			result.Notes = append(result.Notes, "the checkpoint lacks the other roots: "+err.Error())
		}
	}
	landing := settings.Landing{
		Workspace: result.Undoable && r.Kind == Workspace,
		Follower:  result.Undoable && r.Kind == Follower,
	}
	if whole && options.Branch == "" && r.Kind == Workspace {
		commit := func(ctx context.Context, o *overlay.Overlay) (*overlay.Result, error) {
			return o.Commit(ctx, inFollower)
		}
		landing.Follower = h.follow(ctx, r, result, commit)
	}
	if !options.DryRun {
		h.noteLandingLocked(landing)
	}
	return result, nil
}

// Undo takes back a root's last commit, and what landed with it in its follower.
func (h *History) Undo(ctx context.Context, r *Root, prefer string) (*overlay.Result, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	undo := func(ctx context.Context, o *overlay.Overlay) (*overlay.Result, error) { return o.Undo(ctx, prefer) }
	last, first := h.lastLanding(), r
	if follower := h.set.FollowerOf(r); follower != nil && last.Follower && !last.Workspace {
		first = follower // only history landed
	}
	result, err := undo(ctx, first.Overlay)
	if err != nil {
		return nil, err
	}
	if last.Follower && first.Kind == Workspace {
		h.follow(ctx, r, result, undo)
	}
	h.noteUndoLocked(r)
	return result, nil
}

// Rewritten is what a discard or a sync did.
type Rewritten struct {
	*overlay.Result
	// Before is the checkpoint that holds the overlay as it was, or nil if none was needed.
	Before *overlay.Checkpoint
}

// Discard drops changes of a root, and its follower's too if that was all of them.
func (h *History) Discard(ctx context.Context, r *Root, options overlay.DiscardOptions) (Rewritten, error) {
	options.Expect, _ = splitRevision(options.Expect)
	options.NoCheckpoint = r.Kind != Workspace
	withFollower := len(options.Paths)+len(options.Hunks) == 0 && h.set.FollowerOf(r) != nil
	inRoot := func(ctx context.Context, o *overlay.Overlay) (*overlay.Result, error) {
		before := h.newest()
		result, err := o.Discard(ctx, options)
		if err == nil && withFollower && h.newest().ID == before.ID {
			// The engine takes no checkpoint if it drops nothing, but the follower may hold commits all the same.
			_, err = o.Checkpoint("before discard", true)
		}
		return result, err
	}
	inFollower := func(ctx context.Context, o *overlay.Overlay) (*overlay.Result, error) {
		if !withFollower {
			return new(overlay.Result), nil
		}
		return o.Discard(ctx, overlay.DiscardOptions{NoCheckpoint: true})
	}
	return h.rewrite(ctx, "discard", r, inRoot, inFollower)
}

// rewrite changes the overlay under a checkpoint that covers every root. In the workspace, the
// engine takes that checkpoint itself.
func (h *History) rewrite(ctx context.Context, verb string, r *Root, inRoot, inFollower step) (Rewritten, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.newest()
	if r.Kind != Workspace {
		if _, err := h.saveAllLocked("before " + verb); err != nil {
			return Rewritten{}, err
		}
	}
	result, err := inRoot(ctx, r.Overlay)
	if err = errors.Join(err, h.mirrorLocked(before)); err != nil {
		return Rewritten{}, err
	}
	done := Rewritten{Result: result}
	if taken := h.newest(); taken.ID != before.ID {
		done.Before = &taken
	}
	h.follow(ctx, r, result, inFollower)
	return done, nil
}
