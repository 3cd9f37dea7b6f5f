package ctl

import (
	"context"
	"net/http"
	"net/url"
)

// Kinds of a [Change].
const (
	Added    = "added"
	Modified = "modified"
	Deleted  = "deleted"
	Renamed  = "renamed"
)

// Change is one difference between the view and the real folder.
type Change struct {
	Name
	Kind         string `json:"kind"`
	From         string `json:"from,omitempty"` // the old path of a rename
	FromBase64   []byte `json:"from_base64,omitempty"`
	Type         string `json:"type"` // file, dir, symlink or other
	Ignored      bool   `json:"ignored"`
	Sensitive    bool   `json:"sensitive"`
	Conflict     bool   `json:"conflict"`
	ConflictWhy  string `json:"conflict_why,omitempty"`
	Blocked      string `json:"blocked,omitempty"`       // why it cannot land, whatever is asked for
	IgnoredUnder string `json:"ignored_under,omitempty"` // the topmost ignored folder above it
	Stamp        string `json:"stamp,omitempty"`         // opaque; differs whenever the change does
	ConflictKind string `json:"conflict_kind,omitempty"` // names the conflict; docs/conflicts.md lists the kinds
}

// RawFrom returns the exact bytes of From.
func (c Change) RawFrom() string { return Name{c.From, c.FromBase64}.Raw() }

// Repository is what the agent did in one git repository.
type Repository struct {
	Path       string      `json:"path"` // of its work tree; empty for the top
	Branch     string      `json:"branch"`
	OwnerMoved bool        `json:"owner_moved"` // the owner's HEAD has moved since the view's was pinned
	Staged     bool        `json:"staged"`
	Commits    []GitCommit `json:"commits"`
	Refs       []string    `json:"refs"` // new or moved
	// Taken are those of Refs whose commits the owner's branches have gained. It is empty while there are Commits.
	Taken []string `json:"taken,omitempty"`
	// Carried is what the agent's commits and index hold beyond the listed changes.
	Carried []Carried `json:"carried,omitempty"`
	// Worktree marks one that the agent has added. It is listed as one change, and has Changes against its own HEAD.
	Worktree bool     `json:"worktree,omitempty"`
	Changes  []Change `json:"changes,omitempty"`
	Fault    string   `json:"fault,omitempty"` // why the agent's history cannot be read
}

// Carried is a path of which git's history holds something that the listed changes do not show.
type Carried struct {
	Name
	Whose string `json:"whose"` // owner, agent or unknown
	Why   string `json:"why"`
}

// GitCommit is a commit that the agent made.
type GitCommit struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
}

// Root is a folder besides the workspace that the overlay covers.
type Root struct {
	Slug     string       `json:"slug"`
	Path     string       `json:"path"`
	Revision string       `json:"revision"`
	Changes  []Change     `json:"changes"`
	Git      []Repository `json:"git,omitempty"`
}

// Info describes a daemon and its overlay.
type Info struct {
	Workspace   string `json:"workspace"`
	Overlay     string `json:"overlay"`
	PID         int    `json:"pid"`
	Mountpoint  string `json:"mountpoint"`
	Socket      string `json:"socket"` // empty on an agent socket
	AgentSocket string `json:"agent_socket"`
	// Users says what is using the overlay, such as "mount", "run" or "serve".
	Users []string `json:"users,omitempty"`
	// Size is the bytes of content that the overlay holds.
	Size int64 `json:"size"`
	// Frozen is nil for a live overlay.
	Frozen *Frozen `json:"frozen,omitempty"`
	// PolicyError says why the policy files as saved are not the rules in force.
	PolicyError string `json:"policy_error,omitempty"`
}

// Status lists the changes.
type Status struct {
	Info
	Root     string       `json:"root,omitempty"` // the real folder, if it is not the workspace that is listed
	Revision string       `json:"revision"`
	Changes  []Change     `json:"changes"` // sorted by path
	Roots    []Root       `json:"roots"`
	Git      []Repository `json:"git"`
	// Denials are the latest of the NewDenials that the owner has not been shown.
	Denials    []Event `json:"denials,omitempty"`
	NewDenials int     `json:"new_denials"`
	// Waiting counts the requests that wait for approval.
	Waiting int `json:"waiting"`
	// Hidden counts the changes that policy now hides, in all roots that are listed. Owner socket only.
	Hidden int `json:"hidden,omitempty"`
	// Home has an entry where there is work or a deletion. Owner socket only.
	Home []Home `json:"home,omitempty"`
}

// StatusRequest is the query of GET /v1/status.
type StatusRequest struct {
	Root string // a slug; empty for the workspace
	Seen bool   // the denials in the answer are new no longer
}

// Status lists the changes.
func (c *Client) Status(ctx context.Context, r StatusRequest) (*Status, error) {
	q := query{}.text("root", r.Root).flag("seen", r.Seen)
	return call[Status](ctx, c, http.MethodGet, q.on("/v1/status"), nil)
}

// Info describes the daemon without working out the changes. Owner socket only.
func (c *Client) Info(ctx context.Context) (*Info, error) {
	return call[Info](ctx, c, http.MethodGet, "/v1/info", nil)
}

// query builds a URL query that leaves out what is unset.
type query url.Values

func (q query) text(key string, values ...string) query {
	for _, value := range values {
		if value != "" {
			q[key] = append(q[key], value)
		}
	}
	return q
}

func (q query) flag(key string, set bool) query {
	if set {
		q[key] = []string{"true"}
	}
	return q
}

func (q query) on(route string) string { return route + "?" + url.Values(q).Encode() }
