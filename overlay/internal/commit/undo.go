package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Undo takes the overlay's last commit back out of the workspace. The view stays as it is, so its changes are pending again.
func (d *Desk) Undo(ctx context.Context, preferred string) (*Result, error) {
	prefer, err := checkPrefer(preferred)
	if err != nil {
		return nil, err
	}
	return d.exclusively(ctx, func(p *tree.Paused, result *Result) error {
		done, err := land.Load(d.StateDir, d.Host, noteID(p, noteCommit))
		if errors.Is(err, fs.ErrNotExist) || err == nil && done.Overlay != d.Name {
			return &problem.Error{
				Cause: fs.ErrNotExist, Message: "there is no commit to undo",
				Fix: "the last 20 commits of a workspace can be undone, each from the overlay that made it",
			}
		}
		if err != nil {
			return err
		}
		u := &undoer{Plan: land.NewPlan(d.Host), view: p.View, done: done, prefer: prefer, result: result}
		if err := u.plan(); err != nil {
			return asConflict(err)
		}
		record := &land.Record{Undoes: done.ID}
		repins, err := d.pinForUndo(p, done, record, result)
		if err != nil {
			return err
		}
		r := &reopener{plan: u.Plan, forced: pathSet(done.Forced)}
		err = d.carryOut(ctx, p, &job{u.Plan, record, func(int, int) {}, r.before, func(e *editor) error {
			e.PutNote(noteCommit, idNote(done.Previous))
			for _, pinned := range repins {
				pinned.noteRefs(e)
			}
			return r.after(e)
		}}, result)
		if err != nil {
			return err
		}
		// The agent knew what has come back, unless the owner's edits are in it.
		unseen := pathSet(slices.Concat(done.Forced, done.Merged, result.Merged))
		for _, entry := range record.Entries {
			if entry.After.IsRegular() && entry.From == "" && entry.After.FileID != entry.Before.FileID && !unseen.Cover(entry.Path) {
				p.Seen(entry.Path, entry.After.Stamp)
			}
		}
		for _, pinned := range repins {
			err = errors.Join(err, pinned.noteTrees(d, p))
		}
		return err
	})
}

// pathSet returns a set that covers these paths, and no others even if there are none.
func pathSet(paths []string) change.Paths {
	set := change.Paths{"": true}
	for _, path := range paths {
		set[path] = true
	}
	return set
}

// madeBranch reports whether a landing is that of a commit to a branch.
func madeBranch(landing *git.Landing) bool { return landing.OldHead == git.Head{} }

// A repin is a pinned git directory in which an undo takes something back.
type repin struct {
	path string
	refs []git.RefUpdate
	// follows is set if the owner's HEAD and index are as they were pinned.
	follows bool
}

// pinForUndo keeps the refs that are about to be taken back in the view.
func (d *Desk) pinForUndo(p *tree.Paused, done, record *land.Record, result *Result) (repins []repin, err error) {
	for _, landing := range done.Git {
		inverse := landing.Inverse()
		record.Git = append(record.Git, inverse)
		feasible := inverse.Feasible()
		switch summary := feasible.Summary(); {
		case summary == "":
		case madeBranch(landing):
			// The overlay may have been discarded since.
			result.Notes = append(result.Notes, fmt.Sprintf("the branch %s goes; `git branch NAME %.12s` brings it back", summary, landing.Refs[0].New))
		default:
			result.Notes = append(result.Notes, "git goes back: "+summary)
		}
		rest, inside := strings.CutPrefix(git.At(landing.Dir).Common+"/", d.Host.Abs(host.Top)+"/")
		path := below(host.Top, strings.TrimSuffix(rest, "/"))
		dir, err := p.View.Find(path)
		// A branch that was made from the overlay left all in it.
		if !inside || err != nil || madeBranch(landing) {
			continue
		}
		r := d.open(p.View, &dir, nil)
		repins = append(repins, repin{path, feasible.Refs, r == nil || r.owners.Tree() == r.pin.Trees[r.tree]})
		if err := d.pin(p.Caller(), path); err != nil {
			return nil, err
		}
	}
	return repins, nil
}

// noteRefs makes the refs that go back count as moved by the agent, or the next commit would drop them.
// So it is part of the undo's transaction.
func (r repin) noteRefs(e *editor) {
	dir, _ := e.Find(r.path) // what is gone has no pin
	if pin := pinOf(e.View, &dir); pin != nil && pin.Refs != nil {
		for _, ref := range r.refs {
			pin.Refs[ref.Name] = ref.New
		}
		e.PutNote(pinName(&dir), formatPin(pin))
	}
}

// noteTrees keeps the undo from counting as a move of HEAD and index by the owner. Without it, history arrives as a side branch.
func (r repin) noteTrees(d *Desk, p *tree.Paused) error {
	dir, _ := p.View.Find(r.path) // as above
	pin := pinOf(p.View, &dir)
	if pin == nil || !r.follows {
		return nil
	}
	pin.Trees = d.ownersNow(&dir, trees(p.View, &dir)).Trees
	return d.notePin(p.Caller(), &dir, pin)
}

// An undoer plans the way back from a commit, around what the owner has done since.
type undoer struct {
	*land.Plan
	view      *view.View
	done      *land.Record
	prefer    git.Side
	result    *Result
	conflicts []Note
	movedTo   map[string]*land.Entry // by the path that it was moved from
	parents   map[string]bool        // the directories in which the commit changed something
}

func (u *undoer) plan() error {
	if err := u.keepReposWhole(); err != nil {
		return err
	}
	u.movedTo, u.parents = map[string]*land.Entry{}, map[string]bool{}
	for i, entry := range u.done.Entries {
		if u.movedTo[entry.From] = &u.done.Entries[i]; entry.Path != host.Top {
			u.parents[host.Parent(entry.Path)] = true
		}
	}
	for i := range u.done.Entries {
		if err := u.add(&u.done.Entries[i]); err != nil {
			return fmt.Errorf("undoing %s: %w", u.done.Entries[i].Path, err)
		}
	}
	if len(u.conflicts) > 0 {
		return &ConflictError{u.conflicts}
	}
	if err := u.complete(); err != nil {
		return err
	}
	for i := range u.done.Entries {
		u.report(&u.done.Entries[i])
	}
	return nil
}

// complete lets the preferred side win where a file is to come back and the owner needs a folder, or the other way round.
func (u *undoer) complete() error {
	for settled := (change.Paths{}); ; {
		_, err := u.Complete()
		clash, ok := errors.AsType[*land.Clash](err)
		if !ok || u.prefer == git.Neither || settled[clash.Path] {
			return err
		}
		if settled[clash.Path] = true; u.prefer == git.Theirs {
			u.Withdraw(clash.Path)
			continue
		}
		now, statErr := u.view.Host.Stat(clash.Path)
		if statErr != nil || u.view.HidesOrigin(clash.Path, now.Type()) {
			return err
		}
		if err := removeTree(u.Plan, u.view, clash.Path, now); err != nil {
			return err
		}
	}
}

// is reports whether a workspace file has a version's type and content.
func (u *undoer) is(path string, now host.Stat, version *land.Version) bool {
	if !now.Exists() || !version.Exists() {
		return now.Exists() == version.Exists()
	}
	return now.IsRegular() && now.Moved(version.Stamp) && version.Sum == "" ||
		change.Holds(u.view, path, now, &state.Base{Stamp: version.Stamp, Target: version.Target, Sum: version.Sum})
}

// moves reports whether the file that a commit moved to a path can be moved back, with any edits since.
func (u *undoer) moves(entry *land.Entry) (host.Stat, bool) {
	now, _ := u.view.Host.Stat(entry.Path)
	return now, entry.From != "" && now.Exists() && !now.IsDir()
}

func (u *undoer) add(entry *land.Entry) error {
	path := entry.Path
	now, err := u.view.Host.Stat(path)
	if err != nil {
		return err
	}
	file := u.restore(entry, now)
	if err := u.keepOwnersAttrs(entry, now, file); err != nil {
		return err
	}
	_, moves := u.moves(entry)
	switch {
	case moves:
		// It goes only if its old path takes it.
	case now.IsDir() && entry.After.IsDir() && file.IsDir():
		if now.Mode != entry.After.Mode {
			return nil
		}
		u.Put(path, file)
		return nil
	case u.is(path, now, &entry.After):
		u.Remove(path, now)
	case !now.Exists() && !entry.Before.Exists() || now.IsDir() && file.IsDir():
		return nil
	case u.view.HidesOrigin(path, now.Type()) && now.Exists():
		u.conflicts = append(u.conflicts, Note{path, "a hidden file has this path now"})
		return nil
	default:
		if file, err = u.settle(entry, now, file); err != nil || file == skip {
			return err
		}
	}
	if file != nil {
		if u.Put(path, file); file.From != "" && file.From != path {
			st, _ := u.view.Host.Stat(file.From)
			u.Remove(file.From, st)
		}
	}
	return nil
}

// skip stands for leaving a path as the owner has it.
var skip = &land.File{}

// restore returns what a path held before the commit, or nil.
func (u *undoer) restore(entry *land.Entry, now host.Stat) *land.File {
	before := &entry.Before
	file := &land.File{Mode: before.Mode, UID: before.UID, GID: before.GID, Rdev: before.Rdev, Target: before.Target, Xattrs: before.Xattrs}
	switch moved := u.movedTo[entry.Path]; {
	case !before.Exists():
		return nil
	case moved != nil:
		st, moves := u.moves(moved)
		if !moves {
			return nil // the owner has deleted it since
		}
		if file.From = moved.Path; st.Mode != moved.After.Mode {
			file.Mode = st.Mode
		}
	case before.IsDir():
	case before.Kept == "":
		file.From = entry.Path // only its mode changed
	case before.IsRegular():
		if now.IsRegular() && entry.After.IsRegular() && now.Mode != entry.After.Mode {
			file.Mode = now.Mode
		}
		file.Fill = func(into host.File) error {
			kept, err := u.done.Open(before)
			if err != nil {
				return err
			}
			defer kept.Close()
			return host.Copy(into, host.File(kept.Fd()), before.Size)
		}
	}
	return file
}

// keepOwnersAttrs lets a restored file keep the owner, group and attributes that the landed one has been given since.
func (u *undoer) keepOwnersAttrs(entry *land.Entry, now host.Stat, file *land.File) error {
	if file == nil || file.Fill == nil || !now.IsRegular() || !entry.After.IsRegular() || entry.From != "" {
		return nil
	}
	if now.UID != entry.After.UID || now.GID != entry.After.GID {
		file.UID, file.GID = now.UID, now.GID
	}
	attrs, err := u.Xattrs(entry.Path)
	if !maps.Equal(attrs, entry.After.Xattrs) {
		file.Xattrs = attrs
	}
	return err
}

// settle deals with a path that the owner has changed since the commit.
func (u *undoer) settle(entry *land.Entry, now host.Stat, file *land.File) (*land.File, error) {
	path := entry.Path
	if file != nil && file.From == path {
		if now.Mode != entry.After.Mode {
			return skip, nil
		}
		u.Remove(path, now)
		return file, nil
	}
	landed, before := u.text(&entry.After), u.text(&entry.Before)
	if present, err := change.Text(u.view, change.Real(path, now)); err == nil && before != nil && string(present) == string(before) {
		return skip, nil
	}
	if landed != nil && before != nil && file != nil && file.From == "" {
		merged, clean, err := change.MergeInto(u.view, landed, before, change.Real(path, now), u.prefer)
		if err != nil && !errors.Is(err, change.ErrUnmergeable) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err == nil && clean {
			file.Fill, u.result.Merged = fillWith(merged), append(u.result.Merged, path)
			u.Remove(path, now)
			return file, nil
		}
	}
	switch u.prefer {
	case git.Ours:
		return file, removeTree(u.Plan, u.view, path, now)
	case git.Neither:
		u.conflicts = append(u.conflicts, Note{path, "the owner has changed it since the commit, in a way that cannot be merged"})
	}
	return skip, nil
}

// text returns a version's kept content, or nil if that is not mergeable text.
func (u *undoer) text(version *land.Version) []byte {
	if !version.IsRegular() || version.Kept == "" || version.Size > view.MergeMax {
		return nil
	}
	kept, err := u.done.Open(version)
	if err != nil {
		return nil
	}
	defer kept.Close()
	data, err := io.ReadAll(kept)
	if err != nil || !view.IsText(data) {
		return nil
	}
	return data
}

// report lists the changes that are taken back at a path. As in a commit, a directory goes without saying if anything in it is listed.
func (u *undoer) report(entry *land.Entry) {
	path, before, after := entry.Path, &entry.Before, &entry.After
	place := *change.Real(path, after.Stat)
	had := u.Puts(path) != nil && before.Exists() && u.movedTo[path] == nil
	add := func(c *change.Change) { u.result.Changes = append(u.result.Changes, c) }
	if had && after.Exists() && entry.From == "" && before.IsDir() == after.IsDir() {
		add(&change.Change{Kind: change.Modified, Path: path, Place: place})
		return
	}
	if had && (!before.IsDir() || !u.parents[path]) {
		add(&change.Change{Kind: change.Deleted, Path: path, Place: place, Base: &state.Base{Stamp: before.Stamp}})
	}
	switch {
	case !u.Removes(path):
	case entry.From != "":
		add(&change.Change{Kind: change.Renamed, Path: path, Place: place, Source: entry.From})
	case after.Exists() && (!after.IsDir() || !u.parents[path]):
		add(&change.Change{Kind: change.Added, Path: path, Place: place})
	}
}
