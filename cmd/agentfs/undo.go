package main

import (
	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

func init() { register("undo", groupReview, undoCommand) }

func undoCommand(a *app) *cobra.Command {
	var prefer string
	cmd := &cobra.Command{
		Use:     "undo",
		Short:   "Take back the last commit",
		Long:    "Take the last commit out of the workspace. It merges and conflicts as commit does, so it keeps what you did since.",
		Example: "  agentfs undo",
		Args:    cobra.NoArgs,
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, _ []string) error {
			result, err := client.Undo(cmd.Context(), ctl.UndoRequest{Root: a.root, Prefer: prefer})
			if err != nil {
				return err
			}
			return a.show(result, func(page *display.Page) { page.Undone(result) })
		}),
	}
	preferFlag(cmd, &prefer)
	a.jsonFlag(cmd)
	a.rootFlag(cmd)
	return cmd
}
