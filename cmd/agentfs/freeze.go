package main

import (
	"context"
	"os"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/rules"
)

// baseFlags say what an overlay has below its changes.
type baseFlags struct {
	frozen, live bool
	from         string
	// forAgent is set for a verb that gives an agent the overlay, and frozenIfNew for one that prefers it frozen.
	forAgent, frozenIfNew bool
}

func (b *baseFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&b.frozen, "frozen", false, "show the agent the workspace as it is now, whatever you do next; stays with the overlay")
	flags.StringVar(&b.from, "from", "", "as --frozen, with the files of the git commit `REV` and none of your uncommitted work")
	flags.BoolVar(&b.live, "live", false, "keep a new overlay live, where it would be frozen by default")
}

func (b *baseFlags) given() bool { return b.frozen || b.live || b.from != "" }

// check is called once the command line is parsed.
func (b *baseFlags) check(cmd *cobra.Command) error {
	group := verbs[cmd.Name()].group
	b.forAgent = group == groupWork || group == groupTools
	if b.live && (b.frozen || b.from != "") {
		return usage("an overlay cannot be both live and frozen", "leave out --live, or --frozen and --from")
	}
	return nil
}

// freezeRequest returns what to ask of the daemon before the command's own request, if anything.
func (a *app) freezeRequest(place layout.Place) *ctl.FreezeRequest {
	if a.base.given() {
		return &ctl.FreezeRequest{From: a.base.from, Live: a.base.live}
	}
	if a.base.frozenIfNew {
		return &ctl.FreezeRequest{IfNew: true}
	}
	if !a.base.forAgent {
		return nil
	}
	// A broken config is the daemon's to report.
	if cfg, err := rules.Config(place, a.flags); err == nil && cfg.Freeze.Default {
		return &ctl.FreezeRequest{IfNew: true}
	}
	return nil
}

// freezeFirst has a client freeze the overlay before its first request. So a command that finds a mistake in its own
// arguments freezes nothing.
func (a *app) freezeFirst(client *ctl.Client, place layout.Place) {
	request := a.freezeRequest(place)
	if request == nil {
		return
	}
	plain := *client
	var once sync.Once
	var err error
	client.Prepare = func(ctx context.Context) error {
		once.Do(func() { err = freeze(ctx, &plain, *request) })
		return err
	}
}

func freeze(ctx context.Context, client *ctl.Client, request ctl.FreezeRequest) error {
	progress, finish := display.FreezeProgress()
	result, err := client.Freeze(ctx, request, progress)
	finish()
	if err == nil {
		display.Warn(os.Stderr, result.Notes...)
	}
	return err
}
