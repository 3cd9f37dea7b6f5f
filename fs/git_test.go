package fs_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"golang.org/x/sys/unix"
)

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

func TestHistoryLands(t *testing.T) {
	const work = "echo 2 > a; git commit -qam agent"
	for _, test := range []struct{ name, start, agent, owner, want string }{
		{"fast-forward", "", work + "; echo 2 > b; git add b", "", "main: agent start; on main M b"},
		{"one tiny file staged", "", "echo 2 > a; git add a", "", "main: start; on main M a"},
		{"packed refs", "git gc -q", work + "; git gc -q --prune=now", "", "main: agent start; on main"},
		{"new branch and tags", "", "git switch -qc work; " + work + "; git tag v1; git tag -am x v2", "", "main: start; work: agent start; v1: agent start; v2: agent start; on work"},
		{"deleted refs stay", "git branch old; git tag v0", "git branch -qD old; git tag -d v0", "", "main: start; old: start; v0: start; on main"},
		{"moved tag", "git tag v0", work + "; git tag -f v0", "", "main: agent start; agentfs/default/v0: agent start; v0: start; on main"},
		{"rewritten", "", "echo 2 > a; git commit -qam agent --amend", "", "agentfs/default/main: agent; main: start; on main M a"},
		{"owner committed", "", work, "echo 2 > b; git commit -qam owner", "agentfs/default/main: agent start; main: owner start; on main M a"},
		{"owner staged", "", work, "echo 2 > b; git add b", "agentfs/default/main: agent start; main: start; on main M a M b"},
		{"owner only looked", "", work, "touch b; git status", "main: agent start; on main"},
		{"detached", "", "git switch -q --detach; " + work, "git commit -qm owner --allow-empty", "agentfs/default/HEAD: agent start; main: owner start; on main M a"},
		{"held in history", "", "echo x > .envrc; git add .; git commit -qm in; git rm -q .envrc; git commit -qm out", "", "agentfs/default/main: out in start; main: start; on main"},
		{"hidden file deleted", "echo k > x.key; git add .; git commit -qm key", work, "", "agentfs/default/main: agent key start; main: key start; on main M a"},
		{"branch in another worktree", "git worktree add -q ../other -b other", work + "; git update-ref refs/heads/other HEAD", "", "agentfs/default/other: agent start; main: agent start; other: start; on main"},
		{"split index", "git update-index --split-index", work, "", "main: agent start; on main"},
		{"split index, and the owner looked", "git update-index --split-index", work, "touch b; git status", "main: agent start; on main"},
		{"intent to add", "", work + "; echo n > n; git add -N n", "", "main: agent start; on main ?? n"},
		{"side branch's name taken", "git branch agentfs", "git commit -qm agent --amend", "", "agentfs: start; agentfs-default-main: agent; main: start; on main"},
		{"owner's index locked", "", work, "touch .git/index.lock", "agentfs/default/main: agent start; main: start; on main M a"},
		{"owner merging", "git branch x; git commit -qm two --allow-empty", work, "git rev-parse x > .git/MERGE_HEAD", "agentfs/default/main: agent two start; main: two start; x: start; on main M a"},
		{"index deleted", "", work + "; rm .git/index", "", "agentfs/default/main: agent start; main: start; on main M a"},
		{"index version 4", "git update-index --index-version 4", work, "", "main: agent start; on main"},
		{"notes", "", "git notes add -m note", "", "agentfs/default/notes/commits: Notes added by 'git notes add'; main: start; on main"},
		{"shared index expired", "git config splitIndex.sharedIndexExpire now; git config core.splitIndex true; git update-index --split-index", "git branch x",
			"touch m n; git add m n; git commit -qm owner", "main: owner start; x: start; on main"},
		{"made anew", "", "rm -rf .git; git init -q; git add .; git commit -qm anew", "", "agentfs/default/main: anew; main: start; on main"},
		{"deleted", "", "rm -rf .git; echo 2 > a", "", "main: start; on main M a"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRepository(t, repository+"\n"+test.start, withPolicy(`blacklist = ["*.key"]`))
			r.agent(test.agent)
			r.owner(test.owner)
			before := r.owner(history)
			forecast, err := r.o.Commit(context.Background(), overlay.CommitOptions{DryRun: true})
			r.must(err)
			if strings.Contains(test.start, "--split-index") {
				r.untouched = testkit.ExactTree(t, r.ws) // git touches a shared index whenever it reads one
			}
			r.want("the notes", fmt.Sprint(r.commit(overlay.CommitOptions{}).Notes), fmt.Sprint(forecast.Notes))
			r.want("the repository", oneLine(r.owner(history)), test.want)
			if test.name != "deleted refs stay" {
				r.undo()
				r.want("the repository after undo", r.owner(history), before)
				r.commit(overlay.CommitOptions{})
				r.want("the repository, committed again", oneLine(r.owner(history)), test.want)
			}
		})
	}
}

func TestFirstCommitLands(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		r := newRepository(t, "git init -q --object-format="+format)
		r.agent("echo 1 > a; git add a; git commit -qm first")
		if _, err := r.o.Commit(context.Background(), overlay.CommitOptions{Branch: "main"}); !errors.Is(err, overlay.ErrUsage) {
			t.Fatalf("making the branch that the owner is on gave %v", err)
		}
		r.commit(overlay.CommitOptions{})
		r.want("the repository", oneLine(r.owner(history)), "main: first; on main")
	}
}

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
	r.want("the status", fmt.Sprintf("%+v", status.Git), "[{Path: Branch:main OwnerMoved:true Staged:true Commits:[] Refs:[]}]")
	r.agent("git checkout -q b")
	r.wantIn("the conflict", r.conflicts(overlay.CommitOptions{}), "b: it would put the file back")
	_, err = r.o.Discard(ctx, overlay.DiscardOptions{Paths: []string{"b"}})
	r.must(err)
	_, err = r.o.Sync(ctx)
	r.must(err)
	r.want("the view after a sync", oneLine(r.agent(history)), "extra: owner start; main: owner start; on main M a")
}

func TestSwitchedBranchConflicts(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("echo 2 > a")
	r.owner("git switch -qc other")
	r.wantIn("the conflict", r.conflicts(overlay.CommitOptions{}), "a: the owner has switched from main to other")
	_, err := r.o.Sync(context.Background())
	r.must(err)
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner(history)), "main: start; other: start; on other M a")
}

func TestSomePathsLandFilesOnly(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("echo 2 > a; git commit -qam agent")
	r.commit(overlay.CommitOptions{Paths: []string{"a"}})
	r.want("the repository", oneLine(r.owner(history)), "main: start; on main M a")
	r.commit(overlay.CommitOptions{})
	r.want("the repository after a full commit", oneLine(r.owner(history)), "main: agent start; on main")
}

func TestSubmodulesAndNestedRepositories(t *testing.T) {
	r := newRepository(t, "mkdir ../lib nested; (cd ../lib; "+repository+"); (cd nested; "+repository+"); echo nested > .gitignore; "+
		repository+"; git -c protocol.file.allow=always submodule -q add ../lib mod; git commit -qm sub; : > .gitignore; echo nested > .git/info/exclude; git commit -qam plain")
	r.agent("for d in mod nested; do (cd $d; echo 2 > a; git commit -qam agent); done; git commit -qam bump")
	status, err := r.o.Status(context.Background())
	r.must(err)
	r.want("the repositories in the status", fmt.Sprint(len(status.Git)), "3")
	result := r.commit(overlay.CommitOptions{Branch: "try"})
	r.wantIn("the notes of a branch", fmt.Sprint(result.Notes), `"mod" stay off the branch`)
	r.wantIn("the submodule on the branch", r.owner("git ls-tree try mod"), "160000 commit")
	r.undo()
	r.commit(overlay.CommitOptions{Ignored: true})
	r.want("the repository", oneLine(r.owner(history)), "main: bump plain sub start; on main")
	r.want("the nested one", oneLine(r.owner("cd nested\n"+history)), "main: agent start; on main")
	r.want("the submodule", r.owner("cd mod; git log --format=%s | paste -sd' '; git status --porcelain"), "agent start")
}

func TestLargeFilesLandWithTheirPointers(t *testing.T) {
	r := newRepository(t, repository)
	r.agent(`id=$(echo large | sha256sum | cut -c-64); dir=.git/lfs/objects/${id:0:2}/${id:2:2}; mkdir -p $dir; echo large > $dir/$id; echo forged > $dir/${id:0:63}x
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 6\n' $id > big; git add big; git commit -qm big`)
	r.commit(overlay.CommitOptions{})
	r.want("the large files", r.owner("cat .git/lfs/objects/*/*/*; git status --porcelain"), "large")
}

func TestAForgedOrMissingObjectDoesNotLand(t *testing.T) {
	for _, script := range []string{
		"git commit -qam agent; cp -f $(at $(echo evil | git hash-object -w --stdin)) $(at $(git rev-parse HEAD:a))",
		"git add a; rm -f $(at $(git rev-parse :a))",
	} {
		r := newRepository(t, repository)
		r.agent("at() { echo .git/objects/${1:0:2}/${1:2}; }; echo 2 > a; " + script)
		if _, err := r.o.Commit(context.Background(), overlay.CommitOptions{}); err == nil {
			t.Fatal("the commit succeeded")
		}
		r.untouched = testkit.ExactTree(t, r.ws) // git may leave a temporary pack behind
		r.want("the repository", oneLine(r.owner(history)), "main: start; on main")
	}
}

func TestHostGitRunsNothingOfTheAgents(t *testing.T) {
	r := newRepository(t, repository)
	ran := r.ws + "/../ran"
	r.agent(fmt.Sprintf(`echo 2 > a; git commit -qam agent; printf '#!/bin/sh\ntouch %[1]s\n' > .git/hooks/reference-transaction
		chmod +x .git/hooks/*; git config core.fsmonitor 'touch %[1]s; false'`, ran))
	r.changes()
	r.commit(overlay.CommitOptions{Sensitive: true})
	r.want("what ran", r.owner("ls .."), "mnt\nstate\nws")
	r.wantIn("what the owner's own git runs", r.owner("git branch x; ls .."), "ran")
}

func TestBranchLeavesTheOwnerAlone(t *testing.T) {
	r := newRepository(t, "mkdir d; echo x > d/x; "+repository+"; echo owner > b")
	r.agent("echo 2 > a; git commit -qm agent a; mv d e; echo w > wip; ln -s a link; echo x > .envrc")
	r.commit(overlay.CommitOptions{Branch: "try", Message: "-rest"})
	r.want("the repository", oneLine(r.owner(history)), "main: start; try: -rest agent start; on main M b")
	r.want("the branch", oneLine(r.owner("git diff --name-status main try")), "M\ta; R100\td/x\te/x; A\tlink; A\twip")
	for _, name := range []string{"try", "-x", "a..b"} {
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

func TestANewRepositoryLandsWhole(t *testing.T) {
	r := newRepository(t, "")
	r.agent(repository)
	for path := range r.changes() {
		if strings.HasPrefix(path, ".git/objects") {
			t.Fatalf("the status lists %s", path)
		}
	}
	r.commit(overlay.CommitOptions{Paths: []string{"a", "b", ".git/HEAD"}})
	r.want("the repository", oneLine(r.owner(history)), "main: start; on main")
}

func TestTwoNewRepositoriesAreNotMixed(t *testing.T) {
	r := newRepository(t, "")
	r.agent(repository + "; git commit -q --amend -m agent")
	r.owner(repository)
	r.commit(overlay.CommitOptions{Sensitive: true, Prefer: "overlay"})
	r.want("the owner's repository", oneLine(r.owner(history)), "main: start; on main")
	r.want("the agent's", oneLine(r.agent(history)), "main: agent; on main")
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

func TestAnUnfinishedRebaseStaysInTheOverlay(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("git switch -qc work; echo 2 > a; git commit -qam work; git switch -q main; echo 3 > a; git commit -qam agent; ! git rebase work")
	result := r.commit(overlay.CommitOptions{Sensitive: true})
	r.wantIn("the notes", fmt.Sprint(result.Notes), "in the middle of a rebase")
	r.want("whether it, and one with nothing to land, can be undone", fmt.Sprint(result.Undoable, r.commit(overlay.CommitOptions{}).Undoable), "true false")
	r.want("the repository", oneLine(r.owner(history)), "main: start; on main M a")
	r.agent("echo 23 > a; git add a; GIT_EDITOR=true git rebase --continue")
	r.commit(overlay.CommitOptions{})
	r.want("the repository at last", oneLine(r.owner(history)), "main: agent work start; work: work start; on main")
}

func TestEveryStashArrives(t *testing.T) {
	r := newRepository(t, repository+"; echo owner > a; git stash -q")
	r.agent("for n in 2 3; do echo $n > a; git stash -q; done")
	r.commit(overlay.CommitOptions{})
	r.want("the stashes", oneLine(r.owner("git show stash:a $(git branch --list 'agentfs/*' --format='%(refname):a')")), "owner; 3; 2")
}

func TestTheAdviceForASideBranchWorks(t *testing.T) {
	for _, test := range []struct{ agent, owner, first, want string }{
		{"--amend", "", "", "agent"},
		{"", "echo 2 > b; git commit -qam owner", "git commit -qam files; ", "Merge agent files owner start"},
	} {
		r := newRepository(t, repository)
		r.agent("echo 2 > a; git commit -qam agent " + test.agent)
		r.owner(test.owner)
		words := strings.Split(fmt.Sprint(r.commit(overlay.CommitOptions{}).Notes), "`")
		r.owner(test.first + words[len(words)-2])
		r.want("the history", r.owner("git status --porcelain; git log --format=%s | cut -d' ' -f1 | LC_ALL=C sort | paste -sd' '"), test.want)
	}
}

func TestUndoLeavesABranchThatIsCheckedOut(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("git branch here; git branch there; git branch nowhere")
	r.commit(overlay.CommitOptions{})
	r.owner("git switch -q here; git worktree add -q ../other there")
	r.undo()
	r.want("the repository", oneLine(r.owner(history)), "here: start; main: start; there: start; on here")
}

func TestASparsePartialClone(t *testing.T) {
	r := newRepository(t, "(mkdir -p ../up/far; cd ../up; echo far > far/f; "+repository+"; git config uploadpack.allowFilter true)\n"+
		"git clone -q --filter=blob:none --sparse file://$PWD/../up .; git sparse-checkout set --sparse-index near")
	r.agent("echo 2 > a; git commit -qam agent")
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner("git log --format=%s; git status --porcelain; ls")), "agent; start; a; b")
}

func TestBranchKeepsWhatTheOwnerCommitted(t *testing.T) {
	for _, test := range []struct{ owner, agentThen, want string }{
		{"s/9/O/", "", "A 2 3 4 5 6 7 8 O; rest owner f start"},
		{"s/9/O/", "git commit -qm agent --allow-empty", "A 2 3 4 5 6 7 8 O; rest agent owner f start"},
		{"s/1/O/", "", "A 2 3 4 5 6 7 8 9; rest f start"},
	} {
		r := newRepository(t, repository+"; seq 9 > f; git add f; git commit -qm f")
		r.agent("sed -i s/1/A/ f")
		r.owner("sed -i " + test.owner + " f; git commit -qam owner")
		r.restart()
		r.agent(test.agentThen)
		r.commit(overlay.CommitOptions{Branch: "try", Message: "rest"})
		r.want("the branch", oneLine(r.owner("echo $(git show try:f); echo $(git log --format=%s try)")), test.want)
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

func TestAMessageInTheMakingOutlivesACommit(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("echo 2 > a; git add a; echo draft > .git/COMMIT_EDITMSG")
	r.commit(overlay.CommitOptions{})
	r.agent("git commit -qF .git/COMMIT_EDITMSG")
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner(history)), "main: draft start; on main")
}

func TestWhatASparseCheckoutLeavesOutIsNotDeleted(t *testing.T) {
	const other = "; mkdir in out; echo 1 | tee in/f out/changed out/removed; git add .; git commit -qm folders; git switch -qc other; " +
		"echo 2 | tee in/f in/new out/changed out/new; rm out/removed; git add .; git commit -qm other; git switch -q main; git sparse-checkout set in "
	const state = "git status --porcelain; git ls-files -t in out"
	for _, index := range []string{"--no-sparse-index", "--sparse-index"} {
		r := newRepository(t, repository+other+index)
		r.agent("git merge -q other; rm in/f")
		r.commit(overlay.CommitOptions{})
		r.want("after the commit", oneLine(r.owner("echo status;"+state)), "status;  D in/f; H in/f; H in/new; S out/changed; S out/new")
		r.onPurpose(func() {
			_, err := r.o.Undo(context.Background(), "")
			r.must(err)
		})
		r.want("after the undo", oneLine(r.owner(state)), "H in/f; S out/changed; S out/removed")
	}
}

func TestTheCommitThatHEADLeavesBehindIsNamed(t *testing.T) {
	for script, named := range map[string]bool{
		"git switch -q main":                      true,
		"git commit -q --amend -m again":          true,
		"git branch keep; git switch -q main":     false,
		"git commit -q --allow-empty -m 'on top'": false,
	} {
		r := newRepository(t, repository+"; git switch -q --detach; echo 2 > a; git commit -qam mine")
		mine := r.owner("git rev-parse --short=12 HEAD")
		r.agent(script)
		if notes := r.commit(overlay.CommitOptions{}).Notes; strings.Contains(strings.Join(notes, "\n"), "git branch NAME "+mine) != named {
			t.Errorf("after %s, the notes are %q", script, notes)
		}
	}
}

func TestSyncSaysThatItUnstages(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("echo 2 > a; git add a")
	result, err := r.o.Sync(t.Context())
	r.must(err)
	r.wantIn("the notes", fmt.Sprint(result.Notes), "unstaged")
	r.want("the agent's status", r.agent("git diff --cached --name-only; cat a"), "2")
}
