package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/overlays"
)

func init() { register("list", groupHistory, listCommand) }

func listCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the workspace's overlays",
		Long: `List the workspace's overlays: their changes, the size of the agent's files, their state,
the command that was started in each and its ports, and the room that they take on disk. It starts no daemon.`,
		Example: "  agentfs list\n  agentfs list --all",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			places, err := a.storedPlaces(all)
			if err != nil {
				return err
			}
			found := []overlays.Workspace{}
			for _, place := range places {
				workspace, err := overlays.Describe(cmd.Context(), place)
				if err != nil {
					return err
				}
				found = append(found, workspace)
			}
			if all {
				return a.show(map[string]any{"workspaces": found}, func(page *display.Page) { listAll(page, found) })
			}
			if !found[0].Gone {
				display.Warn(os.Stderr, overlays.Strays(places[0])...)
			}
			return a.show(found[0], func(page *display.Page) { listOne(page, found[0]) })
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list those of every workspace, even of one that is gone")
	a.jsonFlag(cmd)
	return cmd
}

func listAll(page *display.Page, found []overlays.Workspace) {
	var total int64
	for _, workspace := range found {
		total += workspace.Disk
		page.Line("%s: %s on disk", display.Escape(workspace.Path), display.Bytes(workspace.Disk))
		if len(workspace.Overlays) > 0 {
			listOne(page, workspace)
		}
		page.Line("")
	}
	page.Line("%s, with %s on disk. `agentfs gc --all` frees what is old.",
		display.Count(len(found), "workspace"), display.Bytes(total))
}

func listOne(page *display.Page, workspace overlays.Workspace) {
	if len(workspace.Overlays) == 0 {
		page.Line("%s has no overlays.", display.Escape(workspace.Path))
		return
	}
	rows := [][]string{{"NAME", "CHANGES", "SIZE", "STATE", "LINES"}}
	// Most people who only use run have nothing to see in these.
	hasCommands := slices.ContainsFunc(workspace.Overlays, func(o overlays.Summary) bool {
		return o.Command != "" || len(o.Ports) > 0
	})
	if hasCommands {
		rows[0] = append(rows[0], "ACTIVITY", "AGE", "PORTS", "COMMAND")
	}
	for _, o := range workspace.Overlays {
		row := []string{o.Name, describeChanges(o), display.Bytes(o.Size), o.State, fmt.Sprintf("+%d -%d", o.Added, o.Removed)}
		if o.Error != "" {
			row = []string{o.Name, "?", "?", o.State + ": " + o.Error, "?"}
		} else if o.State == overlays.Mounted {
			row[3] += " at " + o.Mountpoint
		}
		if hasCommands {
			row = append(row, describeActivity(o.Activity)...)
		}
		rows = append(rows, row)
	}
	page.Table(rows)
	page.Line("")
	for _, o := range workspace.Overlays {
		if o.Frozen != nil {
			page.Line("%s is %s; %s.", o.Name, display.FrozenAt(o.Frozen), display.Drift(o.Frozen))
		}
	}
	for _, o := range workspace.Overlays {
		page.Line("On disk, %s takes %s.", o.Name, describeDisk(o.Disk))
	}
	if workspace.Gone {
		page.Line("The folder is gone. If it was moved, run `agentfs adopt %s` in it; else `agentfs -C %[1]s remove "+
			"--force NAME` frees the room.", display.Escape(layout.Quote(workspace.Path)))
	}
}

func describeChanges(o overlays.Summary) string {
	text := strconv.Itoa(o.Changes - o.Ignored)
	if o.Ignored > 0 {
		text += fmt.Sprintf(" and %d ignored", o.Ignored)
	}
	if o.Unlisted > 0 {
		text += fmt.Sprintf(" and %d unlisted", o.Unlisted)
	}
	if o.Commits > 0 {
		text += " and " + display.Count(o.Commits, "git commit")
	}
	return text
}

func describeActivity(a overlays.Activity) []string {
	var ports []string
	for _, port := range a.Ports {
		ports = append(ports, fmt.Sprintf("%d at localhost:%d", port.Inside, port.Host))
	}
	cells := []string{a.Activity, "", strings.Join(ports, ", "), a.Command}
	if a.Command != "" {
		cells[1] = describeAge(time.Since(a.StartedAt))
	}
	if a.ExitCode != nil {
		cells[0] += fmt.Sprintf(" (%d)", *a.ExitCode)
	}
	for i := range cells {
		cells[i] = cmp.Or(cells[i], "-")
	}
	return cells
}

func describeAge(age time.Duration) string {
	switch {
	case age < time.Minute:
		return fmt.Sprintf("%ds", int(max(age, 0).Seconds()))
	case age < 2*time.Hour:
		return fmt.Sprintf("%dm", int(age.Minutes()))
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh", int(age.Hours()))
	}
	return fmt.Sprintf("%dd", int(age.Hours()/24))
}

func describeDisk(disk overlays.Disk) string {
	var parts []string
	add := func(name string, size int64) {
		if size > 0 {
			parts = append(parts, name+" "+display.Bytes(size))
		}
	}
	add("changes", disk.Changes)
	add("checkpoints", disk.Checkpoints)
	add("home", disk.Home)
	add("undo", disk.Undo)
	add("shared snapshot", disk.Snapshot)
	if len(parts) == 0 {
		return display.Bytes(disk.Total)
	}
	return fmt.Sprintf("%s (%s)", display.Bytes(disk.Total), strings.Join(parts, ", "))
}
