package repo_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

func TestSubmodulesAndNestedRepositories(t *testing.T) {
	r := newRepository(t, "mkdir ../lib nested; (cd ../lib; "+repository+"); (cd nested; "+repository+"); echo nested > .gitignore; "+
		repository+"; git -c protocol.file.allow=always submodule -q add ../lib mod; git commit -qm sub; : > .gitignore; echo nested > .git/info/exclude; git commit -qam plain")
	r.agent("for d in mod nested; do (cd $d; echo 2 > a; git commit -qam agent); done; git commit -qam bump")
	status, err := r.o.Status(t.Context())
	r.must(err)
	r.want("the repositories in the status", fmt.Sprint(len(status.Git)), "3")
	result := r.commit(overlay.CommitOptions{Branch: "try"})
	r.wantIn("the notes of a branch", fmt.Sprint(result.Notes), `"mod" stay off the branch`)
	r.wantIn("the notes of a branch", fmt.Sprint(result.Notes), "lacks until a full commit")
	r.wantIn("the submodule on the branch", r.owner("git ls-tree try mod"), "160000 commit")
	r.undo()
	r.commit(overlay.CommitOptions{Ignored: true})
	r.want("the repository", oneLine(r.owner(history)), "main: bump plain sub start; on main")
	r.want("the nested one", oneLine(r.owner("cd nested\n"+history)), "main: agent start; on main")
	r.want("the submodule", r.owner("cd mod; git log --format=%s | paste -sd' '; git status --porcelain"), "agent start")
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

func TestAConfigOfAnotherFormatNeverLands(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("git config extensions.refStorage reftable")
	held := r.commit(overlay.CommitOptions{Sensitive: true}).Held
	r.wantIn("what is held", fmt.Sprint(held), "another format")
	r.agent("sed -i /refStorage/d .git/config; git config x.y z")
	r.commit(overlay.CommitOptions{Sensitive: true})
	r.want("the setting", r.owner("git config x.y"), "z")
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
