package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/roots"
)

func init() { register("mount", groupWork, mountCommand) }

func mountCommand(a *app) *cobra.Command {
	var request ctl.MountRequest
	var foreground bool
	cmd := &cobra.Command{
		Use:   "mount [DIR]",
		Short: "Mount the view, and print where",
		Long: `Mount the overlay's view of the workspace at DIR, which must be empty and outside the
workspace, or else in the state folder. Whatever is written there stays in the overlay.

A mount is a safe view, not a jail: a program that runs as you can still reach the real
folder and commit. Use run to confine an agent.`,
		Example: `  cd "$(agentfs mount)"
  agentfs mount --blacklist 'customers/' /tmp/view`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: a.withOwner(func(cmd *cobra.Command, client *ctl.Client, args []string) (err error) {
			if len(args) > 0 {
				if request.Dir, err = layout.Resolve(args[0]); err != nil {
					return err
				}
			}
			// Checked here too, so that a mistake leaves no daemon and no overlay behind.
			place, _ := a.ownerPlace()
			if err := roots.CheckMount(place, request.Dir); err != nil {
				return err
			}
			if foreground {
				return a.mountInForeground(interruptible(cmd), client, request)
			}
			mounted, err := client.Mount(cmd.Context(), request)
			if err != nil {
				return err
			}
			return a.announce(mounted, mounted.Mountpoint, mounted.Warnings)
		}),
	}
	cmd.Flags().BoolVar(&foreground, "foreground", false, "stay until interrupted, and unmount then")
	cmd.Flags().BoolVar(&request.ReadOnly, "read-only", false, "refuse every write through this mount")
	cmd.Flags().BoolVar(&request.AllowOther, "allow-other", false, "let other users in, such as a container's (needs user_allow_other in /etc/fuse.conf)")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) mountInForeground(ctx context.Context, client *ctl.Client, request ctl.MountRequest) error {
	stream, err := client.Open(context.WithoutCancel(ctx), http.MethodPost, "/v1/mount?stream=true", request)
	if err != nil {
		return err
	}
	defer stream.Close()
	var mounted ctl.Mounted
	if err := stream.Next(&mounted); err != nil {
		return err
	}
	if err := a.announce(mounted, mounted.Mountpoint, mounted.Warnings); err != nil {
		return err
	}
	return outlast(ctx, stream)
}

// announce prints a path, alone on stdout so that a script can capture it.
func (a *app) announce(value any, path string, warnings []string) error {
	display.Warn(os.Stderr, warnings...)
	if display.IsTerminal(os.Stdout) {
		path = display.Escape(path)
	}
	return a.show(value, func(page *display.Page) { page.Line("%s", path) })
}

// outlast waits until the daemon has ended a held request, and asks it to once ctx is done.
func outlast(ctx context.Context, stream *ctl.Stream) error {
	_ = os.Chdir("/") // or this process might be what keeps a mount busy
	defer context.AfterFunc(ctx, func() { _ = stream.HangUp() })()
	if err := stream.Next(new(struct{})); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
