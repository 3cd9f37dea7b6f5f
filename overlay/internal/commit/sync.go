package commit

import (
	"context"
	"errors"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

// Sync merges the owner's edits into the agent's files, and makes the workspace as it is now their base.
func (d *Desk) Sync(ctx context.Context) (*Result, error) {
	result := &Result{}
	return result, d.Tree.Pause(true, func(p *tree.Paused) error {
		set, err := d.scan(ctx, p)
		if err != nil {
			return err
		}
		var idle []*change.Repo
		for _, repo := range set.Repos {
			r := d.open(p.View, &repo.Place, nil)
			if r == nil {
				continue
			}
			if report := d.reportRepo(p.View, r); report.Branch != "" && len(report.Commits)+len(report.Refs) == 0 && r.midway(p.View) == "" {
				if idle = append(idle, repo); report.Staged {
					result.Notes = append(result.Notes, "the agent's git follows the owner's again, so what it had staged is unstaged")
				}
			} else if r.owners.Head() != r.pin.Trees[r.tree].Head {
				result.Notes = append(result.Notes, "the agent has commits or branches of its own, so its git does not follow the owner's HEAD")
			}
		}
		if err := d.saveFirst(p, "before sync"); err != nil {
			return err
		}
		return rewrite(p, tree.Replace, func(e *editor) error {
			s := &syncer{editor: e, set: set, result: result}
			earlier := e.Tables.With(&state.Batch{})
			for _, c := range set.All {
				if err := errors.Join(ctx.Err(), s.sync(c)); err != nil {
					return err
				}
			}
			for _, repo := range idle {
				if err := e.dropGit(&repo.Place); err != nil {
					return err
				}
			}
			e.noteDiscarded(set, nil)
			if err := e.drop(append(set.ToDrop(s.losers).Of(set), s.void...)); err != nil {
				return err
			}
			if repo, found := d.repo(); found {
				e.PutNote(noteHeads, formatHeads(headEntry{0, repo.Head()}))
			}
			e.pruneAll()
			return e.freshen(earlier)
		})
	})
}

type syncer struct {
	*editor
	set          *change.Set
	result       *Result
	losers, void []*change.Change
}

func (s *syncer) report(c *change.Change, conflict string) {
	if s.result.Changes = append(s.result.Changes, c); conflict != "" {
		s.result.Conflicts = append(s.result.Conflicts, Note{c.Path, conflict})
	}
}

func (s *syncer) sync(c *change.Change) error {
	switch {
	case c.Void && c.IsDir() && c.Kind != change.Deleted:
	case c.Void:
		// In a directory that shows nothing of the workspace, the entry is all there is.
		if c.Parent == nil || c.Parent.Kind == change.Renamed {
			s.void = append(s.void, c)
		}
	case c.Blocked != "":
	case c.Conflict == change.Vanished || strings.HasPrefix(c.Conflict, putsBack):
		s.losers = append(s.losers, c)
		s.report(c, c.Conflict+"; the change is dropped")
	case c.Conflict == change.OwnerChanged || strings.HasPrefix(c.Conflict, change.OwnerAdded):
		s.losers = append(s.losers, c)
		s.report(c, c.Conflict+"; it is back")
	case c.Kind == change.Deleted:
	case c.Kind == change.Added && c.IsDir() && c.Twin.IsDir():
		s.update(c.Place.Inode.ID, func(inode *state.Inode) { inode.Origin, inode.Own = c.Slot, 0 })
		s.PutEntry(c.Dir, c.Name, state.Entry{Inode: c.Place.Inode.ID})
	case c.Conflict == change.OwnerDeleted:
		s.DropBase(c.Source)
		s.report(c, c.Conflict+"; it is a new file now")
		return s.sever(c.Place.Inode.ID)
	case c.Conflict == change.BothAdded && c.Kind == change.Added:
		return s.merge(c, nil, c.Slot)
	case c.Conflict == change.BothAdded || c.Conflict == change.TypeChanged || c.Conflict == change.Unmergeable:
		s.report(c, c.Conflict+"; it is left as it was")
	case c.Conflict == change.Unseen:
		return s.merge(c, nil, c.Source)
	case c.Merged != nil || c.Conflict == change.Overlap:
		base, err := s.set.BaseText(c)
		if err != nil {
			return err
		}
		return s.merge(c, base, c.Source)
	}
	return nil
}

// merge brings a workspace file's edits since base into the agent's file. With no base, all differences conflict.
func (s *syncer) merge(c *change.Change, base []byte, path string) error {
	st, err := s.Host.Stat(path)
	if err != nil {
		return err
	}
	ours, err := change.Text(s.View, &c.Place)
	clean := false
	if err == nil {
		ours, clean, err = change.MergeInto(s.View, base, ours, change.Real(path, st), git.Neither)
	}
	if errors.Is(err, change.ErrUnmergeable) {
		s.report(c, change.Unmergeable+"; it is left as it was")
		return nil
	}
	id := c.Place.Inode.ID
	if err = errors.Join(err, s.own(id)); err != nil {
		return err
	}
	if clean {
		s.result.Merged = append(s.result.Merged, c.Path)
		s.report(c, "")
	} else {
		s.report(c, c.Conflict+"; it has conflict markers")
	}
	s.update(id, func(inode *state.Inode) {
		if inode.Mode = c.Mode; inode.Origin == "" {
			inode.Origin = path
		}
	})
	return errors.Join(s.setText(id, ours), s.claim(path))
}
