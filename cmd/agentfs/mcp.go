package main

import (
	"context"
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/launch"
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
the flags of run, and needs FUSE. --read-only and --policy give this client fewer rights than
the overlay does.`,
		Example: `  claude mcp add agentfs -- agentfs -C ~/project mcp`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			whole := request
			whole.AutoCommit = autoCommit
			if err := checkExec(cmd, whole); err != nil {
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
			if request.Exec || narrows(request) {
				if client, err = a.ownClient(ctx, client, whole, options); err != nil {
					return err
				}
			} else if agentSocket() == "" {
				_, inUse, err := client.Serve(ctx, request)
				if err != nil {
					return err
				}
				defer inUse.Close()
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

// ownClient returns a client of a socket that is made for this process, with rights of its own. As the owner's client
// does, it outlasts a `stop`: it then has the next daemon make the socket again.
func (a *app) ownClient(
	ctx context.Context, owner *ctl.Client, request ctl.ServeRequest, options sandbox.Options,
) (*ctl.Client, error) {
	request.Socket = filepath.Join(a.found.RunDir(), "mcp-"+rand.Text()[:8]+".sock")
	full, err := a.serveRequest(request, options)
	if err != nil {
		return nil, err
	}
	var turn sync.Mutex
	var held *ctl.Stream
	open := func(call context.Context) error {
		turn.Lock()
		defer turn.Unlock()
		if _, err := (&ctl.Client{Socket: request.Socket}).Tools(call); !launch.Absent(err) {
			return err
		}
		if held != nil {
			held.Close()
		}
		serving, stream, err := serve(ctx, owner, full)
		if err != nil {
			return err
		}
		held = stream
		display.Warn(os.Stderr, serving.Warnings...)
		return nil
	}
	return &ctl.Client{Socket: request.Socket, Start: open}, open(ctx)
}
