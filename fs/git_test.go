package fs_test

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

// These tests of git need a mount: its renames, links, locks and times. The rest are in overlay/internal/repo.

const (
	repository = "git init -q; echo 1 > a; echo 1 > b; git add .; git commit -qm start"
	// history prints each ref with its commits, where HEAD is, and what git status says.
	history = `git fsck --no-dangling --no-progress 2>&1 | grep -v ^notice || true
		for ref in $(git for-each-ref --format='%(refname:short)'); do echo $ref: $(git log --format=%s $ref); done
		echo on $(git branch --show-current) $(git status --porcelain)`
)

func newRepository(t *testing.T, script string, adjust ...func(*rig)) *rig {
	t.Helper()
	testkit.Need(t, "git")
	return newRig(t, script, adjust...)
}

func oneLine(text string) string { return strings.ReplaceAll(text, "\n", "; ") }

func TestRefreshedIndexGivesWay(t *testing.T) {
	for _, start := range []string{"", "touch $(seq 200); git add .; git update-index --split-index; git rm -qf 7 150; git commit -q --amend -m start"} {
		r := newRepository(t, repository+"\n"+start)
		r.agent("touch -d 2001-01-01 a; git status")
		status, err := r.o.Status(context.Background())
		r.must(err)
		r.want("the status", fmt.Sprint(status.Changes, status.Git), "[] []")
		r.stop()
		r.owner("echo 2 > b; git commit -qam owner")
		r.start()
		r.want("the view's repository", oneLine(r.agent(history)), "main: owner start; on main")
	}
}

func TestRealChangePinsTheView(t *testing.T) {
	r, ctx := newRepository(t, repository), context.Background()
	r.agent("echo 2 > a; git add a")
	r.owner("echo 2 > b; git commit -qm owner b; git branch extra; git pack-refs --all")
	r.restart()
	r.want("the pinned view", oneLine(r.agent(history)), "main: start; on main M a M b")
	status, err := r.o.Status(ctx)
	r.must(err)
	r.want("the status", fmt.Sprintf("%+v", status.Git), "[{Path: Branch:main OwnerMoved:true Staged:true Commits:[] Refs:[] Taken:[] Carried:[] Worktree:false Changes:[] Fault:}]")
	r.agent("git checkout -q b")
	r.wantIn("the conflict", r.conflicts(overlay.CommitOptions{}), "b: it would put the file back")
	_, err = r.o.Discard(ctx, overlay.DiscardOptions{Paths: []string{"b"}})
	r.must(err)
	_, err = r.o.Sync(ctx)
	r.must(err)
	r.want("the view after a sync", oneLine(r.agent(history)), "extra: owner start; main: owner start; on main M a")
}

func TestBranchLeavesTheOwnerAlone(t *testing.T) {
	r := newRepository(t, "mkdir d; echo x > d/x; "+repository+"; echo owner > b")
	r.agent("echo 2 > a; git commit -qm agent a; mv d e; echo w > wip; ln -s a link; echo x > .envrc")
	r.commit(overlay.CommitOptions{Branch: "try", Message: "-rest"})
	r.want("the repository", oneLine(r.owner(history)), "main: start; try: -rest agent start; on main M b")
	r.want("the branch", oneLine(r.owner("git diff --name-status main try")), "M\ta; R100\td/x\te/x; A\tlink; A\twip")
	for _, name := range []string{"main", "try/x", "-x", "a..b"} {
		if _, err := r.o.Commit(context.Background(), overlay.CommitOptions{Branch: name}); err == nil {
			t.Fatalf("made the branch %q", name)
		}
	}
}

func TestNothingIsTakenOutOfARepository(t *testing.T) {
	for _, test := range []struct{ start, agent string }{
		{"", "git clone -q . copy"},
		{"git gc -q", "git clone -q . copy; git branch gone; git branch -qD gone"},
		{"", "cp -al .git backup"},
		{"", "mv .git/index .git/index.old; git reset -q"},
		{"git gc -q", "mv .git/objects/pack packs"},
		{"", "mv .git/refs/heads/main ref"},
		{"", "mv .git/HEAD head; rm -rf .git"},
	} {
		t.Run(test.agent, func(t *testing.T) {
			r := newRepository(t, repository+"\n"+test.start)
			const files = "find .git -type f ! -name '*.old' | sort; git ls-files"
			before := r.owner(files)
			r.agent(test.agent)
			r.commit(overlay.CommitOptions{})
			r.restart()
			r.commit(overlay.CommitOptions{Sensitive: true, Ignored: true, Prefer: "overlay"})
			r.want("the repository's files", r.owner(files), before)
			if strings.Contains(test.agent, "copy") {
				r.want("the clone", r.owner("cd copy; git fsck --no-progress; git log --format=%s"), "start")
				r.want("the view's repository", oneLine(r.agent(history)), "main: start; on main ?? copy/")
			}
		})
	}
}

func TestANestedRepositoryGoesOnlyWhenAsked(t *testing.T) {
	for _, script := range []string{"rm -rf n", "mv n/.git n/old"} {
		r := newRepository(t, "mkdir n; cd n; "+repository)
		before := testkit.Tree(t, r.ws+"/n/.git")
		r.agent(script)
		r.commit(overlay.CommitOptions{})
		testkit.SameTree(t, "the repository", testkit.Tree(t, r.ws+"/n/.git"), before)
		r.commit(overlay.CommitOptions{Sensitive: true})
		r.want("the repositories, when asked", r.owner("find . -name .git"), "")
	}
}

func TestTheAgentsWorktreeOutlivesACommit(t *testing.T) {
	r := newRepository(t, "echo /w > .gitignore; "+repository)
	r.agent("git worktree add -q w; cd w; echo 2 > a; git commit -qam agent; echo 3 > a; git add a")
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner(history)), "main: start; w: agent start; on main")
	r.want("what is staged in the worktree", r.agent("cd w; git cat-file blob :a"), "3")
}

func TestTakingBackTheOwnersCommitConflicts(t *testing.T) {
	const pointer = `git config filter.big.clean 'printf "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 2\n" $(sha256sum | cut -c-64)'
		echo 'a filter=big' > .gitattributes; git add --renormalize .; git add .; git commit -qm big`
	for _, test := range []struct{ name, start, in, owner, agent string }{
		{"rename", "", ".", "git mv a c", "mv c a"},
		{"mode", "", ".", "chmod +x a", "chmod -x a"},
		{"line ends", `git config core.autocrlf true; printf '1\r\n' > a`, ".", `printf '22\r\n' > a`, "cat a; git checkout -q a"},
		{"large file", pointer, ".", "echo 2 > a; git add a", "cat a; echo 1 > a"},
		{"nested", "mkdir n; cd n; " + repository, "n", "echo 22 > a", "cat a; git checkout -q a"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r, cd := newRepository(t, repository+"\n"+test.start), "cd "+test.in+"; "
			r.agent(cd + "git branch pins")
			r.owner(cd + test.owner + "; git commit -qam owner")
			r.restart()
			r.agent(cd + test.agent)
			r.wantIn("the conflict", r.conflicts(overlay.CommitOptions{}), "a: it would put the file back")
			_, err := r.o.Sync(context.Background())
			r.must(err)
			testkit.SameTree(t, "the changes after a sync", r.changes(), map[string]string{})
		})
	}
}

func TestAnotherWorktreeKeepsItsIndex(t *testing.T) {
	r := newRepository(t, "echo /w > .gitignore; "+repository+"; git worktree add -q w; cd w; echo owner > b; git add b")
	r.agent("export GIT_DIR=$PWD/.git/worktrees/w; cd w; git reset -q; git switch -q --detach")
	r.commit(overlay.CommitOptions{Sensitive: true})
	r.want("the worktree", oneLine(r.owner("cd w; git branch --show-current; git show :b")), "w; owner")
}

func TestCommitWaitsForARefThatIsBeingMoved(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("echo 2 > a; git commit -qam agent; git rev-parse HEAD > .git/refs/heads/late.lock")
	timer := time.AfterFunc(100*time.Millisecond, func() {
		if err := unix.Rename(r.path(".git/refs/heads/late.lock"), r.path(".git/refs/heads/late")); err != nil {
			t.Error(err)
		}
	})
	defer timer.Stop()
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner(history)), "late: agent start; main: agent start; on main")

	r.agent("git branch last; : > .git/refs/heads/stale.lock")
	r.wantIn("the notes, despite a stale lock", fmt.Sprint(r.commit(overlay.CommitOptions{}).Notes), "last")
}

func TestADiscardedChangeDoesNotArriveThroughHistory(t *testing.T) {
	const (
		both  = "echo 2 | tee a b; git commit -qam agent"
		aside = "agentfs/default/main: agent start; main: start; on main M b"
	)
	for _, test := range []struct{ name, before, after, want string }{
		{"committed", both, "", aside},
		{"deletion", "git rm -q a; echo 2 > b; git commit -qam agent", "", aside},
		{"mode", "chmod +x a; echo 2 > b; git commit -qam agent", "", aside},
		{"changed since", both, "echo 3 > a", "agentfs/default/main: agent start; main: start; on main M a M b"},
		{"only staged", "echo 2 > b; git commit -qam agent; echo 2 > a; git add a", "", "main: agent start; on main"},
		{"never in git", "echo 2 > b; git commit -qam agent; echo 2 > a", "", "main: agent start; on main"},
		{"taken back by the agent", both, "git commit -qam back", "main: back agent start; on main"},
		{"made again", both, "echo 2 > a", "main: agent start; on main"},
		{"staged then, committed since", "echo 2 | tee a b; git add .", "git commit -qm agent", aside},
		{"packed since", both, "git gc -q", aside},
		{"done anew", "git commit -qm agent --allow-empty; echo 2 > a", "echo 3 > a; git commit -qam anew; echo 4 >> a", "main: anew agent start; on main M a"},
		{"staged anew", "git commit -qm agent --allow-empty; echo 2 > a", "echo 3 > a; git add a; echo 4 >> a", "main: agent start; on main MM a"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRepository(t, repository)
			r.agent(test.before)
			_, err := r.o.Discard(t.Context(), overlay.DiscardOptions{Paths: []string{"a"}})
			r.must(err)
			r.restart()
			r.agent(test.after)
			notes := fmt.Sprint(r.commit(overlay.CommitOptions{}).Notes)
			r.want("the repository", oneLine(r.owner(history)), test.want)
			if test.want == aside {
				r.wantIn("the notes", notes, `the discarded change to "a"`)
			}
			r.agent("echo 4 > a; git commit -qam later; echo 5 > a")
			r.wantIn("the next commit", fmt.Sprint(r.commit(overlay.CommitOptions{}).Notes), "git follows the agent's: main")
		})
	}
}

func TestUndoMovesARepositoryBackWithTheOwnersCommits(t *testing.T) {
	r := newRepository(t, "mkdir old; cd old; "+repository)
	r.agent("mv old new")
	r.commit(overlay.CommitOptions{Sensitive: true})
	r.owner("cd new; echo 2 > a; git commit -qam owner; git branch mine")
	r.undo()
	const want = "main: owner start; mine: owner start; on main"
	r.want("the repository", oneLine(r.owner("test ! -e new; cd old;"+history)), want)
	r.want("the view's", oneLine(r.agent("cd new;"+history)), want)
}

func TestTheAgentDoesNotConcludeTheOwnersMerge(t *testing.T) {
	r := newRepository(t, repository+"; git switch -qc feature; echo f > f; git add f; git commit -qm feature; git switch -q main")
	r.agent("git branch x; git merge -q --no-ff --no-commit feature; git merge --abort")
	r.owner("git merge -q --no-ff --no-commit feature")
	r.restart()
	r.agent("echo 2 > a; git commit -qam agent")
	r.owner("git merge --abort")
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner(history)), "feature: feature start; main: agent start; x: start; on main")
	r.owner("git merge -q --no-ff --no-commit feature")
	r.restart()
	r.agent("test -e .git/MERGE_HEAD")
}

// plenty returns a script that commits a new object to each folder of loose ones that either side has.
func (r *rig) plenty() string {
	folders := strings.Fields(r.agent("ls .git/objects") + " " + r.owner("ls .git/objects"))
	script := ""
	for i := range 10_000 {
		text := strconv.Itoa(i)
		sum := sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text))
		if at := slices.Index(folders, hex.EncodeToString(sum[:1])); at >= 0 {
			script, folders[at] = script+fmt.Sprintf("printf %d > %[1]d; ", i), ""
		}
	}
	return script + "git add .; git commit -qm plenty"
}

func TestTheViewNeverFollowsRefsWithoutTheirObjects(t *testing.T) {
	for _, test := range []struct{ agent, want string }{
		{"git repack -qad", "start"},
		{"echo x | git hash-object -w --stdin", "start"},
		{"git worktree add -q inner; cd inner; echo 2 > a; git commit -qam inner", "plenty"},
	} {
		r := newRepository(t, repository)
		r.agent(test.agent)
		if test.want == "plenty" {
			r.commit(overlay.CommitOptions{}) // the worktree's objects stay in the overlay
		}
		r.owner(r.plenty())
		r.restart()
		r.want(test.agent, r.agent("git rev-list --objects --quiet --all; git log -1 --format=%s"), test.want)
	}
}

func TestHistoryThatTheOwnerHasMakesNoSideBranch(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("git commit -qm agent --allow-empty")
	r.owner("git pull -q " + r.mnt + "; git commit -qm owner --allow-empty")
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner(history)), "main: owner agent start; on main")
}

func TestANewRepositoryLandsWithAllItsHistory(t *testing.T) {
	const large = ".git/lfs/objects/00/00/0000"
	r := newRepository(t, "mkdir origin; cd origin; "+repository+"; git commit -qm two --allow-empty")
	r.agent(`git clone -q --depth 1 file://$PWD/origin new; cd new; for i in 2 3; do echo $i > a; git stash -q; done
		git update-index --split-index; mkdir -p $(dirname ` + large + `); echo large > ` + large + `; git rev-parse HEAD > .git/MERGE_HEAD`)
	for range 2 {
		r.commit(overlay.CommitOptions{})
		r.want("the repository", oneLine(r.owner("cd new; git log --format=%s; git stash list | wc -l; git ls-files; cat "+large)), "two; 2; a; b; large")
		r.agent("test -e new/.git/MERGE_HEAD")
	}
}

func TestHistoryThatFillsTheDiskLeavesNothingBehind(t *testing.T) {
	if !private(t) {
		return
	}
	for _, files := range []int{1, 120} {
		r := newRepository(t, "", func(r *rig) {
			r.tmpfs(r.ws, "size=1m")
			testkit.Sh(t, r.ws, repository)
		})
		r.agent(fmt.Sprintf("head -c 1500000 /dev/urandom | split -b %d; git add .; git commit -qm big", 1500000/files))
		const listing = "find . -type f | sort"
		before := r.owner(listing)
		for _, branch := range []string{"", "pr"} {
			r.onPurpose(func() {
				_, err := r.o.Commit(t.Context(), overlay.CommitOptions{Branch: branch})
				hinted, ok := errors.AsType[*problem.Error](err)
				if !ok || !errors.Is(err, unix.ENOSPC) {
					t.Fatalf("the commit gave %v", err)
				}
				r.wantIn("the hint", hinted.Hint(), "free some space")
			})
			r.want("the files", r.owner(listing), before)
		}
	}
}

func TestARenamedFolderTakesOnlyCommittedFilesToABranch(t *testing.T) {
	r := newRepository(t, "mkdir d; echo x > d/x; echo y > d/y; "+repository+"; echo private > d/salaries; echo o > d/y")
	r.agent("mv d e; echo 2 > e/x; git add -A; git commit -qm agent")
	status, err := r.o.Status(t.Context())
	r.must(err)
	r.want("what is carried", fmt.Sprint(status.Git[0].Carried),
		"[{e/salaries owner an untracked file} {e/y owner an uncommitted edit}]")
	r.commit(overlay.CommitOptions{Branch: "pr", Squash: true})
	r.want("the branch", oneLine(r.owner("git grep '' pr")), "pr:a:1; pr:b:1; pr:e/x:2; pr:e/y:y")
}
