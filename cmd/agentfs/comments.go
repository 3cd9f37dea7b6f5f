package main

import (
	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

func init() { register("comments", groupReview, commentsCommand) }

func commentsCommand(a *app) *cobra.Command {
	var all bool
	var ids []int
	cmd := &cobra.Command{
		Use:   "comments",
		Short: "List your comments, with the agent's replies",
		Long: `List the open comments, each where its lines are now, with the agent's replies. One that is
marked new has not been fetched by the agent yet.`,
		Example: "  agentfs comments\n  agentfs comments --close 3",
		Args:    cobra.NoArgs,
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, _ []string) error {
			if len(ids) > 0 {
				if err := client.CloseComments(cmd.Context(), ids...); err != nil {
					return err
				}
				return a.say(map[string]any{"closed": ids}, "Closed %s.", display.Count(len(ids), "comment"))
			}
			list, err := client.Comments(cmd.Context(), all)
			if err != nil {
				return err
			}
			return a.show(list, func(page *display.Page) {
				if len(list.Comments) == 0 {
					page.Line("No open comments.")
					return
				}
				a.paginate(page)
				page.Comments(list.Comments)
			})
		}),
	}
	cmd.Flags().IntSliceVar(&ids, "close", nil, "end the comment with this `ID`, or several")
	cmd.Flags().BoolVar(&all, "all", false, "also list closed comments, and what you have rejected")
	cmd.MarkFlagsMutuallyExclusive("close", "all")
	a.jsonFlag(cmd)
	a.pagerFlags(cmd)
	return cmd
}
