package main

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/sandbox"
)

func init() { register("serve", groupTools, serveCommand) }

func serveCommand(a *app) *cobra.Command {
	request := ctl.ServeRequest{As: "serve"}
	var options sandbox.Options
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the agent's tools on a unix socket",
		Long: `Print the path of the agent socket, and keep it open until interrupted. It offers the tools,
status, diff and checkpoints as HTTP with JSON, and no way to commit. It needs no FUSE.

With --exec, the socket is a new one, which also runs commands in the overlay's kept sandbox.
That takes the flags of run, and needs FUSE.`,
		Example: `  agentfs serve --socket /tmp/agent.sock &
  curl --unix-socket /tmp/agent.sock -d '{"pattern": "TODO"}' http://agentfs/v1/tools/grep`,
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return checkExec(cmd, request) },
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, _ []string) (err error) {
			if request.Socket != "" {
				if request.Socket, err = layout.Resolve(request.Socket); err != nil {
					return err
				}
			}
			full, err := a.serveRequest(request, options)
			if err != nil {
				return err
			}
			ctx := interruptible(cmd)
			serving, stream, err := serve(context.WithoutCancel(ctx), client, full)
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
	a.execFlags(cmd, &request, &options)
	a.jsonFlag(cmd)
	return cmd
}

// execFlags adds --exec, and the flags of its sandbox.
func (a *app) execFlags(cmd *cobra.Command, request *ctl.ServeRequest, options *sandbox.Options) {
	cmd.Flags().BoolVar(&request.Exec, "exec", false, "let this client run commands in the overlay's kept sandbox")
	a.sandboxFlags(cmd, options)
}

// checkExec refuses --exec where it would give more than the owner means to, and a sandbox's flag without it.
func checkExec(cmd *cobra.Command, request ctl.ServeRequest) (err error) {
	switch {
	case request.Exec && request.AutoCommit:
		return sandbox.ErrExecLands
	case request.Exec && agentSocket() != "":
		return errOwnerOnly("use --exec")
	case request.Exec:
		return nil
	}
	bare := new(cobra.Command)
	new(app).sandboxFlags(bare, new(sandbox.Options))
	bare.Flags().VisitAll(func(flag *pflag.Flag) {
		if cmd.Flags().Changed(flag.Name) {
			err = usage("--"+flag.Name+" goes with --exec", "without that, this client runs no commands")
		}
	})
	return err
}

// serveRequest adds what --exec needs to know of this process.
func (a *app) serveRequest(request ctl.ServeRequest, options sandbox.Options) (sandbox.ServeRequest, error) {
	if !request.Exec {
		return sandbox.ServeRequest{ServeRequest: request}, nil
	}
	caller, err := sandbox.CallerOf(*a.found, options)
	return sandbox.ServeRequest{ServeRequest: request, Caller: &caller}, err
}

// serve is client.Serve for such a request.
func serve(ctx context.Context, client *ctl.Client, request sandbox.ServeRequest) (*ctl.Serving, *ctl.Stream, error) {
	stream, err := client.Open(ctx, http.MethodPost, "/v1/serve", request)
	if err != nil {
		return nil, nil, err
	}
	serving := new(ctl.Serving)
	if err := stream.Next(serving); err != nil {
		stream.Close()
		return nil, nil, err
	}
	return serving, stream, nil
}
