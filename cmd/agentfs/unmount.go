package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/overlays"
)

func init() {
	register("unmount", groupWork, func(a *app) *cobra.Command {
		return a.endingCommand((*ctl.Client).Unmount, "Nothing is mounted.", &cobra.Command{
			Use:     "unmount",
			Aliases: []string{"umount"},
			Short:   "Unmount the view, and keep the changes",
			Long:    "Unmount the view, or clear a mount whose daemon has died. The overlay keeps its changes.",
			Example: "  agentfs unmount",
		})
	})
	register("stop", groupWork, func(a *app) *cobra.Command {
		return a.endingCommand((*ctl.Client).Stop, "Stopped.", &cobra.Command{
			Use:     "stop",
			Short:   "Unmount and end the daemon, and keep the changes",
			Long:    "End the overlay's kept sandbox and its commands, unmount the view and end the daemon.\nThe overlay keeps its changes, and the next command starts a daemon again.",
			Example: "  agentfs stop",
		})
	})
}

type ending func(*ctl.Client, context.Context, ctl.UnmountRequest) (*ctl.Mounted, error)

// endingCommand completes unmount or stop. Neither starts a daemon, and both work with one of any build.
func (a *app) endingCommand(end ending, unmounted string, cmd *cobra.Command) *cobra.Command {
	var request ctl.UnmountRequest
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		place, err := a.placeToEnd()
		if err != nil {
			return err
		}
		_ = os.Chdir("/") // or this process might be what keeps the mount busy
		result, err := end(launch.Running(place), cmd.Context(), request)
		if launch.Absent(err) {
			result, err = new(ctl.Mounted), nil
			if cmd.Name() == "stop" {
				err = place.CheckNoProgram(cmd.Context())
			}
		}
		if err != nil {
			return err
		}
		display.Warn(os.Stderr, result.Warnings...)
		if dead, err := overlays.ClearDead(place); err != nil {
			return err
		} else if dead != "" {
			result.Mountpoint = dead
		}
		if result.Mountpoint == "" {
			return a.say(result, "%s", unmounted)
		}
		return a.say(result, "Unmounted %s. The overlay keeps its changes.", result.Mountpoint)
	}
	cmd.Flags().BoolVarP(&request.Force, "force", "f", false, "cut off programs that still use the view")
	a.jsonFlag(cmd)
	return cmd
}

// placeToEnd is ownerPlace that also finds an overlay whose workspace has been deleted, since its mount outlives that.
func (a *app) placeToEnd() (layout.Place, error) {
	place, err := a.ownerPlace()
	if err != nil && agentSocket() == "" {
		if deleted, found := layout.FindDeleted(a.dir, a.name); found {
			return deleted, nil
		}
	}
	return place, err
}
