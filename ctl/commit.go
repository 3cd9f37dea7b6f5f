package ctl

import (
	"context"
	"net/http"
)

// Hunks chooses part of a file, by the places of hunks in its diff, counted from 0.
type Hunks struct {
	Name
	Hunks []int `json:"hunks"`
}

// CommitRequest is the body of POST /v1/commit.
type CommitRequest struct {
	Selection
	Hunks     []Hunks `json:"hunks,omitempty"` // needs Expect
	Ignored   bool    `json:"ignored,omitempty"`
	Sensitive bool    `json:"sensitive,omitempty"`
	DryRun    bool    `json:"dry_run,omitempty"`
	Prefer    string  `json:"prefer,omitempty"` // "overlay" or "workspace" settles conflicts
	Expect    string  `json:"expect,omitempty"` // the revision that was reviewed
	Branch    string  `json:"branch,omitempty"` // make this git branch, and leave the files alone
	Message   string  `json:"message,omitempty"`
	Squash    bool    `json:"squash,omitempty"` // with Branch, one commit of the changes in place of the agent's own
	// SearchPath is for the root home: the folders on the owner's PATH, which need Sensitive.
	SearchPath []string `json:"search_path,omitempty"`
}

// DiscardRequest is the body of POST /v1/discard.
type DiscardRequest struct {
	Selection
	Hunks  []Hunks `json:"hunks,omitempty"` // needs Expect
	Expect string  `json:"expect,omitempty"`
}

// UndoRequest is the body of POST /v1/undo.
type UndoRequest struct {
	Root   string `json:"root,omitempty"`
	Prefer string `json:"prefer,omitempty"`
}

// SyncRequest is the body of POST /v1/sync.
type SyncRequest struct {
	Root string `json:"root,omitempty"`
	// Rebase replays the agent's git commits on the owner's HEAD, or on the revision Onto.
	Rebase bool   `json:"rebase,omitempty"`
	Onto   string `json:"onto,omitempty"`
}

// Result says what a commit, discard, undo or sync did.
type Result struct {
	Changes   []Change `json:"changes"`             // landed, dropped, undone or synced
	Held      []Change `json:"held"`                // left in the overlay
	Merged    []string `json:"merged,omitempty"`    // files that hold the edits of both sides
	Conflicts []Note   `json:"conflicts,omitempty"` // what sync left for the agent to resolve
	Notes     []string `json:"notes,omitempty"`
	// Checkpoint holds the overlay as it was before a discard or sync.
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	// Carried is what the git history that a commit lands holds beyond the Changes.
	Carried []Carried `json:"carried,omitempty"`
}

// Progress is a line of the answer to a commit, a freeze or a sync with ?stream=true. The last one has the Result.
type Progress struct {
	Done   int     `json:"done"`
	Total  int     `json:"total"`
	Result *Result `json:"result,omitempty"`
}

// Commit lands changes in the workspace, and reports to progress, if not nil, on the way.
// Cancelling ctx asks the daemon to stop, and Commit still waits to learn whether all or nothing
// landed. Owner socket only.
func (c *Client) Commit(ctx context.Context, r CommitRequest, progress func(done, total int)) (*Result, error) {
	return c.withProgress(ctx, "/v1/commit", r, progress)
}

// withProgress calls a route that answers with lines of Progress.
func (c *Client) withProgress(ctx context.Context, route string, r any, progress func(done, total int)) (*Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	stream, err := c.Open(context.WithoutCancel(ctx), http.MethodPost, route+"?stream=true", r)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.HangUp() })()
	for {
		// An older daemon answers a sync with the result alone.
		var line struct {
			Progress
			Result
		}
		switch err := stream.Next(&line); {
		case err != nil || line.Progress.Result != nil:
			return line.Progress.Result, err
		case line.Changes != nil:
			return &line.Result, nil
		case progress != nil && line.Done+line.Total > 0:
			progress(line.Done, line.Total)
		}
	}
}

// Discard drops changes, after a checkpoint. Owner socket only.
func (c *Client) Discard(ctx context.Context, r DiscardRequest) (*Result, error) {
	return call[Result](ctx, c, http.MethodPost, "/v1/discard", r)
}

// Undo takes back the last commit. Owner socket only.
func (c *Client) Undo(ctx context.Context, r UndoRequest) (*Result, error) {
	return call[Result](ctx, c, http.MethodPost, "/v1/undo", r)
}

// Sync merges the owner's edits into the overlay, after a checkpoint. Owner socket only.
func (c *Client) Sync(ctx context.Context, r SyncRequest) (*Result, error) {
	return call[Result](ctx, c, http.MethodPost, "/v1/sync", r)
}
