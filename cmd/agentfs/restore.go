package main

import (
	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

func init() { register("restore", groupHistory, restoreCommand) }

func restoreCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "restore CHECKPOINT",
		Short:             "Go back to a checkpoint",
		Long:              "Put the overlay back as it was at a checkpoint, by label or id. The present is saved first, and the workspace stays as it is.",
		Example:           "  agentfs restore before-tests",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeCheckpoints,
		RunE: a.withClient(func(cmd *cobra.Command, client *ctl.Client, args []string) error {
			restored, err := client.Restore(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.show(restored, func(p *display.Page) { p.Restored(args[0], restored) })
		}),
	}
	a.jsonFlag(cmd)
	return cmd
}
