package main

import (
	"bufio"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// sleepers prints the command line of each sleep in the sandbox.
const sleepers = `for p in /proc/[0-9]*; do if grep -qsx sleep $p/comm; then xargs -0 < $p/cmdline || true; fi; done`

func execArgs(script string, flags ...string) []string {
	return slices.Concat([]string{"exec"}, flags, []string{"--", "bash", "-ec", script})
}

// execs fails the test unless a script succeeds in the kept sandbox with this output.
func (b runBox) execs(script, want string, flags ...string) {
	b.t.Helper()
	b.equal(script, strings.TrimSpace(b.Run(execArgs(script, flags...)...)), want)
}

// onHostNetwork reports whether a verb's command has the test's own network.
func (b runBox) onHostNetwork(verb ...string) bool {
	b.t.Helper()
	const script = "readlink /proc/self/ns/net"
	return strings.TrimSpace(b.Run(append(verb, "--", "sh", "-c", script)...)) == b.Sh(b.Dir, script)
}

func TestExecKeepsTheSandboxFromCommandToCommand(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/sub/a": "1\n", "ws/.env": "real", "home/.ssh/id": "key", "beside/f": ""})
	b.untouched(b.Workspace, b.Home, b.Dir+"/beside")
	b.execs("echo kept > /tmp/note; echo 2 > sub/a; (while echo more; do touch /tmp/beat; sleep 0.02; done >&2) &", "")
	b.execs("until rm /tmp/beat; do :; done; until test -e /tmp/beat; do :; done; cat /tmp/note", "kept")
	b.execs("! cat .env && ! cat ~/.ssh/id && ! touch $D/beside/f && ! agentfs exec -- true && agentfs status >&2", "")
	b.equal("folder and umask", b.Sh(b.Workspace+"/sub", "umask 027; agentfs exec -C .. -- sh -c 'cat a; umask'"), "2\n0027")
	b.equal("bytes", b.Sh(b.Dir, `head -c 3M /dev/urandom > in; agentfs -C ws exec -- cat < in | cmp - in
		A=$'\xfe' agentfs -C ws exec -- sh -c 'printf %s "$A$0"' $'\xff%' | od -An -tx1`), "fe ff 25")
	r := b.Exits(3, execArgs("echo out; echo err >&2; exit 3")...)
	b.equal("the streams", r.Stdout+"|"+r.Stderr, "out\n|err\n")
	b.Exits(128+9, execArgs("kill -9 $$")...)
	b.says(127, []string{"exec", "--", "no-such-program"}, "command not found")
	b.says(126, []string{"exec", "--", "./sub/a"}, "permission denied")
	b.says(2, []string{"exec", "--timeout", "soon", "--", "true"}, "30s")

	b.says(0, []string{"unmount"}, "/tmp/note")
	b.execs("test ! -e /tmp/note; cat sub/a", "2")
}

func TestExecEndsWhatItStartedAtATimeoutOrWhenItsCallerDies(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	b.execs("sleep 60 &", "")
	b.says(124, execArgs("(setsid env -i sleep 61 &); trap '' TERM; sleep 62", "--timeout", "300ms"), "ended after 300ms")
	b.execs(sleepers, "sleep 60")

	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: 4, syscall.SIGKILL: -1} {
		cmd := b.Command("agentfs", execArgs("trap 'exit 4' INT; echo ready; sleep 63")...)
		stdout, _ := cmd.StdoutPipe()
		testkit.Must(t, cmd.Start())
		_, err := bufio.NewReader(stdout).ReadString('\n')
		testkit.Must(t, err)
		testkit.Soon(t, "it sleeps", func() bool { return strings.Contains(b.Run(execArgs(sleepers)...), "63") })
		testkit.Must(t, cmd.Process.Signal(signal))
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != want {
			t.Errorf("after %v: %v", signal, cmd.ProcessState)
		}
		testkit.Soon(t, "it is gone", func() bool { return b.Run(execArgs(sleepers)...) == "sleep 60\n" })
	}
}

func TestExecOnATerminal(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	terminal := b.Terminal(100, 30, "agentfs exec -- bash --norc; s=$?; stty -a | grep -o ' icanon'; (exit $s)")
	terminal.Await("bash-")
	terminal.Press("stty size; sleep 60", "Enter")
	terminal.Await("30 100")
	testkit.Soon(t, "it sleeps", func() bool { return b.Run(execArgs(sleepers)...) != "" })
	terminal.Press("C-z")
	terminal.Await("Stopped")
	terminal.Press("kill -9 %1; disown -a; exit $((2 * 3))", "Enter")
	terminal.Await(" icanon", "exit 6")
}

func TestTheKeptSandboxsFlagsStay(t *testing.T) {
	b := newRunBox(t, map[string]string{"out/": ""})
	b.untouched(b.Workspace)
	b.execs("touch $D/out/one; echo $A", "secret-1", "--net", "none", "--allow-write", "../out", "--env", "A=secret-1")
	b.execs("echo $A", "secret-1", "--net", "none")
	for _, flags := range [][]string{{"--net", "host"}, {"--allow-host", "example.invalid"}, {"--native", "build"}, {"--allow-write="}} {
		b.says(2, execArgs("true", flags...), "up with other flags", "--net none")
	}
	b.Run("stop")
	b.equal("stored values", b.Sh(b.Dir, "grep -rls secret-1 state || true"), "")
	b.execs("touch $D/out/two; echo $A; grep -c : /proc/net/dev", "1")
	b.Run("stop")

	b.says(0, execArgs("! touch $D/out/three", "--net", "host", "--allow-write="), "narrower network (--net none)")
	if !b.onHostNetwork("exec") || b.onHostNetwork("exec", "-n", "usual") {
		t.Error("the host's network is not had by asking for it, and only so")
	}
	b.Config("[sandbox]\nnet = 'host'\n")
	b.says(0, []string{"exec", "-n", "usual", "--", "true"}, "the config has changed")
	if !b.onHostNetwork("exec", "-n", "configured") {
		t.Error("the config does not beat the private default")
	}
}

func TestAChangeOfConfigNeverWidensTheKeptSandboxByAccident(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	const devices = "grep -c : /proc/net/dev"
	b.Config("[sandbox]\nnet = 'host'\n")
	b.execs("true", "")
	b.Config("[sandbox]\nnet = 'none'\n")
	b.says(2, execArgs("true", "--net", "none"), "up with other flags: --net host")
	b.Run("stop")
	b.execs(devices, "1")

	b.Config("")
	b.execs(devices, "1")
	b.Run("stop")
	b.says(0, execArgs("test $("+devices+") = 1"), "keeps the one that it had (--net none)")
	b.Run("stop")
	b.execs(devices, "2", "--net", "private")
}

func TestGCSparesASandboxThatIsUpAndRemoveSaysWhatGoes(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	b.execs("echo work > /tmp/note", "")
	b.Run("gc", "--older-than", "0s")
	b.execs("cat /tmp/note", "work")
	b.says(0, []string{"remove", "default"}, "this is gone: /tmp/note")
}

func TestTheKeptSandboxsVariablesStayWithoutTheirValues(t *testing.T) {
	b := newRunBox(t, map[string]string{"vars": "B=secret-b\n"})
	b.untouched(b.Workspace)
	b.Env = append(b.Env, "A_TOKEN=secret-a", "C_TOKEN=secret-c")
	const show = "echo $A_TOKEN $B $C_TOKEN"
	given := []string{"--env", "A_*", "--env-file", b.Dir + "/vars"}
	for _, flags := range [][]string{given, given, nil, {"--env", "B=secret-b"}, {"--env", "A_TOKEN"}} {
		b.execs(show, "secret-a secret-b", flags...)
	}
	for flag, named := range map[string]string{"B=secret-other": "B", "NEW=secret-new": "NEW", "C_TOKEN": "C_TOKEN", "": "A_TOKEN, B"} {
		if said := b.Exits(2, execArgs("true", "--env", flag)...).Stderr; !strings.Contains(said, "--env-file: "+named+"\n") {
			t.Errorf("--env %s: %s", flag, said)
		}
	}
	b.Run("stop")
	b.equal("stored values", b.Sh(b.Dir, "grep -rls secret- state || true"), "")

	b.says(0, execArgs("true"), "passes in A_TOKEN", "give these again: B")
	b.execs(show, "secret-a")
	b.execs(show, "secret-a secret-b", given...)
	b.Run("stop")
	b.execs(show, "", "--env", "")
	b.Run("stop")
	b.equal("once they are cleared", b.Exits(0, execArgs(show+" >&2")...).Stderr, "\n")
}

func TestACommandInASandboxThatIsUpHearsOfANarrowerRun(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	b.execs("true", "")
	b.prints("true", "", "--net", "none")
	b.says(0, execArgs("true"), "narrower network (--net none) than this one (--net private)")
	b.equal("the next one's warnings", b.Exits(0, execArgs("true")...).Stderr, "")
}

func TestAnIdleSandboxEndsWithItsDaemon(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	b.Env = append(b.Env, "AGENTFS_IDLE_TIMEOUT=300ms")
	b.start("setsid -f sleep 60; sleep 1; echo alive")
	testkit.Soon(t, "all has ended", func() bool { return len(b.Processes()) == 0 })
	b.equal("the output", b.Run("output"), "alive\n")
}

func TestRunEndsLeftoversGentlyAndSaysWhatGoes(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	const leftover = `(trap 'rm lock; exit' TERM; touch lock; sleep 60 & wait) & until test -e lock; do sleep 0.01; done; `
	r := b.Exits(3, runArgs(leftover+"mkdir /tmp/{empty,wt,node-compile-cache}; touch /tmp/{wt,node-compile-cache}/f; exit 3",
		[]string{"--net", "none", "-q"})...)
	b.equal("the warning", r.Stderr, "agentfs: warning: the sandbox's /tmp goes with it, and so this is gone: /tmp/wt\n")
	b.says(0, runArgs("test ! -e lock; trap '' TERM; sleep 60 &", nil), "narrower network (--net none) than this one (--net host)")
	b.equal("a plain run's warnings", b.Exits(0, "run", "-q", "--", "true").Stderr, "")
	if log := b.Run("log", "--json"); strings.Count(log, `"op":"ended"`) != 3 || !strings.Contains(log, `"exit_code":3`) {
		t.Errorf("the log is\n%s", log)
	}
}
