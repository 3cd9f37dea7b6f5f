package daemon

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/overlay"
)

// files is all that the engine's afero face offers. A wrapper must embed this, or the tools
// would find only the methods of afero.Fs.
type files interface {
	afero.Fs
	afero.Symlinker
	Transact(func(afero.Fs) error) error
	Rights(name string) (read, write, remove bool)
	DeniedBy(name, right string) string
	Peek(name string) (afero.File, error)
}

func (r *root) files(pid int) files { return r.overlay.Fs(pid).(files) }

// agentView is the workspace as the tools get it for one call. It is the agent's view on either
// socket, since the owner's MCP server speaks for an agent too.
type agentView struct {
	files
	d *Daemon
	c *call
}

func (v agentView) Changes(ctx context.Context, visit func(path, from, kind string, ignored bool)) error {
	for _, r := range v.d.allRoots() {
		if r.Kind != rootWorkspace && r.Kind != rootExtra {
			continue
		}
		status, err := r.status(ctx, false)
		if err != nil {
			return forTools(err)
		}
		for _, c := range status.Changes {
			if c.From != "" {
				c.From = display.InRoot(r.Slug, c.From)
			}
			visit(display.InRoot(r.Slug, c.Path), c.From, c.Kind, c.Ignored)
		}
	}
	return nil
}

func (v agentView) Diff(ctx context.Context, w io.Writer, paths []string, since string) (err error) {
	options := overlay.DiffOptions{Paths: paths, Agent: true}
	if since != "" {
		options.Since, err = v.d.checkpointIn(v.d.workspace, since)
	}
	if err == nil {
		_, err = v.d.workspace.overlay.Diff(ctx, w, options)
	}
	return forTools(err)
}

func (v agentView) Checkpoint(label string) (int, error) {
	taken, err := v.d.saveCheckpoint(v.c, label)
	return taken.ID, forTools(err)
}

func (v agentView) Checkpoints(visit func(id int, label string, saved time.Time)) {
	for _, c := range v.d.workspace.overlay.Checkpoints() {
		visit(c.ID, c.Label, c.Time)
	}
}

func (v agentView) Restore(_ context.Context, labelOrID string) (int, error) {
	saved, err := v.d.restore(v.c, labelOrID, false)
	return saved.ID, forTools(err)
}

// toolError is an error of a kind that the tools have a code for.
type toolError struct {
	shaped *ctl.Error
	kind   error
}

func (e toolError) Error() string { return e.shaped.Message }
func (e toolError) Hint() string  { return e.shaped.Hint }
func (e toolError) Unwrap() error { return e.kind }

func forTools(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	switch shaped := shape(err); shaped.Code {
	case ctl.CodeNotFound:
		shaped.Hint = "the changes tool lists the checkpoints" // in place of a command
		return toolError{shaped, fs.ErrNotExist}
	case ctl.CodeInvalid:
		return toolError{shaped, fs.ErrInvalid}
	case ctl.CodeConflict:
		return toolError{shaped, fs.ErrPermission}
	}
	return err
}
