package roots

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/overlay"
)

// maxLandings is more than the engine can undo.
const maxLandings = 40

// step is what a verb does to one root.
type step func(context.Context, *overlay.Overlay) (*overlay.Result, error)

// follow does to the follower what has been done to its leader. That cannot be taken back,
// so this is not interrupted, and a failure becomes a note.
func (h *History) follow(ctx context.Context, leader *Root, result *overlay.Result, act step) (undoable bool) {
	r := h.set.FollowerOf(leader)
	if r == nil {
		return false
	}
	followed, err := act(context.WithoutCancel(ctx), r.Overlay)
	if err != nil {
		note := fmt.Sprintf("%s was left as it was (see --root %s): %v", r.Path, r.Slug, err)
		result.Notes = append(result.Notes, note)
		return false
	}
	result.Notes = append(result.Notes, followed.Notes...)
	result.Carried = append(result.Carried, followed.Carried...)
	return followed.Undoable
}

// JoinRevisions makes one revision of a leader's and its follower's, since one commit lands both.
func JoinRevisions(leader, follower string) string { return leader + "-" + follower }

func splitRevision(revision string) (leader, follower string) {
	leader, follower, _ = strings.Cut(revision, "-")
	if leader == "" {
		return revision, "" // it is none of ours, and must not pass for "expect nothing"
	}
	return leader, follower
}

// expect fails with a conflict if a root's changes are no longer those of a revision, if one is given.
func (r *Root) expect(ctx context.Context, revision string) error {
	if revision == "" {
		return nil
	}
	_, err := r.Overlay.Commit(ctx, overlay.CommitOptions{DryRun: true, Prefer: "overlay", Expect: revision})
	return err
}

// noteLandingLocked records which roots a commit changed. Each engine can undo only its own last
// commit, and this keeps the two in step.
// Preconditions: h.mu is held.
func (h *History) noteLandingLocked(landing settings.Landing) {
	if landing != (settings.Landing{}) && h.set.FollowerOf(h.set.Workspace()) != nil {
		h.setLandingsLocked(append(slices.Clip(h.set.settings.Get().Landings), landing))
	}
}

func (h *History) lastLanding() settings.Landing {
	if all := h.set.settings.Get().Landings; len(all) > 0 {
		return all[len(all)-1]
	}
	return settings.Landing{}
}

// noteUndoLocked forgets what an undo in a root has taken back.
// Preconditions: h.mu is held.
func (h *History) noteUndoLocked(r *Root) {
	all := slices.Clone(h.set.settings.Get().Landings)
	for i, landing := range slices.Backward(all) {
		inFollower := r.Kind == Follower && landing.Follower
		switch {
		case inFollower && landing.Workspace:
			all[i].Follower = false
		case inFollower || r.Kind == Workspace:
			all = slices.Delete(all, i, i+1)
		default:
			continue
		}
		h.setLandingsLocked(all)
		return
	}
}

// Preconditions: h.mu is held.
func (h *History) setLandingsLocked(all []settings.Landing) {
	// The commit stands whether or not this can be saved.
	h.set.settings.Update(func(s *settings.Settings) bool {
		s.Landings = all[max(0, len(all)-maxLandings):]
		return true
	})
	if err := h.set.settings.Flush(); err != nil {
		detail := "an undo may leave git's refs as they are: " + err.Error()
		h.set.log.Add(ctl.Event{Kind: ctl.EventFault, Op: "commit", Detail: detail})
	}
}
