package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/sandbox"
)

func init() { register("serve", groupTools, serveCommand) }

func serveCommand(a *app) *cobra.Command {
	request := ctl.ServeRequest{As: "serve"}
	var options sandbox.Options
	var untilEOF, describe bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the agent's tools on a unix socket",
		Long: `Print the path of the agent socket, and keep it open until interrupted. It offers the tools,
status, diff and checkpoints as HTTP with JSON, and no way to commit. It needs no FUSE.

With --exec, the socket is a new one, which also runs commands in the overlay's kept sandbox.
That takes the flags of run, and needs FUSE.

With --read-only or --policy, the socket is a new one too, whose client has fewer rights than
the overlay gives. So a reviewer can share an overlay with a coder.`,
		Example: `  agentfs serve --socket /tmp/agent.sock &
  curl --unix-socket /tmp/agent.sock -d '{"pattern": "TODO"}' http://agentfs/v1/tools/grep`,
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return checkExec(cmd, request) },
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, _ []string) (err error) {
			if describe {
				var document json.RawMessage
				if err := client.Call(cmd.Context(), http.MethodGet, "/v1/openapi.json", nil, &document); err != nil {
					return err
				}
				return printText(string(document))
			}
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
			sockets := struct {
				*ctl.Serving
				Owner string `json:"socket"`
			}{serving, filepath.Join(filepath.Dir(serving.AgentSocket), filepath.Base(client.Socket))}
			if request.Socket != "" {
				sockets.Owner = client.Socket
			}
			if err := a.announce(sockets, serving.AgentSocket, serving.Warnings); err != nil {
				return err
			}
			if untilEOF {
				go func() {
					_, _ = io.Copy(io.Discard, os.Stdin)
					_ = stream.HangUp()
				}()
			}
			return outlast(ctx, stream)
		}),
	}
	cmd.Flags().StringVar(&request.Socket, "socket", "", "listen at `PATH`, not only in the state folder")
	cmd.Flags().BoolVar(&request.AutoCommit, "auto-commit", false, "land each edit at once; ignored and sensitive files still wait")
	cmd.Flags().BoolVar(&untilEOF, "until-eof", false, "end when stdin does, and so with the program that started this")
	cmd.Flags().BoolVar(&describe, "openapi", false, "print the sockets' OpenAPI document, and serve nothing")
	a.execFlags(cmd, &request, &options)
	a.jsonFlag(cmd)
	return cmd
}

// execFlags adds the flags that widen or narrow one client: --exec with those of its sandbox, --read-only and --policy.
func (a *app) execFlags(cmd *cobra.Command, request *ctl.ServeRequest, options *sandbox.Options) {
	cmd.Flags().BoolVar(&request.Exec, "exec", false, "let this client run commands in the overlay's kept sandbox")
	cmd.Flags().BoolVar(&request.ReadOnly, "read-only", false, "let this client change nothing")
	cmd.Flags().StringVar(&request.Policy, "policy", "", "hold this client to the blacklist and rules of `FILE` too")
	a.sandboxFlags(cmd, options)
}

// checkExec refuses --exec where it would give more than the owner means to, and a sandbox's flag without it.
func checkExec(cmd *cobra.Command, request ctl.ServeRequest) (err error) {
	switch {
	case cmd.Flags().Changed("policy") && request.Policy == "":
		return usage("--policy names no file", "leave it out to give this client all the overlay's rights")
	case narrows(request) && agentSocket() != "":
		return errOwnerOnly("use --read-only or --policy")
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

func narrows(request ctl.ServeRequest) bool { return request.ReadOnly || request.Policy != "" }

// serveRequest adds what --exec and --policy need to know of this process.
func (a *app) serveRequest(request ctl.ServeRequest, options sandbox.Options) (sandbox.ServeRequest, error) {
	if request.Policy != "" {
		var err error
		if request.Policy, err = rules.ChoosePolicy(request.Policy); err != nil {
			return sandbox.ServeRequest{}, err
		}
	}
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
