package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/display"
)

// Summary counts what an overlay holds, as in "2 added, 1 modified; 1 git commit", or returns "".
func Summary(status *ctl.Status) string {
	var parts []string
	ignored := 0
	changes := slices.DeleteFunc(slices.Clone(status.Changes), func(c ctl.Change) bool {
		if c.Ignored && c.Type != "dir" {
			ignored++
		}
		return c.Ignored
	})
	if len(changes) > 0 {
		parts = append(parts, display.Summary(changes))
	}
	if ignored > 0 {
		parts = append(parts, display.Count(ignored, "ignored file"))
	}
	commits := 0
	for _, repository := range status.Git {
		commits += len(repository.Commits)
	}
	if commits > 0 {
		parts = append(parts, display.Count(commits, "git commit"))
	}
	for _, root := range status.Roots {
		if len(root.Changes) > 0 && root.Slug != config.GitSlug {
			parts = append(parts, display.Summary(root.Changes)+" in the root "+root.Slug)
		}
	}
	return strings.Join(parts, "; ")
}

// OwnerMoved returns a warning if the agent's git has stayed behind the files that it sees.
func OwnerMoved(status *ctl.Status) []string {
	if astray := display.Astray(status); astray != "" {
		return []string{astray}
	}
	return nil
}

// InsideRepository returns a warning if the workspace is only a folder of a git repository.
func InsideRepository(workspace string) []string {
	for dir := workspace; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir + "/.git"); err != nil {
			continue
		} else if dir == workspace {
			break
		}
		return []string{"the workspace is a folder of the repository " + dir + ", so the agent's files can land but not its git commits; -C " + dir + " takes all of it"}
	}
	return nil
}
