package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/overlays"
)

func init() { register("adopt", groupHistory, adoptCommand) }

func adoptCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "adopt OLD_PATH",
		Short:   "Take over the overlays of a project that was renamed or moved",
		Long:    "Give this workspace the overlays, checkpoints and undo records that it had at its old path.",
		Example: "  agentfs adopt ~/src/old-name",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			place, err := a.ownerPlace()
			if err != nil {
				return err
			}
			old := place
			if old.Workspace, err = layout.Resolve(args[0]); err != nil {
				return err
			}
			names, err := overlays.Adopt(cmd.Context(), place, old)
			if err != nil {
				return err
			}
			return a.say(map[string][]string{"adopted": names}, "Took over %s from %s.",
				strings.Join(names, ", "), old.Workspace)
		},
	}
	a.jsonFlag(cmd)
	return cmd
}
