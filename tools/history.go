package tools

import (
	"context"
	"io"
	"time"
)

// History is what a workspace's Fs adds to get the tools changes, checkpoint and restore.
// An error that wraps fs.ErrNotExist is reported as "not_found", fs.ErrExist as
// "exists", fs.ErrInvalid as "invalid" and fs.ErrPermission as "denied".
type History interface {
	// Changes visits each difference from the real folder, in order of path.
	// The kind is "added", "modified", "deleted" or "renamed"; from is set for the last.
	Changes(ctx context.Context, visit func(path, from, kind string, ignored bool)) error
	// Diff writes a patch of the given paths, or of all, against the real
	// folder, or against the checkpoint since. It leaves out what the agent may not read.
	Diff(ctx context.Context, w io.Writer, paths []string, since string) error
	// Checkpoint saves the present state. The label may be empty.
	Checkpoint(label string) (id int, err error)
	// Checkpoints visits the saved states, oldest first.
	Checkpoints(visit func(id int, label string, saved time.Time))
	// Restore saves the present state, returns its id, and goes back to an earlier one.
	Restore(ctx context.Context, labelOrID string) (saved int, err error)
}
