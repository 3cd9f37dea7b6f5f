package main

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/overlays"
)

func init() { register("status", groupReview, statusCommand) }

func statusCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List the changes",
		Long: `List the overlay's changes by what a commit would do with them: land, conflict, or hold
back. Then come the agent's git commits, other roots, and what policy denied since you last looked.`,
		Example: `  agentfs status
  agentfs status --json | jq -r '.changes[].path'`,
		Args: cobra.NoArgs,
		RunE: a.withClient(func(cmd *cobra.Command, client *ctl.Client, _ []string) error {
			status, err := client.Status(cmd.Context(), ctl.StatusRequest{Root: a.root, Seen: !a.json})
			if err != nil {
				return err
			}
			if status.PolicyError != "" {
				display.Warn(os.Stderr, "the last good rules stay in force: "+status.PolicyError)
			}
			return a.show(status, func(page *display.Page) {
				a.paginate(page)
				page.Status(status)
				if len(status.Changes) == 0 && a.name == "" && a.root == "" {
					a.nameOthers(page)
				}
			})
		}),
	}
	a.jsonFlag(cmd)
	a.rootFlag(cmd)
	a.pagerFlags(cmd)
	return cmd
}

// nameOthers is for one who forgot -n. It opens none of them, so it cannot say which hold changes.
func (a *app) nameOthers(page *display.Page) {
	place, err := a.ownerPlace()
	if err != nil {
		return
	}
	names, _ := overlays.Names(place)
	if names = slices.DeleteFunc(names, func(name string) bool { return name == place.Name }); len(names) > 0 {
		page.Line("\nOther overlays of this workspace: %s (`agentfs list` counts their changes, -n chooses one)", display.Some(names))
	}
}
