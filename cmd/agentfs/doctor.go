package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/doctor"
	"github.com/agentfs-go/agentfs/internal/sandbox"
)

func init() { register("doctor", groupPolicy, doctorCommand) }

func doctorCommand(a *app) *cobra.Command {
	var appArmor bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine and the stored state, and print the fix for each fault",
		Long: `Check FUSE, user namespaces, AppArmor, Landlock, watch limits, the policy files and the
workspace's stored overlays. Nothing is changed. The exit status is 1 if there is a fault;
a warning leaves it 0.`,
		Example: `  agentfs doctor
  agentfs doctor --apparmor | sudo tee /etc/apparmor.d/agentfs`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if appArmor {
				self, err := os.Executable()
				if err == nil {
					fmt.Print(sandbox.AppArmorProfile(self))
				}
				return err
			}
			place, err := a.ownerPlace()
			if err != nil {
				return err
			}
			if err := a.chooseConfig(place); err != nil {
				return err
			}
			return a.showFindings(doctor.Examine(cmd.Context(), place, a.flags))
		},
	}
	a.jsonFlag(cmd)
	cmd.Flags().BoolVar(&appArmor, "apparmor", false, "print an AppArmor profile that lets this binary make user namespaces")
	cmd.MarkFlagsMutuallyExclusive("json", "apparmor")
	return cmd
}

func (a *app) showFindings(findings []doctor.Finding) error {
	healthy := !slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Verdict == doctor.Fault })
	err := a.show(map[string]any{"ok": healthy, "checks": findings}, func(page *display.Page) {
		for _, f := range findings {
			page.Line("%-8s %s: %s", f.Verdict, f.Check, display.Escape(f.Detail))
			for line := range strings.Lines(f.Fix) {
				page.Line("%-8s fix: %s", "", display.Escape(strings.TrimSuffix(line, "\n")))
			}
		}
	})
	if err == nil && !healthy {
		return exitError{status: exitFailed}
	}
	return err
}
