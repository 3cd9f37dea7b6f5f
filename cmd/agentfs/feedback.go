package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/keeper"
	"github.com/agentfs-go/agentfs/internal/tooltext"
)

func init() { register("feedback", groupTools, feedbackCommand) }

func feedbackCommand(a *app) *cobra.Command {
	var wait bool
	var limit time.Duration
	var replyTo int
	cmd := &cobra.Command{
		Use:   "feedback [--wait | --reply ID TEXT]",
		Short: "For the agent: read the owner's comments, or reply to one",
		Long: `Print the owner's open comments and rejected hunks. This is the feedback tool, and speaks for
the agent wherever it runs: what it prints counts as fetched. The owner has agentfs comments.`,
		Example: `  agentfs feedback
  agentfs feedback --wait --timeout 10m
  agentfs feedback --reply 3 "Renamed it to subtotal"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case (replyTo != 0) != (len(args) == 1):
				return usage("--reply ID and a text go together", "usage: "+cmd.UseLine())
			case limit > 0 && !wait:
				return usage("--timeout goes with --wait", "as in --wait --timeout 10m")
			case replyTo != 0:
				return a.reply(cmd, replyTo, args[0])
			case wait:
				if err := a.awaitFeedback(cmd.Context(), limit); err != nil {
					return err
				}
			}
			return a.printFeedback(cmd, tooltext.Arguments{}, "")
		},
	}
	cmd.SetFlagErrorFunc(dashesMayBeText)
	cmd.Flags().BoolVar(&wait, "wait", false, "first wait until there is something that the agent has not fetched")
	timeoutFlag(cmd, &limit, "with --wait, exit 124 after `DURATION`")
	cmd.Flags().IntVar(&replyTo, "reply", 0, "reply to the comment with this `ID`")
	cmd.MarkFlagsMutuallyExclusive("wait", "reply")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) reply(cmd *cobra.Command, id int, text string) error {
	text, err := textArgument(text)
	if err != nil {
		return err
	}
	return a.printFeedback(cmd, tooltext.Arguments{"id": id, "reply": text}, fmt.Sprintf("Replied to comment %d.\n\n", id))
}

// printFeedback prints the comments after a reply too, since that call has fetched them.
func (a *app) printFeedback(cmd *cobra.Command, arguments tooltext.Arguments, preface string) error {
	r, err := a.call(cmd, "feedback", arguments)
	if err != nil || a.json {
		return err
	}
	text := preface + r.Text("feedback")
	if len(r.Comments) > 0 {
		text += "\n\nTo reply: agentfs feedback --reply ID TEXT"
	}
	return printText(text)
}

func (a *app) awaitFeedback(ctx context.Context, limit time.Duration) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	if err = client.AwaitFeedback(ctx); errors.Is(err, context.DeadlineExceeded) {
		return exitError{keeper.StatusTimedOut, problem.Failed.New("", "there was no new feedback in %s", limit)}
	}
	return err
}
