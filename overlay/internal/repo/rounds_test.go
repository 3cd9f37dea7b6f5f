package repo_test

import (
	"fmt"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

const (
	longFile = repository + "; seq 9 > f; git add f; git commit -q --amend -m start"
	// onBranch prints the commits along the branch's first parents, and each file that differs from main's.
	onBranch = `echo $(git log --first-parent --format=%s main..pr | cut -d' ' -f1)
		for f in $(git diff --name-only main...pr); do echo $f: $(git show pr:$f 2>/dev/null); done`
)

func toBranch(message string) overlay.CommitOptions {
	return overlay.CommitOptions{Branch: "pr", Message: message}
}

func squashed(message string) overlay.CommitOptions {
	return overlay.CommitOptions{Branch: "pr", Message: message, Squash: true}
}

func onPR(script string) string {
	return "git switch -q pr; " + script + "; git add -A; git commit -qm owner; git switch -q main"
}

func TestASecondRound(t *testing.T) {
	testkit.Slow(t)
	const first, commit = "sed -i s/1/A/ f; echo n > n", "; git add -A; git commit -qm agent"
	for _, test := range []struct{ name, first, owner, second, want, squashed string }{
		{"uncommitted", first, "", "sed -i s/2/B/ f; rm n", "two one; f: A B 3 4 5 6 7 8 9", ""},
		{"put back", first, "", "seq 9 > f", "two one; n: n", ""},
		{"commits", "echo 2 > a" + commit, "", "echo 3 > a" + commit, "agent agent; a: 3", "two one; a: 3"},
		{"committed since", "echo 2 > a", "", "echo 3 > a" + commit, "Merge one; a: 3", "two one; a: 3"},
		{"amended", "echo 2 > a" + commit, "", "echo 3 > a" + commit + " --amend", "Merge agent; a: 3", "two one; a: 3"},
		{
			"the owner's commit", first, onPR("sed -i s/9/O/ f; echo o > n"), "sed -i s/2/B/ f",
			"two owner one; f: A B 3 4 5 6 7 8 O; n: o", "",
		},
		{"built on", "echo 2 > a", "", "git reset -q pr; echo 3 > a" + commit, "agent one; a: 3", "two one; a: 3"},
		{"nothing new", "echo 2 > a", "", "", "one; a: 2", ""},
	} {
		for _, squash := range []bool{false, true} {
			t.Run(fmt.Sprint(test.name, squash), func(t *testing.T) {
				r := newRepository(t, longFile)
				r.agent(test.first)
				r.commit(overlay.CommitOptions{Branch: "pr", Message: "one", Squash: squash})
				before := r.owner(test.owner + "\ngit rev-parse pr")
				r.restart()
				r.agent(test.second)
				second, want := overlay.CommitOptions{Branch: "pr", Message: "two", Squash: squash}, test.want
				if squash && test.squashed != "" {
					want = test.squashed
				}
				if r.commit(second).Undoable {
					r.undo()
					r.want("the branch after an undo", r.owner("git rev-parse pr"), before)
					r.commit(second)
				}
				r.want("the branch", oneLine(r.owner("git merge-base --is-ancestor "+before+" pr;"+onBranch)), want)
			})
		}
	}
}

func TestARoundTakesBackOnlyWhatTheAgentDid(t *testing.T) {
	testkit.Slow(t)
	for name, between := range map[string]func(r *rig){
		"landed":     func(r *rig) { r.commit(overlay.CommitOptions{}) },
		"discarded":  func(r *rig) { r.discard() },
		"not chosen": nil,
	} {
		r, second := newRepository(t, repository), toBranch("two")
		r.agent("echo 2 > a")
		r.commit(toBranch("one"))
		if between == nil {
			second.Paths = []string{"b"}
		} else {
			between(r)
		}
		r.agent("echo 2 > b")
		r.commit(second)
		r.want(name, oneLine(r.owner(onBranch)), "two one; a: 2; b: 2")
	}
}

func TestARoundAfterARestore(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo 2 > a")
	_, err := r.o.Checkpoint("early", false)
	r.must(err)
	r.agent("echo 2 > b")
	r.commit(toBranch("one"))
	_, _, err = r.o.RestoreWith(t.Context(), overlay.RestoreOptions{Checkpoint: "early", AcrossCommits: true})
	r.must(err)
	r.commit(toBranch("two"))
	r.want("the branch", oneLine(r.owner(onBranch)), "two one; a: 2")
}

func TestARoundThatConflictsWithTheOwnersCommit(t *testing.T) {
	testkit.Slow(t)
	for side, want := range map[string]string{"overlay": "B 2 3 4 b 6 7 8 o", "workspace": "O 2 3 4 b 6 7 8 o"} {
		r, second := newRepository(t, longFile), toBranch("two")
		r.agent("sed -i s/1/A/ f")
		r.commit(toBranch("one"))
		r.owner(onPR("sed -i 's/A/O/; s/9/o/' f"))
		r.agent("sed -i 's/A/B/; s/5/b/' f")
		before := testkit.Tree(t, r.ws)
		// Git sets the mtime of an object that it would have written, and finds there.
		r.onPurpose(func() { r.wantIn("the refusal", r.refusal(second), "1 conflict") })
		testkit.SameTree(t, "the workspace", testkit.Tree(t, r.ws), before)
		second.Prefer = side
		r.commit(second)
		r.want("the branch", oneLine(r.owner(onBranch)), "two owner one; f: "+want)
	}
}

func TestOnlyItsOwnBranchIsAddedTo(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo 2 > a")
	r.commit(toBranch("one"))
	r.agent("echo 3 > a")
	r.must(r.o.Fork("fork"))
	r.wantIn("a fork's refusal", r.another("fork").refusal(toBranch("")), "exists already")
	r.owner("git worktree add -q ../other pr")
	r.wantIn("while it is checked out", r.refusal(toBranch("")), "checked out")
	r.owner("git worktree remove ../other; git branch -m pr old; git branch pr main")
	r.wantIn("once it is the owner's", r.refusal(toBranch("")), "exists already")
	r.owner("git branch -M old pr")
	r.commit(toBranch("two"))
	r.want("the branch", oneLine(r.owner(onBranch)), "two one; a: 3")
}

func TestABranchStartsWhereTheAgentDid(t *testing.T) {
	testkit.Slow(t)
	const other = "echo wip > wip; echo o > b; sed -i s/9/O/ f; git add .; git commit -qm wip"
	for _, test := range []struct{ first, owner, then, want string }{
		{"", "git switch -qc mine; " + other, "", "rest; a: 2"},
		{"", "git switch -qc mine; " + other, "git add a; sed -i s/1/A/ f", "rest; a: 2; f: A 2 3 4 5 6 7 8 9"},
		{"git commit -qam agent", "git switch -qc mine; " + other, "", "agent; a: 2"},
		{"", other, "", "rest; a: 2"},
	} {
		r := newRepository(t, longFile)
		start := r.owner("git rev-parse HEAD")
		r.agent("echo 2 > a\n" + test.first)
		r.owner(test.owner)
		r.restart()
		r.agent(test.then)
		r.commit(toBranch("rest"))
		r.want("the branch", oneLine(r.owner(onBranch)), test.want)
		r.want("its start", r.owner("git rev-parse pr^"), start)
	}
}

func TestASquashHasTheAgentsChangesAlone(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, longFile+"; echo private > salaries; echo o > b; sed -i s/9/O/ f")
	r.agent(`sed -i s/1/A/ f; echo secret > key; git add -A; git commit -qm one
		git rm -q key; git commit -qm two; echo n > n`)
	forecast := r.commit(overlay.CommitOptions{Branch: "pr", Squash: true, DryRun: true})
	r.want("the changes of a dry run", fmt.Sprint(len(forecast.Changes)), "2")
	r.want("the refs after it", r.owner("git branch"), "* main")
	r.want("what is carried", carried(r.commit(squashed("all")).Carried), "")
	r.want("the branch", oneLine(r.owner(onBranch)), "all; f: A 2 3 4 5 6 7 8 9; n: n")
	r.owner("! git cat-file -e $(git hash-object salaries)")
	r.wantIn("with no branch", r.refusal(overlay.CommitOptions{Squash: true}), "goes with --branch")
}

func TestTheOwnersEditThatCannotBeLeftOutIsNamed(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository+"; echo o > a")
	r.agent("echo 2 >> a")
	r.want("what is carried", carried(r.commit(squashed("all")).Carried), "owner a: work of the owner's, under the agent's change")
	r.want("the branch", oneLine(r.owner(onBranch)), "all; a: o 2")
}

func TestASquashOnHistoryThatTheAgentWentTo(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository+"; git switch -qc next; echo 2 > b; git commit -qam next; git switch -q main")
	r.agent("git switch -q next; echo 2 > a; git commit -qam agent")
	r.commit(squashed("all"))
	r.want("the branch", oneLine(r.owner(onBranch)), "all next; a: 2; b: 2")
}

func TestCommitsOnTheOwnersOtherWorkAreSaidToBe(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo 2 > a")
	r.owner("git switch -qc mine; echo wip > wip; git add wip; git commit -qm wip")
	r.agent("git commit -qam agent")
	r.wantIn("the notes", r.commit(overlay.CommitOptions{Branch: "other"}).Notes, "had switched to mine")
	r.commit(squashed("all"))
	r.want("the squashed branch", oneLine(r.owner(onBranch)), "all; a: 2")
}

func TestASquashNamesTheOwnersEditToAFileThatHasLanded(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo 2 | tee a b; git commit -qam agent")
	r.commit(overlay.CommitOptions{Paths: []string{"."}})
	r.owner("echo o >> a")
	r.agent("git commit -qam more")
	r.want("what is carried", carried(r.commit(squashed("all")).Carried), "owner a: an uncommitted edit")
	r.want("the branch", oneLine(r.owner(onBranch)), "all; a: 2 o; b: 2")
}

func TestARoundOnABranchThatTheOwnerHasRewritten(t *testing.T) {
	testkit.Slow(t)
	for rewrite, want := range map[string]string{
		"git switch -q pr; echo o > n; git add n; git commit -q --amend -m mine": "two mine; a: 3; n: o",
		"echo 2 > b; git commit -qam later; git rebase -q main pr":               "two one; a: 3",
	} {
		r := newRepository(t, repository)
		r.agent("echo 2 > a")
		r.commit(toBranch("one"))
		r.owner(rewrite + "; git switch -q main")
		r.agent("echo 3 > a")
		r.commit(toBranch("two"))
		r.want("the branch", oneLine(r.owner(onBranch)), want)
		r.owner("git branch -f pr main")
		r.wantIn("once the name is for other work", r.refusal(toBranch("")), "exists already")
	}
}

func TestLaterRoundsKeepTheOwnersEditToTheSameFile(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, longFile)
	r.agent("sed -i s/1/A/ f")
	r.commit(toBranch("one"))
	r.owner(onPR("sed -i s/9/O/ f"))
	for _, line := range []string{"3", "5", "7"} {
		r.agent("sed -i s/" + line + "/B/ f")
		r.commit(toBranch(line))
		r.owner("git gc -q --prune=now")
		r.restart()
	}
	r.want("the branch", oneLine(r.owner(onBranch)), "7 5 3 owner one; f: A 2 B 4 B 6 B 8 O")
}

func TestARoundKeepsWhatTheOwnerHasMerged(t *testing.T) {
	testkit.Slow(t)
	const edit = "; echo o >> a; git commit -qam edit"
	for _, merge := range []string{
		"git merge -q pr",
		"git merge -q --no-ff -m merge pr" + edit,
		"git merge -q --squash pr; git commit -qm merge" + edit,
	} {
		for _, second := range []overlay.CommitOptions{toBranch("two"), squashed("two"), {Branch: "next"}} {
			r := newRepository(t, repository)
			r.agent("echo 2 | tee a n; git add -A; git commit -qm agent")
			r.commit(toBranch("one"))
			r.owner(merge)
			r.agent("echo 2 > b")
			r.commit(second)
			r.want(merge, r.owner("for f in a b n; do git show "+second.Branch+":$f | head -n 1; done | xargs"), "2 2 2")
		}
	}
}

func TestARoundAfterASyncOnTheBranch(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo 2 | tee a n")
	r.commit(toBranch("one"))
	r.owner("git switch -q pr")
	r.sync()
	r.owner("git switch -q main")
	r.agent("echo 2 > b")
	r.commit(toBranch("two"))
	r.want("the branch", oneLine(r.owner(onBranch)), "two one; a: 2; b: 2; n: 2")
}

func TestARoundNamesWhatItTakesBack(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo 2 | tee a b")
	r.commit(toBranch("one"))
	r.discard("a")
	r.wantIn("the notes", r.commit(toBranch("two")).Notes, `takes back the earlier change to "a"`)
}

func TestUnpushedHistoryThatTheAgentMergedIsNamed(t *testing.T) {
	testkit.Slow(t)
	const private = "; git switch -qc private; echo x > secret; git add .; git commit -qm private; git switch -q main"
	for _, options := range []overlay.CommitOptions{toBranch("one"), squashed("one")} {
		r := newRepository(t, repository+private)
		r.agent("git merge -q -s ours -m merge private; echo 2 > a; git commit -qam agent")
		options.DryRun = true
		result := r.commit(options)
		r.wantIn("what is carried", carried(result.Carried), "secret")
		r.wantIn("the notes", result.Notes, "the agent switched to or merged")
		r.owner("git update-ref refs/remotes/origin/private private")
		r.want("once it is pushed", carried(r.commit(options).Carried), "")
	}
}

func TestARoundTakesOutWhatTheAgentHasAmendedAway(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository+"; echo private > salaries")
	r.agent("echo 2 > a; git add -A; git commit -qm agent")
	r.commit(toBranch("one"))
	r.agent("git rm -q --cached salaries; git commit -q --amend -m agent")
	r.commit(toBranch("two"))
	r.want("the branch", oneLine(r.owner(onBranch)), "Merge agent; a: 2")
}
