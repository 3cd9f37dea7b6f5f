package ctl

import (
	"context"
	"io"
	"net/http"
)

// MountRequest is the body of POST /v1/mount.
type MountRequest struct {
	Dir        string `json:"dir,omitempty"` // absolute; empty for a folder in the state directory
	ReadOnly   bool   `json:"read_only,omitempty"`
	AllowOther bool   `json:"allow_other,omitempty"`
}

// Mounted is the answer to POST /v1/mount.
type Mounted struct {
	Mountpoint string   `json:"mountpoint"`
	Warnings   []string `json:"warnings,omitempty"`
}

// UnmountRequest is the body of POST /v1/unmount and POST /v1/stop.
type UnmountRequest struct {
	Force bool `json:"force,omitempty"` // cut off whatever still uses the view
}

// ServeRequest is the body of POST /v1/serve.
type ServeRequest struct {
	// As names the caller in Info.Users.
	As string `json:"as,omitempty"`
	// Socket is the absolute path of a further agent socket to open; empty for the usual one.
	Socket string `json:"socket,omitempty"`
	// AutoCommit lands each edit made through that socket.
	AutoCommit bool `json:"auto_commit,omitempty"`
	// Exec lets that socket run commands in the kept sandbox. With no Socket, one is made for this caller.
	Exec bool `json:"exec,omitempty"`
	// ReadOnly, and the rules of the file Policy, by its absolute path, narrow the rights on that socket.
	// With no Socket, one is made for this caller. Neither goes with Exec.
	ReadOnly bool   `json:"read_only,omitempty"`
	Policy   string `json:"policy,omitempty"`
}

// Serving is the first line of the answer to POST /v1/serve.
type Serving struct {
	AgentSocket string   `json:"agent_socket"`
	Warnings    []string `json:"warnings,omitempty"`
}

// Mount mounts the view and returns once it is ready. Owner socket only.
func (c *Client) Mount(ctx context.Context, r MountRequest) (*Mounted, error) {
	return call[Mounted](ctx, c, http.MethodPost, "/v1/mount", r)
}

// Unmount unmounts the view and keeps the changes. The answer names the folder that was mounted,
// if any. Owner socket only.
func (c *Client) Unmount(ctx context.Context, r UnmountRequest) (*Mounted, error) {
	return call[Mounted](ctx, c, http.MethodPost, "/v1/unmount", r)
}

// Stop is Unmount, and then waits for the daemon to exit. Owner socket only.
func (c *Client) Stop(ctx context.Context, r UnmountRequest) (*Mounted, error) {
	stream, err := c.Open(ctx, http.MethodPost, "/v1/stop", r)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	mounted := new(Mounted)
	if err := stream.Next(mounted); err != nil {
		return nil, err
	}
	_, _ = io.Copy(io.Discard, stream.conn) // it ends with the daemon's process
	return mounted, ctx.Err()
}

// Serve keeps the daemon alive and the overlay in use until the stream is closed. The stream ends
// if the daemon is stopped. Owner socket only.
func (c *Client) Serve(ctx context.Context, r ServeRequest) (*Serving, *Stream, error) {
	stream, err := c.Open(ctx, http.MethodPost, "/v1/serve", r)
	if err != nil {
		return nil, nil, err
	}
	serving := new(Serving)
	if err := stream.Next(serving); err != nil {
		stream.Close()
		return nil, nil, err
	}
	return serving, stream, nil
}
