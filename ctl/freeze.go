package ctl

import (
	"context"
	"time"
)

// FreezeRequest is the body of POST /v1/freeze.
type FreezeRequest struct {
	// From is a git revision whose files and HEAD the view is to have, without the owner's uncommitted work.
	From string `json:"from,omitempty"`
	// IfNew leaves an overlay live if an agent has worked in it, or if it was told to stay so.
	IfNew bool `json:"if_new,omitempty"`
	// Live tells it to stay so, and freezes nothing.
	Live bool `json:"live,omitempty"`
}

// Frozen describes the snapshot that a frozen overlay shows in the place of the workspace.
type Frozen struct {
	Time   time.Time `json:"time"`
	From   string    `json:"from,omitempty"`
	Commit string    `json:"commit,omitempty"` // of its HEAD
	Branch string    `json:"branch,omitempty"`
	Live   []string  `json:"live,omitempty"` // the ignored paths that were too large to copy
	// Commits and Files say how far the workspace has moved since: what its HEAD has gained, and how many files
	// differ, the ignored apart. Owner socket only.
	Commits int `json:"commits"`
	Files   int `json:"files"`
}

// Freeze stops the view from following the workspace, and reports to progress as Commit does. While the files are
// still being found, the total is zero. The result has only notes. Owner socket only.
func (c *Client) Freeze(ctx context.Context, r FreezeRequest, progress func(done, total int)) (*Result, error) {
	return c.withProgress(ctx, "/v1/freeze", r, progress)
}

// SyncWith is Sync, with progress as for Freeze. Only a frozen overlay has any.
func (c *Client) SyncWith(ctx context.Context, r SyncRequest, progress func(done, total int)) (*Result, error) {
	return c.withProgress(ctx, "/v1/sync", r, progress)
}
