package overlay

import "github.com/agentfs-go/agentfs/overlay/internal/change"

// withhold blocks the changes that CommitOptions.Withhold objects to.
func (c *committer) withhold(set *change.Set) {
	if c.options.Withhold == nil {
		return
	}
	for _, one := range set.All {
		if !one.Void && one.Blocked == "" && !one.Implied() && c.request.Paths.Want(one.Change) {
			one.Blocked = c.options.Withhold(newChange(one))
		}
	}
}
