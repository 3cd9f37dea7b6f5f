package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/sandbox"
)

func init() { register("run", groupWork, runCommand) }

func runCommand(a *app) *cobra.Command {
	var options sandbox.Options
	var quiet, explain bool
	cmd := &cobra.Command{
		Use:   "run [flags] -- CMD [ARG...]",
		Short: "Run a command in the sandbox, on the overlay",
		Long: `Run a command as you, at the workspace's own path, on the overlay. Your home is an overlay
too, with credentials hidden; all else is read-only. What the command leaves running ends with it.

Exit status: the command's; 125 if the sandbox failed, 126 if the command cannot be run,
127 if it was not found, and 2 for wrong usage or a wrong policy file.`,
		Example: `  agentfs run -- claude
  agentfs run --net none -- make test
  agentfs run --allow-host api.openai.com --native node_modules -- codex`,
		Args: func(cmd *cobra.Command, args []string) error {
			if explain {
				return nil
			}
			return needsCommand(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Command = args
			if explain {
				return a.explainRun(cmd.Context(), options)
			}
			return a.run(cmd.Context(), options, quiet)
		},
	}
	a.sandboxFlags(cmd, &options)
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, "say nothing of the changes, before or after")
	cmd.Flags().BoolVar(&explain, "explain", false, "print what the sandbox would hide, drop and open, and start nothing")
	return cmd
}

func (a *app) run(ctx context.Context, options sandbox.Options, quiet bool) error {
	client, session, err := a.openSandbox(ctx, options)
	if err != nil {
		return sandboxError(err)
	}
	display.Warn(os.Stderr, session.Warnings...)
	if session.Resumes != "" && !quiet {
		fmt.Fprintf(os.Stderr, "agentfs: resuming the overlay %s, with earlier changes: %s\n", a.found.Name, session.Resumes)
	}
	status, warnings, err := session.Run(ctx)
	display.Warn(os.Stderr, warnings...)
	if err == nil && !quiet {
		a.sumUp(ctx, client, session)
	}
	if err == nil && status == 0 {
		return nil
	}
	return exitError{status, err}
}

func (a *app) explainRun(ctx context.Context, options sandbox.Options) error {
	_, cfg, err := a.sandboxConfig(ctx)
	if err != nil {
		return err
	}
	lines, err := sandbox.Explain(*a.found, cfg, options)
	for _, line := range lines {
		fmt.Println(display.Escape(line))
	}
	return err
}

// sandboxConfig starts no daemon.
func (a *app) sandboxConfig(ctx context.Context) (*ctl.Client, *config.Config, error) {
	client, err := a.owner()
	if err != nil {
		return nil, nil, err
	}
	cfg, err := sandbox.ConfigInForce(ctx, client, a.found.Workspace)
	if cfg == nil && err == nil {
		cfg, err = rules.Config(a.found.Place, a.flags)
	}
	return client, cfg, err
}

func (a *app) openSandbox(ctx context.Context, options sandbox.Options) (*ctl.Client, *sandbox.Session, error) {
	client, cfg, err := a.sandboxConfig(ctx)
	if err != nil {
		return nil, nil, err
	}
	session, err := sandbox.Open(ctx, client, *a.found, cfg, options)
	return client, session, err
}

// sumUp says on stderr what the overlay holds, what was denied, and what to do next.
func (a *app) sumUp(ctx context.Context, client *ctl.Client, session *sandbox.Session) {
	status, err := client.Status(ctx, ctl.StatusRequest{Seen: true})
	if err != nil {
		display.Warn(os.Stderr, "cannot list the changes: "+err.Error())
		return
	}
	page := display.NewPage(os.Stderr)
	defer page.Close()
	page.Here, page.Flags = a.found.Here, a.page().Flags
	if a.dir != "" {
		page.Flags += " -C " + display.Escape(a.dir)
	}
	if summary := sandbox.Summary(status); summary == "" && len(status.Home) > 0 {
		page.Line("agentfs: the workspace is unchanged")
	} else if summary == "" {
		page.Line("agentfs: no changes")
	} else {
		page.Line("agentfs: changes in the overlay: %s", summary)
		page.Line("agentfs: %s shows them, %s lands them, %s drops them", page.Command("diff"), page.Command("commit"), page.Command("discard"))
	}
	page.Home(status, "agentfs: ")
	display.Warn(os.Stderr, slices.DeleteFunc(sandbox.OwnerMoved(status), func(w string) bool { return slices.Contains(session.Warnings, w) })...)
	display.Warn(os.Stderr, session.MissedProfiles(status.Denials)...)
	page.Denials(status)
}
