package commit

import (
	"context"
	"maps"
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

// DiscardOptions are those of overlay.DiscardOptions.
type DiscardOptions struct {
	Paths        []string
	Hunks        map[string][]int
	Expect       string
	NoCheckpoint bool
}

// Discard drops changes.
func (d *Desk) Discard(ctx context.Context, options DiscardOptions) (*Result, error) {
	paths, err := change.NewPaths(slices.AppendSeq(slices.Clone(options.Paths), maps.Keys(options.Hunks)))
	if err != nil {
		return nil, err
	}
	result := &Result{}
	return result, d.Tree.Pause(true, func(p *tree.Paused) error {
		set, err := d.scan(ctx, p)
		if err != nil {
			return err
		}
		if err := set.Check(paths); err != nil {
			return err
		}
		wanted := slices.DeleteFunc(slices.Clone(set.All), func(c *change.Change) bool { return !paths.Want(c) })
		if err := d.expect(set, options.Expect, paths, wanted); err != nil {
			return err
		}
		texts := map[*change.Change][]byte{}
		for path, picked := range options.Hunks {
			c, text, err := hunked(set, path, picked, false)
			if err != nil {
				return err
			}
			if c.Kind == change.Modified || c.Kind == change.Renamed {
				texts[c] = text
			}
		}
		dropped := set.ToDrop(slices.DeleteFunc(wanted, func(c *change.Change) bool { _, some := texts[c]; return some })).Of(set)
		repos := slices.DeleteFunc(slices.Clone(set.Repos), func(repo *change.Repo) bool {
			// "." stands for all files, as it does for a commit, and not for the history.
			return len(paths) > 0 && !paths[repo.Place.Path] && (paths[host.Top] || !paths.Cover(repo.Place.Path))
		})
		result.Changes = append(listed(dropped), slices.Collect(maps.Keys(texts))...)
		pinned := anyPinned(p.View, repos)
		if pinned {
			result.Notes = append(result.Notes, "the agent's git commits, branches and index are dropped")
		}
		if (len(result.Changes) > 0 || pinned) && !options.NoCheckpoint {
			if err := d.saveFirst(p, "before discard"); err != nil {
				return err
			}
		}
		return rewrite(p, tree.Replace, func(e *editor) error {
			earlier := e.Tables.With(&state.Batch{})
			if len(paths) == 0 {
				e.reset()
				return e.freshen(earlier)
			}
			for c, text := range texts {
				if text == nil {
					continue
				}
				if err := e.setText(c.Place.Inode.ID, text); err != nil {
					return err
				}
			}
			for _, repo := range repos {
				if err := e.dropGit(&repo.Place); err != nil {
					return err
				}
			}
			e.noteDiscarded(set, result.Changes)
			if err := e.drop(dropped); err != nil {
				return err
			}
			e.pruneAll()
			return e.freshen(earlier)
		})
	})
}

// reset drops every override.
func (e *editor) reset() {
	for name := range e.Tables.Entries(state.RootID) {
		e.Unbind(state.RootID, name)
	}
	for id := range e.Tables.Inodes() {
		if id != state.RootID {
			e.DropInode(id)
		}
	}
	e.update(state.RootID, func(root *state.Inode) { root.Own, root.Xattrs = 0, nil })
	for path := range e.Tables.Bases() {
		e.DropBase(path)
	}
	for name := range e.Tables.Notes() {
		if name != noteCommit && name != noteApplied {
			e.PutNote(name, "")
		}
	}
}

// drop takes changes out of the overlay. They must be all that ToDrop gave.
func (e *editor) drop(changes []*change.Change) error {
	if err := e.severRest(changes); err != nil {
		return err
	}
	moved := change.Paths{}
	for _, c := range changes {
		switch {
		case c.Kind == change.Modified && c.IsDir():
			e.update(c.Place.Inode.ID, func(inode *state.Inode) { inode.Own &^= state.OwnMode })
			continue
		case c.Kind != change.Deleted:
			e.Unbind(c.Dir, c.Name)
		}
		if c.Base != nil {
			e.DropBase(c.Source)
		}
		if c.Kind != change.Deleted && c.IsDir() && c.Place.Origin != "" {
			moved[c.Place.Origin] = true
		}
	}
	// What else was claimed in a directory goes with it: git's files, and the hidden.
	for path := range e.Tables.Bases() {
		if len(moved) > 0 && moved.Cover(path) {
			e.DropBase(path)
		}
	}
	// A directory that is back needs an override to hold the claims that remain in it.
	for _, c := range changes {
		if c.Kind == change.Deleted && c.IsDir() && len(e.Tables.BasesIn(c.Source)) > 0 {
			_, _ = e.override(c.Path) // the owner may have deleted it too
		}
	}
	return nil
}
