package main

import (
	"context"
	"fmt"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/overlays"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/console"
)

func init() { register("start", groupWork, startCommand) }

func startCommand(a *app) *cobra.Command {
	var options sandbox.Options
	var quiet bool
	cmd := &cobra.Command{
		Use:   "start [flags] -- CMD [ARG...]",
		Short: "Start a command in the background, and print its overlay's name",
		Long: `Start a command on a terminal of its own, in the overlay's kept sandbox, and print the
overlay's name. Without -n, that is a new overlay. The command outlasts this terminal.

It takes the flags of run. They stay with the overlay. A new overlay is frozen unless --live, so it does
not follow your edits, and the network is private: list shows where its ports are published.`,
		Example: `  agentfs start -n fix-login -- claude 'fix the login form'
  agentfs -n fix-login attach`,
		Args: needsCommand,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Command, a.base.frozenIfNew = args, true
			return a.start(cmd.Context(), options, quiet)
		},
	}
	a.sandboxFlags(cmd, &options)
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, "print only the name, and warnings")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) start(ctx context.Context, options sandbox.Options, quiet bool) error {
	place, err := a.placeToStart(options.Command)
	if err != nil {
		return sandboxError(err)
	}
	isNew := !place.Exists()
	begun, err := a.begin(ctx, options)
	if err != nil {
		if isNew {
			_ = overlays.Remove(ctx, place, []string{place.Name}, false) // unless another command has come to use it
		}
		return err
	}
	if begun.Resumes != "" && !quiet {
		fmt.Fprintf(os.Stderr, "agentfs: resuming the overlay %s, with earlier changes: %s\n", place.Name, begun.Resumes)
	}
	if err := a.say(map[string]string{"name": place.Name, "id": begun.ID}, "%s", place.Name); err != nil {
		return err
	}
	if !quiet && display.IsTerminal(os.Stdout) {
		fmt.Fprintf(os.Stderr, "agentfs: %s joins it, and %s leaves it again\n", a.page().Command("attach"), console.LeaveKey)
	}
	return nil
}

// placeToStart makes up a name for the overlay, unless the user has one in mind.
func (a *app) placeToStart(command []string) (layout.Place, error) {
	place, err := a.ownerPlace()
	isNamed := a.name != "" || os.Getenv("AGENTFS_NAME") != "" || place.Name != layout.DefaultName
	if err != nil || isNamed {
		return place, err
	}
	if place, err = overlays.Reserve(place, sandbox.ProgramName(command)); err == nil {
		a.name, a.found.Place = place.Name, place
	}
	return place, err
}

func (a *app) begin(ctx context.Context, options sandbox.Options) (begun sandbox.Begun, err error) {
	if kind := os.Getenv("TERM"); kind == "" || kind == "dumb" {
		_ = os.Setenv("TERM", "xterm-256color") // the command has a terminal, even if this process has none
	}
	client, order, err := a.order(options)
	if err == nil {
		order.Start, order.Size = true, console.Size()
		err = client.Call(ctx, http.MethodPost, sandbox.RouteCommand, order, &begun)
	}
	if err != nil {
		return begun, sandboxError(err)
	}
	return begun, checkBegun(begun, options.Command)
}
