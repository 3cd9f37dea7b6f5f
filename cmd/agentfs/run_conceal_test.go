package main

import (
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestCredentialsInTheRepositorysConfigAreHidden(t *testing.T) {
	for _, flags := range [][]string{nil, {"--frozen"}} {
		b := newRunBox(t, map[string]string{"ws/a": "1\n"})
		b.Sh(b.Workspace, `git init -q; git add a; git commit -qm start; git remote add origin https://x:hush@h.test/r
			git config include.path inner; git config -f .git/inner http.extraheader 'AUTHORIZATION: basic hush'`)
		b.says(0, runArgs("echo 2 > a; git commit -qam agent", flags), ".git/config", ".git/inner", "--allow-read")
		b.guards("grep -q hush .git/config")
		b.guards("git config http.extraheader")
		b.prints("git remote get-url origin; git config a.b c 2> /dev/null || git status -s", "https://h.test/r")
		b.Run("commit", "--sensitive")
		b.Sh(b.Workspace, "grep hush .git/config; test $(git rev-list --count HEAD) = 2")

		b.prints("git config a.b c; grep -c hush .git/config", "1", "--allow-read", ".git/config")
		b.says(0, runArgs("git config a.b; test -z $(git config http.extraheader)", nil), "since it has changed that file")
	}
}

func TestGitCryptsFilesAreHiddenAndGitWorks(t *testing.T) {
	testkit.Need(t, "git-crypt")
	b := newRunBox(t, map[string]string{
		"ws/.gitattributes": "*.sec filter=git-crypt diff=git-crypt\n*.ops filter=git-crypt-ops diff=git-crypt-ops\n",
		"ws/it's a.sec":     "hush\n", "ws/b.ops": "hush\n", "ws/a": "1\n",
	})
	b.Sh(b.Workspace, "git init -q; git-crypt init; git-crypt init -k ops; git add -A; git commit -qm start; touch -d tomorrow *.sec *.ops")
	b.says(0, runArgs("true", nil), "b.ops", "--allow-read")
	for _, script := range []string{"grep -q hush *.sec", "grep -q hush b.ops", "git cat-file --filters HEAD:b.ops | grep -q hush", "cat .git/git-crypt/keys/ops"} {
		b.guards(script)
	}
	b.prints(`git status -s; git log -p > /dev/null; echo 2 > a; git stash -q; git stash pop -q; git add -A; git commit -qm agent
		git show --format= --name-only; echo x > new.sec; if git add new.sec || echo x > b.ops; then echo wrong; fi; rm new.sec`, "a")
	b.prints("cat b.ops", "hush", "--allow-read", "b.ops")
	b.Run("exec", "git", "status")
	if said := b.Run("policy", "check"); strings.Contains(said, "from history") {
		t.Errorf("policy check says:\n%s", said)
	}
	b.Run("commit")
	b.Run("stop")
	if got := b.Sh(b.Workspace, "git status -s; git log --format=%s; cat *.sec b.ops"); got != "agent\nstart\nhush\nhush" {
		t.Errorf("the owner has %q", got)
	}

	b.prints("echo more >> b.ops; git commit -qam more", "", "--reveal", ".git/git-crypt/keys/*")
	b.Run("commit")
	if got := b.Sh(b.Workspace, "git cat-file --filters HEAD:b.ops; git cat-file blob HEAD:b.ops | grep -ac GITCRYPT"); got != "hush\nmore\n1" {
		t.Errorf("with the key, the history has %q", got)
	}
}

func TestCredentialsOfASiblingRepositoryAreHidden(t *testing.T) {
	b := newRunBox(t, map[string]string{"home/src/app/a": "1\n"})
	b.Sh(b.Home, "cd src; git init -q lib; git -C lib remote add origin https://x:hush@h.test/r; git -C lib remote -v | grep hush")
	defer b.Run("-C", b.Home+"/src/app", "stop")
	if got := b.Run("-C", b.Home+"/src/app", "run", "git", "-C", "../lib", "remote", "get-url", "origin"); got != "https://h.test/r\n" {
		t.Errorf("the sandbox has %q", got)
	}
}
