package overlays

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/launch"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/internal/verbs"
	"github.com/agentfs-go/agentfs/overlay"
)

// Item is something that gc frees or keeps.
type Item struct {
	Workspace string `json:"workspace"`
	Overlay   string `json:"overlay,omitempty"`
	// Kind is overlay, checkpoints, undo, snapshots, damaged or workspace.
	Kind string `json:"kind"`
	// What is a phrase that describes it, and for one that is kept says why.
	What string `json:"what"`
	// Early marks dropped work that would have been kept for 30 days.
	Early bool `json:"early,omitempty"`
}

// Collector frees what is older than a time, and never pending work. It adds up what it does to each workspace.
type Collector struct {
	Before time.Time `json:"-"`
	DryRun bool      `json:"dry_run"`
	Freed  []Item    `json:"freed"`
	Kept   []Item    `json:"kept"`
	// Bytes is the room that was gained. For a dry run it is the most that could be.
	Bytes int64 `json:"bytes"`
}

// Collect works on one workspace. It goes on past a failure, and returns them all.
func (c *Collector) Collect(ctx context.Context, place layout.Place) error {
	before := diskOf(place)
	summaries, err := List(ctx, place)
	for _, s := range summaries {
		err = errors.Join(err, c.collectOverlay(ctx, place.Named(s.Name), s))
	}
	for _, stateDir := range place.StateDirs() {
		err = errors.Join(err, c.collectRecords(place, stateDir))
		c.collectSnapshots(ctx, place, stateDir)
		aside := filepath.Join(stateDir, "damaged")
		if entries, _ := os.ReadDir(aside); len(entries) > 0 {
			what := fmt.Sprintf("%s that a repair set aside, for you to delete: %s", display.Bytes(du(aside)), aside)
			c.Kept = append(c.Kept, Item{Workspace: place.Workspace, Kind: "damaged", What: what})
		}
	}
	keeps := func(item Item) bool { return item.Workspace == place.Workspace }
	if err == nil && place.Gone() && !slices.ContainsFunc(c.Kept, keeps) {
		item := Item{Workspace: place.Workspace, Kind: "workspace", What: "the last of its state, since the folder is gone"}
		err = c.free(item, 0, func() error { return forget(place) })
	}
	if !c.DryRun {
		c.Bytes += max(0, before-diskOf(place))
	}
	return err
}

func (c *Collector) free(item Item, atMost int64, remove func() error) error {
	if c.DryRun {
		c.Bytes += atMost
	} else if err := remove(); err != nil {
		return err
	}
	c.Freed = append(c.Freed, item)
	return nil
}

// worthKeeping says why an overlay is not to be deleted unasked, however old, or returns the empty string.
func (s Summary) worthKeeping(place layout.Place) string {
	if why := s.pending(); why != "" {
		return why
	}
	stored, err := overlay.Inspect(place.Dir(), place.Name)
	saved, unread := settings.Read(place)
	if err = errors.Join(err, unread); err != nil {
		return "cannot be read: " + err.Error()
	}
	for _, point := range stored.Checkpoints {
		if !point.Automatic && point.Label != "" {
			return fmt.Sprintf("has the checkpoint %q", point.Label)
		}
	}
	// The next run would make the overlay anew, and show the agent what these hide.
	if len(saved.Blacklist) > 0 || saved.Config != "" {
		return "has a --blacklist or --config of its own"
	}
	return ""
}

func (c *Collector) collectOverlay(ctx context.Context, place layout.Place, s Summary) error {
	item := Item{Workspace: place.Workspace, Overlay: place.Name, Kind: "overlay"}
	stored, err := overlay.Inspect(place.Dir(), place.Name)
	if err != nil {
		stored = &overlay.Stored{} // worthKeeping says so
	}
	why, disk := s.worthKeeping(place), measure(place)
	if why == "" && keepsSandbox(ctx, place) {
		why = "has a sandbox that is up, with its /tmp and processes"
	}
	if why == "" && lastUsed(place, stored).After(c.Before) {
		why = "was last used " + display.Time(lastUsed(place, stored))
	}
	if why == "" {
		item.What, item.Early = "the overlay, which is idle and holds no pending work", holdsDropped(stored.Checkpoints)
		return c.free(item, disk.Total-disk.Undo-disk.Snapshot, func() error { return remove(ctx, place, false) })
	}
	item.What = "the overlay, which " + why
	c.Kept = append(c.Kept, item)

	old := slices.DeleteFunc(stored.Checkpoints, func(point overlay.Checkpoint) bool {
		return !point.Automatic || point.Time.After(c.Before)
	})
	if len(old) == 0 || s.Error != "" || place.Gone() {
		return nil
	}
	// A checkpoint may have the only sound version of a file.
	if errors.Is(Verify(place), overlay.ErrDamaged) {
		item.Kind, item.What = "checkpoints", "its checkpoints, since it is damaged: see `agentfs doctor`"
		c.Kept = append(c.Kept, item)
		return nil
	}
	item.Kind, item.What, item.Early = "checkpoints", display.Count(len(old), "automatic checkpoint"), holdsDropped(old)
	return c.free(item, disk.Checkpoints, func() error { return deleteCheckpoints(ctx, place, old) })
}

// lastUsed is when any root last changed.
func lastUsed(place layout.Place, stored *overlay.Stored) time.Time {
	last := stored.Written
	for _, part := range partsOf(place) {
		if other, err := overlay.Inspect(part.stateDir, place.Name); err == nil && other.Written.After(last) {
			last = other.Written
		}
	}
	return last
}

func holdsDropped(points []overlay.Checkpoint) bool {
	return slices.ContainsFunc(points, func(point overlay.Checkpoint) bool { return point.HoldsDropped })
}

func deleteCheckpoints(ctx context.Context, place layout.Place, points []overlay.Checkpoint) error {
	each := func(remove func(id string) error) error {
		for ; len(points) > 0; points = points[1:] {
			if err := remove(strconv.Itoa(points[0].ID)); err != nil {
				return err
			}
		}
		return nil
	}
	served := func() error {
		return each(func(id string) error { return launch.Running(place).DeleteCheckpoint(ctx, id) })
	}
	return reach(ctx, place, served, func() error {
		return withOpen(place, func(o *verbs.Overlay) error {
			return each(func(id string) error {
				_, err := o.History.DeleteCheckpoint(id)
				return err
			})
		})
	})
}

func (c *Collector) collectSnapshots(ctx context.Context, place layout.Place, stateDir string) {
	var gone []string
	for _, item := range c.Freed {
		if item.Workspace == place.Workspace && item.Kind == "overlay" {
			gone = append(gone, item.Overlay)
		}
	}
	item := Item{Workspace: place.Workspace, Kind: "snapshots"}
	size, err := overlay.FreeSnapshots(ctx, stateDir, c.DryRun, gone...)
	if err != nil {
		item.What = err.Error()
		c.Kept = append(c.Kept, item)
	} else if size > 0 {
		item.What = display.Bytes(size) + " of snapshots that nothing uses"
		_ = c.free(item, size, func() error { return nil }) // they are gone already
	}
}

func (c *Collector) collectRecords(place layout.Place, stateDir string) error {
	records, err := overlay.UndoRecords(stateDir)
	var old []overlay.UndoRecord
	item, size := Item{Workspace: place.Workspace, Kind: "undo"}, int64(0)
	for _, record := range records {
		if !record.Needed && !record.Time.After(c.Before) {
			old, size = append(old, record), size+du(record.Dir)
			item.Early = item.Early || record.HoldsDropped
		}
	}
	if kept := len(records) - len(old); kept > 0 {
		what := display.Count(kept, "undo record") + ", newer than that or unfinished"
		c.Kept = append(c.Kept, Item{Workspace: place.Workspace, Kind: "undo", What: what})
	}
	if err != nil || len(old) == 0 {
		return err
	}
	item.What = display.Count(len(old), "undo record") + ", whose commits can then not be undone"
	return c.free(item, size, func() (err error) {
		for _, record := range old {
			err = errors.Join(err, record.Remove())
		}
		return err
	})
}
