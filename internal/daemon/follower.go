package daemon

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/overlay"
)

// maxLandings is more than the engine can undo.
const maxLandings = 40

// followerOf returns the root that goes along with this one, or nil. Only the workspace can have
// one: its git directory, if that lies elsewhere.
func (d *Daemon) followerOf(leader *root) *root {
	for _, r := range d.allRoots() {
		if leader == d.workspace && r.Kind == rootFollower {
			return r
		}
	}
	return nil
}

// follow does to the follower what has been done to its leader. That cannot be taken back,
// so this is not interrupted, and a failure becomes a note.
func (d *Daemon) follow(c *call, leader *root, result *ctl.Result, act step) (changed bool) {
	r := d.followerOf(leader)
	if r == nil {
		return false
	}
	followed, err := act(context.WithoutCancel(c.ctx), r.overlay)
	if err != nil {
		result.Notes = append(result.Notes, fmt.Sprintf("%s was left as it was (see --root %s): %v", r.Path, r.Slug, err))
		return false
	}
	result.Notes = append(result.Notes, followed.Notes...)
	return didSomething(followed)
}

// joinRevisions makes one revision of a leader's and its follower's, since one commit lands both.
func joinRevisions(leader, follower string) string { return leader + "-" + follower }

func splitRevision(revision string) (leader, follower string) {
	if leader, follower, _ = strings.Cut(revision, "-"); leader == "" {
		return revision, "" // it is none of ours, and must not pass for "expect nothing"
	}
	return leader, follower
}

// expect fails with a conflict if a root's changes are no longer those of a revision, if one is given.
func (r *root) expect(ctx context.Context, revision string) error {
	if revision == "" {
		return nil
	}
	_, err := r.overlay.Commit(ctx, overlay.CommitOptions{DryRun: true, Prefer: "overlay", Expect: revision})
	return err
}

// landing says which roots one commit changed. Each engine can undo only its own last commit,
// and this keeps the two in step.
type landing struct {
	Workspace bool `json:"workspace,omitempty"`
	Follower  bool `json:"follower,omitempty"`
}

func (d *Daemon) noteLanding(step landing) {
	if step != (landing{}) && d.followerOf(d.workspace) != nil {
		d.setLandings(append(slices.Clip(d.settings.get().Landings), step))
	}
}

func (d *Daemon) lastLanding() (last landing) {
	if all := d.settings.get().Landings; len(all) > 0 {
		last = all[len(all)-1]
	}
	return last
}

// noteUndo forgets what an undo in a root has taken back.
func (d *Daemon) noteUndo(r *root) {
	all := slices.Clone(d.settings.get().Landings)
	for i, step := range slices.Backward(all) {
		if r == d.workspace || r.Kind == rootFollower && step.Follower {
			all[i] = landing{Workspace: step.Workspace && r != d.workspace}
			d.setLandings(slices.DeleteFunc(all, func(step landing) bool { return step == landing{} }))
			return
		}
	}
}

// Preconditions: d.history is held.
func (d *Daemon) setLandings(all []landing) {
	d.settings.update(func(s *settings) bool {
		s.Landings = all[max(0, len(all)-maxLandings):]
		return true
	})
	if err := d.settings.save(); err != nil {
		d.log.Add(ctl.Event{Kind: ctl.EventFault, Op: "commit", Detail: "an undo may leave git's refs as they are: " + err.Error()})
	}
}
