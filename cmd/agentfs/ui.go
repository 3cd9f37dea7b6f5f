package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/review/web"
	"github.com/agentfs-go/agentfs/internal/rules"
)

func init() { register("ui", groupReview, uiCommand) }

func uiCommand(a *app) *cobra.Command {
	var port uint16
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Review in the browser",
		Long: `Serve a page with every overlay of the workspace, on which you can review, comment and commit.
The first line printed is its address, which lets one tab in. Enter prints another.`,
		Example: "  agentfs ui\n  agentfs ui --port 7000 --no-open",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := a.ownerPlace()
			if err != nil {
				return err
			}
			if a.flags.Encode() != "" {
				return usage("ui takes no policy flags, since it shows every overlay", "give them to another command, with -n")
			}
			server, err := web.Listen(place, int(port), a.connectTo)
			if err != nil {
				return err
			}
			ctx := interruptible(cmd)
			fmt.Println(server.NewAddress())
			fmt.Fprintln(os.Stderr, "agentfs: the address works once. Enter prints another, and Ctrl-C ends the page.")
			if !noOpen {
				go openBrowser(server.NewAddress())
			}
			go printAddresses(server)
			return server.Serve(ctx)
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on port `N` of the loopback (default: any that is free)")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the address")
	return cmd
}

// connectTo returns a client of any overlay of the workspace.
// Preconditions: the workspace has been found.
func (a *app) connectTo(place layout.Place) *ctl.Client {
	at := *a.found
	at.Place = place
	client := launch.Client(at, rules.Flags{})
	client.Warn = a.warnOnce
	return client
}

func openBrowser(address string) {
	opener := exec.Command("xdg-open", address)
	opener.Dir, opener.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true} // so that Ctrl-C spares the browser
	if err := opener.Run(); err != nil {
		display.Warn(os.Stderr, "cannot open a browser, so open the address yourself: "+err.Error())
	}
}

// printAddresses gives one for each line of stdin.
func printAddresses(server *web.Server) {
	// In the background, reading the terminal then fails instead of stopping the server.
	signal.Ignore(syscall.SIGTTIN)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(server.NewAddress())
	}
}
