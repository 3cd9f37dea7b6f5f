package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/frozen"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A resync is a sync that changes the layer below the tables. It takes its snapshots first, and then does all else
// under the pause, in one transaction.
type resync struct {
	move
	options SyncOptions
	// refs are the owner's, from before the snapshot, which so has their objects.
	refs   map[string]string
	result Result
}

// Preconditions: o.moving is held.
func (o *Overlay) resync(ctx context.Context, options SyncOptions) (*Result, error) {
	was, isFrozen := o.freezing()
	s := &resync{options: options, move: move{
		Overlay: o, ctx: ctx, gitDir: options.GitDir, progress: options.Progress, record: was,
		staysLive: !isFrozen && options.Onto == "" || options.Thaw,
	}}
	defer s.close()
	if options.Thaw {
		s.record = freezing{}
	}
	if err := s.choose(); err != nil {
		return nil, err
	}
	needsSnapshot := s.rebases || !s.staysLive
	if !needsSnapshot && !isFrozen {
		return o.syncLive(ctx, options)
	}
	if needsSnapshot {
		if err := s.take(); err != nil {
			return nil, err
		}
	}
	if !isFrozen && !s.staysLive {
		s.record.BySync = true
		s.notes = append(s.notes, "the overlay is frozen from now on, since the workspace has other files than that commit")
	}
	err := s.paused(func(p, gitDir *tree.Paused) error {
		// Without the note, this sync's own checkpoint would pass for that of an earlier one.
		if !o.syncLeftWork(p.View) {
			if err := o.tree.SetNote(p.Caller(), noteSynced, leftNone); err != nil {
				return err
			}
		}
		if !options.NoCheckpoint {
			if _, err := saveFirst(p, beforeSync); err != nil {
				return err
			}
		}
		return errors.Join(s.transact(p, gitDir), p.DB.Flush(), gitDir.DB.Flush())
	})
	if err != nil {
		return nil, publicError(err)
	}
	if !s.rebases && !s.staysLive {
		s.notes = append(s.notes, s.movedTo())
	}
	s.result.Notes = append(s.notes, s.result.Notes...)
	return &s.result, nil
}

func (s *resync) movedTo() string {
	if s.record.Clean {
		return fmt.Sprintf("the view is now frozen at %.7s, without your uncommitted work", s.head.Commit)
	}
	return "the view is now frozen at the workspace as it is"
}

// holder returns the overlay that has the agent's git.
func (s *resync) holder() *Overlay { return cmp.Or(s.gitDir, s.Overlay) }

// choose finds the commit to move to, and whether the agent's commits have to be replayed on it.
func (s *resync) choose() (err error) {
	s.head = s.repos.OwnersHead()
	if s.options.Onto != "" || s.record.Clean {
		s.head, err = s.repos.Resolve(cmp.Or(s.options.Onto, "HEAD"))
		s.record.Clean = true
	}
	if s.options.Onto == "" && s.record.Clean {
		s.landed = s.landedPaths()
	}
	if err == nil {
		err = s.holder().lookShown(s.ctx, func(set *change.Set) (err error) {
			s.rebases, err = s.needsRebase(set.Overlay)
			return err
		})
	}
	switch {
	case err != nil:
		return err
	case s.rebases:
		s.refs, err = s.repos.OwnersRefs()
		return err
	case s.record.Clean && !s.options.Rebase:
		// A conflict with the owner's uncommitted edit is one that a sync hands to the agent.
		return s.look(s.ctx, func(set *change.Set) error {
			s.refresh = conflicting(set)
			return nil
		})
	}
	return nil
}

// landedPaths lists what the overlay has written to the workspace, in the commits that can still be undone.
func (s *resync) landedPaths() (paths []string) {
	var id uint64
	s.tree.Look(func(v *view.View) { id = noteID(v.Tables, noteCommit) })
	for id != 0 {
		record, err := land.Load(s.stateDir, s.host, id)
		if err != nil || record.Overlay != s.name {
			break
		}
		paths, id = append(paths, record.Paths()...), record.Previous
	}
	return paths
}

func conflicting(set *change.Set) (paths []string) {
	for _, c := range set.All {
		if path := cmp.Or(c.Source, c.Slot); c.Conflict.Exists() && c.Conflict.Kind != merge.Switched && path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// needsRebase refuses a sync after which the agent's git would take the owner's commits for changes of its own.
func (s *resync) needsRebase(v *view.View) (bool, error) {
	agent := s.agentsGit(s.holder(), v)
	switch {
	case s.options.Rebase:
		return s.head.Commit != "" && agent.HasHistory(), nil
	case !s.options.Thaw && agent.Behind(s.head):
		return false, problem.Usage("`agentfs sync --rebase` replays them on your HEAD",
			"the agent has git commits or branches of its own, and they began elsewhere than your HEAD is now")
	}
	return false, nil
}

// paused runs work while the overlay is paused, and that of its git directory, which may be the same.
func (s *resync) paused(work func(p, gitDir *tree.Paused) error) error {
	// This lists the other names of the files that the agent has changed.
	if err := s.lookShown(s.ctx, func(*change.Set) error { return nil }); err != nil {
		return err
	}
	return s.tree.Pause(true, func(p *tree.Paused) error {
		if s.gitDir == nil {
			return work(p, p)
		}
		return s.gitDir.tree.Pause(true, func(gitDir *tree.Paused) error { return work(p, gitDir) })
	})
}

func (s *resync) transact(p, gitDir *tree.Paused) error {
	return s.tree.Transact(p.Caller(), func(tree.Caller) error {
		return s.holder().tree.Transact(gitDir.Caller(), func(tree.Caller) error {
			if err := errors.Join(s.repos.PinChanged(p), s.holder().repos.PinChanged(gitDir)); err != nil {
				return err
			}
			rebases, err := s.needsRebase(gitDir.View)
			switch {
			case err != nil:
				return err
			case rebases && !s.rebases:
				return problem.Busy.New("sync again", "the agent has just made its first commit")
			}
			before := asNow(p.View)
			if rebases {
				err = s.rebase(p, gitDir)
			} else {
				err = errors.Join(s.syncGitDir(gitDir), s.syncOnto(p, s.snapshot))
			}
			if err != nil || s.staysLive && !s.options.Thaw {
				return err
			}
			if s.gitDir != nil && s.record.BySync {
				err = s.gitDir.tree.SetNote(gitDir.Caller(), noteFrozen, s.record.note())
			}
			return errors.Join(err, s.finish(p, before))
		})
	})
}

// standOn changes the layer below a paused overlay's tables, and nothing else.
func (o *Overlay) standOn(p *tree.Paused, snapshot *frozen.Snapshot) error {
	if snapshot != nil {
		o.ownFollowing(p, snapshot)
	}
	return rewrite.Run(p, tree.Replace, func(e *rewrite.Editor) error {
		e.Stand(snapshot)
		forgetBefore(e, 0)
		return nil
	}, nil)
}

// syncPaused merges the layer below a paused overlay's tables into its files.
func (o *Overlay) syncPaused(ctx context.Context, p *tree.Paused) (*Result, error) {
	sync, err := o.planSync(ctx, asNow(p.View))
	if err != nil {
		return nil, err
	}
	return sync(p)
}

// syncOnto moves the overlay to a snapshot, or with nil to the workspace.
func (s *resync) syncOnto(p *tree.Paused, snapshot *frozen.Snapshot) error {
	if snapshot == nil {
		s.ownFollowing(p, s.host)
	}
	if err := s.standOn(p, snapshot); err != nil {
		return err
	}
	synced, err := s.syncPaused(s.ctx, p)
	if err == nil {
		s.result.add(synced)
	}
	return err
}

func (s *resync) syncGitDir(p *tree.Paused) error {
	if s.gitDir == nil {
		return nil
	}
	if err := s.gitDir.standOn(p, s.gitSnapshot); err != nil {
		return err
	}
	synced, err := s.gitDir.syncPaused(s.ctx, p)
	if err == nil {
		s.notes = append(s.notes, synced.Notes...)
	}
	return err
}

// add takes in what a further step of a sync did.
func (r *Result) add(more *Result) {
	for _, c := range more.Changes {
		r.Changes = append(slices.DeleteFunc(r.Changes, func(old Change) bool { return old.Path == c.Path }), c)
	}
	r.Merged = slices.Compact(slices.Sorted(slices.Values(append(r.Merged, more.Merged...))))
	r.Conflicts, r.Notes = append(r.Conflicts, more.Conflicts...), more.Notes
}

// rebase has git replay the agent's work, on a layer that has just the commit's version of each tracked file. So that
// is the base of each file that git writes. The owner's uncommitted work is merged in afterwards, as by any sync.
func (s *resync) rebase(p, gitDir *tree.Paused) error {
	set, err := s.scanOver(s.ctx, asNow(p.View))
	if err != nil {
		return err
	}
	rebased, err := s.agentsGit(s.holder(), asNow(gitDir.View)).Rebase(set, s.checkout, s.refs)
	if err != nil {
		return err
	}
	defer rebased.Close()
	if err := s.takeRebased(p, gitDir, rebased); err != nil {
		return err
	}
	switch {
	case rebased.Stopped && s.staysLive:
		// Git goes on only in a work tree with no other changes, so the owner's uncommitted edits stay out of sight.
		differing, err := s.checkout.Differing()
		for _, path := range differing {
			if place, absent := p.View.Find(path); absent == nil && !place.IsDir() {
				err = errors.Join(err, s.tree.Freeze(p.Caller(), path))
			}
		}
		if err = errors.Join(err, s.standOn(p, nil)); err != nil {
			return err
		}
	case !rebased.Stopped && s.snapshot != s.checkedOut:
		if err := s.syncOnto(p, s.snapshot); err != nil {
			return err
		}
	}
	s.describe(rebased)
	if len(rebased.Unmerged) == 0 {
		return nil
	}
	return s.tree.SetNote(p.Caller(), noteSynced, leftWork)
}

func (s *resync) takeRebased(p, gitDir *tree.Paused, rebased *repo.Rebase) (err error) {
	if s.gitDir != nil {
		err = s.gitDir.standOn(gitDir, s.gitSnapshot)
	}
	if err = errors.Join(err, s.standOn(p, s.checkedOut)); err != nil {
		return err
	}
	if err := errors.Join(rebased.TakeGit(gitDir), s.syncOnto(p, s.checkedOut)); err != nil {
		return err
	}
	set, err := s.scanOver(s.ctx, asNow(p.View))
	if err != nil {
		return err
	}
	written, err := rebased.TakeFiles(p, set)
	byGit := func(path string) bool { return written[path] || rebased.Tracked[path] }
	s.result.Conflicts = slices.DeleteFunc(s.result.Conflicts, func(c Note) bool { return byGit(c.Path) })
	s.result.Changes = slices.DeleteFunc(s.result.Changes, func(c Change) bool { return byGit(c.Path) && c.Conflict != "" })
	s.result.Notes = nil
	return err
}

func (s *resync) describe(rebased *repo.Rebase) {
	why := "git could not merge the agent's uncommitted work; that is in its stash too"
	note := fmt.Sprintf("the agent's commits are replayed on %.7s", s.head.Commit)
	if rebased.Stopped {
		why = "git could not replay a commit of the agent's"
		note = fmt.Sprintf("the rebase onto %.7s has stopped. Have the agent resolve the conflict, `git add` it and run "+
			"`git rebase --continue`, which also brings its uncommitted work back", s.head.Commit)
	}
	for _, path := range rebased.Unmerged {
		s.result.Conflicts = append(s.result.Conflicts, Note{path, why, string(merge.Overlap)})
	}
	s.notes = append(s.notes, note)
}

// finish notes the new snapshot, and mends the times that it has put out of order.
func (s *resync) finish(p *tree.Paused, before *view.View) error {
	return rewrite.Run(p, tree.CarryOn, func(e *rewrite.Editor) error {
		e.PutNote(noteFrozen, "")
		if !s.staysLive {
			e.PutNote(noteFrozen, s.record.note())
		}
		e.KeepBuildsRight(before, change.NewIgnorer(e.View, s.repos.Indexes), p.SeenAs)
		return nil
	}, nil)
}
