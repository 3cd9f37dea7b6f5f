package main

import (
	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

func init() { register("sync", groupReview, syncCommand) }

func syncCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Merge your edits into the overlay",
		Long: `Merge what you changed in the workspace into the files that the agent changed too, after a
checkpoint. Where edits overlap, the overlay gets conflict markers for the agent to resolve.
The workspace stays as it is.`,
		Example: "  git pull && agentfs sync",
		Args:    cobra.NoArgs,
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, _ []string) error {
			result, err := client.Sync(cmd.Context(), ctl.SyncRequest{Root: a.root})
			if err != nil {
				return err
			}
			return a.show(result, func(page *display.Page) { page.Synced(result) })
		}),
	}
	a.jsonFlag(cmd)
	a.rootFlag(cmd)
	return cmd
}
