package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/overlays"
)

func init() { register("import", groupHistory, importCommand) }

func importCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Make an exported archive an overlay of this clone",
		Long: `Make an archive that export wrote an overlay of this workspace, to review and commit as usual.
Its changes pass the policy as an agent's would. The workspace stays as it is.`,
		Example: "  agentfs -n from-ci import work.agentfs\n  agentfs -n from-ci review",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			place, err := a.ownerPlace()
			if err != nil {
				return err
			}
			if err := a.chooseConfig(place); err != nil {
				return err
			}
			file, err := os.Open(args[0])
			if err != nil {
				return usage(err.Error(), "name a file that `agentfs export` wrote")
			}
			defer file.Close()
			client, err := a.owner()
			if err != nil {
				return err
			}
			summary, err := overlays.Import(interruptible(cmd), place, a.flags, file, client.Prepare)
			if err != nil {
				return err
			}
			return a.say(summary, "Imported %s and %s. See them with `agentfs%s status`.",
				display.Count(summary.Changes, "change"), display.Count(summary.Commits, "git commit"), a.nameFlag())
		},
	}
	a.jsonFlag(cmd)
	return cmd
}
