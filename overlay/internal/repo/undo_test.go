package repo_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

func TestUndoLeavesABranchThatIsCheckedOut(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("git branch here; git branch there; git branch nowhere")
	r.commit(overlay.CommitOptions{})
	r.owner("git switch -q here; git worktree add -q ../other there")
	r.undo()
	r.want("the repository", oneLine(r.owner(history)), "here: start; main: start; there: start; on here")
}

func TestUndoNeverTakesARepositoryApart(t *testing.T) {
	testkit.Slow(t)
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

func TestUndoDoesNotTakeTheOwnersRefsForTheAgents(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository+"; git branch moved; git branch deleted")
	r.agent("echo 2 > a; git commit -qam agent")
	r.commit(overlay.CommitOptions{})
	r.agent("git branch x")
	r.owner("git branch -qD deleted; git branch -f moved main")
	r.undo()
	r.commit(overlay.CommitOptions{})
	r.want("the repository", oneLine(r.owner(history)), "main: agent start; moved: agent start; x: agent start; on main")
}

func TestUndoneWorkIsNoPastOfTheOwners(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo n > n; git add n; git commit -qm agent")
	r.commit(overlay.CommitOptions{})
	r.agent("echo later > later")
	r.undo()
	r.owner("git commit -qm owner --allow-empty")
	_, err := r.o.Sync(t.Context())
	r.must(err)
	r.want("the view", r.agent("cat n later"), "n\nlater")
}

func TestUndoSaysWhatBecomesOfRefs(t *testing.T) {
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("echo 2 > a; git commit -qam agent; git branch x")
	r.commit(overlay.CommitOptions{Branch: "try"})
	tip := r.owner("git rev-parse --short=12 try")
	r.wantIn("the notes", fmt.Sprint(r.undoPreferring("").Notes), "git branch NAME "+tip)
	r.commit(overlay.CommitOptions{})
	r.owner("git commit -qm owner --allow-empty")
	r.want("the notes", fmt.Sprint(r.undoPreferring("").Notes), "[git goes back: x main stays where the owner has moved it]")
}

func TestUndoneHistoryLandsAgainThoughTheOwnerHasMovedOn(t *testing.T) {
	testkit.Slow(t)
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
	testkit.Slow(t)
	r := newRepository(t, repository)
	r.agent("git branch x")
	r.commit(overlay.CommitOptions{})
	r.owner("git switch -q x")
	r.want("the notes", fmt.Sprint(r.undoPreferring("").Notes), "[x stays: it is checked out]")
	r.owner("git switch -q main; git branch -qD x")
	r.commit(overlay.CommitOptions{})
	r.want("the branches", r.owner("git branch"), "* main")
}
