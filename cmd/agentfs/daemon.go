package main

import (
	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/daemon"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
)

func init() { register(launch.Verb, "", daemonCommand) }

func daemonCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   launch.Verb,
		Short: "Serve one overlay; other commands start this themselves",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			top, err := layout.Top()
			if err != nil {
				return err
			}
			ready, err := launch.Detach()
			if err != nil {
				return err
			}
			place := layout.Place{State: top, Workspace: a.dir, Name: a.name}
			return daemon.Run(interruptible(cmd), place, a.flags, ready)
		},
	}
}
