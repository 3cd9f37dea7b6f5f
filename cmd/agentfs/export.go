package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
)

func init() { register("export", groupHistory, exportCommand) }

func exportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export FILE",
		Short: "Write the overlay to an archive, for another clone",
		Long: `Write one archive of the changes, their bases and modes, and the agent's commits.
It holds nothing hidden and nothing of home. What it leaves out is named on stderr.`,
		Example: "  agentfs export /tmp/work.agentfs",
		Args:    cobra.ExactArgs(1),
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, args []string) error {
			file, err := layout.Resolve(args[0])
			if err != nil {
				return err
			}
			// An empty archive would pass for the work.
			if err := a.found.MustExist(); err != nil {
				return err
			}
			result, err := client.Archive(interruptible(cmd), ctl.ArchiveRequest{File: file})
			if err != nil {
				return err
			}
			display.Warn(os.Stderr, result.Notes...)
			return a.say(result, "Exported %s, and any commits, to %s.", display.Count(len(result.Changes), "change"), file)
		}),
	}
	a.jsonFlag(cmd)
	return cmd
}
