package ctl

import (
	"context"
	"net/http"
	"time"
)

// Approval is a request that an ask rule queued.
type Approval struct {
	ID int `json:"id"`
	Name
	Root    string    `json:"root,omitempty"`
	Right   string    `json:"right"` // read, write or delete
	Rule    string    `json:"rule"`
	Process string    `json:"process,omitempty"`
	Time    time.Time `json:"time"`
}

// Approvals is the answer to GET and POST /v1/approvals: those that wait, or those just answered.
type Approvals struct {
	Approvals []Approval `json:"approvals"`
}

// ApproveRequest is the body of POST /v1/approvals.
type ApproveRequest struct {
	IDs  []int `json:"ids"`
	Deny bool  `json:"deny,omitempty"`
	// Folder grants the right in the whole folder of each path, as far as rules ask for it there.
	Folder bool `json:"folder,omitempty"`
}

// Why is the answer to GET /v1/policy/why.
type Why struct {
	Name
	Root   string     `json:"root,omitempty"`
	Hidden string     `json:"hidden,omitempty"` // what hides the path, if anything does
	Rights []Decision `json:"rights"`           // empty if the path is hidden
}

// Decision is what policy says about one right.
type Decision struct {
	Right   string `json:"right"`   // read, write or delete
	Verdict string `json:"verdict"` // allow, ask or deny
	Rule    string `json:"rule"`    // with its file and line
}

// PolicyReport is the answer to GET /v1/policy.
type PolicyReport struct {
	Files     []string `json:"files"`     // the policy and config files that exist
	Blacklist []string `json:"blacklist"` // from the overlay's flags
	Reveal    []string `json:"reveal"`    // likewise
	Secrets   []string `json:"secrets"`   // real files that are hidden as secrets
	Warnings  []string `json:"warnings"`  // such as of protected files that are in git's history
}

// Approvals lists the requests that wait. Owner socket only.
func (c *Client) Approvals(ctx context.Context) (*Approvals, error) {
	return call[Approvals](ctx, c, http.MethodGet, "/v1/approvals", nil)
}

// Approve grants or refuses requests. Owner socket only.
func (c *Client) Approve(ctx context.Context, r ApproveRequest) (*Approvals, error) {
	return call[Approvals](ctx, c, http.MethodPost, "/v1/approvals", r)
}

// Why says which rules decide about a path. Owner socket only.
func (c *Client) Why(ctx context.Context, root, path string) (*Why, error) {
	return call[Why](ctx, c, http.MethodGet, query{}.text("root", root).text("path", path).on("/v1/policy/why"), nil)
}

// CheckPolicy fails if a policy file is wrong, and else reports on the rules. Owner socket only.
func (c *Client) CheckPolicy(ctx context.Context) (*PolicyReport, error) {
	return call[PolicyReport](ctx, c, http.MethodGet, "/v1/policy", nil)
}
