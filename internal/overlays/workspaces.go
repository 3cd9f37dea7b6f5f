package overlays

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay"
)

// Workspace is one workspace's part of `agentfs list`.
type Workspace struct {
	Path string `json:"workspace"`
	// Gone says that the folder is no longer at that path.
	Gone bool `json:"gone,omitempty"`
	// Disk is the room that all its state takes, with what no overlay holds any more.
	Disk     int64     `json:"disk"`
	Overlays []Summary `json:"overlays"`
}

// Describe lists a workspace's overlays, with the room that they take.
func Describe(ctx context.Context, place layout.Place) (Workspace, error) {
	found, err := List(ctx, place)
	for i := range found {
		s, one := &found[i], place.Named(found[i].Name)
		s.Disk, s.Activity = measure(one), activityOf(ctx, one)
		if s.Changes == s.Ignored {
			continue
		}
		var failed error
		if s.Added, s.Removed, failed = countLines(ctx, one); failed != nil && one.Exists() {
			s.Error = "its lines cannot be counted: " + failed.Error()
		}
	}
	return Workspace{place.Workspace, place.Gone(), diskOf(place), found}, err
}

// Strays returns a warning for each workspace that is gone, holds work, and may be this one under its old path.
func Strays(place layout.Place) (warnings []string) {
	all, _ := layout.Workspaces(place.State) // a hint is not worth failing for
	for _, old := range all {
		if !old.Gone() || !place.MayHaveBeen(old) {
			continue
		}
		names, _ := Names(old)
		names = slices.DeleteFunc(names, func(name string) bool { return unseenWork(old.Named(name), nil) == 0 })
		if len(names) > 0 {
			warnings = append(warnings, fmt.Sprintf(
				"%s is gone, and has pending work in: %s. If this is that project, `agentfs adopt %s` takes it over",
				old.Workspace, display.Some(names), layout.Quote(old.Workspace)))
		}
	}
	return warnings
}

// Adopt gives a workspace the state of one that is gone, by one rename, and returns the overlays' names.
func Adopt(ctx context.Context, place, old layout.Place) ([]string, error) {
	names, err := Names(old)
	switch {
	case err != nil:
		return nil, err
	case len(names) == 0:
		return nil, problem.NotFound.New("`agentfs list --all` names every workspace", "%s has no overlays", old.Workspace)
	case !old.Gone():
		const fix = "`agentfs export FILE` there and `agentfs import FILE` here copy an overlay"
		return nil, problem.Usage(fix, "%s is still there, and keeps its overlays", old.Workspace)
	}
	if err := place.Check(); err != nil {
		return nil, err
	}
	if err := makeWay(ctx, place, old); err != nil {
		return nil, err
	}
	for _, name := range names {
		release, err := seize(ctx, old.Named(name))
		if err != nil {
			return nil, err
		}
		defer release()
	}
	if err := os.Rename(old.Dir(), place.Dir()); err != nil {
		return nil, err
	}
	return names, place.Named(names[0]).Make()
}

// makeWay removes the state that a workspace has gained at its new path, unless some of that is of use.
// In every root, its undo records and what a repair set aside join those of the old path.
func makeWay(ctx context.Context, place, old layout.Place) error {
	own, err := List(ctx, place)
	if err != nil {
		return err
	}
	for _, s := range own {
		if why := s.worthKeeping(place.Named(s.Name)); why != "" {
			fix := fmt.Sprintf("`agentfs -n %s export FILE` saves its work for an import afterwards; "+
				"then `agentfs remove --force %[1]s`", s.Name)
			return problem.Busy.New(fix, "this workspace has an overlay of its own, %s, which %s", s.Name, why)
		}
	}
	for _, s := range own {
		if err := remove(ctx, place.Named(s.Name), false); err != nil {
			return err
		}
	}
	for _, stateDir := range place.StateDirs() {
		inOld := old.Dir() + strings.TrimPrefix(stateDir, place.Dir())
		for _, folder := range []string{"commits", "damaged"} {
			if err := moveEntries(filepath.Join(stateDir, folder), filepath.Join(inOld, folder)); err != nil {
				return err
			}
		}
	}
	return forget(place)
}

// moveEntries moves all that a folder holds into another. Neither need exist.
func moveEntries(from, to string) error {
	entries, err := os.ReadDir(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err = errors.Join(err, os.MkdirAll(to, 0o700)); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := os.Rename(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// forget deletes the state of a workspace that has no overlays.
func forget(place layout.Place) error {
	for _, stateDir := range place.StateDirs() {
		if names, err := overlay.Names(stateDir); err != nil || len(names) > 0 {
			return errors.Join(err, problem.Busy.New("try again", "%s still has an overlay", stateDir))
		}
	}
	for _, mountpoint := range layout.AllMounts() {
		if layout.Holds(place.Dir(), mountpoint) {
			return problem.Busy.New("unmount it first", "%s is still mounted", mountpoint)
		}
	}
	if err := os.RemoveAll(place.Dir()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
