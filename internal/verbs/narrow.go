package verbs

import (
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
)

// Hides reports whether the caller's own rules hide a change, by either of its names.
func (c *Call) Hides(path, from string, dir bool) bool {
	return c.Narrow.Hidden(path, dir) || from != "" && c.Narrow.Hidden(from, dir)
}

// narrowStatus takes out of a status what the caller's own rules hide, and the ways to the overlay that have more rights.
func (c *Call) narrowStatus(status *ctl.Status) {
	status.AgentSocket, status.Mountpoint = "", ""
	hiddenChange := func(change ctl.Change) bool { return c.Hides(change.Raw(), change.RawFrom(), change.Type == "dir") }
	hiddenRepository := func(r ctl.Repository) bool { return c.Hides(r.Path, "", true) }
	status.Changes = slices.DeleteFunc(status.Changes, hiddenChange)
	status.Git = slices.DeleteFunc(status.Git, hiddenRepository)
	for i := range status.Roots {
		root := &status.Roots[i]
		root.Changes = slices.DeleteFunc(root.Changes, hiddenChange)
		root.Git = slices.DeleteFunc(root.Git, hiddenRepository)
	}
}
