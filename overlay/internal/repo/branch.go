package repo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Branch is a commit to a branch: of the agent's commits and its uncommitted work.
// The owner's files, index and HEAD stay as they are, and so do the overlay's changes.
type Branch struct {
	*Commit
	Name, Message string
	// Squash leaves the agent's commits out, and makes one of its changes.
	Squash bool
	// Prefer settles a conflict with what the owner has put on the branch.
	Prefer merge.Side
	// GitDir keeps the overlay of a linked worktree's git directory, which holds the agent's commits.
	GitDir *Keeper
	// FrozenAt is where a frozen overlay's HEAD was, for one whose snapshot has no git directory.
	FrozenAt git.Head

	// Changes are what the branch gains, and Landing moves it. That is nil if it gains nothing, and in a dry run.
	Changes []*change.Change
	Landing *git.Landing
	Carried []Carried
	Notes   []string

	owners git.Repo
	// prefix turns a path of the view into one of git's.
	prefix  string
	target  git.Branch
	builder *git.Builder
	// tip is the branch's new commit, and sent the agent's side of it.
	tip  string
	sent sentWork
}

func (b *Branch) note(format string, args ...any) {
	b.Notes = append(b.Notes, fmt.Sprintf(format, args...))
}

// Make stores the branch's objects, unless the run is dry.
func (b *Branch) Make(p *tree.Paused) error {
	if err := b.findTarget(); err != nil {
		return err
	}
	b.leaveOutNested()
	w, err := b.build()
	if err != nil {
		return explainBranch(err)
	}
	if b.tip == "" {
		b.Changes, b.Carried = nil, nil
	}
	if b.tip == "" || b.DryRun {
		return nil
	}
	made := git.Range{Tips: []string{b.tip}, Not: []string{w.parent, b.target.Tip}}
	if b.GitDir == nil {
		err = b.Keeper.keep(p, b.owners, made)
	} else {
		err = b.GitDir.Tree.Pause(false, func(p *tree.Paused) error { return b.GitDir.keep(p, b.owners, made) })
	}
	move := git.RefUpdate{Name: b.target.Ref, Old: b.target.Tip, New: b.tip}
	b.Landing = &git.Landing{Dir: b.owners.Dir, Refs: []git.RefUpdate{move}}
	if b.target.Tip == "" {
		b.note("made the branch %s at %.7s; the overlay keeps its changes", b.Name, b.tip)
	} else {
		b.note("moved the branch %s on from %.7s to %.7s; the overlay keeps its changes", b.Name, b.target.Tip, b.tip)
	}
	return explainBranch(err)
}

// Apply notes the round, in the commit's transaction.
func (b *Branch) Apply(e *rewrite.Editor) error {
	b.Keeper.noteRound(e, b.target.Ref, b.tip, b.sent)
	return nil
}

func explainBranch(err error) error {
	switch {
	case errors.Is(err, git.ErrSigning):
		return problem.New(err, "commit.gpgSign is on, and signing cannot ask for a passphrase here: unlock the key in "+
			"ssh-agent or gpg-agent; the daemon has the environment that it was started with", "%v", err)
	case isFull(err):
		return problem.New(err, makeRoom, "the branch cannot be stored: %v", err)
	}
	return err
}

// findTarget makes sure that the branch is new, or is one that this overlay may add to.
func (b *Branch) findTarget() (err error) {
	var found bool
	if b.owners, found = b.Keeper.owners(); !found || !git.Installed() {
		return problem.Usage("commit without --branch", "a branch needs git, and a workspace that is a git repository")
	}
	b.sent.Files = git.Files{}
	if above := b.owners.Rel(b.Keeper.Host.Abs(host.Top)); above != "" {
		b.prefix = above + "/"
	}
	b.target, err = b.owners.FindBranch(b.Name)
	if errors.Is(err, git.ErrBranchName) || errors.Is(err, git.ErrBranchExists) {
		return problem.Usage("choose another name", "%q: %v", b.Name, err)
	}
	if err != nil || b.target.Tip == "" {
		return err
	}
	round := b.Keeper.lastRound(b.Overlay.Tables, b.owners, b.target)
	switch {
	case round == "":
		return problem.Usage("choose another name", "%q: %v, and holds no commit that this overlay put there",
			b.Name, git.ErrBranchExists)
	case b.target.Busy != "":
		return problem.Usage("commit again once no work tree is on it, as after `git switch -`",
			"the branch %q cannot move, since %s", b.Name, b.target.Busy)
	}
	b.sent = sentIn(b.Overlay.Tables, round)
	return nil
}

// build makes the commits, and sets the tip if the branch gains anything.
func (b *Branch) build() (*work, error) {
	scratch, remove, err := b.Keeper.scratch()
	defer remove()
	if err != nil {
		return nil, err
	}
	agent, err := b.readAgent(scratch)
	if err != nil {
		return nil, err
	}
	if b.builder, err = git.NewBuilder(scratch, b.owners, b.DryRun); err != nil {
		return nil, err
	}
	w, err := b.layWork(agent, scratch)
	if err != nil {
		return nil, err
	}
	if b.builder.Has(w.parent, b.target.Tip) {
		err = b.extend(w)
	} else {
		err = b.addRound(w)
	}
	if err != nil || b.tip == "" {
		return w, err
	}
	b.noteDangling(w)
	if err := b.describeCommits(agent, w); err != nil || b.DryRun {
		return w, err
	}
	return w, b.builder.Deliver(b.tip)
}

// readAgent puts a shadow in the scratch folder, if the agent has a git of its own.
func (b *Branch) readAgent(scratch string) (line, error) {
	head := b.owners.Head()
	if b.Overlay.Frozen() != nil {
		head = b.FrozenAt
	}
	agent := line{head: head.Commit, from: head}
	read := func(holder, workTree *Keeper, v *view.View, path string) error {
		dir, err := v.Find(path)
		r := holder.open(v, &dir, workTree)
		if err != nil || !dir.IsDir() {
			return nil //nolint:nilerr // the git directory is not in this overlay
		}
		if r == nil {
			return holder.readFrozen(v, dir.Origin, b.owners, scratch, &agent)
		}
		shadow, err := r.shadow(v, scratch)
		if err != nil {
			return err
		}
		agent = line{shadow.Head.Commit, shadow.Pinned.Head, shadow.Arriving().Not, shadow.Fetched()}
		if b.DryRun {
			return nil
		}
		return r.importLFS(v)
	}
	if b.GitDir == nil {
		err := read(b.Keeper, nil, b.Overlay, git.DotGit)
		return agent, err
	}
	err := b.GitDir.Tree.Pause(true, func(p *tree.Paused) error {
		return cmp.Or(b.GitDir.pinIfChanged(p.Caller(), host.Top), read(b.GitDir, b.Keeper, p.View, host.Top))
	})
	return agent, err
}

func (b *Branch) message() string {
	if b.Squash {
		return cmp.Or(b.Message, "Work of overlay "+b.Keeper.Name)
	}
	return cmp.Or(b.Message, "Uncommitted work of overlay "+b.Keeper.Name)
}

// commitWork returns the agent's history with its uncommitted work on top.
func (b *Branch) commitWork(w *work) (string, error) {
	if !w.uncommitted {
		return w.parent, nil
	}
	return b.builder.Commit(w.files, b.message(), w.parent)
}

// extend is for a new branch, and for one that the agent's history holds.
func (b *Branch) extend(w *work) (err error) {
	isOwners := w.parent == w.start || b.builder.Has(b.owners.Head().Commit, w.parent)
	if !w.uncommitted && (isOwners || w.parent == b.target.Tip) {
		return nil
	}
	b.sent = sentWork{Files: git.Files{}}
	for name := range w.changed {
		b.sent.Files[name] = w.files[name]
	}
	b.tip, err = b.commitWork(w)
	return err
}

// addRound is for a branch that has commits which the agent's history lacks.
func (b *Branch) addRound(w *work) error {
	old, err := b.builder.Files(b.target.Tip)
	if err != nil {
		return err
	}
	files, err := b.join(w)
	if err != nil {
		return err
	}
	b.Changes = slices.DeleteFunc(b.Changes, func(c *change.Change) bool {
		return !c.IsDir() && files[b.prefix+c.Path] == old[b.prefix+c.Path]
	})
	switch hasParent := b.builder.Has(b.target.Tip, w.parent); {
	case hasParent && maps.Equal(files, old):
	case hasParent:
		b.tip, err = b.builder.Commit(files, b.message(), b.target.Tip)
	case w.parent == w.start:
		// The start has moved on, as by a sync. As a parent, it keeps the owner's commits from passing for the branch's.
		b.tip, err = b.builder.Commit(files, b.message(), b.target.Tip, w.start)
	default:
		var agents string
		if agents, err = b.commitWork(w); err == nil {
			message := fmt.Sprintf("Merge overlay %s into %s", b.Keeper.Name, b.Name)
			b.tip, err = b.builder.Commit(files, message, b.target.Tip, agents)
		}
	}
	return err
}

// describeCommits says what the agent's own commits bring to the branch.
func (b *Branch) describeCommits(agent line, w *work) error {
	if w.parent == w.start && !w.elsewhere {
		return nil
	}
	// Whatever else the agent began with is news to the branch too, unless the agent set out from it.
	arriving := git.Range{Tips: []string{w.parent}, Not: []string{w.start, agent.from.Commit, b.target.Tip}}
	traced, owners := arriving, b.owners.Head().Commit
	if w.elsewhere {
		// The start may be on a branch of the owner's that was never pushed, and a squash does not leave that out.
		traced.Not = append([]string{agent.from.Commit, b.target.Tip, owners}, agent.fetched...)
		b.noteUnpushed(git.Range{Tips: []string{w.start}, Not: traced.Not})
	}
	traces, err := b.builder.Traces([]git.Range{traced}, agent.from.Commit, w.parent, owners, nil)
	if err != nil {
		return err
	}
	carried, err := comparison{set: b.Set, traces: traces, work: host.Top, matches: matches{}}.carried(b.Chosen)
	b.Carried = append(b.Carried, carried...)
	sortCarried(b.Carried)
	b.Carried = slices.Compact(b.Carried)
	b.Notes = append(b.Notes, unsignedNotes(b.owners, b.builder.Git, arriving)...)
	return err
}

// noteUnpushed says so if the history that the agent has gone to is not empty.
func (b *Branch) noteUnpushed(history git.Range) {
	start := history.Tips[0]
	if fork, err := b.builder.Fork(history); err == nil && fork != start {
		b.note("the branch builds on %.7s, which the agent switched to or merged; neither the owner's HEAD nor a remote has it",
			start)
	}
}

// noteDangling names each submodule that the branch has at a commit which only the overlay holds.
func (b *Branch) noteDangling(w *work) {
	for _, name := range slices.Sorted(maps.Keys(w.changed)) {
		version := w.files[name]
		if !version.IsSubmodule() {
			continue
		}
		nested, found := git.Find(filepath.Join(b.owners.Work, name))
		if !found || nested.Git().MergeBase(version.Blob, version.Blob) == "" {
			b.note("the branch has %q at %.7s, which the owner's copy of that repository lacks until a full commit",
				name, version.Blob)
		}
	}
}

// nestedRepo returns the outermost submodule or nested repository that a path lies in, or the empty string.
func (b *Branch) nestedRepo(path string) (top string) {
	for dir := host.Parent(path); dir != host.Top; dir = host.Parent(dir) {
		if b.Shows(host.Join(dir, git.DotGit)) {
			top = dir
		}
	}
	return top
}

// belongs reports whether a change is one to the files of the branch's repository.
func (b *Branch) belongs(f fileChange) bool {
	return !git.AtDir(f.path) && b.nestedRepo(f.path) == "" && (f.own == nil || !f.own.NeedsHistory)
}

// leaveOutNested reports the changes that belong to another repository's history than the branch's.
func (b *Branch) leaveOutNested() {
	noted := map[string]bool{"": true}
	b.Changes = slices.DeleteFunc(slices.Clone(b.Chosen), func(c *change.Change) bool {
		if c.Implied() || c.NeedsHistory || git.AtDir(c.Path) {
			return true
		}
		top := b.nestedRepo(c.Path)
		if !noted[top] {
			noted[top] = true
			b.note("the changes in %q stay off the branch: it is a repository of its own", top)
		}
		return top != ""
	})
}
