package main

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/rules"
)

//go:embed policy.toml
var policyTemplate string

func init() { register("policy", groupPolicy, policyCommand) }

func policyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy init|check|why",
		Short: "Write, check and explain the rules",
		Example: `  agentfs policy init
  agentfs policy check
  agentfs policy why docs/index.md`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usage("policy needs one of init, check and why", "see `agentfs policy --help`")
		},
	}
	initialize := &cobra.Command{
		Use:     "init",
		Short:   "Write a commented .agentfs.toml in the workspace",
		Example: "  agentfs policy init && $EDITOR .agentfs.toml",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.initPolicy() },
	}
	check := &cobra.Command{
		Use:     "check",
		Short:   "Validate the policy files, and name the secrets that are hidden",
		Example: "  agentfs policy check",
		Args:    cobra.NoArgs,
		RunE:    a.withOwner(a.checkPolicy),
	}
	why := &cobra.Command{
		Use:     "why PATH",
		Short:   "Say which rule decides about a path, with its file and line",
		Example: "  agentfs policy why migrations/001.sql",
		Args:    cobra.ExactArgs(1),
		RunE:    a.withOwner(a.explainPolicy),
	}
	a.rootFlag(why)
	for _, sub := range []*cobra.Command{initialize, check, why} {
		a.jsonFlag(sub)
		cmd.AddCommand(sub)
	}
	return cmd
}

func (a *app) initPolicy() error {
	place, err := a.ownerPlace()
	if err != nil {
		return err
	}
	path := filepath.Join(place.Workspace, layout.PolicyFile)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return problem.Failed.New("edit it, then run `agentfs policy check`", "%s exists", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(policyTemplate)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return a.say(map[string]string{"path": path}, "Wrote %s. Edit it, then run `agentfs policy check`.", path)
}

func (a *app) checkPolicy(cmd *cobra.Command, client *ctl.Client, _ []string) error {
	report, err := client.CheckPolicy(cmd.Context())
	if err != nil {
		return err
	}
	display.Warn(os.Stderr, report.Warnings...)
	return a.show(report, func(page *display.Page) {
		for _, file := range report.Files {
			page.Line("%s: ok", display.Escape(file))
		}
		if len(report.Files) == 0 {
			page.Line("There is no policy file; %s writes one.", page.Command("policy init"))
		}
		if len(report.Blacklist)+len(report.Reveal) > 0 {
			page.Line("The overlay's flags: %s", rules.Flags{Blacklist: report.Blacklist, Reveal: report.Reveal})
		}
		for _, secret := range report.Secrets {
			page.Line("hidden as a secret: %s", display.Escape(secret))
		}
	})
}

func (a *app) explainPolicy(cmd *cobra.Command, client *ctl.Client, args []string) error {
	selection, err := a.selection(args)
	if err != nil {
		return err
	}
	path := selection.RawPaths()[0]
	if strings.HasSuffix(args[0], "/") {
		path += "/" // a folder, even if there is none yet
	}
	why, err := client.Why(cmd.Context(), a.root, path)
	if err != nil {
		return err
	}
	if why.Hidden != "" {
		return a.say(why, "%s: hidden by %s", why.Raw(), why.Hidden)
	}
	return a.show(why, func(page *display.Page) {
		page.Line("%s:", display.Escape(why.Raw()))
		for _, decision := range why.Rights {
			page.Line("  %-7s %-6s %s", decision.Right, decision.Verdict, display.Escape(decision.Rule))
		}
	})
}
