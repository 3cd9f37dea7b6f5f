package main

import (
	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
)

func init() { register("log", groupPolicy, logCommand) }

func logCommand(a *app) *cobra.Command {
	var request ctl.LogRequest
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Show what happened",
		Long: `Show commands, tool calls, changes, denials, approvals and commits, oldest first, with the
process behind each. Repeats are folded. With --json, each line is one object.`,
		Example: `  agentfs log --denied    # why did the agent get "Permission denied"?
  agentfs log --follow`,
		Args: cobra.NoArgs,
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, _ []string) error {
			if a.json {
				return client.Log(cmd.Context(), request, func(event ctl.Event) error { return printJSON(event) })
			}
			page := a.page()
			var events []ctl.Event
			err := client.Log(cmd.Context(), request, func(event ctl.Event) error {
				if !request.Follow {
					events = append(events, event)
					return nil
				}
				page.Event(event)
				return page.Flush()
			})
			if err != nil || len(events) == 0 {
				return err
			}
			a.paginate(page)
			for _, event := range events {
				page.Event(event)
			}
			return page.Close()
		}),
	}
	cmd.Flags().BoolVarP(&request.Follow, "follow", "f", false, "go on with events as they happen")
	cmd.Flags().BoolVar(&request.Denied, "denied", false, "show denials only")
	a.jsonFlag(cmd)
	a.pagerFlags(cmd)
	return cmd
}
