package overlay

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/frozen"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// FreezeOptions say what a frozen overlay is to show.
type FreezeOptions struct {
	// From, if set, is a git revision. The view then has the tracked files and the HEAD of that commit, and of the
	// workspace only what git ignores.
	From string
	// Progress, if set, is called as files are found, with a total of zero, and then as they are copied.
	Progress func(done, total int)
	// GitDir is the overlay of the git directory, if the workspace is a linked worktree. It is frozen too.
	GitDir *Overlay
}

// FreezeLimits say which folders of a frozen overlay stay live.
type FreezeLimits struct {
	// Budget is the size, in bytes, of the largest ignored folder or file that is copied. Zero is 2 GiB.
	Budget int64
	// Live and Copy are patterns as in .gitignore, for what is never copied, and for what is whatever its size.
	Live, Copy []string
}

// SetFreezeLimits changes Options.FreezeLimits, for the snapshots to come.
func (o *Overlay) SetFreezeLimits(limits FreezeLimits) { o.limits.Store(&limits) }

// Frozen describes a frozen overlay's snapshot.
type Frozen struct {
	// Time is when it was taken.
	Time time.Time
	// From is as in FreezeOptions.
	From string
	// Commit is where its HEAD was, and Branch the name of that. Without git they are empty.
	Commit, Branch string
	// Live are the ignored paths that were over the budget.
	Live []string
}

// A freezing is the note that goes with the snapshot's.
type freezing struct {
	Frozen
	// FromCommit is the commit that From named at first.
	FromCommit string
	// Clean is set if the snapshot leaves the owner's uncommitted work out.
	Clean bool
	// BySync is set if the overlay was live until a sync took it to another commit.
	BySync bool `json:",omitempty"`
}

func freezingOf(tables *state.Tables) *freezing {
	f := &freezing{}
	_ = json.Unmarshal([]byte(tables.Note(noteFrozen)), f) // a live overlay has no such note
	return f
}

func (f *freezing) note() string {
	text, _ := json.Marshal(f) // it holds only texts and a time
	return string(text)
}

// freezing returns the note, and whether the overlay is frozen.
func (o *Overlay) freezing() (f freezing, isFrozen bool) {
	o.tree.Look(func(v *view.View) { f, isFrozen = *freezingOf(v.Tables), v.Frozen() != nil })
	return f, isFrozen
}

// Frozen describes the overlay's snapshot, or returns nil if its view is live.
func (o *Overlay) Frozen() *Frozen {
	f, isFrozen := o.freezing()
	if !isFrozen {
		return nil
	}
	return &f.Frozen
}

// Drift says how far the workspace has moved since a frozen overlay's snapshot: the commits that its HEAD has gained,
// and the files that differ, but for those that git ignores. It looks at every file.
func (o *Overlay) Drift(ctx context.Context) (commits, files int) {
	f, isFrozen := o.freezing()
	if !isFrozen {
		return 0, 0
	}
	var v view.View
	o.tree.Look(func(now *view.View) {
		v = *now
		v.Tables = state.NewTables().With(view.Naming(now.Frozen()))
	})
	if o.repos.OwnersHead().Commit != f.Commit {
		commits = o.repos.OwnerAhead(f.Commit)
	}
	return commits, change.Drift(ctx, &v, o.repos.Indexes)
}

// Freeze stops the view from following the workspace. From now on it shows a snapshot, until Sync takes another.
// If the overlay is frozen as asked already, nothing changes. The result has only notes.
func (o *Overlay) Freeze(ctx context.Context, options FreezeOptions) (result *Result, err error) {
	o.moving.Lock()
	defer o.moving.Unlock()
	was, isFrozen := o.freezing()
	if isFrozen && (options.From == "" || options.From == was.From) {
		return &Result{}, nil
	}
	next := &move{Overlay: o, ctx: ctx, gitDir: options.GitDir, progress: options.Progress, head: o.repos.OwnersHead()}
	if options.From != "" {
		if next.head, err = o.repos.Resolve(options.From); err != nil {
			return nil, err
		}
		if was.Clean && (next.head.Commit == was.FromCommit || next.head.Commit == was.Commit) {
			return &Result{}, nil
		}
		if err := o.mayStartFrom(ctx, options, isFrozen); err != nil {
			return nil, err
		}
		next.record = freezing{Frozen: Frozen{From: options.From}, FromCommit: next.head.Commit, Clean: true}
	}
	defer func() { o.shared.record(ctl.EventCommand, "freeze", result, err) }()
	defer next.close()
	if err := next.take(); err != nil {
		return nil, err
	}
	// The git directory comes first: the workspace's note is what says that all is done.
	if options.GitDir != nil {
		err = options.GitDir.stand(next.gitSnapshot, next.record)
	}
	if err == nil {
		err = o.stand(next.snapshot, next.record)
	}
	if err != nil {
		return nil, err
	}
	return &Result{Notes: next.notes}, nil
}

// mayStartFrom refuses to put another commit below work that was begun on something else.
func (o *Overlay) mayStartFrom(ctx context.Context, options FreezeOptions, isFrozen bool) error {
	fix := "`agentfs sync --rebase --onto REV` moves its work onto that commit; or make another overlay with -n"
	if isFrozen {
		return problem.Usage(fix, "the overlay %s is frozen already, and not at %.200q", o.name, options.From)
	}
	for _, root := range []*Overlay{o, options.GitDir} {
		if root == nil {
			continue
		}
		status, err := root.Status(ctx)
		if err == nil && status.holdsWork() {
			err = problem.Usage(fix, "the overlay %s already holds work that was not begun at %.200q", o.name, options.From)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stand puts the overlay on its first snapshot.
func (o *Overlay) stand(snapshot *frozen.Snapshot, record freezing) error {
	return o.tree.Pause(true, func(p *tree.Paused) error {
		// A git that is due must be pinned to what it saw.
		if err := o.repos.PinChanged(p); err != nil {
			return err
		}
		err := rewrite.Run(p, tree.Replace, func(e *rewrite.Editor) error {
			e.Stand(snapshot)
			e.PutNote(noteFrozen, record.note())
			o.repos.NoteHead(e)
			return nil
		}, nil)
		return errors.Join(err, p.DB.Flush())
	})
}

// agentsGit returns the agent's git in the workspace's repository, given a view of the overlay that holds it.
func (o *Overlay) agentsGit(holder *Overlay, v *view.View) repo.Git {
	return repo.Git{Keeper: holder.repos, WorkTree: o.repos, View: v}
}

func (f *freezing) setHead(head git.Head) {
	f.Commit, f.Branch = head.Commit, strings.TrimPrefix(head.Branch, "refs/heads/")
}

func (f *freezing) head() git.Head {
	if f.Branch == "" {
		return git.Head{Commit: f.Commit}
	}
	return git.Head{Branch: "refs/heads/" + f.Branch, Commit: f.Commit}
}
