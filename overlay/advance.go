package overlay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/frozen"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// undoable is how many commits the workspace keeps records of.
const undoable = 20

// withSnapshots runs a verb that may advance the overlay's snapshot. Meanwhile o.writer is set, if it has one.
func (o *Overlay) withSnapshots(ctx context.Context, verb func() (*Result, error)) (*Result, error) {
	o.moving.Lock()
	defer o.moving.Unlock()
	if _, isFrozen := o.freezing(); !isFrozen {
		return verb()
	}
	writer, err := o.workspaceView().Snapshots.Write(ctx)
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	o.writer = writer
	return verb()
}

// ownFollowing gives the files that a frozen agent has only moved a copy of their own, where another layer has since
// changed them. Then a verb over that layer sees both versions. If a copy fails, the file is judged as a live one.
func (o *Overlay) ownFollowing(p *tree.Paused, other host.Layer) {
	if p.View.Frozen() == nil {
		return
	}
	for _, path := range change.Following(p.View, other) {
		_ = o.tree.Transact(p.Caller(), func(c tree.Caller) error { return o.tree.Freeze(c, path) })
	}
}

// ownLanded is ownFollowing for all that an undo looks at: the agent keeps the files and folders that it has.
func (o *Overlay) ownLanded(p *tree.Paused, record *land.Record) {
	if p.View.Frozen() == nil {
		return
	}
	files, folders := change.Outdated(p.View, record.Paths())
	for _, path := range files {
		_ = o.tree.Freeze(p.Caller(), path)
	}
	for _, path := range folders {
		_ = o.tree.Override(p.Caller(), path)
	}
}

// showLanded syncs the paths of a commit that is about to be undone, if the view has since moved to a git commit. That
// may lack what landed, and the undo would then take the only copy out of the workspace.
func (o *Overlay) showLanded(ctx context.Context, p *tree.Paused, record *land.Record) (notes []string, err error) {
	if !freezingOf(p.View.Tables).Clean || p.View.Tables.Note(noteBefore+idNote(record.ID)) != "" {
		return nil, nil
	}
	draft, err := o.writer.Edit(ctx, p.View.Frozen(), o.freezeRules(asNow(p.View).Thawed()))
	if err == nil {
		err = draft.Refresh(record.Paths())
	}
	if err != nil {
		return nil, explainSnapshot(err)
	}
	snapshot, err := draft.Save()
	if err != nil || snapshot == p.View.Frozen() {
		return nil, explainSnapshot(err)
	}
	if _, err := saveFirst(p, beforeSync); err != nil {
		return nil, err
	}
	err = o.tree.Transact(p.Caller(), func(tree.Caller) error {
		if err := errors.Join(o.repos.PinChanged(p), o.standOn(p, snapshot)); err != nil {
			return err
		}
		synced, err := o.syncPaused(ctx, p)
		if err != nil {
			return err
		}
		for _, conflict := range synced.Conflicts {
			notes = append(notes, fmt.Sprintf("the agent has since changed %q too, and has a conflict to resolve there", conflict.Path))
		}
		return nil
	})
	return notes, err
}

// An advance moves a frozen overlay's snapshot along with a plan that was made over the workspace.
// A nil one is for a live overlay, and does nothing.
type advance struct {
	*Overlay
	editor *rewrite.Editor
	paused *tree.Paused
	// before is what the agent saw.
	before *view.View
	draft  *frozen.Draft
	// settled are the paths at which the snapshot has taken the workspace's side.
	settled change.Paths
}

// beginAdvance turns an editor to the workspace, until follow turns it back.
func (o *Overlay) beginAdvance(p *tree.Paused, e *rewrite.Editor) *advance {
	if e.Frozen() == nil {
		return nil
	}
	before := *e.View
	before.Tables, before.Joins = e.Tables.With(&state.Batch{}), !change.IsGitDir(e.View, host.Top, false)
	e.View = e.Thawed()
	return &advance{Overlay: o, editor: e, paused: p, before: &before, settled: change.PathSet(nil)}
}

// follow gives the snapshot what the plan has landed. An undo goes back to the snapshot from before its commit, unless
// a sync has come between.
func (a *advance) follow(plan *merge.Plan, record *land.Record) (err error) {
	if a == nil {
		return nil
	}
	e, from := a.editor, a.before.Frozen()
	earlier := e.Tables.Note(noteBefore + idNote(record.Undoes))
	if earlier != "" {
		from = e.Snapshots.Open(earlier)
	}
	rules := a.freezeRules(a.editor.Thawed())
	if a.draft, err = a.writer.Edit(context.Background(), from, rules); err != nil {
		return err
	}
	a.noteBefore(record)
	a.noteCommit(record)
	if earlier == "" {
		err = errors.Join(a.draft.Move(plan.Moved), a.draft.Refresh(a.refreshed(plan, record)))
	}
	if err != nil {
		return explainSnapshot(err)
	}
	return a.save()
}

// followSettle gives the snapshot the owner's side of a conflict that has been settled, given the earlier bases. No
// undo may then go back to a snapshot that lacks it.
func (a *advance) followSettle(bases merge.Tree, plan *merge.Plan) (err error) {
	if a == nil {
		return nil
	}
	if a.draft, err = a.writer.Edit(context.Background(), a.before.Frozen(), a.freezeRules(a.editor.View)); err != nil {
		return err
	}
	forgetBefore(a.editor, 0)
	paths := a.refreshed(plan, &land.Record{})
	for _, path := range slices.Concat(bases.Paths(), plan.Base.Paths()) {
		was, now := bases[path], plan.Base[path]
		// A folder whose base has gone may still hold files that the agent is to keep.
		if isNew := was.Mode != now.Mode || was.Content != now.Content; isNew && (now.Exists() || !was.IsDir()) {
			paths = append(paths, path)
			a.settled[path] = a.settled[path] || !plan.Workspace[path].IsDir()
		}
	}
	if err := a.draft.Refresh(paths); err != nil {
		return explainSnapshot(err)
	}
	return a.save()
}

// refreshed lists the paths that take the workspace's files, and settles those that are to show them.
func (a *advance) refreshed(plan *merge.Plan, record *land.Record) (paths []string) {
	if record.Undoes != 0 {
		return record.Paths()
	}
	for i, c := range slices.Concat(plan.Done, plan.Dropped) {
		dropped := i >= len(plan.Done)
		if c.Void || c.IsDir() && !dropped {
			continue
		}
		for _, path := range []string{c.Path, movedBy(plan, c.Source), movedBy(plan, c.Slot)} {
			if path == "" || path == host.Top {
				continue
			}
			// A file that has taken a folder's place, or the other way round, is another change.
			if isFolder := plan.Workspace[path].IsDir(); dropped || !isFolder {
				a.settled[path] = true
			}
			paths = append(paths, path)
		}
	}
	return paths
}

// movedBy returns where a workspace path is once a plan has moved its folders.
func movedBy(plan *merge.Plan, path string) string {
	for dir := host.Parent(path); dir != host.Top; dir = host.Parent(dir) {
		if to, moves := plan.Moved[dir]; moves {
			return to + path[len(dir):]
		}
	}
	return path
}

// noteBefore keeps the snapshots from before the commits that can be undone.
func (a *advance) noteBefore(record *land.Record) {
	e := a.editor
	if record.Undoes != 0 {
		e.PutNote(noteBefore+idNote(record.Undoes), "")
	} else if record.ID != 0 && !record.Final {
		e.PutNote(noteBefore+idNote(record.ID), a.before.Frozen().Name())
	}
	forgetBefore(e, undoable)
}

// noteCommit keeps the agent's own commits from counting as how far the workspace has moved.
func (a *advance) noteCommit(record *land.Record) {
	f := freezingOf(a.editor.Tables)
	for _, landing := range record.Git {
		if landing.OldHead == f.head() && landing.NewHead != f.head() {
			f.setHead(landing.NewHead)
			a.editor.PutNote(noteFrozen, f.note())
		}
	}
}

// forgetBefore drops all but the last few of those notes.
func forgetBefore(e *rewrite.Editor, kept int) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(e.Tables.Notes())), func(name string) bool {
		return !strings.HasPrefix(name, noteBefore)
	})
	for _, name := range names[:max(0, len(names)-kept)] {
		e.PutNote(name, "")
	}
}

// mend ends the advance, once the tables are final.
func (a *advance) mend() error {
	if a == nil {
		return nil
	}
	put, err := a.editor.Mend(a.draft, a.before, a.settled)
	if err == nil {
		err = a.save()
	}
	if err != nil {
		return err
	}
	for _, path := range put {
		st, _ := a.editor.Host.Stat(path) // it has just been saved
		a.paused.Seen(path, st.Stamp)
	}
	a.repos.NoteHead(a.editor)
	return nil
}

func (a *advance) save() error {
	snapshot, err := a.draft.Save()
	if err == nil {
		a.editor.Stand(snapshot)
	}
	return explainSnapshot(err)
}
