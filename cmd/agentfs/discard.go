package main

import (
	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

func init() { register("discard", groupReview, discardCommand) }

func discardCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discard [PATH...]",
		Short: "Drop changes",
		Long:  "Drop all the overlay's changes, or those of some paths. It takes a checkpoint first, so it asks nothing.",
		Example: `  agentfs discard
  agentfs discard docs/
  agentfs discard --root home    # reset the home folder that run shows`,
		ValidArgsFunction: a.completeChanges,
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, args []string) error {
			selection, err := a.selection(args)
			if err != nil {
				return err
			}
			result, err := client.Discard(cmd.Context(), ctl.DiscardRequest{Selection: selection})
			if err != nil {
				return err
			}
			return a.show(result, func(page *display.Page) { page.Discarded(result) })
		}),
	}
	a.jsonFlag(cmd)
	a.rootFlag(cmd)
	return cmd
}
