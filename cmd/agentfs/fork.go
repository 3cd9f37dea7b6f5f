package main

import (
	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
)

func init() { register("fork", groupHistory, forkCommand) }

func forkCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fork NEW",
		Short: "Copy the overlay under a new name",
		Long:  "Make a new overlay with this one's changes and policy flags. The two share contents until they differ.",
		Example: `  agentfs fork second-try
  agentfs -n second-try run -- codex
  agentfs diff --against second-try`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, args []string) error {
			if err := client.Fork(cmd.Context(), args[0]); err != nil {
				return err
			}
			return a.say(ctl.ForkRequest{Name: args[0]}, "Forked to %s. Use it with `agentfs -n %[1]s ...`.", args[0])
		}),
	}
	a.jsonFlag(cmd)
	return cmd
}
