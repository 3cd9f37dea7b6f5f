package main

import (
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// newWorktreeBox has a linked worktree on the branch topic as its workspace.
func newWorktreeBox(t *testing.T) runBox {
	t.Helper()
	testkit.Need(t, "git")
	b := newRunBox(t, map[string]string{"main/a": "1\n"})
	b.Sh(b.Dir+"/main", "git init -q; git add -A; git commit -qm start; git worktree add -qb topic ../ws")
	return b
}

// ownerSees fails the test unless a script prints this outside the sandbox, on one line.
func (b runBox) ownerSees(script, want string) {
	b.t.Helper()
	if got := b.Sh(b.Workspace, "{ "+script+"; } | xargs"); got != want {
		b.t.Errorf("outside, %s\nprinted %q, want %q", script, got, want)
	}
}

func TestUndoInALinkedWorktreeGoesBackCommitByCommit(t *testing.T) {
	b := newWorktreeBox(t)
	const state = "git log --format=%s; cat a; git status --porcelain"
	steps := []struct{ script, want string }{
		{"", "start 1"},
		{"echo 2 > a; git commit -qam both", "both start 2"},
		{"echo 3 > a", "both start 3 M a"},
		{"git commit -qam history", "history both start 3"},
	}
	for _, step := range steps[1:] {
		b.prints(step.script, "")
		b.Run("commit")
		b.ownerSees(state, step.want)
	}
	b.Run("stop")
	for i := len(steps) - 2; i >= 0; i-- {
		b.Run("undo")
		b.ownerSees(state, steps[i].want)
	}
}

func TestOnlyTheHistoryThatWasSeenLandsInALinkedWorktree(t *testing.T) {
	b := newWorktreeBox(t)
	b.prints("echo 2 > a; git commit -qam seen", "")
	seen := b.Status().Revision
	b.prints("git commit -q --allow-empty -m slipped", "")
	b.says(3, []string{"commit", "--expect", seen}, "gone on working")
	b.ownerSees("git log --format=%s; cat a", "start 1")
	b.Sh(b.Workspace, `agentfs commit --expect $(agentfs diff --json | cut -d'"' -f4)`)
	b.ownerSees("git log --format=%s; cat a", "slipped seen start 2")
}

func TestCommitFlagsReachALinkedWorktreesHistory(t *testing.T) {
	b := newWorktreeBox(t)
	b.prints("echo x > .envrc; git add -A; git commit -qm agent", "")
	b.Run("commit", "--sensitive")
	b.ownerSees("git log --format=%s; git status --porcelain", "agent start")

	b.prints("echo 2 > a; git commit -qam more; echo wip > b", "")
	b.Run("commit", "--branch", "try", "-m", "rest")
	b.ownerSees("git log --format=%s try; git show try:b; cat a", "rest more agent start wip 1")
	b.Run("undo")
	b.ownerSees("git branch --list try; git log --format=%s", "agent start")
}

func TestHeldFilesDoNotReachALinkedWorktreeThroughHistory(t *testing.T) {
	const hidden = "git update-index --add --cacheinfo 100644,$(echo x | git hash-object -w --stdin),.env"
	for name, script := range map[string]string{
		"sensitive":           "echo x > .envrc; git add -A",
		"sensitive, now gone": "echo x > .envrc; git add -A; git commit -qm first; git rm -q .envrc",
		"hidden":              hidden,
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorktreeBox(t)
			b.Sh(b.Workspace, "echo real > .env")
			b.prints(script+"; echo 2 > a; git add a; git commit -qm agent", "")
			b.Run("commit")
			b.ownerSees("git log --format=%s; git ls-files; LC_ALL=C ls -A; cat a .env", "start a .env .git a 2 real")
			b.ownerSees("git log -1 --format=%s agentfs/default/topic", "agent")
		})
	}
}

func TestADiscardOfALinkedWorktreesCommitsAloneCanBeTakenBack(t *testing.T) {
	b := newWorktreeBox(t)
	b.prints("git switch -qc side; echo 2 > a; git commit -qam aside; git switch -q topic", "")
	b.Run("discard")
	b.prints("git branch --list side", "")
	b.Run("restore", "before discard")
	b.prints("git show side:a", "2")
	b.ownerSees("git branch --list side; cat a", "1")
}
