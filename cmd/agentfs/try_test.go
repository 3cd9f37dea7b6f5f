package main

import (
	"bufio"
	"strings"
	"syscall"
	"testing"

	"github.com/agentfs-go/agentfs/internal/sandbox/secrets"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func tryArgs(script string, flags ...string) []string {
	return append(append([]string{"try"}, flags...), "--", "bash", "-ec", script)
}

func (b runBox) overlaysOnDisk() string {
	return b.Sh(b.Dir, "ls state/*/overlays state/*/roots/*/overlays state/*/mounts | grep -v '[:@]' | sort -u | xargs")
}

func TestTryRunsOnWhatACommitWouldGive(t *testing.T) {
	for name, flags := range map[string][]string{"live": {"--live"}, "frozen": nil} {
		t.Run(name, func(t *testing.T) {
			b := newRunBox(t, map[string]string{
				"ws/a": "1\n2\n3\n4\n5\n", "ws/gone": "", "ws/.gitignore": "build/\n.env\n", "ws/build/out": "owner's\n", "out/": "",
			})
			b.Sh(b.Workspace, "git init -q; git add -A; git commit -qm one; echo real > .env; echo 1 > private")
			b.start("sed -i s/1/agent/ a; rm gone; echo agent | tee build/out build/new .envrc /tmp/note",
				append(flags, "--net", "none", "--allow-write", "../out", "--blacklist", "private")...)
			b.Run("wait")
			b.Sh(b.Workspace, "sed -i s/5/owner/ a; echo later > later; git add later; git commit -qm two")
			b.untouched(b.Workspace, b.Home, b.Dir+"/out")
			before := b.Run("diff", "--ignored")

			r := b.Exits(4, tryArgs(`xargs < a; LC_ALL=C ls -A . build /tmp | xargs; cat build/out; git log --format=%s | xargs
				grep -c : /proc/net/dev; ! touch $D/out/f; echo junk | tee junk > ~/junk; exit 4`)...)
			b.equal("what it saw", r.Stdout, "agent 2 3 4 owner\n.: .git .gitignore a build later /tmp: build: out\nowner's\ntwo one\n1\n")
			if !strings.Contains(r.Stderr, "hold them back") {
				t.Errorf("it does not say what is left out:\n%s", r.Stderr)
			}
			b.equal("with all", b.Run(tryArgs("cat build/new .envrc; test ! -e ~/junk", "--ignored", "--sensitive")...), "agent\nagent\n")
			b.equal("the changes", b.Run("diff", "--ignored"), before)
			b.equal("the overlays", b.overlaysOnDisk(), "default")
			if log := b.Run("log"); !strings.Contains(log, "exit status 4") {
				t.Errorf("the log is\n%s", log)
			}
		})
	}
}

func TestTryRefusesAConflictAndAMistypedName(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/a": "base\n"})
	b.prints("echo agent > a", "", "--net", "none")
	if b.onHostNetwork("try") || !b.onHostNetwork("try", "--net", "host") {
		t.Error("it does not have the last run's network, unless told otherwise")
	}
	testkit.Put(t, b.Workspace, map[string]string{"a": "owner\n"})
	b.untouched(b.Workspace)
	b.says(125, tryArgs("true"), "  a: ", "agentfs settle")
	b.says(125, tryArgs("true", "-n", "typo"), "has no overlay typo")
	b.equal("the overlays", b.overlaysOnDisk(), "default")
}

func TestTryNeverShowsWhatTheOverlayHadAsASecret(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	b.Env = append(b.Env, "PLAIN="+secretValue)
	sees := func(want string, flags ...string) {
		t.Helper()
		b.equal("the variable", b.Run(tryArgs("echo $PLAIN", flags...)...), want+"\n")
	}
	sees(secretValue)
	b.prints("true", "", "--secret", "PLAIN@api.test")
	sees(secrets.Placeholder("PLAIN"))
	sees("", "--secret", "none")
	sees(secretValue, "--secret", "none", "--env", "PLAIN")

	b.execs("true", "", "--secret", "PLAIN@api.test")
	b.prints("true", "", "--net", "none")
	sees("")
}

func TestAKilledTryLeavesNothing(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	for _, daemonToo := range []bool{false, true} {
		daemon := b.Status().PID
		cmd := b.Command("agentfs", tryArgs("touch junk; echo ready; sleep 60")...)
		stdout, _ := cmd.StdoutPipe()
		testkit.Must(t, cmd.Start())
		_, err := bufio.NewReader(stdout).ReadString('\n')
		testkit.Must(t, err)
		if daemonToo {
			testkit.Must(t, syscall.Kill(daemon, syscall.SIGKILL))
			awaitExit(t, b.Box, daemon)
		}
		testkit.Must(t, cmd.Process.Kill())
		_ = cmd.Wait()
		if daemonToo {
			b.Run(tryArgs("true")...)
		}
		testkit.Soon(t, "the trial is removed", func() bool { return b.overlaysOnDisk() == "default" })
	}
}

func TestTrySeesWhatTheCommitThenLands(t *testing.T) {
	const look = `find . -path ./.git -prune -o -printf '%p %y %m %l\n' -type f -exec cat {} \; | LC_ALL=C sort`
	for agent, owner := range map[string]string{
		"mv d n; echo 2 >> n/x.log; echo 3 > n/y.log": "echo new > d/new",
		"mv a a.log; chmod +x d/b":                    "echo owner >> d/b",
		"mv .envrc plain; rm -r d":                    "true",
	} {
		b := newRunBox(t, map[string]string{"ws/a": "a\n", "ws/d/b": "b\n", "ws/d/x.log": "1\n", "ws/.envrc": "e\n", "ws/.gitignore": "*.log\n"})
		b.Sh(b.Workspace, "git init -q; git add -A; git commit -qm one")
		b.start(agent)
		b.Run("wait")
		b.Sh(b.Workspace, owner)
		before := testkit.ExactTree(t, b.Workspace)
		tried := strings.TrimSpace(b.Run(tryArgs(look)...))
		testkit.SameTree(t, "the workspace", testkit.ExactTree(t, b.Workspace), before)
		b.Run("commit")
		b.equal(agent, tried, b.Sh(b.Workspace, look))
	}
}
