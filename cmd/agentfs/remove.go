package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/overlays"
)

func init() { register("remove", groupHistory, removeCommand) }

func removeCommand(a *app) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:               "remove NAME...",
		Short:             "Delete overlays",
		Long:              "Delete overlays for good, with their checkpoints and logs. The workspace stays as it is.",
		Example:           "  agentfs remove --force second-try",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeOverlays,
		RunE: func(cmd *cobra.Command, names []string) error {
			places, err := a.storedPlaces(false)
			if err != nil {
				return err
			}
			warn := func(warnings ...string) { display.Warn(os.Stderr, warnings...) }
			if err := overlays.RemoveAndWarn(cmd.Context(), places[0], names, force, warn); err != nil {
				return err
			}
			return a.say(map[string][]string{"removed": names}, "Removed %s.", strings.Join(names, ", "))
		},
	}
	cmd.Flags().BoolVarP(&force, "force", "f", false, "delete even an overlay that holds changes or is mounted")
	a.jsonFlag(cmd)
	return cmd
}
