package repo_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

const (
	threeFiles = "git init -q; seq 9 | tee a b > c; git add .; git commit -qm start"
	// standing prints the branch, its commits, and what git status says.
	standing = "git fsck --no-dangling --no-progress; echo $(git branch --show-current): $(git log --format=%s): $(git status --porcelain)"
)

func (r *rig) freeze(from string) *overlay.Result {
	r.Helper()
	result, err := r.o.Freeze(r.Context(), overlay.FreezeOptions{From: from})
	r.must(err)
	return result
}

func (r *rig) rebase(onto string) *overlay.Result {
	r.Helper()
	result, err := r.o.SyncWith(r.Context(), overlay.SyncOptions{Rebase: true, Onto: onto})
	r.must(err)
	return result
}

// liveAndFrozen runs a test on an overlay of each kind.
func liveAndFrozen(t *testing.T, script string, test func(r *rig)) {
	testkit.Slow(t)
	for _, frozen := range []bool{false, true} {
		t.Run(fmt.Sprint("frozen=", frozen), func(t *testing.T) {
			t.Parallel()
			r := newRepository(t, script)
			if frozen {
				r.freeze("")
			}
			test(r)
		})
	}
}

func TestAFrozenGitOutlastsARewriteAndAPrune(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	r := newRepository(t, threeFiles+"; echo 10 >> c; git commit -qam second")
	r.freeze("")
	r.owner("git reset -q --hard HEAD~; echo 11 >> c; git commit -qam rewritten; " + prune)
	r.want("the agent", r.agent("echo A >> a; git commit -qam agent; "+standing), "main: agent second start:")
	report := r.status().Git[0]
	r.want("the report", fmt.Sprint(len(report.Commits), report.OwnerMoved, report.Fault), "1 true")
	r.commit(overlay.CommitOptions{Branch: "pr"})
	r.want("the branch", r.owner("git fsck --no-dangling; echo $(git log --format=%s pr)"), "agent second start")
	r.undo()
	r.owner(prune)
	r.rebase("")
	r.want("the agent", r.agent(standing+"; tail -n1 c"), "main: agent rewritten start:\n11")
}

func TestABranchOfAFrozenOverlayStartsAtItsSnapshot(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	r := newRepository(t, threeFiles)
	r.freeze("")
	// The owner has both changes by now, so they are none for a commit.
	r.agent("echo A >> a; rm b")
	r.owner("git switch -qc other; echo A >> a; git rm -q b; echo O >> c; git commit -qam owner")
	r.commit(overlay.CommitOptions{Branch: "pr", Message: "fix"})
	r.want("the branch", r.owner("echo $(git log --format=%s pr) $(git diff --name-status main pr)"), "fix start M a D b")
}

func TestAFrozenGitStaysAsItIsAcrossACommit(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	r := newRepository(t, threeFiles)
	r.freeze("")
	r.agent("echo A >> a; git commit -qam agent")
	r.owner("echo O >> b; git commit -qam owner")
	r.commit(overlay.CommitOptions{})
	r.want("the agent", r.agent(standing), "main: agent start:")
	r.want("the report", fmt.Sprint(r.status().Git), "[]")
	r.undo()
	r.want("the agent", r.agent(standing), "main: agent start:")
	r.commit(overlay.CommitOptions{})
	r.want("the owner", oneLine(r.owner(history)), "agentfs/default/main: agent start; main: owner start; on main M a")
	r.undo()
	r.discard()
	r.want("the agent", r.agent(standing), "main: start:")
}

func TestFromACommit(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for name, init := range map[string]string{"files": "", "split index": "git update-index --split-index"} {
		t.Run(name, func(t *testing.T) {
			r := newRepository(t, threeFiles+`; echo out > .gitignore; mkdir d; echo 1 > d/f; echo 1 > local; git add .; git commit -qm first
				git branch first; git rm -qr d; echo 2 | tee d a > later; git add .; git commit -qm second
				mkdir out new; touch out/dep new/untracked; echo dirty >> b; git add b
				git update-index --assume-unchanged local; echo mine > local; touch -d yesterday c; `+init)
			began := time.Now()
			r.freeze("first")
			r.want("the agent", r.agent(standing+"; echo $(find * -type f | sort)"), "first: first start:\na b c d/f local out/dep")
			for path, differs := range map[string]bool{"a": true, "b": true, "local": true, "c": false} {
				if info, err := r.o.Fs(0).Stat(path); err != nil || info.ModTime().After(began) != differs {
					t.Errorf("%s has the wrong time for make: %v", path, err)
				}
			}
			r.owner("git branch -f first HEAD")
			r.freeze("first")
			_, err := r.o.Freeze(t.Context(), overlay.FreezeOptions{From: "main"})
			r.wantIn("the hint", err.(interface{ Hint() string }).Hint(), "sync")
			r.sync()
			r.want("after a sync", r.agent(standing+"; echo *"), "main: second first start:\na b c d later local out")
		})
	}
}

func TestFromKeepsAllThatIsIgnoredOutOfTheAgentsGit(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	r := newRepository(t, threeFiles+`; echo deps > .gitignore; git add .; git commit -qm ignore
		mkdir -p .venv/bin 'new [1]/deps' deps scratch/sub; echo '*' > .venv/.gitignore; git init -q nested; mkdir nested/deps
		touch .venv/bin/python 'new [1]/deps/x' 'new [1]/source' deps/y scratch/sub/mine nested/deps/z`)
	r.freeze("HEAD~")
	r.want("the agent", r.agent("git add -A; "+standing+"; echo $(find . -name .git -prune -o -type f -print | LC_ALL=C sort) */"),
		": start:\n./.venv/.gitignore ./.venv/bin/python ./a ./b ./c ./deps/y ./new [1]/deps/x deps/ new [1]/")
	r.agent("echo A >> a")
	r.commit(overlay.CommitOptions{})
	r.want("the owner's excludes", r.owner("grep -c deps .git/info/exclude || true"), "0")
}

func TestASyncFromACommitKeepsTheWorkThatHasLanded(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	r := newRepository(t, threeFiles)
	r.freeze("main")
	r.agent("sed -i s/1/A/ a; rm b; mkdir d; echo new > d/new")
	r.commit(overlay.CommitOptions{})
	r.owner("echo D >> c; touch d/mine")
	r.sync()
	r.want("after a sync", r.agent(standing+"; echo d/*"), "main: start: M a D b ?? d/\nd/new")
	r.agent("git add d; git commit -qm agent")
	r.owner("git commit -qm owner c")
	r.rebase("")
	r.want("after a rebase", r.agent(standing), "main: agent owner start: M a D b")
	r.undo()
	r.want("after an undo", r.agent(standing+"; head -n1 a"), "main: agent owner start: M a D b\nA")
}

func TestAnUndoBringsBackWhatAnotherCommitLacks(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	r := newRepository(t, threeFiles+"; git branch old")
	r.freeze("")
	r.agent("sed -i s/1/A/ a b; echo A > new")
	r.commit(overlay.CommitOptions{})
	r.rebase("old")
	r.agent("sed -i s/9/B/ b")
	r.undo()
	r.want("the agent", r.agent("echo $(grep '[AB]' a b new)"), "a:A b:A b:B new:A")
	r.want("the owner", r.owner(standing), "main: start:")
}

func TestAFilteredFileIsUnchangedAfterARebase(t *testing.T) {
	liveAndFrozen(t, threeFiles+`; git config filter.short.clean 'head -n1'; echo 'c filter=short' > .gitattributes
		git add --renormalize .; git add .; git commit -qm filter`, func(r *rig) {
		r.agent("sed -i s/1/A/ a; git commit -qam agent")
		r.owner("sed -i s/1/O/ b; git commit -qam owner")
		r.rebase("")
		r.want("the agent", r.agent(standing+"; tail -n1 c"), "main: agent owner filter start:\n9")
	})
}

func TestRebaseNamesWhatIsInItsWay(t *testing.T) {
	liveAndFrozen(t, threeFiles, func(r *rig) {
		r.agent("sed -i s/1/A/ a; git commit -qam agent; rm b; mkdir -p b/sub; echo work > b/sub/new")
		r.owner("sed -i s/1/O/ a; git commit -qam owner")
		_, err := r.o.SyncWith(r.Context(), overlay.SyncOptions{Rebase: true})
		r.wantIn("the refusal", err, `the agent's "b" is in the way`)
		r.want("the agent", r.agent(standing+"; cat b/sub/new; mv b/sub/new ."), "main: agent start: D b\nwork")
		r.want("the conflict", r.rebase("").Conflicts[0].Path, "a")
	})
}

func TestFromRefusesWhatIsNoCommitAndWorkThatBeganElsewhere(t *testing.T) {
	t.Parallel()
	r := newRepository(t, threeFiles)
	for _, revision := range []string{"nope", "--all", "HEAD:a", "HEAD~5"} {
		_, err := r.o.Freeze(t.Context(), overlay.FreezeOptions{From: revision})
		r.wantIn(revision, err, "names no commit")
	}
	r.agent("echo A >> a")
	if _, err := r.o.Freeze(t.Context(), overlay.FreezeOptions{From: "HEAD"}); !errors.Is(err, overlay.ErrUsage) || r.o.Frozen() != nil {
		t.Errorf("it gave %v", err)
	}
}

func TestFromChecksSubmodulesOutToo(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	r := newRepository(t, `git init -q ../lib; cd ../lib; echo 1 > f; git add .; git commit -qm one; cd ../ws; `+threeFiles+`
		git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib
		cd lib; echo 2 > f; git commit -qam two; touch untracked`)
	r.freeze("HEAD")
	r.want("the agent", r.agent(standing+"; cat lib/*"), "main: lib start:\n1")
}

func TestSyncRefusesWhereAFrozenGitCannotFollow(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	r := newRepository(t, threeFiles)
	r.freeze("")
	r.agent("echo A >> a; git add a")
	r.owner("echo O >> b; git commit -qam owner")
	r.sync()
	r.want("with no commits", r.agent(standing+"; git commit -qam agent"), "main: owner start: M a")
	r.owner("echo O >> c")
	r.sync()
	r.owner("git commit -qam more")
	_, err := r.o.Sync(t.Context())
	r.wantIn("the hint", err.(interface{ Hint() string }).Hint(), "--rebase")
	r.want("after the refusal", r.agent(standing), "main: agent owner start: M c")
}

func TestRebaseKeepsAllWork(t *testing.T) {
	liveAndFrozen(t, threeFiles, func(r *rig) {
		r.agent(`git switch -qc side; echo S >> c; git commit -qam side; git switch -q main
			sed -i s/1/A/ a; git commit -qam agent; sed -i s/5/W/ a; echo new > staged; git add staged; touch untracked`)
		r.owner("git switch -qc next; sed -i s/9/O/ a; git commit -qam owner; sed -i s/3/D/ a")
		r.want("the conflicts", fmt.Sprint(r.rebase("").Conflicts), "[]")
		r.want("the agent", r.agent(standing+"; echo $(cat a) $(git log --format=%s side) $(git log --format=%s main)"),
			"next: agent owner start: M a A staged ?? untracked\nA 2 D 4 W 6 7 8 O side start start")
		r.commit(overlay.CommitOptions{})
		r.want("the owner", r.owner(standing+"; echo $(cat a)"), "next: agent owner start: M a A staged ?? untracked\nA 2 D 4 W 6 7 8 O")
	})
}

func TestRebaseKeepsAFileThatTheAgentOnlyStoppedTracking(t *testing.T) {
	liveAndFrozen(t, threeFiles, func(r *rig) {
		r.agent("git rm -q --cached b; git rm -q c; git commit -qm agent")
		r.owner("sed -i s/9/O/ a; git commit -qam owner")
		r.rebase("")
		r.want("the agent", r.agent("echo $(ls) $(git status -s)"), "a b ?? b")
	})
}

func TestRebaseDropsWhatTheOwnerHasTakenIn(t *testing.T) {
	liveAndFrozen(t, threeFiles, func(r *rig) {
		r.agent("sed -i s/1/A/ a; git commit -qam one; sed -i s/A/B/ a; git commit -qam two")
		r.owner("sed -i s/1/A/ a; git commit -qam picked")
		r.want("the conflicts", fmt.Sprint(r.rebase("").Conflicts), "[]")
		r.want("the agent", r.agent(standing+"; head -n1 a"), "main: two picked start:\nB")
	})
}

func TestARebaseConflictIsLeftForTheAgentsGit(t *testing.T) {
	liveAndFrozen(t, threeFiles, func(r *rig) {
		r.agent("sed -i s/1/A/ a; git commit -qam one; sed -i s/1/A/ b; git commit -qam two; sed -i s/9/W/ b")
		r.owner("sed -i s/1/O/ a; git commit -qam owner; sed -i s/5/D/ b c")
		r.want("the conflict", r.rebase("").Conflicts[0].Path, "a")
		r.wantIn("a commit", r.conflicts(overlay.CommitOptions{}), "conflict markers")
		r.restart()
		r.want("the agent", r.agent("git status --porcelain; sed -i 1,5cboth a; git add a; GIT_EDITOR=true git rebase --continue > /dev/null 2>&1; "+
			standing), "UU a\nmain: two one owner start: M b")
		r.commit(overlay.CommitOptions{})
		r.want("the owner", r.owner(standing+"; echo $(head -n1 a) $(cat b c)"),
			"main: two one owner start: M b M c\nboth A 2 3 4 D 6 7 8 W 1 2 3 4 D 6 7 8 9")
	})
}

func TestAnAbortedRebaseDoesNotTakeTheOwnersCommitBack(t *testing.T) {
	liveAndFrozen(t, threeFiles, func(r *rig) {
		r.agent("sed -i s/1/A/ a; git commit -qam agent")
		r.owner("sed -i s/1/O/ a b; git commit -qam owner")
		r.rebase("")
		r.agent("git rebase --abort")
		for _, path := range []string{"a", "b"} {
			r.wantIn("the conflicts", r.conflicts(overlay.CommitOptions{}), path+": it would put the file back")
		}
		r.want("the next rebase", r.rebase("").Conflicts[0].Path+r.agent("git status --porcelain; head -n1 b"), "aUU a\nO")
	})
}

func TestRebaseOntoAnotherCommit(t *testing.T) {
	liveAndFrozen(t, threeFiles+"; git switch -qc old; echo 1 > only; git add .; git commit -qm old; git switch -q main", func(r *rig) {
		r.agent("echo A >> a; git commit -qam agent; echo W >> b")
		r.owner("echo D >> c; touch untracked")
		r.rebase("old")
		r.want("the agent", r.agent(standing+"; echo *"), "old: agent old start: M b\na b c only")
		r.commit(overlay.CommitOptions{Branch: "pr", Message: "wip"})
		r.want("the branch", r.owner("echo $(git log --format=%s pr)"), "wip agent old start")
		r.undo()
		_, err := r.o.Restore(r.Context(), "before sync")
		r.must(err)
		r.want("after a restore", r.agent("echo $(git log --format=%s) $(git status --porcelain a b only)"), "agent start M b")
	})
}

func TestRebaseRunsNothingThatTheAgentWrote(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, threeFiles)
	ran := r.ws + "/../ran"
	driver := "git config %s merge.own.driver 'touch " + ran + "'"
	r.owner(fmt.Sprintf(driver, "--file ../global"))
	t.Setenv("GIT_CONFIG_GLOBAL", r.ws+"/../global")
	r.agent(fmt.Sprintf(driver, "") + `; echo '* merge=own' > .gitattributes; git add .; git commit -qm attributes
		sed -i s/1/A/ a; git commit -qam agent
		printf '#!/bin/sh\ntouch ` + ran + `\n' > .git/hooks/post-rewrite; chmod +x .git/hooks/post-rewrite`)
	r.owner("sed -i s/9/O/ a; git commit -qam owner")
	r.rebase("")
	r.want("what ran", r.owner("ls .. | grep -c ran || true"), "0")
	r.agent("git commit -q --amend -m again")
	r.want("what the agent's own git ran", r.owner("ls .. | grep -c ran"), "1")
}
