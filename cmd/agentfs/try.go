package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/overlays"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
)

func init() { register("try", groupReview, tryCommand) }

func tryCommand(a *app) *cobra.Command {
	var options sandbox.Options
	var request sandbox.TryRequest
	cmd := &cobra.Command{
		Use:   "try [flags] -- CMD [ARG...]",
		Short: "Run a command on what a commit would give, and keep nothing",
		Long: `Run a command in a fresh sandbox, on what the workspace would be after a commit: the agent's
changes merged with your own. It has the overlay's policy and network. What it writes is thrown away.

Exit status: as for run. A conflict exits 125.`,
		Example: "  agentfs -n fix-login try -- make test && agentfs -n fix-login commit",
		Args:    needsCommand,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Command, request.Command = args, sandbox.Describe(args)
			if len(options.Secret) > 0 {
				request.Command = sandbox.WithoutArguments(request.Command)
			}
			return a.try(cmd.Context(), options, request)
		},
	}
	a.sandboxFlags(cmd, &options)
	cmd.Flags().BoolVar(&request.Ignored, "ignored", false, "as commit --ignored: with what git ignores")
	cmd.Flags().BoolVar(&request.Sensitive, "sensitive", false, "as commit --sensitive: with the files that can run unasked")
	return cmd
}

func (a *app) try(ctx context.Context, options sandbox.Options, request sandbox.TryRequest) (err error) {
	place, err := a.ownerPlace()
	if err != nil {
		return sandboxError(err)
	}
	// A name that is mistyped or left out would try the workspace alone, and pass.
	if others, _ := overlays.Names(place); a.name != "" || len(others) > 0 {
		if err := place.MustExist(); err != nil {
			return sandboxError(err)
		}
	}
	client, err := a.owner()
	if err != nil {
		return sandboxError(err)
	}
	held, err := client.Open(ctx, http.MethodPost, sandbox.RouteTry, request)
	if refused, ok := errors.AsType[*ctl.Error](err); ok && len(refused.Conflicts) > 0 {
		refused.Hint = "a commit would meet the same: `agentfs sync` hands the conflicts to the agent, and `agentfs settle` settles one"
	}
	if err != nil {
		return sandboxError(err)
	}
	defer endTrial(held)
	var trial sandbox.Trial
	if err := held.Next(&trial); err != nil {
		return sandboxError(err)
	}
	fork := launch.Running(place.Named(trial.Name))
	options.Log = launch.Running(place) // the trial's log goes with it
	session, err := a.openTrial(ctx, fork, trial, options)
	if err != nil {
		return sandboxError(err)
	}
	display.Warn(os.Stderr, append(trial.Warnings, session.Warnings...)...)
	status, warnings, err := session.Run(ctx)
	display.Warn(os.Stderr, warnings...)
	if err != nil && status == jail.StatusNoJail {
		return exitError{status, err}
	}
	ending := sandbox.Ending{ID: trial.ID, Status: status}
	_ = launch.Running(place).Call(ctx, http.MethodPost, sandbox.RouteEnded, ending, nil) // else the log says so
	if err != nil {
		return exitError{status, err}
	}
	return exitWith(status)
}

func (a *app) openTrial(
	ctx context.Context, fork *ctl.Client, trial sandbox.Trial, options sandbox.Options,
) (*sandbox.Session, error) {
	at := *a.found
	options.TrialOf, at.Name = at.Name, trial.Name
	cfg, err := sandbox.ConfigInForce(ctx, fork, at.Workspace)
	if cfg == nil {
		return nil, cmp.Or(err, errors.New("the daemon of the trial has stopped"))
	}
	if options, err = options.AsTrial(trial, cfg, filepath.Join(at.Workspace, at.Here), os.Getenv("HOME")); err != nil {
		return nil, err
	}
	status, err := fork.Status(ctx, ctl.StatusRequest{})
	if err != nil {
		return nil, err
	}
	session, err := sandbox.Open(ctx, fork, at, cfg, options)
	if err != nil {
		return nil, err
	}
	// The usual advice is for an agent that will go on to make commits.
	for _, advice := range sandbox.OwnerMoved(status) {
		if at := slices.Index(session.Warnings, advice); at >= 0 {
			session.Warnings[at] = "the files have your later commits, but git inside shows only the agent's history"
		}
	}
	return session, nil
}

// endTrial returns when the daemon has removed it.
func endTrial(held *ctl.Stream) {
	defer held.Close()
	_ = held.HangUp()
	if err := held.Next(new(struct{})); err != nil && !errors.Is(err, io.EOF) {
		display.Warn(os.Stderr, "the trial's overlay stays until the next try: "+err.Error())
	}
}
