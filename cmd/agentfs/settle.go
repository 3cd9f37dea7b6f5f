package main

import (
	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

func init() { register("settle", groupReview, settleCommand) }

func settleCommand(a *app) *cobra.Command {
	var prefer, tool string
	cmd := &cobra.Command{
		Use:   "settle PATH",
		Short: "Settle one conflict in the overlay",
		Long: `Settle the conflict at one path, after a checkpoint. The workspace and the other conflicts stay
as they are, and the result lands with the next commit.

--tool runs CMD on four copies, as git mergetool does: $LOCAL is yours, $BASE what both began
with, $REMOTE the agent's, and $MERGED has conflict markers and takes the result. A command
that does not mention $MERGED gets the four as arguments, in that order.`,
		Example: `  agentfs settle main.go --prefer overlay
  agentfs settle main.go --tool 'meld "$LOCAL" "$BASE" "$REMOTE" -o "$MERGED"'
  agentfs settle main.go --tool 'vi "$MERGED"'`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeChanges,
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, args []string) error {
			chosen, err := a.selection(args)
			if err != nil {
				return err
			}
			path := chosen.RawPaths()[0]
			var result *ctl.Result
			if tool != "" {
				result, err = a.copies(client).Merge(interruptible(cmd), path, tool)
			} else {
				result, err = client.Settle(cmd.Context(), ctl.SettleRequest{Name: ctl.NameOf(path), Root: a.root, Prefer: prefer})
			}
			if err != nil {
				return err
			}
			return a.show(result, func(page *display.Page) { page.Settled(result) })
		}),
	}
	preferFlag(cmd, &prefer)
	cmd.Flags().StringVar(&tool, "tool", "", "merge the two texts with `CMD`")
	cmd.MarkFlagsOneRequired("prefer", "tool")
	cmd.MarkFlagsMutuallyExclusive("prefer", "tool")
	a.jsonFlag(cmd)
	a.rootFlag(cmd)
	return cmd
}
