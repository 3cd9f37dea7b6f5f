package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/doctor"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/overlays"
	"github.com/agentfs-go/agentfs/internal/sandbox"
)

func init() { register("doctor", groupPolicy, doctorCommand) }

func doctorCommand(a *app) *cobra.Command {
	var appArmor, repair bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine and the stored state, and print the fix for each fault",
		Long: `Try a mount, a sandbox and the workspace's renames, each in a scratch folder.
Check AppArmor, Landlock, watch limits, the policy files and the
workspace's stored overlays; from the home folder, those of every workspace. Nothing is
changed without --repair. The exit status is 1 if there is a fault; a warning leaves it 0.`,
		Example: `  agentfs doctor
  agentfs doctor --repair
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
			var repaired []overlays.Repaired
			if repair {
				repaired, err = repairAll(cmd.Context(), doctor.Scope(place))
			}
			// What was lost is listed even if another repair has failed.
			shown := a.showFindings(doctor.Examine(cmd.Context(), place, a.flags), repaired)
			return cmp.Or(err, shown)
		},
	}
	a.jsonFlag(cmd)
	cmd.Flags().BoolVar(&appArmor, "apparmor", false, "print an AppArmor profile that lets this binary make user namespaces")
	cmd.Flags().BoolVar(&repair, "repair", false, "keep what can be kept of damaged overlays, and list what is lost")
	cmd.MarkFlagsMutuallyExclusive("json", "apparmor")
	cmd.MarkFlagsMutuallyExclusive("repair", "apparmor")
	return cmd
}

func repairAll(ctx context.Context, places []layout.Place) (all []overlays.Repaired, err error) {
	for _, place := range places {
		names, unlisted := overlays.Names(place)
		err = errors.Join(err, unlisted)
		for _, name := range names {
			repaired, failed := overlays.Repair(ctx, place.Named(name))
			all, err = append(all, repaired...), errors.Join(err, failed)
		}
	}
	return all, err
}

func (a *app) showFindings(findings []doctor.Finding, repaired []overlays.Repaired) error {
	healthy := !slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Verdict == doctor.Fault })
	report := map[string]any{"ok": healthy, "checks": findings}
	if len(repaired) > 0 {
		report["repaired"] = repaired
	}
	err := a.show(report, func(page *display.Page) {
		for _, r := range repaired {
			page.Line("repaired overlay %s: what was damaged is in %s", r.Overlay, display.Escape(r.Aside))
			for _, lost := range r.Lost {
				page.Line("%-8s lost: %s", "", display.Escape(lost))
			}
		}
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
