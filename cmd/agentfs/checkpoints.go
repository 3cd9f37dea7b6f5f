package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

func init() { register("checkpoints", groupHistory, checkpointsCommand) }

func checkpointsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "checkpoints",
		Short: "List the checkpoints",
		Long: `List the checkpoints, oldest first. One is taken before each run, and the last 20 of those are kept.
One is also taken before each discard, sync and restore, and stays for 30 days.`,
		Example: "  agentfs checkpoints",
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(cmd *cobra.Command, client *ctl.Client, _ []string) error {
			list, err := client.Checkpoints(cmd.Context())
			if err != nil {
				return err
			}
			if len(list.Checkpoints) == 0 {
				return a.say(list, "No checkpoints.")
			}
			rows := [][]string{{"ID", "TIME", "LABEL"}}
			for _, c := range list.Checkpoints {
				if c.Automatic {
					c.Label += " (automatic)"
				} else if c.ByAgent {
					c.Label += " (the agent's)"
				}
				rows = append(rows, []string{strconv.Itoa(c.ID), display.Time(c.Time), c.Label})
			}
			return a.show(list, func(page *display.Page) { page.Table(rows) })
		}),
	}
	a.jsonFlag(cmd)
	return cmd
}
