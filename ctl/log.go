package ctl

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

// Kinds of an [Event].
const (
	EventCommand  = "command"  // a run, mount, discard, restore or the like
	EventTool     = "tool"     // a tool call
	EventChange   = "change"   // a change made in the view
	EventRead     = "read"     // a file's first read, if the owner asked for those
	EventDenied   = "denied"   // something that policy refused
	EventApproval = "approval" // the owner's answer to a request
	EventCommit   = "commit"   // a commit or an undo
	EventPolicy   = "policy"   // the rules were reloaded, or could not be
	EventSecret   = "secret"   // a secret was sent to its host
	EventFault    = "fault"    // something went wrong in the daemon
)

// Event is a line of the log. It never holds a file's content.
type Event struct {
	Time       time.Time `json:"time"`
	Kind       string    `json:"kind"`
	Op         string    `json:"op,omitempty"`
	Root       string    `json:"root,omitempty"` // a slug; empty for the workspace
	Path       string    `json:"path,omitempty"`
	PathBase64 []byte    `json:"path_base64,omitempty"`
	From       string    `json:"from,omitempty"`
	PID        int       `json:"pid,omitempty"`
	Process    string    `json:"process,omitempty"`
	Detail     string    `json:"detail,omitempty"` // for a denial, the rule
	Count      int       `json:"count,omitempty"`  // of repeats folded into this line, if more than one
	// ExitCode is a command's, in the event that records its end.
	ExitCode *int `json:"exit_code,omitempty"`
}

// LogRequest is the query of GET /v1/log.
type LogRequest struct {
	Denied bool // denials only
	Follow bool // go on with events as they happen
}

// Log calls each with the logged events, oldest first. Owner socket only.
func (c *Client) Log(ctx context.Context, r LogRequest, each func(Event) error) error {
	route := query{}.flag("denied", r.Denied).flag("follow", r.Follow).on("/v1/log")
	stream, err := c.Open(ctx, http.MethodGet, route, nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		var event Event
		if err := stream.Next(&event); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := each(event); err != nil {
			return err
		}
	}
}
