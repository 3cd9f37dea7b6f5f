package roots

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/overlay"
)

// The overlay's checkpoints are those of its workspace. Each has a mirror in every other root
// that was open at the time, labelled with this prefix and its id.
const mirrorPrefix = "mirror-"

// History takes checkpoints, commits and the like across the roots of a set. It is safe for concurrent use.
type History struct {
	set *Set // immutable

	mu sync.Mutex // keeps the checkpoints and commits of all roots in step
}

// NewHistory returns the history of a set.
func NewHistory(set *Set) *History { return &History{set: set} }

func mirrorLabel(id int) string { return mirrorPrefix + strconv.Itoa(id) }

func (r *Root) hasMirror(id int) bool {
	isMirror := func(c overlay.Checkpoint) bool { return c.Label == mirrorLabel(id) }
	return slices.ContainsFunc(r.Overlay.Checkpoints(), isMirror)
}

// Checkpoints lists the checkpoints, oldest first.
func (h *History) Checkpoints() []overlay.Checkpoint { return h.set.Workspace().Overlay.Checkpoints() }

// newest returns the newest checkpoint, or the zero value.
func (h *History) newest() overlay.Checkpoint {
	if all := h.Checkpoints(); len(all) > 0 {
		return all[len(all)-1]
	}
	return overlay.Checkpoint{}
}

// find looks for a label, the newest first, and then for an id. Owner and agent each get their own labels first.
func (h *History) find(labelOrID string, owner bool) (id int, err error) {
	all := h.Checkpoints()
	for _, byAgent := range []bool{!owner, owner} {
		for _, c := range slices.Backward(all) {
			if c.Label == labelOrID && labelOrID != "" && c.ByAgent == byAgent {
				return c.ID, nil
			}
		}
	}
	for _, c := range all {
		if strconv.Itoa(c.ID) == labelOrID {
			return c.ID, nil
		}
	}
	return 0, problem.NotFound.New("`agentfs checkpoints` lists them", "there is no checkpoint %.200q", labelOrID)
}

// NameIn returns the name that a checkpoint has in a root, or "" if the root was untouched then.
func (h *History) NameIn(r *Root, labelOrID string, owner bool) (string, error) {
	id, err := h.find(labelOrID, owner)
	switch {
	case err != nil:
		return "", err
	case r.Kind == Workspace:
		return strconv.Itoa(id), nil
	case r.hasMirror(id):
		return mirrorLabel(id), nil
	}
	return "", nil
}

// A saver is one of an overlay's ways to take a checkpoint.
type saver func(o *overlay.Overlay, label string, automatic bool) (overlay.Checkpoint, error)

// Checkpoint saves the state of every root.
func (h *History) Checkpoint(label string) (overlay.Checkpoint, error) {
	return h.checkpoint((*overlay.Overlay).Checkpoint, label, false)
}

// AgentCheckpoint is Checkpoint on the agent's behalf.
func (h *History) AgentCheckpoint(label string) (overlay.Checkpoint, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.newest()
	taken, err := h.set.Workspace().Overlay.AgentCheckpoint(label)
	return taken, errors.Join(err, h.mirrorLocked(before))
}

// QuickCheckpoint takes an automatic checkpoint, as [overlay.Overlay.QuickCheckpoint] does.
func (h *History) QuickCheckpoint(label string) error {
	_, err := h.checkpoint((*overlay.Overlay).QuickCheckpoint, label, true)
	return err
}

func (h *History) checkpoint(save saver, label string, automatic bool) (overlay.Checkpoint, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.newest()
	taken, err := save(h.set.Workspace().Overlay, label, automatic)
	return taken, errors.Join(err, h.mirrorByLocked(save, before))
}

// saveAllLocked takes an automatic checkpoint of every root, before a verb drops work in another than the workspace.
// Preconditions: h.mu is held.
func (h *History) saveAllLocked(label string) (overlay.Checkpoint, error) {
	before := h.newest()
	taken, err := h.set.Workspace().Overlay.Checkpoint(label, true)
	return taken, errors.Join(err, h.mirrorLocked(before))
}

// takenApart returns the id of a checkpoint that another root than the workspace has taken for itself, or 0.
func (h *History) takenApart() int {
	for _, r := range h.set.All()[1:] {
		for _, c := range r.Overlay.Checkpoints() {
			if !strings.HasPrefix(c.Label, mirrorPrefix) {
				return c.ID
			}
		}
	}
	return 0
}

// mirrorLocked gives the other roots a mirror of the newest checkpoint, if that is not the one
// from before, and drops the mirrors of those that are gone.
// Preconditions: h.mu is held.
func (h *History) mirrorLocked(before overlay.Checkpoint) error {
	return h.mirrorByLocked((*overlay.Overlay).Checkpoint, before)
}

func (h *History) mirrorByLocked(save saver, before overlay.Checkpoint) (err error) {
	others := h.set.All()[1:]
	if len(others) == 0 {
		return nil
	}
	wanted := map[string]bool{}
	for _, c := range h.Checkpoints() {
		wanted[mirrorLabel(c.ID)] = true
	}
	newest := h.newest().ID
	for _, r := range others {
		if newest > before.ID && !r.hasMirror(newest) {
			_, failed := save(r.Overlay, mirrorLabel(newest), false)
			err = errors.Join(err, failed)
		}
		for _, c := range r.Overlay.Checkpoints() {
			if !strings.HasPrefix(c.Label, mirrorPrefix) || !wanted[c.Label] {
				err = errors.Join(err, r.Overlay.DeleteCheckpoint(strconv.Itoa(c.ID)))
			}
		}
	}
	return err
}

// CatchUp mirrors the checkpoints that a program has taken through package overlay. The other
// roots were closed meanwhile, so they are now as they were then. Call it before they are used.
func (h *History) CatchUp() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	from := h.set.settings.Get().MirrorFrom
	if from == 0 {
		return nil
	}
	// There is no second try: by then the roots may have changed.
	h.set.settings.Update(func(s *settings.Settings) bool {
		s.MirrorFrom = 0
		return true
	})
	for _, r := range h.set.All()[1:] {
		for _, c := range h.Checkpoints() {
			if c.ID < from || r.hasMirror(c.ID) {
				continue
			}
			if _, err := r.Overlay.QuickCheckpoint(mirrorLabel(c.ID), false); err != nil {
				return err
			}
		}
	}
	return nil
}

// DeleteCheckpoint deletes a checkpoint from every root, and returns its id.
func (h *History) DeleteCheckpoint(labelOrID string) (id int, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.newest()
	if id, err = h.find(labelOrID, true); err != nil {
		return 0, err
	}
	if err := h.set.Workspace().Overlay.DeleteCheckpoint(strconv.Itoa(id)); err != nil {
		return 0, err
	}
	return id, h.mirrorLocked(before)
}
