package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/overlays"
)

// needsWork are the verbs that have nothing to do in a new overlay.
var needsWork = []string{
	"status", "diff", "review", "commit", "discard", "undo", "sync", "checkpoints", "restore", "log", "export",
	"comments", "settle",
}

// noticeMissing warns if the work that a command is after may lie under another name, or under the workspace's old
// path. The command then answers from an empty overlay in a scratch folder, which the result removes.
func (a *app) noticeMissing(cmd *cobra.Command) (cleanUp func()) {
	cleanUp = func() {}
	begins := slices.Contains([]string{"run", "mount", "start", "exec"}, cmd.Name())
	if !begins && !slices.Contains(needsWork, cmd.Name()) {
		return cleanUp
	}
	place, err := a.ownerPlace()
	if err != nil || place.Check() != nil {
		return cleanUp // the command reports it
	}
	var strays []string
	if !place.Exists() || cmd.Name() == "status" {
		strays = overlays.Strays(place)
		display.Warn(os.Stderr, strays...)
	}
	if place.Exists() || begins {
		return cleanUp
	}
	names, _ := overlays.Names(place)
	switch {
	case a.makesOverlay(cmd) && len(names) == 0:
	case len(names) > 0:
		display.Warn(os.Stderr, fmt.Sprintf("there is no overlay %s; this workspace has: %s",
			place.Name, display.Some(names)))
	case place.Name != layout.DefaultName && a.name != "":
		display.Warn(os.Stderr, fmt.Sprintf("there is no overlay %s; this workspace has none", place.Name))
	case len(strays) == 0:
		return cleanUp // the first use of a workspace
	}
	if a.makesOverlay(cmd) {
		return cleanUp
	}
	if cmd.Flags().Changed("against") {
		// The other overlay is needed, so this one is made beside it.
		return func() { _ = overlays.Remove(context.Background(), place, []string{place.Name}, false) }
	}
	return a.useScratch()
}

// makesOverlay reports whether a command asks for something that outlasts it: flags that are to stay,
// the events to come, or the daemon, which ctl.Connect starts by `checkpoints --json`.
func (a *app) makesOverlay(cmd *cobra.Command) bool {
	wantsDaemon := a.json && (cmd.Name() == "status" || cmd.Name() == "checkpoints")
	return a.flags.Encode() != "" || a.base.given() || cmd.Flags().Changed("follow") || wantsDaemon
}

// useScratch gives the command a state folder of its own. To make the overlay and remove it again would race with
// a run that starts under that name.
func (a *app) useScratch() (cleanUp func()) {
	_ = os.MkdirAll(a.found.State, 0o700)
	scratch, err := os.MkdirTemp(a.found.State, "scratch-")
	if err != nil {
		return func() {} // the command reports what is wrong with the state folder
	}
	a.found.State = scratch
	return func() {
		_, _ = launch.Running(a.found.Place).Stop(context.Background(), ctl.UnmountRequest{})
		_ = os.RemoveAll(scratch)
	}
}

// isOverlay reports whether the workspace has an overlay of this name.
func (a *app) isOverlay(name string) bool {
	place, err := a.ownerPlace()
	if err != nil {
		return false
	}
	names, _ := overlays.Names(place)
	return slices.Contains(names, name)
}
