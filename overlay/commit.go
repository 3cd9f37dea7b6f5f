package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// CommitOptions say what to land, and how.
type CommitOptions struct {
	// Paths, if any, limit the commit to these files and folders, and to files alone: no git history lands.
	Paths []string
	// Hunks lands only some of these files' hunks, counted from 0 in their Diff.
	Hunks map[string][]int
	// Ignored and Sensitive land those classes too. DryRun only says what would happen.
	Ignored, Sensitive, DryRun bool
	// Prefer, "overlay" or "workspace", settles conflicts.
	Prefer string
	// Expect is a revision. If the chosen changes are not as they were then, that is a conflict.
	Expect string
	// Branch, if set, makes a git branch of the work instead, or adds to one that this overlay made.
	// The commit of what the agent has not committed has this Message.
	Branch, Message string
	// NoUndo keeps nothing of what the commit replaces.
	NoUndo bool
	// Progress, if set, is called as files are staged.
	Progress func(done, total int)
	// WorkTree is for an overlay of a linked worktree's git directory: the
	// overlay of the work tree, already committed, which says what was held back.
	// With Branch, the options apply to that overlay, and its Undo takes the branch back.
	WorkTree *Overlay
	// Squash, with Branch, makes one commit of the agent's changes, and leaves its own commits out.
	Squash bool
	// Withhold, if set, is asked about each chosen change. A reason keeps that change in the overlay, as Blocked.
	// It is also asked about each path that git history touches, and a reason puts that history on a side branch.
	Withhold func(Change) (why string)
	// Projects is for a folder of repositories. The history of each one that Paths name whole lands too.
	Projects bool
}

// whole reports whether the commit is a full one.
func (options *CommitOptions) whole() bool { return len(options.Paths)+len(options.Hunks) == 0 }

func checkPrefer(prefer string) (merge.Side, error) {
	if side := merge.Side(prefer); side == merge.Neither || side == merge.Overlay || side == merge.Workspace {
		return side, nil
	}
	return "", problem.Usage("prefer overlay or workspace", "there is no side %q to prefer", prefer)
}

func chosenPaths(paths []string, hunks map[string][]int) (change.Paths, error) {
	return change.NewPaths(slices.AppendSeq(slices.Clone(paths), maps.Keys(hunks)))
}

var errRefLocked = errors.New("the agent's git is moving a ref")

// Commit lands changes in the workspace, all of them or none, even if ctx ends
// or the process is killed. It never overwrites what the owner has changed: it
// merges, or returns a *ConflictError.
func (o *Overlay) Commit(ctx context.Context, options CommitOptions) (landed *Result, err error) {
	if !options.DryRun {
		op := "commit"
		if options.Branch != "" {
			op += " --branch " + options.Branch
		}
		defer func() { o.shared.record(ctl.EventCommit, op, landed, err) }()
	}
	c := &committer{Overlay: o, ctx: ctx, options: options}
	if work := options.WorkTree; work != nil && options.Branch != "" {
		c.Overlay, c.gitDir, c.options.WorkTree = work, o.repos, nil
	}
	if options.Squash && options.Branch == "" {
		return nil, problem.Usage("name the branch to squash onto", "--squash goes with --branch")
	}
	prefer, err := checkPrefer(options.Prefer)
	paths, pathErr := chosenPaths(options.Paths, options.Hunks)
	if err = errors.Join(err, pathErr); err != nil {
		return nil, err
	}
	c.prefer, c.request = prefer, change.Request{Paths: paths, Ignored: options.Ignored, Sensitive: options.Sensitive}
	// A full commit replaces the view's refs, which would fail a git that is moving one. A lock that lasts is stale.
	replacesRefs := (options.whole() || options.Projects) && !options.DryRun && options.Branch == ""
	for wait := 5 * time.Millisecond; ; wait *= 2 {
		c.patient = replacesRefs && wait < time.Second
		result, err := c.exclusively(ctx, func() (*Result, error) { return c.act(c.plan) })
		if work := c.options.WorkTree; err == nil && work != nil && !options.DryRun {
			work.repos.ForgetDiscarded(o.repos)
		}
		if !errors.Is(err, errRefLocked) {
			return result, err
		}
		time.Sleep(wait)
	}
}

// A committer is one commit in the making.
type committer struct {
	*Overlay
	ctx     context.Context
	options CommitOptions
	request change.Request
	prefer  merge.Side
	patient bool
	// verifier remembers what an earlier plan has read.
	verifier *state.Verifier
	// gitDir keeps a linked worktree's git directory, for a branch.
	gitDir *repo.Keeper
}

// choose picks the changes to land.
func (o *Overlay) choose(set *change.Set, request change.Request) (merge.Choice, *repo.Commit, error) {
	whole := len(request.Paths) == 0
	needsHistory := slices.ContainsFunc(set.All, func(c *change.Change) bool { return c.NeedsHistory })
	request.History = needsHistory && whole && o.repos.CanLand(set)
	chosen, held, err := set.ToLand(&request)
	return chosen, &repo.Commit{
		Set: set, Chosen: convert(chosen.Of(set.Diff), set.Of), Held: held,
		Whole: whole, WithSensitive: request.Sensitive, Keeper: o.repos,
	}, err
}

func (c *committer) plan(v *view.View) (action, error) {
	// A branch holds what the agent has made of its snapshot, whatever the workspace has by now.
	onSnapshot, scan := c.options.Branch != "" && v.Frozen() != nil, c.scan
	if onSnapshot {
		scan = c.scanOver
	}
	set, err := scan(c.ctx, v)
	if err != nil {
		return nil, err
	}
	if c.patient && repo.RefLocked(set) {
		return nil, errRefLocked
	}
	c.withhold(set)
	chosen, history, err := c.choose(set, c.request)
	c.nameProjects(history)
	if err == nil && onSnapshot {
		err = c.expectShown(c.ctx, v, c.options.Expect, c.request.Paths, true)
	} else if err == nil {
		err = c.expect(set, c.options.Expect, c.request.Paths, chosen.Of(set.Diff), c.takesHistory(history))
	}
	if err == nil {
		err = c.verify(v, history)
	}
	for path, picked := range c.options.Hunks {
		err = cmp.Or(err, set.Narrow(path, picked))
	}
	if err != nil {
		return nil, err
	}
	history.DryRun = c.options.DryRun
	result := &Result{Held: shown(history.Held), Notes: heldNotes(history.Held)}
	if c.options.Branch != "" {
		return c.planBranch(history, result)
	}
	plan, err := set.Diff.Commit(chosen, c.prefer)
	if err == nil {
		err = check(set.Trees, plan)
	}
	if err != nil {
		return nil, err
	}
	l, err := c.newLanding(set.Picture, plan, set.Describe)
	if err != nil {
		return nil, err
	}
	result.Changes, result.Merged = listed(set, plan.Done), pathsOf(plan.Merged)
	result.noteDropped(set, plan)
	wayBack := "; `agentfs undo` brings it back"
	if c.options.NoUndo {
		wayBack = ", for good"
	}
	result.note("the owner's version of %q gives way to the agent's"+wayBack, plan.Overridden...)
	result.note("%q had other hard links, which keep the old file", set.Unlinked(plan)...)
	for _, path := range set.Hidden {
		if c.request.Paths.Cover(path) {
			result.note("the agent's change to %q stays in the overlay, since policy hides it", path)
		}
	}
	result.Notes = append(result.Notes, l.notes()...)
	return func(p *tree.Paused) (*Result, error) { return result, c.land(p, l, history, result) }, nil
}

// takesHistory reports whether some of the agent's work in git goes along.
func (c *committer) takesHistory(history *repo.Commit) bool {
	return history.Whole || len(history.Named) > 0 || c.options.Branch != ""
}

// heldNotes names what is held for a reason that its class does not give.
func heldNotes(held []*change.Change) (notes []string) {
	for _, c := range held {
		note := ""
		if c.Database != "" && c.Blocked == "" && c.Ignored {
			note = fmt.Sprintf("the database %q stays in the overlay with all its files, since git ignores some of them", c.Database)
		} else if c.NeedsHistory && !c.Ignored {
			note = "Jujutsu's files stay in the overlay until the history that they name lands"
		}
		if note != "" && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

func (c *committer) land(p *tree.Paused, l *landing, history *repo.Commit, result *Result) error {
	release, err := c.landHistory(history)
	if err != nil {
		return err
	}
	result.Notes, result.Carried = append(result.Notes, release.Notes...), convert(release.Carried, newCarried)
	if c.options.DryRun {
		return nil
	}
	l.record.Previous, l.record.Final = noteID(p.View.Tables, noteCommit), c.options.NoUndo
	l.record.Git, l.progress = release.Landings, c.options.Progress
	l.more = func(e *rewrite.Editor) error {
		// Markers that were forced in are the agent's to resolve again after an undo.
		resolved := history.Whole && len(history.Held) == 0 && c.prefer != merge.Overlay
		if resolved && e.Tables.Note(noteSynced) != "" {
			e.PutNote(noteSynced, leftNone)
		}
		return release.Apply(e)
	}
	// With nothing to land there is nothing to undo, yet the agent's index and reflogs go.
	idle := l.steps.Empty() && len(release.Landings) == 0
	drops := len(l.plan.Dropped)+len(l.plan.Trimmed) > 0
	if drops || release.LeavesOut || idle && release.DropsWork() {
		saved, err := saveFirst(p, beforeCommit)
		if err != nil {
			return err
		}
		if drops {
			result.Notes = append(result.Notes, fmt.Sprintf("`agentfs restore %d` brings back what is dropped", saved.ID))
		}
	}
	return c.carryOut(c.ctx, p, l, result)
}

// landHistory does git's part of the plan. For a linked worktree's git directory, the work tree says what is held.
func (c *committer) landHistory(history *repo.Commit) (release *repo.Release, err error) {
	work := c.options.WorkTree
	if work == nil {
		return history.Land()
	}
	err = work.look(c.ctx, func(set *change.Set) (err error) {
		if _, history.WorkTree, err = work.choose(set, change.Request{Sensitive: c.options.Sensitive}); err == nil {
			release, err = history.Land()
		}
		return err
	})
	return release, err
}

func (c *committer) planBranch(history *repo.Commit, result *Result) (action, error) {
	// The owner's files have no part in a branch, but what sync has left unresolved is in the agent's.
	refusal := &merge.Refusal{}
	for _, one := range history.Chosen {
		if kind := one.Suspicion.Kind; kind == merge.Markers || kind == merge.SetAside {
			refusal.Conflicts = append(refusal.Conflicts, merge.Finding{Path: one.Path, Conflict: one.Suspicion})
		}
	}
	if len(refusal.Conflicts) > 0 && c.prefer != merge.Overlay {
		return nil, refusal
	}
	return func(p *tree.Paused) (*Result, error) {
		branch := &repo.Branch{
			Commit: history, Name: c.options.Branch, Message: c.options.Message, Squash: c.options.Squash,
			Prefer: c.prefer, GitDir: c.gitDir, FrozenAt: freezingOf(p.View.Tables).head(),
		}
		err := branch.Make(p)
		result.Carried = convert(branch.Carried, newCarried)
		result.Changes, result.Notes = convert(branch.Changes, newChange), append(result.Notes, branch.Notes...)
		if err != nil || branch.Landing == nil {
			return result, err
		}
		return result, c.carryOut(context.WithoutCancel(c.ctx), p, &landing{
			steps: land.NewPlan(c.host), more: branch.Apply,
			record: &land.Record{Previous: noteID(p.View.Tables, noteCommit), Git: []*git.Landing{branch.Landing}},
		}, result)
	}, nil
}
