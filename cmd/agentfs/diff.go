package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/review/copies"
)

func init() { register("diff", groupReview, diffCommand) }

func diffCommand(a *app) *cobra.Command {
	var request ctl.DiffRequest
	var stat, exitCode, sinceReview bool
	var tool string
	cmd := &cobra.Command{
		Use:   "diff [PATH...]",
		Short: "Show the changes as a patch",
		Long: `Show the changes as a patch. Piped, it is exact, has binary content, and git apply takes it.
What a patch leaves out is named on stderr.`,
		Example: `  agentfs diff src/
  agentfs diff > work.patch
  agentfs diff --since before-tests --stat
  agentfs diff --commits
  agentfs diff --tool meld`,
		ValidArgsFunction: a.completeChanges,
		RunE: a.withClient(func(cmd *cobra.Command, client *ctl.Client, args []string) (err error) {
			if request.Selection, err = a.selection(args); err != nil {
				return err
			}
			if sinceReview {
				if request.Since, err = a.lastRound(cmd.Context(), client); err != nil {
					return err
				}
			}
			if tool != "" {
				return a.diffWithTool(interruptible(cmd), client, request, tool)
			}
			diff, err := a.printDiff(cmd.Context(), client, request, stat)
			if err != nil {
				return err
			}
			display.Omitted(os.Stderr, diff.Omitted)
			if request.Since+request.Against == "" && !request.Commits {
				if status, err := client.Status(cmd.Context(), ctl.StatusRequest{Root: a.root}); err == nil {
					display.SensitiveIn(os.Stderr, diff, status)
					display.CarriedIn(os.Stderr, status)
				}
			}
			if exitCode && len(diff.Files) > 0 {
				return exitError{status: exitFailed}
			}
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&stat, "stat", false, "count the changed lines of each file")
	flags.BoolVar(&request.Ignored, "ignored", false, "include what git ignores")
	flags.BoolVar(&exitCode, "exit-code", false, "exit 1 if there are differences")
	flags.StringVar(&request.Since, "since", "", "compare with this `CHECKPOINT`, not with the workspace")
	flags.BoolVar(&sinceReview, "since-review", false, "show only what changed since your last round of review")
	flags.StringVar(&request.Against, "against", "", "compare with the overlay of this `NAME`")
	flags.BoolVar(&request.Commits, "commits", false, "show the agent's git commits one by one")
	flags.StringVar(&tool, "tool", "", "run `CMD` on two folders: copies of the changed files, before and after. Edits to the second are taken in")
	a.jsonFlag(cmd)
	a.rootFlag(cmd)
	a.pagerFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("since", "since-review", "against", "commits")
	for _, other := range []string{"stat", "json", "exit-code", "commits"} {
		cmd.MarkFlagsMutuallyExclusive("tool", other)
	}
	_ = cmd.RegisterFlagCompletionFunc("since", a.completeCheckpoints)
	_ = cmd.RegisterFlagCompletionFunc("against", a.completeOverlays)
	return cmd
}

func (a *app) printDiff(ctx context.Context, client *ctl.Client, request ctl.DiffRequest, stat bool) (*ctl.Diff, error) {
	var patch bytes.Buffer
	var to io.Writer = &patch
	switch {
	case stat:
		to = io.Discard
	case a.json:
		request.Binary, to = true, nil
	case !display.IsTerminal(os.Stdout) && a.color != "always":
		request.Binary = true
		return client.Diff(ctx, request, os.Stdout)
	}
	diff, err := client.Diff(ctx, request, to)
	if err != nil {
		return nil, err
	}
	return diff, a.show(diff, func(page *display.Page) {
		if len(diff.Files) > 0 {
			a.paginate(page)
		}
		if stat {
			page.Stat(diff.Files)
		}
		page.Patch(patch.String())
	})
}

func (a *app) diffWithTool(ctx context.Context, client *ctl.Client, request ctl.DiffRequest, tool string) error {
	if _, err := a.ownerPlace(); err != nil {
		return err
	}
	result, err := a.copies(client).Compare(ctx, request, tool)
	if result != nil {
		err = errors.Join(err, a.show(result, func(page *display.Page) { page.TouchedUp(result) }))
	}
	return err
}

// copies returns the chosen root, for the owner's editor and tools.
// Preconditions: the overlay has been found.
func (a *app) copies(client *ctl.Client) copies.Source {
	return copies.Source{Client: client, Place: a.found.Place, Root: a.root}
}

// lastRound returns the checkpoint of the last round of review.
func (a *app) lastRound(ctx context.Context, client *ctl.Client) (string, error) {
	review, err := client.Review(ctx, a.root)
	if err != nil {
		return "", err
	}
	if review.Last == nil {
		const fix = "one begins with a comment, or with a decision in `agentfs review`"
		return "", problem.NotFound.New(fix, "the overlay has no round of review to compare with")
	}
	return strconv.Itoa(review.Last.Checkpoint), nil
}
