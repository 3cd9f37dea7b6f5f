package fs_test

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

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

func TestUndoNeverTakesARepositoryApart(t *testing.T) {
	const branch = "git branch mine $(git commit-tree -p HEAD -m mine HEAD^{tree})"
	for _, test := range []struct{ owner, want string }{
		{"echo 2 > n; git add n; git commit -qm owner", "main: owner first; on main"},
		{branch, "main: first; mine: mine first; on main"},
	} {
		for _, side := range []string{"workspace", "overlay"} {
			r := newRepository(t, "echo 1 > a")
			r.agent("git init -q; git add .; git commit -qm first")
			r.commit(overlay.CommitOptions{Sensitive: true})
			r.owner(test.owner)
			_, err := r.o.Undo(t.Context(), "")
			if conflict, ok := errors.AsType[*overlay.ConflictError](err); !ok || len(conflict.Conflicts) != 1 {
				t.Fatalf("undo gave %v, want one conflict", err)
			}
			r.undoPreferring(side)
			r.want("the view's repository", oneLine(r.agent(history)), test.want)
			if side == "overlay" {
				r.owner("test ! -e .git")
				r.commit(overlay.CommitOptions{Sensitive: true})
			}
			r.want("the repository", oneLine(r.owner(history)), test.want)
		}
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

func TestADeletedRepositoryThatTheOwnerUsedStaysWhole(t *testing.T) {
	for _, sync := range []bool{false, true} {
		r := newRepository(t, "mkdir n; cd n; "+repository)
		r.agent("rm -rf n")
		r.owner("cd n; echo 2 > a; git commit -qam owner")
		options := overlay.CommitOptions{Sensitive: true, Prefer: "workspace"}
		if sync {
			_, err := r.o.Sync(t.Context())
			r.must(err)
			options.Prefer = ""
		}
		r.commit(options)
		r.want("the repository", oneLine(r.owner("cd n;"+history)), "main: owner start; on main D b")
	}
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

func TestTheOwnersRebaseThatTheAgentCarriesOnStays(t *testing.T) {
	r := newRepository(t, repository+`; git switch -qc work; for f in a b; do echo w > $f; git commit -qam $f; done
		git switch -q main; echo m | tee a b; git commit -qam main; git switch -q work; ! git rebase main`)
	const resolve = "echo both > %s; git add .; GIT_EDITOR=true git rebase --continue"
	r.agent(fmt.Sprintf(resolve, "a") + " || true")
	r.wantIn("the notes", fmt.Sprint(r.commit(overlay.CommitOptions{}).Notes), "the agent is in the middle of a rebase")
	r.agent(fmt.Sprintf(resolve, "b"))
	r.want("the agent's history", oneLine(r.agent("git log --format=%s")), "b; a; main; start")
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

func TestTheOwnersStashIsNotTakenForTheAgents(t *testing.T) {
	r := newRepository(t, repository+"; for f in a b; do echo 2 > $f; git stash -q; done")
	r.agent("git stash pop -q")
	r.commit(overlay.CommitOptions{})
	r.want("the branches and stashes", oneLine(r.owner("git branch; git stash list | wc -l")), "* main; 2")
}

func TestABranchIsFilteredByTheOwnersScript(t *testing.T) {
	r := newRepository(t, `echo 'tr a-z A-Z' > up.sh; echo '*.up filter=up' > .gitattributes;`+repository+`; git config filter.up.clean 'sh up.sh'`)
	r.agent("echo low > x.up")
	for _, branch := range []string{"one", "two"} {
		r.commit(overlay.CommitOptions{Branch: branch})
		r.want("the stored file", r.owner("git show "+branch+":x.up"), "LOW")
		r.agent("echo 'echo the agent ran' > up.sh")
	}
	r.want("the view's git", r.agent("git add x.up; git show :x.up"), "the agent ran")
}

func TestABranchLeavesTheOwnersSharedIndex(t *testing.T) {
	r := newRepository(t, repository+"; git config splitIndex.sharedIndexExpire now; git config core.splitIndex true; git update-index --split-index")
	r.agent("echo n > n")
	r.commit(overlay.CommitOptions{Branch: "try"})
	r.want("the index", oneLine(r.owner("git ls-files")), "a; b")
}

func TestAConfigOfAnotherFormatNeverLands(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("git config extensions.refStorage reftable")
	held := r.commit(overlay.CommitOptions{Sensitive: true}).Held
	r.wantIn("what is held", fmt.Sprint(held), "another format")
	r.agent("sed -i /refStorage/d .git/config; git config x.y z")
	r.commit(overlay.CommitOptions{Sensitive: true})
	r.want("the setting", r.owner("git config x.y"), "z")
}

func TestHistoryThatNeedsAFetchSaysSo(t *testing.T) {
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

func TestUndoDoesNotTakeTheOwnersRefsForTheAgents(t *testing.T) {
	r := newRepository(t, repository+"; git branch moved; git branch deleted")
	r.agent("echo 2 > a; git commit -qam agent")
	r.commit(overlay.CommitOptions{})
	r.agent("git branch x")
	r.owner("git branch -qD deleted; git branch -f moved main")
	r.undo()
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner(history)), "main: agent start; moved: agent start; x: agent start; on main")
}

func TestUndoSaysWhatBecomesOfRefs(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("echo 2 > a; git commit -qam agent; git branch x")
	r.commit(overlay.CommitOptions{Branch: "try"})
	tip := r.owner("git rev-parse --short=12 try")
	r.wantIn("the notes", fmt.Sprint(r.undoPreferring("").Notes), "git branch NAME "+tip)
	r.commit(overlay.CommitOptions{})
	r.owner("git commit -qm owner --allow-empty")
	r.want("the notes", fmt.Sprint(r.undoPreferring("").Notes), "[git goes back: x main stays where the owner has moved it]")
}

func TestHistoryThatTheOwnerHasMakesNoSideBranch(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("git commit -qm agent --allow-empty")
	r.owner("git pull -q " + r.mnt + "; git commit -qm owner --allow-empty")
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner(history)), "main: owner agent start; on main")
}

func TestACommitOfNothingKeepsWhatTheAgentStaged(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("echo staged > a; git add a; echo 1 > a")
	r.owner("git commit -qm owner --allow-empty")
	r.wantIn("the notes", fmt.Sprint(r.commit(overlay.CommitOptions{}).Notes), "what the agent had staged")
	_, err := r.o.Restore(t.Context(), "before commit")
	r.must(err)
	r.want("the agent's index", r.agent("git show :a"), "staged")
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

func TestTheAgentsWorktreeNeverLandsWithoutItsObjects(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("git worktree add -q --detach inner; cd inner; echo 2 > a; git commit -qam inner; echo 2 > b; git add b")
	for range 2 {
		r.commit(overlay.CommitOptions{Sensitive: true})
		r.want("the owner's", r.owner("git gc -q; test ! -e inner/.git; cat inner/a"), "2")
		r.restart()
		r.want("the agent's", oneLine(r.agent("cd inner; git log --format=%s; git show :b")), "inner; start; 2")
	}
}

func TestUndoneHistoryLandsAgainThoughTheOwnerHasMovedOn(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("git branch x $(git commit-tree -p HEAD -m agent HEAD^{tree})")
	r.commit(overlay.CommitOptions{})
	r.agent("git tag v")
	r.owner("git commit -qm owner --allow-empty")
	r.undo()
	r.want("the branches", r.owner("git branch"), "* main")
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner(history)), "main: owner start; x: agent start; v: start; on main")
}

func TestUndoDoesNotTakeABranchInUseForTheAgents(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("git branch x")
	r.commit(overlay.CommitOptions{})
	r.owner("git switch -q x")
	r.want("the notes", fmt.Sprint(r.undoPreferring("").Notes), "[x stays: it is checked out]")
	r.owner("git switch -q main; git branch -qD x")
	r.commit(overlay.CommitOptions{})
	r.want("the branches", r.owner("git branch"), "* main")
}

func TestEmptyFoldersInAGitDirectoryAreNoChange(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("mkdir -p .git/worktrees .git/remotes/origin; echo 2 > a; git commit -qam agent")
	r.want("what is held", fmt.Sprint(r.commit(overlay.CommitOptions{}).Held), "[]")
	testkit.SameTree(t, "the changes", r.changes(), map[string]string{})
	r.owner("test ! -e .git/remotes")
	r.agent("mkdir .git/remotes/empty; echo URL: x > .git/remotes/origin/f")
	r.wantIn("what is held", fmt.Sprint(r.commit(overlay.CommitOptions{}).Held), ".git/remotes/origin/f")
	r.commit(overlay.CommitOptions{Sensitive: true})
	r.want("what has landed", oneLine(r.owner("ls .git/remotes")), "empty; origin")
}
