package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
)

func init() { register("checkpoint", groupHistory, checkpointCommand) }

func checkpointCommand(a *app) *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:   "checkpoint [LABEL]",
		Short: "Save the overlay's state",
		Long:  "Save the overlay's state, untracked files and git's included, to restore or compare with later. It copies no data.",
		Example: `  agentfs checkpoint before-tests
  agentfs checkpoint --delete before-tests`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeCheckpoints,
		RunE: a.withClient(func(cmd *cobra.Command, client *ctl.Client, args []string) error {
			label := strings.Join(args, "")
			if remove && label == "" {
				return usage("--delete needs a checkpoint's label or id", "`agentfs checkpoints` lists them")
			}
			if remove {
				if err := client.DeleteCheckpoint(cmd.Context(), label); err != nil {
					return err
				}
				return a.say(map[string]string{"deleted": label}, "Deleted checkpoint %s.", label)
			}
			checkpoint, err := client.Checkpoint(cmd.Context(), label)
			if err != nil {
				return err
			}
			if label != "" {
				label = " (" + label + ")"
			}
			return a.say(checkpoint, "Saved checkpoint %d%s.", checkpoint.ID, label)
		}),
	}
	cmd.Flags().BoolVar(&remove, "delete", false, "remove the checkpoint with this label or id")
	a.jsonFlag(cmd)
	return cmd
}
