package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/console"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
)

func init() { register("exec", groupWork, execCommand) }

func execCommand(a *app) *cobra.Command {
	var options sandbox.Options
	var limit time.Duration
	cmd := &cobra.Command{
		Use:   "exec [flags] -- CMD [ARG...]",
		Short: "Run a command in the sandbox that the overlay keeps",
		Long: `Run a command in the overlay's kept sandbox, which is started if need be. It shares /tmp,
processes and network with the others there, and what it leaves running stays until stop.
The sandbox's flags stay with the overlay, and its network is private unless told otherwise.

Exit status: as for run, and 124 if it timed out.`,
		Example: `  agentfs exec -- npm ci
  agentfs -n fix-login exec --timeout 5m -- npm test`,
		Args: needsCommand,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Command = args
			return a.exec(cmd.Context(), options, limit)
		},
	}
	a.sandboxFlags(cmd, &options)
	timeoutFlag(cmd, &limit, "end the command, and all that it started, after `DURATION`")
	return cmd
}

func (a *app) exec(ctx context.Context, options sandbox.Options, limit time.Duration) error {
	client, order, err := a.order(options)
	if err != nil {
		return sandboxError(err)
	}
	order.Timeout = limit
	running, err := console.Exec(ctx, client, order)
	if err != nil {
		return sandboxError(err)
	}
	if err := checkBegun(running.Begun, options.Command); err != nil {
		return err
	}
	result, err := running.Wait(ctx)
	switch {
	case err != nil:
		return exitError{jail.StatusNoJail, err}
	case result.TimedOut:
		return exitError{*result.ExitCode, problem.Failed.New("", "the command was ended after %s", limit)}
	}
	return exitWith(*result.ExitCode)
}

// order returns the owner's client, and the order for a command with these options.
func (a *app) order(options sandbox.Options) (*ctl.Client, sandbox.Order, error) {
	client, err := a.owner()
	if err != nil {
		return nil, sandbox.Order{}, err
	}
	caller, err := sandbox.CallerOf(*a.found, options)
	return client, sandbox.Order{Caller: caller, Command: options.Command}, err
}

// checkBegun prints the daemon's warnings, and fails as a shell would if the command did not start.
func checkBegun(begun sandbox.Begun, command []string) error {
	display.Warn(os.Stderr, begun.Warnings...)
	switch begun.Status {
	case 0:
		return nil
	case jail.StatusNotFound:
		return exitError{begun.Status, problem.Failed.New(sandbox.NotFoundHint(command[0]), "%s", begun.Why)}
	}
	return exitError{begun.Status, problem.Failed.New("", "%s", begun.Why)}
}

// exitWith passes a command's status on.
func exitWith(status int) error {
	if status == 0 {
		return nil
	}
	return exitError{status, nil}
}
