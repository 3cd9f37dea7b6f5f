package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/console"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/keeper"
	"github.com/agentfs-go/agentfs/internal/sandbox/screen"
	"github.com/agentfs-go/agentfs/internal/sandbox/transcript"
)

// These are the verbs about the command that `agentfs start` began.
func init() {
	register("attach", groupWork, attachCommand)
	register("output", groupWork, outputCommand)
	register("wait", groupWork, waitCommand)
	register("kill", groupWork, killCommand)
}

// ownerOfStarted is owner that makes no overlay.
func (a *app) ownerOfStarted() (*ctl.Client, error) {
	place, err := a.ownerPlace()
	if err != nil {
		return nil, err
	}
	if !place.Exists() {
		return nil, keeper.ErrNotStarted(place.Name)
	}
	return a.owner()
}

func attachCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "attach",
		Short: "Join the terminal of the started command",
		Long: `Join the terminal of the command that start began, with its screen drawn again.
` + console.LeaveKey + ` leaves it running. Every other key goes to the command, Ctrl-C too.

Exit status: 0 on leaving, or the command's if it ends meanwhile.`,
		Example: "  agentfs -n fix-login attach",
		Args:    cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, client *ctl.Client, _ []string) error {
			if !console.Interactive() {
				return usage("attach needs a terminal", "`agentfs output --follow` shows what the command prints")
			}
			result, err := console.Attach(interruptible(cmd), client)
			if err != nil {
				return err
			}
			if result == nil {
				fmt.Fprintf(os.Stderr, "agentfs: it goes on running; %s joins it again\n", a.page().Command("attach"))
				return nil
			}
			fmt.Fprintf(os.Stderr, "agentfs: the command has ended, with status %d\n", *result.ExitCode)
			return exitWith(*result.ExitCode)
		}).with(a.ownerOfStarted),
	}
}

func outputCommand(a *app) *cobra.Command {
	var follow, raw bool
	var request ctl.OutputRequest
	cmd := &cobra.Command{
		Use:   "output",
		Short: "Show what the started command has printed",
		Long: `Show what the command that start began has printed, as plain text. The last 1 MiB is kept,
also after the command has ended, until the overlay's next start.`,
		Example: "  agentfs -n fix-login output --follow",
		Args:    cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, client *ctl.Client, _ []string) error {
			show := outputPrinter(raw)
			if follow {
				_, err := client.FollowOutput(cmd.Context(), ctl.Started, 0, show)
				return err
			}
			result, err := client.Output(cmd.Context(), ctl.Started, request)
			if err != nil {
				return err
			}
			return show(*result)
		}).with(a.ownerOfStarted),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the command has ended")
	cmd.Flags().BoolVar(&raw, "raw", false, "keep escape sequences and carriage returns")
	cmd.Flags().BoolVar(&request.Screen, "screen", false, "show only what its terminal shows now")
	cmd.MarkFlagsMutuallyExclusive("screen", "follow")
	cmd.MarkFlagsMutuallyExclusive("screen", "raw")
	return cmd
}

func outputPrinter(raw bool) func(ctl.ExecResult) error {
	plain := screen.NewPlain()
	return func(piece ctl.ExecResult) error {
		if piece.Truncated {
			display.Warn(os.Stderr, "earlier output is left out: only the last "+display.Bytes(transcript.Limit)+" is kept")
		}
		text, _ := piece.Raw()
		if !raw {
			text = plain.Text(text)
		}
		_, err := io.WriteString(os.Stdout, text)
		return err
	}
}

func waitCommand(a *app) *cobra.Command {
	var limit time.Duration
	cmd := &cobra.Command{
		Use:   "wait",
		Short: "Wait for the started command, and exit with its status",
		Long: `Wait until the command that start began has ended.

Exit status: the command's; 124 if it still runs after --timeout, and 125 if there is no such
command, or its sandbox failed.`,
		Example: "  agentfs -n fix-login wait --timeout 30m && agentfs -n fix-login diff",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ended, err := a.wait(cmd.Context(), limit)
			switch {
			case errors.Is(err, context.DeadlineExceeded):
				return exitError{keeper.StatusTimedOut, problem.Failed.New("", "the command still runs after %s", limit)}
			case err != nil:
				return sandboxError(err)
			case ended.ExitCode == nil:
				return exitError{jail.StatusNoJail, problem.Failed.New("its changes so far are kept", "%s", ended.Error)}
			}
			return exitWith(*ended.ExitCode)
		},
	}
	timeoutFlag(cmd, &limit, "give up after `DURATION`, and leave the command running")
	return cmd
}

func (a *app) wait(ctx context.Context, limit time.Duration) (*ctl.Command, error) {
	client, err := a.ownerOfStarted()
	if err != nil {
		return nil, err
	}
	// However short the limit, a command that has ended is reported so.
	now := new(ctl.Command)
	if err := client.Call(ctx, http.MethodGet, "/v1/commands/"+ctl.Started, nil, now); err != nil {
		return nil, err
	}
	if now.Activity == ctl.ActivityEnded {
		return now, nil
	}
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	return client.Wait(ctx, now.ID)
}

func killCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kill",
		Short: "End the started command",
		Long: `End the command that start began, and all that it started: with SIGTERM, and 5 seconds later
with SIGKILL. The sandbox stays up, and the overlay keeps its changes.`,
		Example: "  agentfs -n fix-login kill",
		Args:    cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, client *ctl.Client, _ []string) error {
			ended, err := client.Kill(cmd.Context(), ctl.Started)
			if err != nil {
				return err
			}
			if ended.ExitCode == nil {
				return a.say(ended, "The command has ended: %s.", ended.Error)
			}
			return a.say(ended, "The command has ended, with status %d.", *ended.ExitCode)
		}).with(a.ownerOfStarted),
	}
	a.jsonFlag(cmd)
	return cmd
}
