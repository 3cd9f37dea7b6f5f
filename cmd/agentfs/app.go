package main

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/rules"
)

// app holds the flags that verbs share, and leads from them to the overlay.
type app struct {
	dir, name string
	flags     rules.Flags
	base      baseFlags
	json      bool
	root      string
	color     colorChoice
	noPager   bool

	found  *layout.Position
	warned sync.Map // of warnings
}

// jsonFlag gives a verb --json.
func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
}

// agentSocket names the socket to use in place of the owner's. It is set inside the sandbox.
func agentSocket() string { return os.Getenv("AGENTFS_SOCKET") }

// position returns the overlay that the command means, and where in it the user stands.
func (a *app) position() (layout.Position, error) {
	if a.found == nil {
		dir := a.dir
		if agentSocket() != "" {
			dir = cmp.Or(dir, os.Getenv("AGENTFS_WORKSPACE"))
		}
		at, err := layout.Find(dir, a.name)
		if err != nil {
			return at, err
		}
		a.found = &at
	}
	return *a.found, nil
}

// client returns a client for what both owner and agent may do.
func (a *app) client() (*ctl.Client, error) {
	socket := agentSocket()
	if socket == "" {
		return a.owner()
	}
	otherName := a.name != "" && a.name != cmp.Or(os.Getenv("AGENTFS_NAME"), layout.DefaultName)
	if a.base.given() {
		return nil, errOwnerOnly("freeze an overlay")
	}
	if otherName || a.flags.Encode() != "" {
		return nil, errOwnerOnly("choose another overlay or change policy")
	}
	return &ctl.Client{Socket: socket}, nil
}

// owner returns a client of the owner socket. Its first call starts the daemon if none runs.
func (a *app) owner() (*ctl.Client, error) {
	place, err := a.ownerPlace()
	if err != nil {
		return nil, err
	}
	if err := a.chooseConfig(place); err != nil {
		return nil, err
	}
	client := launch.Client(*a.found, a.flags)
	client.Warn = a.warnOnce
	a.freezeFirst(client, place)
	return client, nil
}

// chooseConfig checks --config, if it was given, and makes it the path that the overlay will keep.
func (a *app) chooseConfig(place layout.Place) error {
	if a.flags.Config == nil {
		return nil
	}
	chosen, err := rules.ChooseConfig(place, *a.flags.Config)
	a.flags.Config = &chosen
	return err
}

// warnOnce prints a warning of the daemon's, which repeats it in every answer.
func (a *app) warnOnce(warning string) {
	if _, told := a.warned.LoadOrStore(warning, true); !told {
		display.Warn(os.Stderr, display.ForOverlay(warning, a.nameFlag()))
	}
}

// ownerPlace returns the overlay for a verb that only the owner may use.
func (a *app) ownerPlace() (layout.Place, error) {
	if agentSocket() != "" {
		return layout.Place{}, errOwnerOnly("do this")
	}
	at, err := a.position()
	return at.Place, err
}

// storedPlaces is ownerPlace for a verb that needs only what is stored, so that the workspace may be gone.
// With all, it returns every workspace that has state.
func (a *app) storedPlaces(all bool) ([]layout.Place, error) {
	if agentSocket() != "" {
		return nil, errOwnerOnly("do this")
	}
	if all {
		top, err := layout.Top()
		if err != nil {
			return nil, err
		}
		return layout.Workspaces(top)
	}
	at, err := layout.FindStored(a.dir, a.name)
	if err != nil {
		return nil, err
	}
	a.found = &at
	return []layout.Place{at.Place}, nil
}

// action is the body of a verb that talks to the daemon.
type action func(cmd *cobra.Command, client *ctl.Client, args []string) error

// withClient and withOwner make an action into a command's RunE.
func (a *app) withClient(act action) func(*cobra.Command, []string) error { return act.with(a.client) }
func (a *app) withOwner(act action) func(*cobra.Command, []string) error  { return act.with(a.owner) }

func (act action) with(connect func() (*ctl.Client, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := connect()
		if err != nil {
			return err
		}
		return act(cmd, client, args)
	}
}

func errOwnerOnly(what string) error {
	const fix = "AGENTFS_SOCKET is set, as it is inside `agentfs run`: use a terminal outside"
	return problem.Denied.New(fix, "only the workspace's owner can %s", what)
}

// printJSON writes one value on one line of stdout.
func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// interruptible returns a context that the first Ctrl-C, SIGTERM or SIGHUP cancels. A second one
// ends the program as usual.
func interruptible(cmd *cobra.Command) context.Context {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx
}
