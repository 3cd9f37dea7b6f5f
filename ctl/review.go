package ctl

import (
	"context"
	"net/http"
	"time"
)

// Verdict is what the owner has decided about a change.
type Verdict struct {
	Name
	// Stamp is that of the change as it was shown.
	Stamp string `json:"stamp"`
	// Verdict is accepted, rejected or discarded. It is empty for none, and if Hunks has one for each hunk of the diff.
	Verdict string   `json:"verdict,omitempty"`
	Hunks   []string `json:"hunks,omitempty"`
	// Group marks a verdict on what a screen shows as one row, such as the work in git. Its name and stamp are the
	// screen's own.
	Group bool `json:"group,omitempty"`
}

// Round is a time at which the owner reviewed the changes.
type Round struct {
	Number int       `json:"number"`
	Time   time.Time `json:"time"`
	// Checkpoint holds the overlay as it was when the round began.
	Checkpoint int  `json:"checkpoint"`
	Finished   bool `json:"finished"`
}

// Review is the answer to GET /v1/review.
type Review struct {
	Status   *Status   `json:"status"`
	Verdicts []Verdict `json:"verdicts"` // those that have not lapsed
	Comments []Comment `json:"comments"` // the open ones
	Rounds   []Round   `json:"rounds"`   // oldest first
	// Last is the round that "since the last round" means, if there is one.
	Last *Round `json:"last,omitempty"`
}

// Review returns the status of a root, with all that the owner has said and decided. Owner socket only.
func (c *Client) Review(ctx context.Context, root string) (*Review, error) {
	return call[Review](ctx, c, http.MethodGet, query{}.text("root", root).on("/v1/review"), nil)
}

// DecideRequest is the body of POST /v1/review.
type DecideRequest struct {
	Root     string    `json:"root,omitempty"`
	Verdicts []Verdict `json:"verdicts,omitempty"`
	// Finish ends the round.
	Finish bool `json:"finish,omitempty"`
}

// Decided is the answer to POST /v1/review.
type Decided struct {
	// Stale are the changes that got no verdict, since they are no longer as they were shown.
	Stale []Name `json:"stale"`
}

// Decide records verdicts. It lands and drops nothing. Owner socket only.
func (c *Client) Decide(ctx context.Context, r DecideRequest) (*Decided, error) {
	return call[Decided](ctx, c, http.MethodPost, "/v1/review", r)
}
