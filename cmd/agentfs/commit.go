package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/display"
)

func init() { register("commit", groupReview, commitCommand) }

func commitCommand(a *app) *cobra.Command {
	var request ctl.CommitRequest
	cmd := &cobra.Command{
		Use:   "commit [PATH...]",
		Short: "Land changes in the workspace",
		Long: `Land the overlay's changes in the workspace, merged with what you did meanwhile. On any
conflict nothing lands, and the exit status is 3. Ctrl-C leaves all or nothing.

Files that git ignores, and sensitive ones such as hooks, stay in the overlay unless you
name them or pass their flag.`,
		Example: `  agentfs commit
  agentfs commit src/ README.md
  agentfs commit --branch fix-login -m "Fix the login form"
  agentfs commit --branch fix-login --squash -m "Answer the review"`,
		ValidArgsFunction: a.completeChanges,
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, args []string) (err error) {
			if request.Selection, err = a.selection(args); err != nil {
				return err
			}
			if a.root == config.HomeSlug {
				request.SearchPath = filepath.SplitList(os.Getenv("PATH"))
			}
			return a.commit(cmd, client, request)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&request.DryRun, "dry-run", false, "say what would land, and change nothing")
	flags.BoolVar(&request.Ignored, "ignored", false, "also land what git ignores")
	flags.BoolVar(&request.Sensitive, "sensitive", false, "also land sensitive files")
	flags.StringVar(&request.Expect, "expect", "", "exit 3 if the changes differ from those of this `REVISION` of status or diff")
	flags.StringVar(&request.Branch, "branch", "", "commit to the git branch `NAME`, and leave your files alone")
	flags.BoolVar(&request.Squash, "squash", false, "with --branch, make one commit of the agent's changes alone")
	flags.StringVarP(&request.Message, "message", "m", "", "with --branch, the `MESSAGE` for the agent's uncommitted work")
	preferFlag(cmd, &request.Prefer)
	a.jsonFlag(cmd)
	a.rootFlag(cmd)
	return cmd
}

func (a *app) commit(cmd *cobra.Command, client *ctl.Client, request ctl.CommitRequest) error {
	progress, finish := display.Progress("Committing")
	result, err := client.Commit(interruptible(cmd), request, progress)
	finish()
	if err != nil {
		return err
	}
	return a.show(result, func(page *display.Page) { page.Committed(request, result) })
}
