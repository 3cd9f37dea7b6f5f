package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/frozen"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// defaultBudget has room for a large node_modules or virtualenv, and is copied in some seconds.
const defaultBudget = 2 << 30

// A move takes the snapshots that an overlay is to stand on next. The agent goes on meanwhile.
type move struct {
	*Overlay
	ctx      context.Context
	gitDir   *Overlay // nil unless the workspace is a linked worktree
	progress func(done, total int)
	// head is the commit to stand on. Unless the record is clean, the owner's work tree is on it.
	head   git.Head
	record freezing
	// rebases asks for a snapshot that has the commit's tracked files, whatever else it has.
	rebases bool
	// staysLive takes no more than that.
	staysLive bool
	// refresh are paths at which even a clean snapshot has the workspace's files.
	refresh []string
	// landed are paths at which the agent's work has landed. Where the commit lacks that, they are refreshed too.
	landed []string

	// snapshot is nil if the overlay stays live.
	snapshot, gitSnapshot *frozen.Snapshot
	// checkedOut has the files of the checkout, if there is one.
	checkout   *repo.Checkout
	checkedOut *frozen.Snapshot
	notes      []string
	writers    []io.Closer
}

// close ends the move, once the journal names its snapshots.
func (m *move) close() {
	for _, writer := range m.writers {
		writer.Close()
	}
	if m.checkout != nil {
		m.checkout.Close()
	}
}

// freezeRules says what a snapshot of the workspace takes.
func (o *Overlay) freezeRules(v *view.View) frozen.Rules {
	limits := o.limits.Load()
	live := (*policy.Ignore)(nil).With("", []byte(strings.Join(limits.Live, "\n")))
	copied := (*policy.Ignore)(nil).With("", []byte(strings.Join(limits.Copy, "\n")))
	budget, rootIsGit := cmp.Or(limits.Budget, defaultBudget), change.IsGitDir(v, host.Top, false)
	var ignorer *change.Ignorer
	ignores := func(path string, dir bool) bool {
		if ignorer == nil {
			ignorer = change.NewIgnorer(v, o.repos.Indexes)
		}
		ignored, under := ignorer.Match(path, dir)
		return ignored && (under == "" || under == path)
	}
	// isBudgeted reports whether a path is the top of something ignored, which the config does not have copied.
	isBudgeted := func(path string, dir bool) bool {
		for above := host.Parent(path); above != host.Top; above = host.Parent(above) {
			if copied.Match(above, true) {
				return false
			}
		}
		return !copied.Match(path, dir) && ignores(path, dir)
	}
	// A data set is often ignored as data/* or *.parquet, so that no one path is large. Folders that are ignored by
	// name, such as node_modules and target, have a budget each.
	pooled := func(path string, dir bool) bool {
		const anyName = "\x01"
		return isBudgeted(path, dir) && (!dir || ignores(host.Join(host.Parent(path), anyName), false))
	}
	choose := func(path string, st host.Stat) frozen.Choice {
		choice, isGits := repo.Freezes(path, st, rootIsGit)
		switch {
		case path == host.Top:
			return choice
		case v.HidesOrigin(path, st.Type()):
			return frozen.Live
		case isGits:
			return choice
		case live.Match(path, st.IsDir()):
			return frozen.Live
		case (st.IsDir() || st.Size > budget) && isBudgeted(path, st.IsDir()):
			return frozen.CopyIfSmall
		case st.IsRegular() && builtIn.Secret(path) && v.Tracked(path):
			return frozen.CopyTracked
		}
		return frozen.Copy
	}
	return frozen.Rules{Choose: choose, Budget: budget, Pooled: pooled}
}

// builtIn knows the names of secrets, whatever is revealed.
var builtIn = policy.New()

// take makes the snapshots.
func (m *move) take() (err error) {
	if m.record.Clean || m.rebases {
		if m.checkout, err = m.repos.BeginCheckout(m.head); err != nil {
			return err
		}
	}
	m.record.Time = time.Now()
	m.record.setHead(m.head)
	v := m.liveWorkspace()
	rules, err := m.rules(v)
	if err != nil {
		return err
	}
	draft, present, err := m.takeRoot(m.Overlay, rules)
	if err != nil {
		return err
	}
	if !m.staysLive {
		m.snapshot = present
		m.noteLive(draft.TooLarge, rules.Budget)
	}
	if m.checkout != nil {
		if m.checkedOut, err = m.checkOut(draft, present, v); err != nil {
			return err
		}
	}
	if m.record.Clean {
		if m.snapshot, err = m.keepLanded(draft, v); err != nil {
			return err
		}
	}
	if m.gitDir == nil || m.staysLive {
		return nil
	}
	return m.takeGitDir()
}

// rules narrows the overlay's to what this move needs.
func (m *move) rules(v *view.View) (frozen.Rules, error) {
	rules := m.freezeRules(v)
	rules.Progress = m.progress
	choose := rules.Choose
	switch {
	case m.staysLive:
		differing, err := m.checkout.Differing()
		above := map[string]bool{host.Top: true}
		for _, path := range differing {
			for dir := host.Parent(path); !above[dir]; dir = host.Parent(dir) {
				above[dir] = true
			}
		}
		rules.Choose = func(path string, st host.Stat) frozen.Choice {
			if above[path] && st.IsDir() && (path == host.Top || !v.HidesOrigin(path, st.Type())) {
				return frozen.Copy
			}
			if above[path] && !st.IsDir() {
				return frozen.Omit
			}
			return frozen.Live
		}
		return rules, err
	case m.record.Clean:
		rules.Choose = m.withoutOwnersWork(v, choose)
	}
	return rules, nil
}

// withoutOwnersWork leaves out what is neither the checkout's, nor git's, nor ignored.
func (m *move) withoutOwnersWork(v *view.View, choose chooser) chooser {
	ignorer, refreshed := change.NewIgnorer(v, m.repos.Indexes), change.PathSet(slices.Concat(m.refresh, m.landed))
	return func(path string, st host.Stat) frozen.Choice {
		choice := choose(path, st)
		if m.checkout.Holds(path, st.IsDir()) || git.AtDir(path) || refreshed[path] {
			return choice
		}
		if ignored, under := ignorer.Match(path, st.IsDir()); ignored {
			if under == "" || under == path {
				m.checkout.KeepIgnored(path, st.IsDir())
			}
			return choice
		}
		if !st.IsDir() || choice != frozen.Copy {
			return frozen.Omit
		}
		if nested, _ := v.Host.Stat(host.Join(path, git.DotGit)); nested.Exists() {
			return frozen.Omit
		}
		// A virtualenv is ignored by a file inside it, and a new package has its node_modules.
		return frozen.CopyIfFilled
	}
}

type chooser = func(path string, st host.Stat) frozen.Choice

// takeRoot takes one root's snapshot, and returns a draft to go on from it.
func (m *move) takeRoot(root *Overlay, rules frozen.Rules) (*frozen.Draft, *frozen.Snapshot, error) {
	writer, err := root.liveWorkspace().Snapshots.Write(m.ctx)
	if err != nil {
		return nil, nil, err
	}
	m.writers = append(m.writers, writer)
	draft, err := writer.Take(m.ctx, rules)
	if err != nil {
		return nil, nil, explainSnapshot(err)
	}
	for _, path := range draft.Torn {
		const note = "%q was written to all the while that it was copied, so the agent's copy may mix two versions"
		m.notes = append(m.notes, fmt.Sprintf(note, path))
	}
	present, err := draft.Save()
	if _, isFrozen := root.freezing(); err != nil || !isFrozen {
		return draft, present, explainSnapshot(err)
	}
	err = root.lookShown(m.ctx, func(set *change.Set) error {
		_ = repo.KeepPruned(set, draft, present) // what a damaged snapshot has lost, no sync can keep
		return keepRebuilt(set, change.NewIgnorer(set.Overlay, root.repos.Indexes), draft)
	})
	if err == nil {
		present, err = draft.Save()
	}
	return draft, present, explainSnapshot(err)
}

// keepRebuilt leaves the next snapshot as the last was below each ignored folder that the agent has made, as `npm ci`
// makes a package. The owner's files would show among the agent's, and a mix of two installs is neither's.
func keepRebuilt(set *change.Set, ignorer *change.Ignorer, next *frozen.Draft) (err error) {
	old, kept := set.Overlay.Frozen(), change.PathSet(nil)
	for _, path := range set.View.Paths() {
		file := set.View[path]
		if isMade := file.IsDir() && (file.From == "" || file.Is(merge.Made)); !isMade {
			continue
		}
		parent, name := host.Split(path)
		kept[path], _ = ignorer.Match(path, true)
		if !kept[path] || kept[parent] {
			continue
		}
		dir, absent := set.Overlay.Find(parent)
		slot := dir.Slot(name)
		if absent != nil || slot == "" || old.IsLive(slot) {
			continue
		}
		err = errors.Join(err, next.Remove(slot))
		_ = next.Borrow(slot, old, slot) // as for pruned objects
	}
	return err
}

// noteLive names each path that stays live for its size, the first time that it does.
func (m *move) noteLive(tooLarge []string, budget int64) {
	for _, path := range slices.Sorted(slices.Values(tooLarge)) {
		if !slices.Contains(m.record.Live, strings.ToValidUTF8(path, "\uFFFD")) {
			m.notes = append(m.notes, fmt.Sprintf("%q is ignored by git and larger than %d MiB, so it is not copied: "+
				"the agent sees it live. `copy` under [freeze] in your config freezes it too", path, budget>>20))
		}
	}
	m.record.Live = tooLarge
}

func (m *move) checkOut(draft *frozen.Draft, present *frozen.Snapshot, workspace *view.View) (*frozen.Snapshot, error) {
	v := *workspace
	v.Host = present
	err := m.checkout.PutFiles(draft, &v)
	if err == nil && m.record.Clean {
		err = m.checkout.FindExposed(draft, v)
	}
	if err == nil && m.record.Clean {
		err = errors.Join(m.checkout.PutGit(m.repos, draft, &v, present), draft.Refresh(m.refresh))
	}
	if err != nil {
		return nil, explainSnapshot(err)
	}
	m.notes = append(m.notes, m.checkout.Notes...)
	checkedOut, err := draft.Save()
	return checkedOut, explainSnapshot(err)
}

// keepLanded returns the checkout, with the agent's work that the owner has yet to commit to git.
func (m *move) keepLanded(draft *frozen.Draft, workspace *view.View) (*frozen.Snapshot, error) {
	if len(m.landed) == 0 {
		return m.checkedOut, nil
	}
	shown, next := *workspace, *workspace
	m.tree.Look(func(v *view.View) { shown.Host = v.Frozen() })
	next.Host = m.checkedOut
	inGit := func(path string) bool {
		old, oldErr := shown.Find(path)
		now, nowErr := next.Find(path)
		if oldErr != nil || nowErr != nil {
			return oldErr != nil && nowErr != nil
		}
		return old.Host.Mode == now.Host.Mode && (old.IsDir() || change.SameContent(&shown, &old, &next, &now))
	}
	if err := draft.Refresh(slices.DeleteFunc(m.landed, inGit)); err != nil {
		return nil, explainSnapshot(err)
	}
	snapshot, err := draft.Save()
	return snapshot, explainSnapshot(err)
}

func (m *move) takeGitDir() error {
	v := m.gitDir.liveWorkspace()
	draft, present, err := m.takeRoot(m.gitDir, m.gitDir.freezeRules(v))
	if err == nil && m.record.Clean {
		if err = m.checkout.PutGit(m.gitDir.repos, draft, v, present); err == nil {
			present, err = draft.Save()
		}
	}
	m.gitSnapshot = present
	return err
}

// liveWorkspace returns the workspace as it is now, less what policy hides.
func (o *Overlay) liveWorkspace() *view.View { return o.workspaceView().Thawed() }

func explainSnapshot(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("cannot take a snapshot of the workspace: %w", err)
}
