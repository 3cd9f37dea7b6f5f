package ctl

// Home sums up what the agent did in the owner's home folder, or in a folder that a dot entry of it links to.
type Home struct {
	Slug string `json:"slug"`
	Path string `json:"path"`
	// Work counts the changes outside home's top-level dot entries, and WorkIn names the first few places.
	Work   int      `json:"work"`
	WorkIn []string `json:"work_in,omitempty"`
	// Deleted and DeletedIn do so for the deletions anywhere.
	Deleted   int      `json:"deleted"`
	DeletedIn []string `json:"deleted_in,omitempty"`
}
