package main

import (
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestADiscardReachesAGitDirectoryElsewhere(t *testing.T) {
	testkit.Need(t, "git")
	for name, script := range map[string]string{
		"linked worktree": "git worktree add -qb topic ../ws",
		"submodule":       "git clone -q --separate-git-dir ../git . ../ws; cd ../ws; git config core.worktree $PWD",
	} {
		t.Run(name, func(t *testing.T) {
			b := newRunBox(t, map[string]string{"main/a": "1\n", "main/b": "1\n"})
			b.Sh(b.Dir+"/main", "git init -q; git add -A; git commit -qm start; "+script)
			b.prints("echo bad > a", "")
			b.Run("discard", "a")
			b.prints("echo 2 > a; git commit -qam good; echo 3 > a", "")
			b.Run("commit")
			b.ownerSees("git log --format=%s", "good start")
			b.prints("echo 4 > a; echo 4 > b; git commit -qam bad", "")
			b.Run("discard", "b")
			b.Run("commit")
			b.ownerSees("git log --format=%s; cat a b", "good start 4 1")
		})
	}
}
