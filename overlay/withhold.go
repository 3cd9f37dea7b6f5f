package overlay

import (
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
)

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

// nameProjects has a commit land the history that CommitOptions.Projects asks for, under Withhold.
func (c *committer) nameProjects(history *repo.Commit) {
	if withhold := c.options.Withhold; withhold != nil {
		history.Withheld = func(path string) bool {
			return withhold(Change{Path: path, Kind: ctl.Modified, Type: "file"}) != ""
		}
	}
	// "." stands for all files, and not for the history.
	if !c.options.Projects || len(c.options.Hunks) > 0 || c.request.Paths[host.Top] {
		return
	}
	for _, one := range history.Repos {
		project, _, _ := strings.Cut("/"+one.Place.Path+"/", "/.git/")
		if project = strings.Trim(project, "/"); project != "" && c.request.Paths.Cover(project) {
			history.Named = append(history.Named, one)
		}
	}
}
