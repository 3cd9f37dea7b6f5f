package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/overlays"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// awaitGo is a line of script that waits until the test has run `exec -- touch /tmp/go`.
const awaitGo = "until test -e /tmp/go; do sleep 0.02; done"

// start starts a script in the default overlay.
func (b runBox) start(script string, flags ...string) {
	b.t.Helper()
	b.Run(slices.Concat([]string{"start", "-n", "default"}, flags, []string{"--", "bash", "-c", script})...)
}

func (b runBox) listed(name string) overlays.Summary {
	b.t.Helper()
	var list overlays.Workspace
	testkit.Must(b.t, json.Unmarshal([]byte(b.Run("list", "--json")), &list))
	at := slices.IndexFunc(list.Overlays, func(o overlays.Summary) bool { return o.Name == name })
	if at < 0 {
		b.t.Fatalf("there is no overlay %s in %+v", name, list)
	}
	return list.Overlays[at]
}

func (b runBox) awaitOutput(text string) {
	b.t.Helper()
	testkit.Soon(b.t, "the output "+text, func() bool { return strings.Contains(b.Run("output"), text) })
}

func (b runBox) equal(what, got, want string) {
	b.t.Helper()
	if got != want {
		b.t.Errorf("%s: got %.300q, want %.300q", what, got, want)
	}
}

func TestAStartedCommandOutlastsItsTerminalAndItsRecordTheDaemon(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/a": "1\n2\n"})
	b.untouched(b.Workspace)
	script := `test -t 0 && stty size; printf '\e[31mred\e[m\n' >&2; ` + awaitGo + `; echo 3 > a; exit 7`
	b.Env = append(b.Env, "SCRIPT="+script)
	terminal := b.Terminal(90, 30, `agentfs start -n default -- bash -c "$SCRIPT"`)
	terminal.Await("default", "joins it", "exit 0")
	terminal.HangUp()
	testkit.Soon(t, "it starts", func() bool { return strings.Contains(b.Try("output").Stdout, "red") })
	if o := b.listed("default"); o.State != "running" || o.Activity.Activity != ctl.ActivityWorking || o.ExitCode != nil {
		t.Errorf("while it runs: %+v", o)
	}
	b.says(124, []string{"wait", "--timeout", "0.05"}, "still runs")
	b.says(2, []string{"start", "-n", "default", "--", "true"}, "still runs: bash -c ...")
	b.says(1, []string{"unmount"}, "a command runs")
	b.says(1, []string{"remove", "default"}, "is running")

	follower := b.Command("agentfs", "output", "--follow")
	b.Run("exec", "--", "touch", "/tmp/go")
	b.equal("the followed output", b.Finish(follower).Stdout, "30 90\nred\n")
	for _, state := range []string{"idle", "stopped"} {
		o := b.listed("default")
		b.equal("list", fmt.Sprint(o.State, " ", o.Activity.Activity, *o.ExitCode, o.Added, o.Removed), state+" ended7 1 2")
		b.Exits(7, "wait", "--timeout", "1ns")
		b.equal("the raw output", b.Run("output", "--raw"), "30 90\r\n\x1b[31mred\x1b[m\r\n")
		b.equal("the screen", b.Run("output", "--screen"), "30 90\nred\n")
		b.Run("stop")
	}
	for command, want := range map[string]string{"list": "ended (7)", "log": "ended: bash -c ...: exit status 7"} {
		if got := b.Run(command); !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", command, want, got)
		}
	}
}

func TestStartMakesUpNamesThatDiffer(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	var starts []*exec.Cmd
	for range 3 {
		starts = append(starts, b.Command("agentfs", "start", "--", "env", "A=b", "sleep", "60"))
	}
	together(t, starts)
	b.equal("a name for an odd program", b.Run("start", "--", "/usr/bin/[", "]"), "task-1\n")
	b.says(127, []string{"start", "--", "no-such-program"}, "command not found")
	b.says(2, []string{"start", "--net", "wide", "--", "true"}, "wide")
	b.says(125, []string{"wait"}, "no command has been started in the overlay default")
	for _, verb := range []string{"output", "kill", "attach"} {
		b.says(1, []string{verb, "-n", "typo"}, "no command has been started")
	}
	b.equal("the overlays", b.Sh(b.Dir, "ls state/*/overlays | xargs"), "sleep-1 sleep-2 sleep-3 task-1")
}

func TestKillSendsSIGTERMAndThenSIGKILLToAllThatWasStarted(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	b.execs("sleep 60 &", "")
	b.start(`(trap '' TERM; setsid env -i sleep 61 &); trap 'echo saved; exit 3' TERM; echo ready; sleep 62 & wait`)
	b.awaitOutput("ready")
	b.equal("kill", b.Run("kill"), "The command has ended, with status 3.\n")
	b.equal("the output", b.Run("output"), "ready\nsaved\n")
	b.execs(sleepers, "sleep 60")

	b.start("echo work > /tmp/notes; echo again; exec sleep 60")
	b.awaitOutput("again")
	b.says(0, []string{"stop"}, "/tmp/notes")
	b.Exits(128+int(syscall.SIGTERM), "wait")
}

func TestADeadDaemonIsNoExitStatus(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	b.start("echo so far; exec sleep 60")
	b.awaitOutput("so far")
	testkit.Must(t, syscall.Kill(b.Status().PID, syscall.SIGKILL))
	testkit.Soon(t, "the command ends with it", func() bool { return len(b.Processes()) == 0 })
	if o := b.listed("default"); o.Activity.Activity != ctl.ActivityEnded || o.ExitCode != nil {
		t.Errorf("listed as %+v", o)
	}
	b.says(125, []string{"wait"}, "daemon died")
	b.equal("the output", b.Run("output"), "so far\n")
}

func TestOutputIsKeptWithinALimit(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	b.start(`head -c 3M /dev/zero | tr '\0' x; echo; echo last`)
	b.Run("wait")
	b.Run("stop")
	r := b.Exits(0, "output")
	if len(r.Stdout) > 1<<20 || !strings.HasSuffix(r.Stdout, "xx\nlast\n") || !strings.Contains(r.Stderr, "left out") {
		t.Errorf("got %d bytes, and %q", len(r.Stdout), r.Stderr)
	}
}

func TestAttachRedrawsTypesResizesAndLeaves(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	// With nobody attached, it asks where the cursor is, as full-screen programs do.
	b.start(`printf 'erased\e[?1049h\e[?1000h\e[5;10H\e[1mdrawn\e[m'; stty -echo; printf '\e[6n'; read -rdR at; stty echo
		echo " at ${at#*[}"; trap 'echo interrupted' INT
		while :; do read -r line && eval "$line"; done`)
	b.awaitOutput("at 5;15")
	b.says(2, []string{"attach"}, "needs a terminal")

	terminal := b.Terminal(100, 30, "echo mine; agentfs attach; echo left $?; read -r; agentfs attach")
	if screen := terminal.Await("\n\n\n\n         drawn at 5;15"); strings.Contains(screen, "erased") {
		t.Errorf("the screen is\n%s", screen)
	}
	terminal.Press("stty size", "Enter")
	terminal.Await("30 100")
	terminal.Press("C-c")
	terminal.Await("interrupted")
	terminal.Resize(70, 20)
	testkit.Soon(t, "the new size arrives", func() bool {
		terminal.Press("stty size", "Enter")
		return strings.Contains(b.Run("output"), "20 70")
	})
	terminal.Press(`C-\`)
	terminal.Await("mine", "it goes on running", "left 0")
	terminal.Press("Enter")
	terminal.Await("20 70")
	terminal.Press("exit 5", "Enter")
	terminal.Await("ended, with status 5", "exit 5")
}

func TestAProfileShowsItsLoginOnlyWhileItsCommandRuns(t *testing.T) {
	const login = ".claude/.credentials.json"
	b := newRunBox(t, map[string]string{
		"home/" + login: "[1]", "bin/claude": "#!/bin/sh\ncat ~/" + login + " && printf [2] > ~/" + login + "\n",
	})
	b.untouched(b.Workspace)
	b.Sh(b.Dir, "chmod +x bin/claude")
	b.execs("test ! -e ~/"+login, "")
	if r := b.call(ctl.ExecRequest{Argv: []string{b.Dir + "/bin/claude"}}); *r.ExitCode == 0 {
		t.Errorf("a program's command chose a profile: %+v", r)
	}
	b.Run("start", "-n", "default", "--", b.Dir+"/bin/claude")
	b.Run("wait")
	b.equal("what it read, and the host's login", b.Run("output")+testkit.Read(t, b.Home, login), "[1][2]")
	b.execs("test ! -e ~/"+login, "")
}

func TestANewOverlayOfStartIsFrozenUnlessLive(t *testing.T) {
	b := newRunBox(t, map[string]string{"ws/a": "before"})
	b.Run("start", "-n", "frozen", "--", "true")
	b.Run("start", "-n", "live", "--live", "--", "true")
	testkit.Put(t, b.Workspace, map[string]string{"a": "after"})
	b.untouched(b.Workspace)
	b.execs("cat a", "before", "-n", "frozen")
	testkit.Soon(t, "the live one follows", func() bool { return b.Run(execArgs("cat a", "-n", "live")...) == "after" })
}

func TestListShowsARunWhileItIsUnderWay(t *testing.T) {
	b := newRunBox(t, nil)
	b.untouched(b.Workspace)
	b.start("exit 7")
	b.Exits(7, "wait")
	run := b.Command("agentfs", "run", "--", "cat")
	input, err := run.StdinPipe()
	testkit.Must(t, errors.Join(err, run.Start()))
	testkit.Soon(t, "it is listed", func() bool { return b.listed("default").Command == "cat" })
	if o := b.listed("default"); o.Activity.Activity != ctl.ActivityWorking || o.ExitCode != nil || o.StartedAt.IsZero() {
		t.Errorf("while it runs: %+v", o)
	}
	testkit.Must(t, errors.Join(input.Close(), run.Wait()))
	b.equal("afterwards", b.listed("default").Command, "bash -c ...")
}
