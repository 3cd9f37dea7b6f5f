package overlay

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/paths"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

// Fs returns the view by path, for the process with this id, which events name.
//
// Names are relative to the workspace. A hidden file does not exist, a denial
// is EACCES with a Hint method, and a way out of the workspace is EXDEV. A
// change shows in the mount before its call returns. The result is an
// afero.Symlinker, and has these methods too:
//
//	// Transact runs work while all other writers wait. If work fails, none of it has happened.
//	Transact(work func(afero.Fs) error) error
//	// Rights reports what policy allows at a path.
//	Rights(name string) (read, write, remove bool)
//	// DeniedBy names the rule that withholds "read", "write" or "delete" at a path, or returns "".
//	DeniedBy(name, right string) string
//	// Peek is Open for reading that does not count as the agent having seen the file.
//	Peek(name string) (afero.File, error)
//	// Version changes whenever what Peek reads does. It is zero for a file of which that cannot be told cheaply.
//	Version(name string) uint64
//	// Ready takes in any save of a policy file at once, and fails while one is wrong.
//	Ready() error
//
// Over it, package tools also offers changes, checkpoint and restore.
func (o *Overlay) Fs(pid int) afero.Fs { return files{paths.New(o.tree, tree.Direct(pid)), o} }

// files adds to the view what package tools looks for.
type files struct {
	*paths.Fs
	overlay *Overlay
}

func (f files) Ready() error {
	store := f.overlay.rules.Load()
	if store == nil {
		return nil
	}
	store.Refresh()
	return store.Now().Refusal()
}

// Status is the status that an agent may be told. It leaves out the changes whose names are now hidden.
func (f files) Status(ctx context.Context) (*Status, error) {
	status, err := f.overlay.Status(ctx)
	if err != nil {
		return nil, err
	}
	status.Hidden = nil
	// These name files that may be hidden, and the agent can ask its own git.
	for i := range status.Git {
		status.Git[i].Carried, status.Git[i].Changes = nil, nil
	}
	if rules := f.overlay.workspaceView().Policy; rules.HasBlacklist() {
		status.Changes = slices.DeleteFunc(slices.Clone(status.Changes), func(c Change) bool {
			dir := c.Type == "dir"
			return rules.Hidden(c.Path, dir) || c.From != "" && rules.Hidden(c.From, dir)
		})
	}
	return status, nil
}

func (f files) Changes(ctx context.Context, visit func(path, from, kind string, ignored bool)) error {
	status, err := f.Status(ctx)
	if err != nil {
		return err
	}
	for _, c := range status.Changes {
		visit(c.Path, c.From, c.Kind, c.Ignored)
	}
	return nil
}

func (f files) Checkpoint(label string) (int, error) {
	taken, err := f.overlay.AgentCheckpoint(label)
	return taken.ID, problem.ForTools(err)
}

func (f files) Checkpoints(visit func(id int, label string, saved time.Time)) {
	for _, c := range f.overlay.Checkpoints() {
		visit(c.ID, c.Label, c.Time)
	}
}

func (f files) Restore(ctx context.Context, labelOrID string) (int, error) {
	id, err := f.checkpointID(labelOrID)
	if err != nil {
		return 0, err
	}
	saved, err := f.overlay.Restore(ctx, id)
	return saved.ID, problem.ForTools(err)
}

// checkpointID returns the id of the checkpoint that the agent means.
func (f files) checkpointID(labelOrID string) (string, error) {
	point, err := findCheckpointFor(f.overlay.db, labelOrID, true)
	if err != nil {
		return "", problem.ForTools(problem.NotFound.New("", "there is no checkpoint %.200q", labelOrID))
	}
	return strconv.Itoa(point.ID), nil
}
