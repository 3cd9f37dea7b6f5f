package main

import (
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/mcp"
	"github.com/agentfs-go/agentfs/internal/sandbox"
)

func init() { register("mcp", groupWork, mcpCommand) }

func mcpCommand(a *app) *cobra.Command {
	var autoCommit bool
	request := ctl.ServeRequest{As: "mcp"}
	var options sandbox.Options
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the agent's tools over MCP on stdin and stdout",
		Long: `Serve the agent's tools over the Model Context Protocol, on stdin and stdout, until
stdin ends. Edits go to the overlay. It needs no FUSE.

--exec adds the tool run_command, which runs commands in the overlay's kept sandbox. That takes
the flags of run, and needs FUSE.`,
		Example: `  claude mcp add agentfs -- agentfs -C ~/project mcp`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkExec(cmd, ctl.ServeRequest{Exec: request.Exec, AutoCommit: autoCommit}); err != nil {
				return err
			}
			if autoCommit && agentSocket() != "" {
				return errOwnerOnly("commit")
			}
			client, err := a.client()
			if err != nil {
				return err
			}
			ctx := interruptible(cmd)
			if agentSocket() == "" {
				serving, inUse, err := a.serve(ctx, client, request, options)
				if err != nil {
					return err
				}
				defer inUse.Close()
				if request.Exec {
					display.Warn(os.Stderr, serving.Warnings...)
					client = &ctl.Client{Socket: serving.AgentSocket}
				}
			}
			if autoCommit {
				if client.Header == nil {
					client.Header = http.Header{}
				}
				client.Header.Set(ctl.HeaderAutoCommit, "1")
			}
			return mcp.Serve(ctx, client, describeVersion(), os.Stdin, os.Stdout)
		},
	}
	cmd.Flags().BoolVar(&autoCommit, "auto-commit", false, "land each edit in the workspace at once")
	a.execFlags(cmd, &request, &options)
	return cmd
}
