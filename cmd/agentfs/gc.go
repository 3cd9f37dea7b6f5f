package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/overlays"
)

func init() { register("gc", groupPolicy, gcCommand) }

func gcCommand(a *app) *cobra.Command {
	var all bool
	var olderThan string
	collector := &overlays.Collector{Freed: []overlays.Item{}, Kept: []overlays.Item{}}
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Free old checkpoints, undo records and idle overlays",
		Long: `Free the automatic checkpoints and undo records that are older than an age, and the overlays
that have been idle for as long and hold no pending work and no labelled checkpoint.
Pending work is whatever makes remove refuse. It is never freed.`,
		Example: "  agentfs gc --dry-run\n  agentfs gc --all --older-than 7d",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			age, err := parseAge(olderThan)
			if err != nil {
				return err
			}
			if a.name != "" {
				return usage("gc covers every overlay of a workspace, and takes no -n", "`agentfs remove NAME` deletes one")
			}
			places, err := a.storedPlaces(all)
			if err != nil {
				return err
			}
			collector.Before = time.Now().Add(-age)
			for _, place := range places {
				err = errors.Join(err, collector.Collect(cmd.Context(), place))
			}
			return errors.Join(err, a.show(collector, func(page *display.Page) { showCollected(page, collector, all) }))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&olderThan, "older-than", "30d", "free only what is older than `AGE`, such as 12h, 7d or 2w")
	flags.BoolVar(&all, "all", false, "cover every workspace, even one that is gone")
	flags.BoolVar(&collector.DryRun, "dry-run", false, "only say what would be freed")
	a.jsonFlag(cmd)
	return cmd
}

// parseAge takes Go's durations, and days or weeks.
func parseAge(text string) (time.Duration, error) {
	const day = 24 * time.Hour
	age, err := time.ParseDuration(text)
	for suffix, unit := range map[string]time.Duration{"d": day, "w": 7 * day} {
		number, cut := strings.CutSuffix(text, suffix)
		count, bad := strconv.ParseFloat(number, 64)
		if cut && bad == nil && math.Abs(count) < float64(math.MaxInt64/unit) {
			age, err = time.Duration(count*float64(unit)), nil
		}
	}
	if err != nil || age < 0 {
		return 0, usage(fmt.Sprintf("%q is no age", text), "give a number and a unit, such as 0s, 90m, 12h, 7d or 2w")
	}
	return age, nil
}

func showCollected(page *display.Page, c *overlays.Collector, all bool) {
	freed, total := "freed", "Freed %s."
	if c.DryRun {
		freed, total = "would free", "Would free up to %s. Nothing was changed."
	}
	var rows [][]string
	add := func(verb string, items []overlays.Item) {
		for _, item := range items {
			row := []string{verb}
			if all {
				row = append(row, item.Workspace)
			}
			if item.Early {
				item.What += ", with dropped work that is otherwise kept for 30 days"
			}
			rows = append(rows, append(row, item.Overlay, item.What))
		}
	}
	add(freed, c.Freed)
	add("kept", c.Kept)
	page.Table(rows)
	page.Line(total, display.Bytes(c.Bytes))
}
