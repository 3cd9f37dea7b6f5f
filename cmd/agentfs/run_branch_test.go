package main

import (
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestThreePullRequests(t *testing.T) {
	testkit.Need(t, "git")
	b := newRunBox(t, map[string]string{"ws/a": "1\n", "ws/b": "1\n", "ws/c": "1\n"})
	b.Sh(b.Workspace, `git init -q; git add -A; git commit -qm start; echo private > salaries.csv
		git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main`)
	agent := func(name, script string) { b.Run("-n", name, "run", "--", "sh", "-ec", script) }
	send := func(name, message string, flags ...string) {
		b.Run(append([]string{"-n", name, "commit", "--branch", name, "-m", message}, flags...)...)
		b.Sh(b.Workspace, "git push -q origin "+name)
	}

	// One leaves its work uncommitted, one commits it, and one commits the owner's file too.
	agent("loose", "echo 2 >> a")
	agent("tidy", "git switch -qc work; echo 2 >> b; git commit -qam tidy")
	agent("greedy", "echo 2 >> c; git add -A; git commit -qm greedy")
	for _, shows := range []string{"status", "status --json", "diff 2>&1", "diff --commits", "commit --dry-run"} {
		if out := b.Sh(b.Workspace, "agentfs -n greedy "+shows); !strings.Contains(out, "salaries.csv") {
			t.Errorf("%s does not name the owner's file:\n%s", shows, out)
		}
	}
	send("loose", "first")
	send("tidy", "first")
	send("greedy", "first", "--squash")

	// A reviewer puts a commit on one branch, and another is merged before the rest have answered.
	b.Sh(b.Dir, `git clone -q remote reviewer; cd reviewer; git switch -q loose; echo r > review; git add .
		git commit -qm reviewer; git push -q; git -C ../ws fetch -q origin loose:loose`)
	agent("tidy", "echo 3 >> b; git commit -qam answer")
	send("tidy", "second")
	merge := func(name string) {
		b.Sh(b.Dir+"/reviewer", "git fetch -q; git switch -q main; git merge -q --no-ff origin/"+name+"; git push -q")
		b.Sh(b.Workspace, "git pull -q --ff-only")
	}
	merge("tidy")
	agent("loose", "echo 3 >> a; git commit -qm answer a")
	agent("greedy", "echo 3 >> c; git add -A; git commit -qm more")
	send("loose", "second")
	send("greedy", "second", "--squash")
	b.ownerSees("git diff --name-only main...loose; git diff --name-only main...greedy", "a review c")
	merge("greedy")
	merge("loose")

	b.ownerSees("cat a b c review", "1 2 3 1 2 3 1 2 3 r")
	b.ownerSees("git status --porcelain; git fsck --no-dangling", "?? salaries.csv")
	b.ownerSees("git -C ../remote log --all --format= --name-only | sort -u", "a b c review")
	b.Run("remove", "tidy")
	b.says(1, []string{"remove", "greedy"}, "holds work in git") // its own commits were squashed
}

func TestAMergedBranchIsNoPendingWork(t *testing.T) {
	testkit.Need(t, "git")
	b := newRunBox(t, map[string]string{"ws/a": "1\n"})
	b.Sh(b.Workspace, "git init -q; git add -A; git commit -qm start")
	agent := func(name, script string) { b.Run("-n", name, "run", "--", "sh", "-ec", script) }
	agent("bookmark", "git branch mark")
	agent("merged", "git switch -qc work; git commit -q --allow-empty -m work")
	b.Run("-n", "merged", "fork", "tagged")
	agent("tagged", "git tag -m 'release notes' v1")
	b.Run("-n", "merged", "commit", "--branch", "pr")

	// Once the owner has dropped the only branch with those commits, they are the overlay's alone again.
	b.Sh(b.Workspace, "agentfs -n merged status; git rev-parse pr > ../tip; git branch -qD pr")
	b.says(1, []string{"remove", "merged"}, "holds work in git")

	b.Sh(b.Workspace, "git merge -q $(cat ../tip)")
	b.ownerSees("agentfs -n merged status | grep -o 'all the commits of.*'", "all the commits of: refs/heads/work")
	b.Run("remove", "merged")
	b.says(1, []string{"remove", "bookmark"}, "holds work in git")
	b.says(1, []string{"remove", "tagged"}, "holds work in git")
}

func TestABranchOfALinkedWorktreeTakesRounds(t *testing.T) {
	b := newWorktreeBox(t)
	b.Sh(b.Workspace, "echo private > salaries.csv")
	b.prints("echo 2 > a; git add -A; git commit -qm agent", "")
	b.ownerSees("agentfs status | grep -c salaries.csv; agentfs diff --commits | grep -c ^+private", "1 1")
	b.Run("commit", "--branch", "pr", "--squash", "-m", "first")
	b.prints("echo 3 > a", "")
	b.Run("commit", "--branch", "pr", "--squash", "-m", "second")
	b.ownerSees("git log --format=%s pr; git ls-tree --name-only pr; git show pr:a", "second first start a 3")
	b.ownerSees("agentfs commit | grep -c salaries.csv", "1")
}

func TestGitInsideHasNoMonitorAndNoAutomaticGC(t *testing.T) {
	testkit.Need(t, "git")
	b := newRunBox(t, map[string]string{"ws/a": "1\n"})
	b.Sh(b.Workspace, "git init -q; git add -A; git commit -qm start; git config core.fsmonitor true")
	b.prints("git status --porcelain 2>&1; git config core.fsmonitor; git config gc.auto", "false\n0")
}
