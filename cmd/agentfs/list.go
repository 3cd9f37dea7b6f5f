package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/overlays"
)

func init() { register("list", groupHistory, listCommand) }

func listCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the workspace's overlays",
		Long:    "List the workspace's overlays, with their changes, size and state. It starts no daemon.",
		Example: "  agentfs list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := a.ownerPlace()
			if err != nil {
				return err
			}
			found, err := overlays.List(cmd.Context(), place)
			if err != nil {
				return err
			}
			list := map[string]any{"workspace": place.Workspace, "overlays": found}
			if len(found) == 0 {
				return a.say(list, "%s has no overlays.", place.Workspace)
			}
			rows := [][]string{{"NAME", "CHANGES", "SIZE", "STATE"}}
			for _, o := range found {
				row := []string{o.Name, strconv.Itoa(o.Changes), display.Bytes(o.Size), o.State}
				if o.Commits > 0 {
					row[1] += " and " + display.Count(o.Commits, "git commit")
				}
				if o.Error != "" {
					row = []string{o.Name, "?", "?", o.State + ": " + o.Error}
				} else if o.State == overlays.Mounted {
					row[3] += " at " + o.Mountpoint
				}
				rows = append(rows, row)
			}
			return a.show(list, func(page *display.Page) { page.Table(rows) })
		},
	}
	a.jsonFlag(cmd)
	return cmd
}
