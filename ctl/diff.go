package ctl

import (
	"context"
	"io"
	"net/http"
)

// DiffRequest is the query of GET /v1/diff and the body of POST /v1/export.
type DiffRequest struct {
	Selection
	Ignored bool   `json:"ignored,omitempty"` // include what git ignores
	Binary  bool   `json:"binary,omitempty"`  // include the content of binary files
	Since   string `json:"since,omitempty"`   // compare with a checkpoint, not the workspace
	Against string `json:"against,omitempty"` // compare with another overlay; owner socket only
	Commits bool   `json:"commits,omitempty"` // show the agent's git commits one by one; owner socket only
}

// Diff describes a patch.
type Diff struct {
	Revision string     `json:"revision"`
	Files    []DiffFile `json:"files"`
	Omitted  []Note     `json:"omitted"`
	// Patch is empty if it was written elsewhere. PatchBase64 is set too if it is not UTF-8.
	Patch       string `json:"patch"`
	PatchBase64 []byte `json:"patch_base64,omitempty"`
}

// DiffFile counts the changed lines of one file.
type DiffFile struct {
	Name
	From    string `json:"from,omitempty"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary"`
	Stamp   string `json:"stamp,omitempty"` // that of its Change
}

// Diff describes the changes as a git patch. With a writer, the patch's bytes go there, whatever
// their size; without, they are part of the result.
func (c *Client) Diff(ctx context.Context, r DiffRequest, patch io.Writer) (*Diff, error) {
	route := query{}.text("root", r.Root).text("path", r.RawPaths()...).flag("ignored", r.Ignored).
		flag("binary", r.Binary).text("since", r.Since).text("against", r.Against).
		flag("commits", r.Commits).flag("stream", patch != nil).on("/v1/diff")
	if patch == nil {
		return call[Diff](ctx, c, http.MethodGet, route, nil)
	}
	stream, err := c.Open(ctx, http.MethodGet, route, nil)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	diff := new(Diff)
	if err := stream.Next(diff); err != nil {
		return nil, err
	}
	if _, err := io.Copy(patch, stream.body); err != nil {
		return nil, err
	}
	return diff, nil
}

// ExportRequest is the body of POST /v1/export.
type ExportRequest struct {
	DiffRequest
	Dir string `json:"dir"` // an empty folder, by its absolute path
}

// Export writes both sides of the changed files to the folders a and b in r.Dir. Owner socket only.
func (c *Client) Export(ctx context.Context, r ExportRequest) error {
	return c.Call(ctx, http.MethodPost, "/v1/export", r, nil)
}
