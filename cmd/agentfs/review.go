package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
	"github.com/agentfs-go/agentfs/internal/review/screen"
)

func init() { register("review", groupReview, reviewCommand) }

func reviewCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "review",
		Short: "Comment, accept or reject by file or hunk, then commit",
		Long: `Go through the changes on a full screen: comment, accept, reject or discard each file or hunk,
see a summary, and commit to the workspace or a branch. What lands is what was shown, even if
the agent is still running. Decisions last until their file changes. Press ? for the keys.`,
		Example: "  agentfs review",
		Args:    cobra.NoArgs,
		RunE:    a.withOwner(a.review),
	}
	a.rootFlag(cmd)
	return cmd
}

func (a *app) review(cmd *cobra.Command, client *ctl.Client, _ []string) error {
	if !display.IsTerminal(os.Stdin) || !display.IsTerminal(os.Stdout) || os.Getenv("TERM") == "dumb" {
		return usage("review needs a terminal", "`agentfs diff` prints the changes, and `agentfs commit PATH...` lands some")
	}
	list, err := checklist.Load(cmd.Context(), client, a.root)
	if err != nil {
		return err
	}
	if len(list.Entries) == 0 {
		return a.say(nil, "No changes.")
	}
	outcome, err := screen.Run(cmd.Context(), a.copies(client), list, a.page().Color)
	for _, warning := range outcome.Warnings {
		display.Error(os.Stderr, warning)
	}
	plan := outcome.Plan
	switch {
	case err != nil:
		return err
	case plan == nil && outcome.Kept:
		return a.say(nil, "Nothing was committed or discarded. Your decisions and comments are kept.")
	case plan == nil:
		return a.say(nil, "Nothing was committed or discarded.")
	}
	if plan.Commit != nil {
		if err := a.commit(cmd, client, *plan.Commit); err != nil {
			return err
		}
	}
	result, err := plan.Discard(cmd.Context(), client)
	if err != nil || result == nil {
		return err
	}
	return a.show(result, func(page *display.Page) { page.Discarded(result) })
}
