package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/patch"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

// The sides that can be preferred.
const (
	preferOverlay   = "overlay"
	preferWorkspace = "workspace"
)

// Options are those of overlay.CommitOptions.
type Options struct {
	Paths                           []string
	Hunks                           map[string][]int
	Ignored, Sensitive, DryRun      bool
	Prefer, Expect, Branch, Message string
	NoUndo                          bool
	Progress                        func(done, total int)
	WorkTree                        *Desk

	// gitDir is the overlay of a linked worktree's git directory, for a branch.
	gitDir *Desk
}

// whole reports whether the commit is a full one.
func (o *Options) whole() bool { return len(o.Paths)+len(o.Hunks) == 0 }

func checkPrefer(prefer string) (git.Side, error) {
	switch prefer {
	case "":
		return git.Neither, nil
	case preferOverlay:
		return git.Ours, nil
	case preferWorkspace:
		return git.Theirs, nil
	}
	return "", problem.Usage("prefer overlay or workspace", "there is no side %q to prefer", prefer)
}

// A landing is one commit in the making.
type landing struct {
	*change.Set
	options Options
	prefer  git.Side

	chosen, dropped []*change.Change
	held            []*change.Change
	// parts hold, for a file of which only some hunks land, its base with those applied.
	parts map[*change.Change][]byte
}

// Commit lands changes in the workspace.
func (d *Desk) Commit(ctx context.Context, options Options) (*Result, error) {
	if work := options.WorkTree; work != nil && options.Branch != "" {
		options.WorkTree, options.gitDir = nil, d
		return work.Commit(ctx, options)
	}
	prefer, err := checkPrefer(options.Prefer)
	paths, pathErr := change.NewPaths(slices.AppendSeq(slices.Clone(options.Paths), maps.Keys(options.Hunks)))
	if err = errors.Join(err, pathErr); err != nil {
		return nil, err
	}
	if options.Progress == nil {
		options.Progress = func(int, int) {}
	}
	request := &change.Request{Paths: paths, Ignored: options.Ignored, Sensitive: options.Sensitive}
	// A full commit replaces the view's refs, which would fail a git that is moving one. A lock that lasts is stale.
	for wait := 5 * time.Millisecond; ; wait *= 2 {
		patient := wait < time.Second && options.whole() && !options.DryRun && options.Branch == ""
		result, err := d.commit(ctx, options, request, prefer, patient)
		if err == nil && options.WorkTree != nil && !options.DryRun {
			options.WorkTree.forgetDiscarded(d)
		}
		if !errors.Is(err, errRefLocked) {
			return result, err
		}
		time.Sleep(wait)
	}
}

var errRefLocked = errors.New("the agent's git is moving a ref")

func (d *Desk) commit(ctx context.Context, options Options, request *change.Request, prefer git.Side, patient bool) (*Result, error) {
	return d.exclusively(ctx, func(p *tree.Paused, result *Result) error {
		set, err := d.scan(ctx, p)
		if err != nil {
			return err
		}
		if patient && slices.ContainsFunc(set.Repos, func(repo *change.Repo) bool { return refLocked(p.View, &repo.Place) }) {
			return errRefLocked
		}
		l := &landing{Set: set, options: options, prefer: prefer, parts: map[*change.Change][]byte{}}
		if err := l.choose(request, nil); err != nil {
			return err
		}
		if err := d.expect(set, options.Expect, request.Paths, l.chosen); err != nil {
			return err
		}
		if err := l.takeHunks(); err != nil {
			return err
		}
		if options.Branch != "" {
			l.report(result)
			l.noteMarkers(result)
			return d.commitBranch(p, l, result)
		}
		if err := l.settle(request); err != nil {
			return err
		}
		l.report(result)
		return d.land(ctx, p, l, result)
	})
}

func (l *landing) choose(request *change.Request, dropped change.Choice) error {
	if err := l.Check(request.Paths); err != nil {
		return err
	}
	chosen, held, err := l.ToLand(request, dropped)
	l.chosen, l.held, l.dropped = chosen.Of(l.Set), held, dropped.Of(l.Set)
	return err
}

// hunked returns the change to a file of which hunks were picked, and its base with those applied that keep takes.
// If that is all of the file's change, the text is nil.
func hunked(set *change.Set, path string, picked []int, keep bool) (*change.Change, []byte, error) {
	at := slices.IndexFunc(set.All, func(c *change.Change) bool { return c.Path == path && !c.IsDir() && !c.Void })
	if at < 0 {
		return nil, nil, problem.Usage("`agentfs status` lists the changed files", "%q has no hunks", path)
	}
	c := set.All[at]
	if c.Kind == change.Added || c.Kind == change.Deleted {
		if len(picked) != 1 || picked[0] != 0 {
			return nil, nil, problem.Usage("name the file instead", "%q has just hunk 0", path)
		}
		return c, nil, nil
	}
	base, err := set.BaseText(c)
	ours, oursErr := change.Text(set.View, &c.Place)
	if err = errors.Join(err, oursErr); errors.Is(err, change.ErrUnmergeable) {
		return nil, nil, problem.Usage("name the file instead", "%q cannot be taken by hunk", path)
	}
	text, count := patch.Apply(base, ours, func(hunk int) bool { return slices.Contains(picked, hunk) == keep })
	if slices.ContainsFunc(picked, func(hunk int) bool { return hunk < 0 || hunk >= count }) {
		return nil, nil, problem.Usage("hunks count from 0", "%q has %d hunks", path, count)
	}
	if string(text) == string(ours) {
		text = nil
	}
	return c, text, err
}

func (l *landing) takeHunks() error {
	for path, picked := range l.options.Hunks {
		c, part, err := hunked(l.Set, path, picked, true)
		if err != nil {
			return err
		}
		if part == nil {
			continue
		}
		l.parts[c] = part
		if c.Conflict != "" && c.Conflict != change.Overlap {
			continue
		}
		merged, clean, err := l.Merge(c, part, git.Neither)
		if c.Conflict, c.Merged = "", merged; errors.Is(err, change.ErrUnmergeable) {
			c.Conflict = change.Unmergeable
		} else if err != nil {
			return err
		} else if !clean {
			c.Conflict = change.Overlap
		}
	}
	return nil
}

// settle deals with the conflicts among the chosen: it names them, or lets the preferred side win.
func (l *landing) settle(request *change.Request) (err error) {
	var conflicts []Note
	var losers []*change.Change
	for _, c := range l.chosen {
		switch {
		case c.Conflict == "":
		case l.prefer == git.Neither:
			conflicts = append(conflicts, Note{c.Path, c.Conflict})
		case c.Conflict == change.Overlap:
			if c.Merged, _, err = l.Merge(c, l.parts[c], l.prefer); err != nil {
				return err
			}
		case l.prefer == git.Theirs || c.Conflict == change.Vanished:
			losers = append(losers, c)
		}
	}
	if len(conflicts) > 0 {
		return &ConflictError{conflicts}
	}
	if len(losers) == 0 {
		return nil
	}
	return l.choose(request, l.ToDrop(losers))
}

func listed(changes []*change.Change) []*change.Change {
	return slices.DeleteFunc(slices.Clone(changes), (*change.Change).Implied)
}

func (l *landing) report(result *Result) {
	result.Changes, result.Held = listed(l.chosen), l.held
	for _, c := range result.Changes {
		if c.Merged != nil && string(c.Merged) != string(l.parts[c]) && l.options.Branch == "" {
			result.Merged = append(result.Merged, c.Path)
		}
	}
	for _, c := range listed(l.dropped) {
		result.Notes = append(result.Notes, fmt.Sprintf("the agent's change to %q is dropped in favour of the workspace", c.Path))
	}
}

// noteMarkers names the files in which the agent has left the conflict markers of a sync.
func (l *landing) noteMarkers(result *Result) {
	for _, c := range result.Changes {
		if c.Base == nil || !c.Writes {
			continue
		}
		text := l.parts[c]
		if text == nil {
			text, _ = change.Text(l.View, &c.Place) // sync marks only text
		}
		if git.HasMarkers(text) {
			result.Notes = append(result.Notes, fmt.Sprintf("%q still has the conflict markers that sync put in it", c.Path))
		}
	}
}

func (d *Desk) land(ctx context.Context, p *tree.Paused, l *landing, result *Result) error {
	plan, err := l.plan()
	if err != nil {
		return asConflict(err)
	}
	spared, err := plan.Complete()
	if err != nil {
		return asConflict(err)
	}
	for _, dir := range spared {
		if !slices.Contains(spared, host.Parent(dir)) {
			result.Notes = append(result.Notes, fmt.Sprintf("%q stays in the workspace for the hidden files in it, and out of the view", dir))
		}
	}
	l.noteMarkers(result)
	record := &land.Record{Previous: noteID(p, noteCommit), Final: l.options.NoUndo}
	l.noteOwnersEdits(record)
	repos, err := d.planRepos(p, l, record, result)
	if err != nil || l.options.DryRun {
		return err
	}
	// With nothing to land there is nothing to undo, yet the agent's index and reflogs go.
	idle := plan.Empty() && len(record.Git) == 0
	if len(l.dropped) > 0 || idle && anyPinned(p.View, repos) {
		if err := d.saveFirst(p, "before commit"); err != nil {
			return err
		}
	}
	r := &rebase{landing: l, spared: spared, repos: repos}
	if idle {
		if len(l.chosen)+len(l.dropped)+len(repos) == 0 {
			return nil
		}
		return rewrite(p, tree.CarryOn, func(e *editor) error { return errors.Join(r.before(e), r.after(e)) })
	}
	err = d.carryOut(ctx, p, &job{plan, record, l.options.Progress, r.before, func(e *editor) error {
		if !record.Final {
			e.PutNote(noteCommit, idNote(record.ID))
		}
		return r.after(e)
	}}, result)
	if err == nil {
		l.noteSeen(p, record)
	}
	return err
}

// noteOwnersEdits tells undo which of the files that it may bring back hold something that the agent has not seen.
func (l *landing) noteOwnersEdits(record *land.Record) {
	for _, c := range l.chosen {
		switch path := cmp.Or(c.Source, c.Slot); {
		case path == "":
		case c.Conflict != "" && l.prefer == git.Ours && !strings.HasPrefix(c.Conflict, switched) && !strings.HasPrefix(c.Conflict, putsBack):
			if record.Forced = append(record.Forced, path); c.Twin.Exists() {
				record.Forced = append(record.Forced, c.Slot)
			}
		case c.Merged != nil:
			record.Merged = append(record.Merged, path)
		}
	}
}

// noteSeen records that the agent knows what has landed, unless the owner's edits are in it.
func (l *landing) noteSeen(p *tree.Paused, record *land.Record) {
	written := map[string]*change.Change{}
	for _, c := range l.chosen {
		written[c.Path] = c
	}
	for _, entry := range record.Entries {
		switch c := written[entry.Path]; {
		case c == nil || !entry.After.IsRegular() || !c.Writes:
		case c.Merged == nil || string(c.Merged) == string(l.parts[c]):
			p.Seen(entry.Path, entry.After.Stamp)
		default:
			p.Seen(entry.Path, c.Base.Stamp)
		}
	}
}
