package main

import (
	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

func init() { register("sync", groupReview, syncCommand) }

func syncCommand(a *app) *cobra.Command {
	var request ctl.SyncRequest
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Merge your edits into the overlay",
		Long: `Merge what you changed in the workspace into the files that the agent changed too, after a
checkpoint. Where edits overlap, the overlay gets conflict markers for the agent to resolve.
A frozen overlay moves to the workspace as it is now. The workspace stays as it is.`,
		Example: "  git pull && agentfs sync\n  agentfs sync --rebase --onto origin/main",
		Args:    cobra.NoArgs,
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, _ []string) error {
			request.Root = a.root
			progress, finish := display.FreezeProgress()
			result, err := client.SyncWith(interruptible(cmd), request, progress)
			finish()
			if err != nil {
				return err
			}
			return a.show(result, func(page *display.Page) { page.Synced(result) })
		}),
	}
	cmd.Flags().BoolVar(&request.Rebase, "rebase", false, "also replay the agent's git commits on your HEAD")
	cmd.Flags().StringVar(&request.Onto, "onto", "", "with --rebase, go to the commit `REV` instead, as --from would")
	a.jsonFlag(cmd)
	a.rootFlag(cmd)
	return cmd
}
