package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/overlay"
)

// The overlay's checkpoints are those of its workspace. Each has a mirror in every other root
// that was open at the time, labelled with this prefix and its id.
const mirrorPrefix = "mirror-"

func init() {
	route(forBoth, "GET /v1/checkpoints", func(d *Daemon, _ *call) (any, error) {
		return ctl.Checkpoints{Checkpoints: convert(d.workspace.overlay.Checkpoints(), wireCheckpoint)}, nil
	})
	save := takes(func(d *Daemon, c *call, request ctl.CheckpointRequest) (any, error) {
		return d.saveCheckpoint(c, request.Label)
	})
	route(forBoth, "POST /v1/checkpoints", save)
	route(forBoth, "POST /v1/checkpoint", save) // as the verb is spelt
	route(forOwner, "DELETE /v1/checkpoints", (*Daemon).deleteCheckpoint)
	route(forBoth, "POST /v1/restore", takes(func(d *Daemon, c *call, request ctl.RestoreRequest) (any, error) {
		saved, err := d.restore(c, request.Checkpoint, c.owner)
		return ctl.Restored{Saved: saved}, err
	}))
	route(forOwner, "POST /v1/fork", takes((*Daemon).fork))
}

func mirrorLabel(id int) string { return mirrorPrefix + strconv.Itoa(id) }

func (r *root) hasCheckpoint(label string) bool {
	return slices.ContainsFunc(r.overlay.Checkpoints(), func(c overlay.Checkpoint) bool { return c.Label == label })
}

// lastCheckpoint returns the newest checkpoint, or the zero value.
func (d *Daemon) lastCheckpoint() (last ctl.Checkpoint) {
	if all := d.workspace.overlay.Checkpoints(); len(all) > 0 {
		last = wireCheckpoint(all[len(all)-1])
	}
	return last
}

// findCheckpoint looks for a label, the newest first, and then for an id.
func (d *Daemon) findCheckpoint(labelOrID string) (id int, err error) {
	all := d.workspace.overlay.Checkpoints()
	for _, c := range slices.Backward(all) {
		if c.Label == labelOrID && labelOrID != "" {
			return c.ID, nil
		}
	}
	if i := slices.IndexFunc(all, func(c overlay.Checkpoint) bool { return strconv.Itoa(c.ID) == labelOrID }); i >= 0 {
		return all[i].ID, nil
	}
	return 0, &ctl.Error{Code: ctl.CodeNotFound, Message: fmt.Sprintf("there is no checkpoint %.200q", labelOrID), Hint: "`agentfs checkpoints` lists them"}
}

// checkpointIn returns the name that a checkpoint has in a root, or "" if the root was untouched then.
func (d *Daemon) checkpointIn(r *root, labelOrID string) (string, error) {
	id, err := d.findCheckpoint(labelOrID)
	switch {
	case err != nil:
		return "", err
	case r == d.workspace:
		return strconv.Itoa(id), nil
	case r.hasCheckpoint(mirrorLabel(id)):
		return mirrorLabel(id), nil
	}
	return "", nil
}

// mirrorLocked gives the other roots a mirror of the newest checkpoint, if that is not the one
// from before, and drops the mirrors of those that are gone.
// Preconditions: d.history is held.
func (d *Daemon) mirrorLocked(before ctl.Checkpoint) error {
	return d.mirrorByLocked((*overlay.Overlay).Checkpoint, before)
}

// A saver is one of an overlay's ways to take a checkpoint.
type saver func(o *overlay.Overlay, label string, automatic bool) (overlay.Checkpoint, error)

func (d *Daemon) mirrorByLocked(save saver, before ctl.Checkpoint) (err error) {
	others := d.allRoots()[1:]
	if len(others) == 0 {
		return nil
	}
	wanted := map[string]bool{}
	for _, c := range d.workspace.overlay.Checkpoints() {
		wanted[mirrorLabel(c.ID)] = true
	}
	newest := d.lastCheckpoint().ID
	for _, r := range others {
		if newest > before.ID && !r.hasCheckpoint(mirrorLabel(newest)) {
			_, failed := save(r.overlay, mirrorLabel(newest), false)
			err = errors.Join(err, failed)
		}
		for _, c := range r.overlay.Checkpoints() {
			if !strings.HasPrefix(c.Label, mirrorPrefix) || !wanted[c.Label] {
				err = errors.Join(err, r.overlay.DeleteCheckpoint(strconv.Itoa(c.ID)))
			}
		}
	}
	return err
}

// checkpoint saves the state of every root.
func (d *Daemon) checkpoint(save saver, label string, automatic bool) (ctl.Checkpoint, error) {
	d.history.Lock()
	defer d.history.Unlock()
	before := d.lastCheckpoint()
	taken, err := save(d.workspace.overlay, label, automatic)
	return wireCheckpoint(taken), errors.Join(err, d.mirrorByLocked(save, before))
}

func (d *Daemon) saveCheckpoint(c *call, label string) (ctl.Checkpoint, error) {
	taken, err := d.checkpoint((*overlay.Overlay).Checkpoint, label, false)
	if err == nil {
		d.record(c, ctl.Event{Kind: ctl.EventCommand, Op: fmt.Sprint("checkpoint ", taken.ID), Detail: label})
	}
	return taken, err
}

func (d *Daemon) deleteCheckpoint(c *call) (any, error) {
	d.history.Lock()
	defer d.history.Unlock()
	before := d.lastCheckpoint()
	id, err := d.checkpointIn(d.workspace, c.query().Get("checkpoint"))
	if err != nil {
		return nil, err
	}
	if err := d.workspace.overlay.DeleteCheckpoint(id); err != nil {
		return nil, err
	}
	d.record(c, ctl.Event{Kind: ctl.EventCommand, Op: "checkpoint --delete " + id})
	return nil, d.mirrorLocked(before)
}

// restore takes every root back to a checkpoint. Only the owner's restore reaches the private
// ones: they hold the memory of the very agent that would be asking.
func (d *Daemon) restore(c *call, labelOrID string, private bool) (ctl.Checkpoint, error) {
	d.history.Lock()
	defer d.history.Unlock()
	id, err := d.findCheckpoint(labelOrID)
	if err != nil {
		return ctl.Checkpoint{}, err
	}
	before := d.lastCheckpoint()
	saved, err := d.workspace.overlay.Restore(c.ctx, strconv.Itoa(id))
	if err != nil {
		return ctl.Checkpoint{}, errors.Join(err, d.mirrorLocked(before))
	}
	d.record(c, ctl.Event{Kind: ctl.EventCommand, Op: "restore", Detail: labelOrID})
	for _, r := range d.allRoots()[1:] {
		failed := r.restoreMirror(context.WithoutCancel(c.ctx), id, saved.ID, private)
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("the workspace's view is restored, but not that of %s: %w", r.Path, failed))
		}
	}
	return wireCheckpoint(saved), errors.Join(err, d.mirrorLocked(before))
}

// restoreMirror mirrors the checkpoint that holds the present, and goes back to another's mirror.
func (r *root) restoreMirror(ctx context.Context, id, present int, private bool) (err error) {
	if !r.hasCheckpoint(mirrorLabel(present)) {
		_, err = r.overlay.Checkpoint(mirrorLabel(present), false)
	}
	switch {
	case err != nil || r.Kind == rootPrivate && !private:
	case r.hasCheckpoint(mirrorLabel(id)):
		_, err = r.overlay.Restore(ctx, mirrorLabel(id))
	default:
		_, err = r.overlay.Discard(ctx, overlay.DiscardOptions{NoCheckpoint: true})
	}
	return err
}

func (d *Daemon) fork(c *call, request ctl.ForkRequest) (any, error) {
	fork := d.place.Named(request.Name)
	if err := layout.CheckName(fork.Name); err != nil {
		return nil, err
	}
	exists := invalid("the overlay "+fork.Name+" exists", "choose another name, or `agentfs remove "+fork.Name+"` first")
	if fork.Exists() {
		return nil, exists
	}
	// No daemon may serve the fork before it has its blacklist.
	lock, err := own(c.ctx, fork)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if fork.Exists() {
		return nil, exists
	}
	d.history.Lock()
	defer d.history.Unlock()
	for _, r := range d.allRoots() {
		if err == nil {
			err = r.overlay.Fork(fork.Name)
		}
	}
	if err == nil {
		now := d.settings.get()
		err = settings{Blacklist: now.Blacklist, Reveal: now.Reveal, Roots: now.Roots, Granted: now.Granted, LastID: now.LastID, Greeted: now.Greeted}.write(settingsPath(fork))
	}
	if err != nil {
		return nil, errors.Join(err, erase(fork))
	}
	d.record(c, ctl.Event{Kind: ctl.EventCommand, Op: "fork", Detail: fork.Name})
	return nil, nil
}
