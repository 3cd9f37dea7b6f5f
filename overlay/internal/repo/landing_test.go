package repo_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

func TestHistoryLands(t *testing.T) {
	testkit.Slow(t)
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
			forecast, err := r.o.Commit(t.Context(), overlay.CommitOptions{DryRun: true})
			r.must(err)
			if strings.Contains(test.start, "--split-index") {
				*r.untouched = testkit.ExactTree(t, r.ws) // git touches a shared index whenever it reads one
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
	testkit.Slow(t)
	for _, format := range []string{"sha1", "sha256"} {
		r := newRepository(t, "git init -q --object-format="+format)
		r.agent("echo 1 > a; git add a; git commit -qm first")
		if _, err := r.o.Commit(t.Context(), overlay.CommitOptions{Branch: "main"}); !errors.Is(err, overlay.ErrUsage) {
			t.Fatalf("making the branch that the owner is on gave %v", err)
		}
		r.commit(overlay.CommitOptions{})
		r.want("the repository", oneLine(r.owner(history)), "main: first; on main")
	}
}

func TestAHeadWithNoCommitIsNoBranchToSwitchFrom(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.owner("git symbolic-ref HEAD refs/heads/unborn")
	r.agent("echo 2 > a")
	r.owner("git symbolic-ref HEAD refs/heads/main")
	r.commit(overlay.CommitOptions{})
	r.want("the file", r.owner("cat a"), "2")
}

func TestSwitchedBranchConflicts(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo 2 > a")
	r.owner("git switch -qc other")
	r.wantIn("the conflict", r.conflicts(overlay.CommitOptions{}), "a: the owner has switched from main to other")
	_, err := r.o.Sync(t.Context())
	r.must(err)
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner(history)), "main: start; other: start; on other M a")
}

func TestSomePathsLandFilesOnly(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo 2 > a; git commit -qam agent")
	r.commit(overlay.CommitOptions{Paths: []string{"a"}})
	r.want("the repository", oneLine(r.owner(history)), "main: start; on main M a")
	r.commit(overlay.CommitOptions{})
	r.want("the repository after a full commit", oneLine(r.owner(history)), "main: agent start; on main")
}

func TestLargeFilesLandWithTheirPointers(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent(`id=$(echo large | sha256sum | cut -c-64); dir=.git/lfs/objects/${id:0:2}/${id:2:2}; mkdir -p $dir; echo large > $dir/$id; echo forged > $dir/${id:0:63}x
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 6\n' $id > big; git add big; git commit -qm big`)
	r.commit(overlay.CommitOptions{})
	r.want("the large files", r.owner("cat .git/lfs/objects/*/*/*; git status --porcelain"), "large")
}

func TestAForgedOrMissingObjectDoesNotLand(t *testing.T) {
	testkit.Slow(t)
	for _, script := range []string{
		"git commit -qam agent; cp -f $(at $(echo evil | git hash-object -w --stdin)) $(at $(git rev-parse HEAD:a))",
		"git add a; rm -f $(at $(git rev-parse :a))",
	} {
		r := newRepository(t, repository)
		r.agent("at() { echo .git/objects/${1:0:2}/${1:2}; }; echo 2 > a; " + script)
		if _, err := r.o.Commit(t.Context(), overlay.CommitOptions{}); err == nil {
			t.Fatal("the commit succeeded")
		}
		*r.untouched = testkit.ExactTree(t, r.ws) // the folder of objects has a new mtime
		r.want("the repository", oneLine(r.owner(history)), "main: start; on main")
	}
}

func TestHostGitRunsNothingOfTheAgents(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	ran := r.ws + "/../ran"
	r.agent(fmt.Sprintf(`echo 2 > a; git commit -qam agent; printf '#!/bin/sh\ntouch %[1]s\n' > .git/hooks/reference-transaction
		chmod +x .git/hooks/*; git config core.fsmonitor 'touch %[1]s; false'`, ran))
	r.changes()
	r.commit(overlay.CommitOptions{Sensitive: true})
	r.want("what ran", r.owner("ls .."), "state\nview\nws")
	r.wantIn("what the owner's own git runs", r.owner("git branch x; ls .."), "ran")
}

func TestAnUnfinishedRebaseStaysInTheOverlay(t *testing.T) {
	testkit.Slow(t)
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
	testkit.Slow(t)
	r := newRepository(t, repository+"; echo owner > a; git stash -q")
	r.agent("for n in 2 3; do echo $n > a; git stash -q; done")
	r.commit(overlay.CommitOptions{})
	r.want("the stashes", oneLine(r.owner("git show stash:a $(git branch --list 'agentfs/*' --format='%(refname):a')")), "owner; 3; 2")
}

func TestTheAdviceForASideBranchWorks(t *testing.T) {
	testkit.Slow(t)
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

func TestASparsePartialClone(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, "(mkdir -p ../up/far; cd ../up; echo far > far/f; "+repository+"; git config uploadpack.allowFilter true)\n"+
		"git clone -q --filter=blob:none --sparse file://$PWD/../up .; git sparse-checkout set --sparse-index near")
	r.agent("echo 2 > a; git commit -qam agent")
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner("git log --format=%s; git status --porcelain; ls")), "agent; start; a; b")
}

func TestAMessageInTheMakingOutlivesACommit(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo 2 > a; git add a; echo draft > .git/COMMIT_EDITMSG")
	r.commit(overlay.CommitOptions{})
	r.agent("git commit -qF .git/COMMIT_EDITMSG")
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner(history)), "main: draft start; on main")
}

func TestWhatASparseCheckoutLeavesOutIsNotDeleted(t *testing.T) {
	testkit.Slow(t)
	const other = "; mkdir in out; echo 1 | tee in/f out/changed out/removed; git add .; git commit -qm folders; git switch -qc other; " +
		"echo 2 | tee in/f in/new out/changed out/new; rm out/removed; git add .; git commit -qm other; git switch -q main; git sparse-checkout set in "
	const state = "git status --porcelain; git ls-files -t in out"
	for _, index := range []string{"--no-sparse-index", "--sparse-index"} {
		r := newRepository(t, repository+other+index)
		r.agent("git merge -q other; rm in/f")
		r.commit(overlay.CommitOptions{})
		r.want("after the commit", oneLine(r.owner("echo status;"+state)), "status;  D in/f; H in/f; H in/new; S out/changed; S out/new")
		r.onPurpose(func() {
			_, err := r.o.Undo(t.Context(), "")
			r.must(err)
		})
		r.want("after the undo", oneLine(r.owner(state)), "H in/f; S out/changed; S out/removed")
	}
}

func TestTheCommitThatHEADLeavesBehindIsNamed(t *testing.T) {
	testkit.Slow(t)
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
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo 2 > a; git add a")
	result, err := r.o.Sync(t.Context())
	r.must(err)
	r.wantIn("the notes", fmt.Sprint(result.Notes), "unstaged")
	r.want("the agent's status", r.agent("git diff --cached --name-only; cat a"), "2")
}

func TestTheOwnersRebaseThatTheAgentCarriesOnStays(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository+`; git switch -qc work; for f in a b; do echo w > $f; git commit -qam $f; done
		git switch -q main; echo m | tee a b; git commit -qam main; git switch -q work; ! git rebase main`)
	const resolve = "echo both > %s; git add .; GIT_EDITOR=true git rebase --continue"
	r.agent(fmt.Sprintf(resolve, "a") + " || true")
	r.wantIn("the notes", fmt.Sprint(r.commit(overlay.CommitOptions{}).Notes), "the agent is in the middle of a rebase")
	r.agent(fmt.Sprintf(resolve, "b"))
	r.want("the agent's history", oneLine(r.agent("git log --format=%s")), "b; a; main; start")
}

func TestTheOwnersStashIsNotTakenForTheAgents(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository+"; for f in a b; do echo 2 > $f; git stash -q; done")
	r.agent("git stash pop -q")
	r.commit(overlay.CommitOptions{})
	r.want("the branches and stashes", oneLine(r.owner("git branch; git stash list | wc -l")), "* main; 2")
}

func TestHistoryThatNeedsAFetchSaysSo(t *testing.T) {
	testkit.Slow(t)
	origin := testkit.Dir(t)
	testkit.Need(t, "git")
	testkit.Sh(t, origin, repository+"; git switch -qc other; for i in 1 2; do git commit -qm $i --allow-empty; done; git switch -q main")
	r := newRepository(t, "git clone -q --depth 1 file://"+origin+" .")
	r.agent("git fetch -q --depth 1 origin other:other")
	_, err := r.o.Commit(t.Context(), overlay.CommitOptions{})
	r.wantIn("the error", fmt.Sprint(err), "fetch the same")
	r.owner("git fetch -q --depth 1 origin other")
	r.commit(overlay.CommitOptions{})
	r.want("the branch", r.owner("git log --format=%s other"), "2")
}

func TestACommitOfNothingKeepsWhatTheAgentStaged(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo staged > a; git add a; echo 1 > a")
	r.owner("git commit -qm owner --allow-empty")
	r.wantIn("the notes", fmt.Sprint(r.commit(overlay.CommitOptions{}).Notes), "what the agent had staged")
	_, err := r.o.Restore(t.Context(), "before commit")
	r.must(err)
	r.want("the agent's index", r.agent("git show :a"), "staged")
}
