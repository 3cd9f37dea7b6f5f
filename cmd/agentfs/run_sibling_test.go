package main

import (
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestWorkInHomeIsNamedAndStopsRemove(t *testing.T) {
	b := newRunBox(t, map[string]string{"home/src/lib/a": "1\n", "home/.profile": "p\n", "home/.app/deep/f": ""})
	b.untouched(b.Home)
	if r := b.Exits(0, runArgs("mkdir ~/.cache; echo x > ~/.cache/x", nil)...); strings.Contains(r.Stderr, "your home") {
		t.Errorf("a cache is reported: %s", r.Stderr)
	}
	b.says(0, runArgs("rm -r ~/.app; mkdir -p ~/.app/deep", nil), "1 deletion (.app/deep)")
	b.says(0, runArgs("rm ~/.profile", nil), "2 deletions (.app/deep, .profile)")
	b.Run("remove", "default")

	b.says(0, runArgs("echo 2 >> ~/src/lib/a", nil), "In your home", "1 change (src/lib)")
	for range 2 { // with a daemon, and without
		b.says(1, []string{"remove", "default"}, "in your home")
		if status := b.Run("status"); !strings.Contains(status, "src/lib") || strings.Contains(status, "No changes.") {
			t.Errorf("status says:\n%s", status)
		}
		b.Run("stop")
	}
	b.Run("remove", "--force", "default")
}

func TestWorkInHomeStopsRemoveOnceTheWorkspaceIsGone(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Home)
	b.Run(runArgs("mkdir ~/notes; echo x > ~/notes/x", nil)...)
	b.Run(append([]string{"-n", "caches"}, runArgs("mkdir ~/.cache; echo x > ~/.cache/x", nil)...)...)
	b.Sh(b.Workspace, "agentfs stop; agentfs -n caches stop")
	said := b.Sh(b.Dir, "ws="+b.Workspace+`; mv $ws moved; trap 'mv moved $ws' EXIT
		agentfs -C $ws remove caches; agentfs -C $ws remove default 2>&1 || echo refused`)
	if !strings.Contains(said, "1 change in your home") || !strings.Contains(said, "refused") {
		t.Errorf("remove says:\n%s", said)
	}
}

func TestCommitLandsWhatIsNamedInHome(t *testing.T) {
	b := newRunBox(t, map[string]string{
		"home/lib/a": "1\n", "home/lib/locked/b": "1\n", "home/lib/.gitignore": "out\n", "home/dots/rc": "1\n", "home/tools/": "",
		"home/lib/.agentfs.toml": "[[rule]]\npaths = ['locked/']\nallow = ['read']\n", "home/other": "1\n",
	})
	b.Sh(b.Home, "ln -s dots/rc .rc; cd lib; git init -q; git add -A; git commit -qm start")
	b.prints(`cd; mkdir -p .notes lib/.git/hooks lib/new
		for f in lib/a lib/locked/b lib/out lib/new/c lib/.git/hooks/pre-commit other .notes/m dots/rc tools/ls; do echo 2 >> $f; done`, "")
	commit := func(args string) string {
		return b.Sh(b.Workspace, "PATH=$PATH:~/tools agentfs commit --root home "+args+" 2>&1 || echo exit $?")
	}
	landed := func(want string) {
		t.Helper()
		if got := b.Sh(b.Home, "grep -rlx 2 . | sort | xargs"); got != want {
			t.Errorf("home has the agent's line in %q, want %q", got, want)
		}
	}
	for _, args := range []string{"", ".notes/m", "tools/ls", "dots/rc", "lib --branch b"} {
		if said := commit(args); !strings.HasSuffix(said, "exit 2") {
			t.Errorf("commit %s: %s", args, said)
		}
	}
	landed("")
	if said := commit("lib"); !strings.Contains(said, "denies write") {
		t.Errorf("the project's rule is not named: %s", said)
	}
	landed("./lib/a ./lib/new/c")
	b.Run("undo", "--root", "home")
	landed("")
	commit(".")
	landed("./lib/a ./lib/new/c ./other")
	commit("--sensitive .notes tools dots")
	testkit.Put(t, b.Home, map[string]string{"lib/.agentfs.toml": ""})
	commit("lib/locked")
	landed("./.notes/m ./dots/rc ./lib/a ./lib/locked/b ./lib/new/c ./other ./tools/ls")
}

func TestNamingAProjectLandsItsCommits(t *testing.T) {
	b := newRunBox(t, map[string]string{"home/lib/a": "1\n", "home/other/a": "1\n"})
	b.Sh(b.Home, "for d in lib other; do (cd $d; git init -q; git add -A; git commit -qm start); done")
	b.prints("for d in lib other; do cd ~/$d; echo 2 >> a; git commit -qam agent; done", "")
	has := func(project, want string) {
		t.Helper()
		if got := b.Sh(b.Home, "cd "+project+"; git fsck --no-dangling; git log --format=%s; git status -s"); got != want {
			t.Errorf("%s has %q, want %q", project, got, want)
		}
	}
	b.Run("commit", "--root", "home", "../home/lib")
	has("lib", "agent\nstart")
	has("other", "start")
	b.Run("undo", "--root", "home")
	has("lib", "start")
	b.Run("commit", "--root", "home", "lib", "other/a")
	has("other", "start\n M a")
	b.says(1, []string{"remove", "default"}, "in your home")
	b.Run("commit", "--root", "home", "other")
	has("other", "agent\nstart")
	b.Run("remove", "default")
}

func TestAProjectsPolicyHoldsForItsCommits(t *testing.T) {
	b := newRunBox(t, map[string]string{
		"home/lib/locked": "1\n", "home/lib/app.env": "A=1\n", "home/lib/.agentfs.toml": "[[rule]]\npaths = ['locked']\nallow = ['read']\n",
	})
	b.Config("mask = ['app.env']\n")
	b.Sh(b.Home, "cd lib; git init -q; git add locked .agentfs.toml; git commit -qm start")
	b.prints("cd ~/lib; echo 2 > locked; git commit -qam agent; echo 1 > locked; echo A=2 > app.env", "")
	b.Run("commit", "--root", "home", "lib")
	got := b.Sh(b.Home, "cd lib; cat app.env; git log --format=%s; git branch --format='%(subject)' --list 'agentfs/*'")
	if got != "A=1\nstart\nagent" {
		t.Errorf("the project has %q", got)
	}
}
