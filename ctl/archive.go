package ctl

import (
	"context"
	"net/http"
)

// ArchiveRequest is the body of POST /v1/archive.
type ArchiveRequest struct {
	File string `json:"file"` // an absolute path; only an empty file or an earlier archive is replaced
}

// Archive writes the overlay to a file, for `agentfs import`. The notes say what is left out. Owner socket only.
func (c *Client) Archive(ctx context.Context, r ArchiveRequest) (*Result, error) {
	return call[Result](ctx, c, http.MethodPost, "/v1/archive", r)
}
