package ctl

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Checkpoint is a saved state of the overlay.
type Checkpoint struct {
	ID        int       `json:"id"`
	Label     string    `json:"label"`
	Automatic bool      `json:"automatic"`
	Time      time.Time `json:"time"`
	// ByAgent marks one that the agent asked for. Owner and agent each find their own labels first.
	ByAgent bool `json:"by_agent,omitempty"`
}

// Checkpoints is the answer to GET /v1/checkpoints.
type Checkpoints struct {
	Checkpoints []Checkpoint `json:"checkpoints"` // oldest first
}

// CheckpointRequest is the body of POST /v1/checkpoints.
type CheckpointRequest struct {
	Label string `json:"label,omitempty"`
}

// RestoreRequest is the body of POST /v1/restore.
type RestoreRequest struct {
	Checkpoint string `json:"checkpoint"` // a label or an id
}

// Restored is the answer to POST /v1/restore.
type Restored struct {
	Saved Checkpoint `json:"saved"` // holds what the restore replaced
	// Result lists the workspace's files that the view now shows otherwise, and what merging later commits met.
	Result *Result `json:"result,omitempty"`
}

// ForkRequest is the body of POST /v1/fork.
type ForkRequest struct {
	Name string `json:"name"`
}

// Checkpoint saves the overlay's state. The label may be empty.
func (c *Client) Checkpoint(ctx context.Context, label string) (*Checkpoint, error) {
	return call[Checkpoint](ctx, c, http.MethodPost, "/v1/checkpoints", CheckpointRequest{label})
}

// Checkpoints lists the saved states.
func (c *Client) Checkpoints(ctx context.Context) (*Checkpoints, error) {
	return call[Checkpoints](ctx, c, http.MethodGet, "/v1/checkpoints", nil)
}

// DeleteCheckpoint removes a checkpoint, by label or id. Owner socket only.
func (c *Client) DeleteCheckpoint(ctx context.Context, checkpoint string) error {
	return c.Call(ctx, http.MethodDelete, "/v1/checkpoints?checkpoint="+url.QueryEscape(checkpoint), nil, nil)
}

// Restore saves the present, then goes back to a checkpoint, by label or id.
func (c *Client) Restore(ctx context.Context, checkpoint string) (*Restored, error) {
	return call[Restored](ctx, c, http.MethodPost, "/v1/restore", RestoreRequest{checkpoint})
}

// Fork copies the overlay to a new one of the same workspace. Owner socket only.
func (c *Client) Fork(ctx context.Context, name string) error {
	return c.Call(ctx, http.MethodPost, "/v1/fork", ForkRequest{name}, nil)
}
