package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

func init() { register("approve", groupPolicy, approveCommand) }

func approveCommand(a *app) *cobra.Command {
	var request ctl.ApproveRequest
	cmd := &cobra.Command{
		Use:   "approve [ID...]",
		Short: "Grant or refuse what an ask rule queued",
		Long: `An ask rule denies at once and queues a request. Once you approve it, the agent can try
again, and keeps that right to that path for as long as the overlay lasts.

With no ID, list the queue, and on a terminal ask about each request.`,
		Example: `  agentfs approve
  agentfs approve 1 2
  agentfs approve --deny 3`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, args []string) error {
			for _, arg := range args {
				id, err := strconv.Atoi(arg)
				if err != nil {
					return usage(fmt.Sprintf("%q is not a request's id", arg), "`agentfs approve` lists the ids")
				}
				request.IDs = append(request.IDs, id)
			}
			if len(args) > 0 {
				return a.answer(cmd.Context(), client, request)
			}
			if request.Deny || request.Folder {
				return usage("--deny and --folder need the ids of requests", "`agentfs approve` lists the ids")
			}
			return a.showQueue(cmd.Context(), client)
		}),
	}
	cmd.Flags().BoolVar(&request.Deny, "deny", false, "refuse these requests")
	cmd.Flags().BoolVar(&request.Folder, "folder", false, "grant the right in each path's whole folder, for programs that save through a temporary file")
	cmd.MarkFlagsMutuallyExclusive("deny", "folder")
	a.jsonFlag(cmd)
	return cmd
}

func asked(request ctl.Approval) string {
	return request.Right + " " + display.Escape(display.InRoot(request.Root, request.Raw()))
}

func (a *app) answer(ctx context.Context, client *ctl.Client, request ctl.ApproveRequest) error {
	answered, err := client.Approve(ctx, request)
	if err != nil {
		return err
	}
	verdict := "Approved"
	if request.Deny {
		verdict = "Refused"
	}
	return a.show(answered, func(page *display.Page) {
		for _, request := range answered.Approvals {
			page.Line("%s: %s", verdict, asked(request))
		}
	})
}

func (a *app) showQueue(ctx context.Context, client *ctl.Client) error {
	queue, err := client.Approvals(ctx)
	if err != nil {
		return err
	}
	if len(queue.Approvals) == 0 {
		return a.say(queue, "Nothing waits for approval.")
	}
	rows := [][]string{{"ID", "REQUEST", "BY", "TIME", "RULE"}}
	for _, r := range queue.Approvals {
		rows = append(rows, []string{strconv.Itoa(r.ID), asked(r), r.Process, display.Time(r.Time), r.Rule})
	}
	err = a.show(queue, func(page *display.Page) { page.Table(rows) })
	if err != nil || a.json || !display.IsTerminal(os.Stdin) || !display.IsTerminal(os.Stdout) {
		return err
	}
	answers := bufio.NewScanner(os.Stdin)
	for _, request := range queue.Approvals {
		fmt.Printf("Allow %s? [y]es, in its whole [f]older, [n]o, Enter to leave it waiting, [q]uit: ", asked(request))
		if !answers.Scan() {
			fmt.Println()
			break
		}
		switch reply := strings.ToLower(strings.TrimSpace(answers.Text())); reply {
		case "q", "quit":
			return nil
		case "y", "yes", "n", "no", "f", "folder":
			if err := a.answer(ctx, client, ctl.ApproveRequest{IDs: []int{request.ID}, Deny: reply[0] == 'n', Folder: reply[0] == 'f'}); err != nil {
				return err
			}
		}
	}
	return answers.Err()
}
