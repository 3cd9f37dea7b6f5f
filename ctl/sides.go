package ctl

import (
	"context"
	"net/http"
)

// Side is one version of a file. The zero Side is no file.
type Side struct {
	Type string `json:"type,omitempty"` // as in a [Change]
	// Content is a file's bytes or a link's target. It is nil for more than 8 MiB, and for what was not kept.
	Content []byte `json:"content"`
}

// Sides is the answer to GET /v1/sides: the versions of one path.
type Sides struct {
	Base      Side `json:"base"`
	Overlay   Side `json:"overlay"`
	Workspace Side `json:"workspace"`
	// Marked is the text with conflict markers, if the path is in conflict and its versions are texts.
	Marked []byte `json:"marked"`
	// Stamp differs whenever one of the versions does.
	Stamp string `json:"stamp"`
	// Readable says that the agent may have the bytes of every version.
	Readable bool `json:"readable"`
}

// Sides returns the versions of a path, following no symbolic link. Owner socket only.
func (c *Client) Sides(ctx context.Context, root, path string) (*Sides, error) {
	return call[Sides](ctx, c, http.MethodGet, query{}.text("root", root).text("path", path).on("/v1/sides"), nil)
}

// FileDiff is one file of a diff, with both its sides whole.
type FileDiff struct {
	DiffFile
	Before Side   `json:"before"`
	After  Side   `json:"after"`
	Patch  []byte `json:"patch"`
}

// FileDiffs is the answer to POST /v1/diff/files.
type FileDiffs struct {
	Files   []FileDiff `json:"files"`
	Omitted []Note     `json:"omitted"`
}

// FileDiffs is Diff file by file, for some paths. Owner socket only.
func (c *Client) FileDiffs(ctx context.Context, r DiffRequest) (*FileDiffs, error) {
	return call[FileDiffs](ctx, c, http.MethodPost, "/v1/diff/files", r)
}

// SettleRequest is the body of POST /v1/settle. It has Prefer or Text.
type SettleRequest struct {
	Name
	Root   string `json:"root,omitempty"`
	Prefer string `json:"prefer,omitempty"`
	Text   []byte `json:"text,omitzero"`    // the merged file
	Expect string `json:"expect,omitempty"` // the stamp of the Sides that were seen
}

// Settle ends one conflict in the overlay, after a checkpoint. Owner socket only.
func (c *Client) Settle(ctx context.Context, r SettleRequest) (*Result, error) {
	return call[Result](ctx, c, http.MethodPost, "/v1/settle", r)
}

// TouchUpRequest is the body of POST /v1/touchup.
type TouchUpRequest struct {
	Root  string    `json:"root,omitempty"`
	Files []TouchUp `json:"files"`
}

// TouchUp is the owner's edit to a copy of a file of the view.
type TouchUp struct {
	Name
	Was []byte `json:"was"`
	Now []byte `json:"now"`
}

// TouchUp takes the owner's edits into the overlay, after a checkpoint. The result's Conflicts are the files that
// were not taken. Owner socket only.
func (c *Client) TouchUp(ctx context.Context, r TouchUpRequest) (*Result, error) {
	return call[Result](ctx, c, http.MethodPost, "/v1/touchup", r)
}
