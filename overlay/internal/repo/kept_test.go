package repo_test

import (
	"fmt"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

const prune = "git reflog expire --expire=now --all; git gc -q --prune=now"

func TestNoCommitThatARefReachesVanishes(t *testing.T) {
	testkit.Slow(t)
	const refs = "git for-each-ref --format='%(refname) %(subject)' | grep -v heads/main || true"
	for ref, want := range map[string]string{
		"refs/original/refs/heads/x": "refs/agentfs/default/original/refs/heads/x apart",
		"refs/remotes/origin/x":      "refs/agentfs/default/remotes/origin/x apart",
		"refs/replace/x":             "refs/agentfs/default/replace/x apart",
		"refs/jj/keep/x":             "refs/agentfs/default/jj/keep/x apart",
	} {
		r := newRepository(t, repository)
		r.agent("git update-ref " + ref + " $(git commit-tree -p HEAD -m apart HEAD^{tree}); git update-ref refs/needless HEAD")
		for range 2 {
			r.wantIn("the notes", r.commit(overlay.CommitOptions{}).Notes, "is kept as refs/agentfs/default/")
			r.want("the refs", r.owner(prune+";"+refs), want)
			r.undo()
			r.want("the refs after an undo", r.owner(prune+";"+refs), "")
		}
	}
}

func TestAShallowFetchDoesNotKeepTheRestFromLanding(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, "(mkdir ../up; cd ../up; "+repository+"); git clone -q --depth 1 file://$PWD/../up .")
	r.owner("cd ../up; git switch -qc other; for i in 1 2; do git commit -qm $i --allow-empty; done")
	r.agent("git fetch -q --depth 1 origin other:refs/remotes/origin/other; git commit -qm agent --allow-empty")
	r.wantIn("the notes", r.commit(overlay.CommitOptions{}).Notes, "only fetched is left out")
	r.want("the history", r.owner("git fsck --no-progress; git log -1 --format=%s"), "agent")
	_, err := r.o.Restore(t.Context(), "before commit")
	r.must(err)
	r.want("what was fetched", r.agent("git log --format=%s origin/other"), "2")
}

func TestTheAgentsHistoryOutlastsUndoAndPrune(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo s > a; git stash -q; echo 2 > a; git commit -qam one; git tag -am v v; echo staged > b; git add b")
	r.commit(overlay.CommitOptions{})
	r.agent("git commit -qm two; echo again > b; git add b")
	r.commit(overlay.CommitOptions{})
	r.undo()
	r.undo()
	r.owner(prune)
	const state = "git fsck --no-dangling --no-progress; git log --format=%s; git show :b agentfs/default/stash:a v:a"
	r.want("the agent's git", oneLine(r.agent(state)), "two; one; start; again; s; 2")
	r.commit(overlay.CommitOptions{})
	r.want("the owner's", oneLine(r.owner(state)), "two; one; start; again; s; 2")
}

func TestTheAgentsCommitsOutlastTheBranchThatHadTheirFiles(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo 2 > a")
	r.commit(overlay.CommitOptions{Branch: "pr"})
	r.agent("git commit -qam agent")
	r.owner("git branch -qD pr; " + prune)
	r.want("the agent's file", r.agent("git show HEAD:a"), "2")
}

func TestFewObjectsLandLoose(t *testing.T) {
	testkit.Slow(t)
	const packs = "ls .git/objects/pack | grep -c pack$ || true; ls .git/objects | grep -c tmp || true"
	for files, want := range map[int]string{3: "0; 0", 150: "1; 0"} {
		r := newRepository(t, repository)
		r.agent(fmt.Sprintf("for i in $(seq %d); do echo x$i > $i; done; git add .; git commit -qm agent", files))
		r.commit(overlay.CommitOptions{})
		r.want("the packs, and what is left over", oneLine(r.owner(packs)), want)
		r.want("the repository", oneLine(r.owner(history)), "main: agent start; on main")
	}
}

const jujutsu = "export JJ_USER=test JJ_EMAIL=test@example.invalid; exec 2>/dev/null; "

func newJujutsu(t *testing.T) *rig {
	useNewGit(t)
	testkit.Need(t, "jj")
	r := newRepository(t, repository+"; "+jujutsu+"jj git init --colocate; jj new")
	r.agent(jujutsu + "echo A > a; jj describe -m A; jj new main; echo B > b; jj commit -m B; echo c > c; jj status")
	return r
}

// described lists the commits with a description, after reading every operation's.
const described = jujutsu + `jj op log --patch >/dev/null
	jj log --no-graph -r 'all()' -T 'description.first_line() ++ "\n"' | LC_ALL=C sort -u | xargs`

func TestJujutsuWorksAfterAnyCommit(t *testing.T) {
	testkit.Slow(t)
	for _, test := range []struct {
		options     overlay.CommitOptions
		owner, want string
	}{
		{overlay.CommitOptions{}, "", "B start"},
		{overlay.CommitOptions{Ignored: true}, "", "A B start"},
		{overlay.CommitOptions{Ignored: true, Paths: []string{"."}}, "", "start"},
		{overlay.CommitOptions{Ignored: true, Branch: "pr"}, "", "B Uncommitted work of overlay default start"},
		{overlay.CommitOptions{Ignored: true, Prefer: "overlay"}, "jj commit -m O", "A B O start"},
		{overlay.CommitOptions{Ignored: true, Prefer: "workspace"}, "jj commit -m O", "B O start"},
	} {
		r := newJujutsu(t)
		r.owner(jujutsu + test.owner)
		r.commit(test.options)
		r.want(fmt.Sprintf("the owner's jj after %+v", test.options), r.owner(prune+";"+described), test.want)
		r.wantIn(fmt.Sprintf("the agent's after %+v", test.options), r.agent(described), "B")
	}
}

func TestJujutsuWorksAfterAnUndo(t *testing.T) {
	testkit.Slow(t)
	for owner, want := range map[string]string{"": "start", "jj commit -m O": "A B O start"} {
		r := newJujutsu(t)
		r.commit(overlay.CommitOptions{Ignored: true})
		r.owner(jujutsu + owner)
		r.undo()
		r.want("the owner's jj", r.owner(prune+";"+described), want)
		r.wantIn("the agent's", r.agent(described), "A B")
	}
}

func TestJujutsusFilesGoWithTheHistory(t *testing.T) {
	testkit.Slow(t)
	r := newJujutsu(t)
	r.discard(".git")
	r.commit(overlay.CommitOptions{Ignored: true})
	r.want("the owner's jj", r.owner(prune+";"+described), "start")
}

func TestJujutsusConfigIsSensitive(t *testing.T) {
	testkit.Slow(t)
	r := newJujutsu(t)
	r.agent("echo 'ui.pager = \"./x\"' > .jj/repo/config.toml")
	held := r.commit(overlay.CommitOptions{Ignored: true}).Held
	r.want("what is held", fmt.Sprintln(len(held), held[0].Path), "1 .jj/repo/config.toml\n")
}

func TestALandingIsNoSwitchOfTheOwners(t *testing.T) {
	testkit.Slow(t)
	for owner, switched := range map[string]bool{"": false, "git switch -qc mine": true, "git switch -q main": false} {
		one := newRepository(t, repository+"; git config core.logAllRefUpdates false; rm -r .git/logs")
		two, three := one.another("two"), one.another("three")
		one.agent("git switch -qc feature; echo 2 > a; git commit -qam one")
		two.agent("echo 2 > b")
		three.agent("echo 2 > c")
		one.commit(overlay.CommitOptions{})
		two.agent("git switch -qc further; git commit -qam two")
		two.commit(overlay.CommitOptions{})
		one.want("the branch", one.owner("git branch --show-current;"+owner), "further")
		if switched {
			three.wantIn("the conflict", three.conflicts(overlay.CommitOptions{}), "switched from main to mine")
		} else {
			three.commit(overlay.CommitOptions{})
		}
	}
}
