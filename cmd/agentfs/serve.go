package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
)

func init() { register("serve", groupTools, serveCommand) }

func serveCommand(a *app) *cobra.Command {
	request := ctl.ServeRequest{As: "serve"}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the agent's tools on a unix socket",
		Long: `Print the path of the agent socket, and keep it open until interrupted. It offers the tools,
status, diff and checkpoints as HTTP with JSON, and no way to commit. It needs no FUSE.`,
		Example: `  agentfs serve --socket /tmp/agent.sock &
  curl --unix-socket /tmp/agent.sock -d '{"pattern": "TODO"}' http://agentfs/v1/tools/grep`,
		Args: cobra.NoArgs,
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, _ []string) (err error) {
			if request.Socket != "" {
				if request.Socket, err = layout.Resolve(request.Socket); err != nil {
					return err
				}
			}
			ctx := interruptible(cmd)
			serving, stream, err := client.Serve(context.WithoutCancel(ctx), request)
			if err != nil {
				return err
			}
			defer stream.Close()
			if err := a.announce(serving, serving.AgentSocket, serving.Warnings); err != nil {
				return err
			}
			return outlast(ctx, stream)
		}),
	}
	cmd.Flags().StringVar(&request.Socket, "socket", "", "listen at `PATH`, not only in the state folder")
	cmd.Flags().BoolVar(&request.AutoCommit, "auto-commit", false, "land each edit at once; ignored and sensitive files still wait")
	a.jsonFlag(cmd)
	return cmd
}
