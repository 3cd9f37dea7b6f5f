package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func writeByTool(b *e2e.Box, path, content string) {
	b.Run("tool", "write_file", fmt.Sprintf(`{"file_path": %q, "content": %q}`, path, content))
}

func awaitExit(t *testing.T, b *e2e.Box, pid int) {
	t.Helper()
	testkit.Soon(t, "the daemon's exit", func() bool { return !slices.Contains(b.Processes(), pid) })
}

// keepsWorkspace fails the test if the workspace is touched between now and the test's end.
func keepsWorkspace(t *testing.T, b *e2e.Box) {
	before := testkit.ExactTree(t, b.Workspace)
	t.Cleanup(func() { testkit.SameTree(t, "the workspace", testkit.ExactTree(t, b.Workspace), before) })
}

// together runs the commands at once. All must succeed.
func together(t *testing.T, commands []*exec.Cmd) {
	var wg sync.WaitGroup
	for _, cmd := range commands {
		wg.Go(func() {
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%q: %v\n%s", cmd.Args, err, out)
			}
		})
	}
	wg.Wait()
}

func TestRacingCommandsGetOneDaemon(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	var commands []*exec.Cmd
	for range 12 {
		commands = append(commands, b.Command("agentfs", "checkpoint"))
	}
	together(t, commands)
	if pids := b.Processes(); len(pids) != 1 || pids[0] != b.Status().PID {
		t.Errorf("the box's processes are %v", pids)
	}
	if lines := strings.Count(b.Run("checkpoints"), "\n"); lines != 13 {
		t.Errorf("12 commands left %d checkpoints", lines-1)
	}
}

func TestACallThatMeetsAStopRunsExactlyOnce(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	const appends = `for i in $(seq 15); do agentfs tool write_file '{"file_path": "f", "content": "x", "mode": "append"}'; done`
	together(t, []*exec.Cmd{
		b.Command("bash", "-ec", appends), b.Command("bash", "-ec", appends),
		b.Command("bash", "-ec", "for i in $(seq 15); do agentfs stop; done"),
	})
	b.Run("commit")
	if got := len(testkit.Read(t, b.Workspace, "f")); got != 30 {
		t.Errorf("30 appends left %d bytes", got)
	}
}

func TestAnIdleDaemonExitsUnlessMounted(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	keepsWorkspace(t, b)
	b.Env = append(b.Env, "AGENTFS_IDLE_TIMEOUT=200ms")
	writeByTool(b, "a", "1")
	awaitExit(t, b, b.Status().PID)

	view, pid := b.Mount(), b.Status().PID
	time.Sleep(600 * time.Millisecond)
	if got := testkit.Read(t, view, "a"); got != "1" || b.Status().PID != pid {
		t.Errorf("the mounted daemon did not stay: read %q", got)
	}
	b.Run("unmount")
	awaitExit(t, b, pid)
}

func TestSIGTERMUnmountsAndKeepsChanges(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	keepsWorkspace(t, b)
	b.Sh(b.Mount(), "echo 1 > a")
	busy, err := os.Open(b.Mnt + "/a")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	status := b.Status()
	if err := syscall.Kill(status.PID, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	awaitExit(t, b, status.PID)
	if _, err := os.Lstat(status.Socket); err == nil || slices.Contains(layout.AllMounts(), b.Mnt) {
		t.Error("the daemon left its socket or its mount")
	}
	if b.Changed()["a"] != "added" {
		t.Error("the change is lost")
	}
}

func TestADeadMountIsCleared(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	keepsWorkspace(t, b)
	for _, script := range []string{"agentfs unmount", "agentfs stop", "cd ../mnt; agentfs stop", "agentfs -n other mount ../mnt; agentfs -n other stop"} {
		b.Sh(b.Mount(), "echo 1 >> a")
		before, after, _ := strings.Cut(script, "agentfs")
		pid := b.Status().PID
		b.Sh(b.Workspace, fmt.Sprintf("%s kill -9 %d; while grep -q . /proc/%[2]d/environ; do sleep 0.01; done 2>/dev/null; agentfs %s", before, pid, after))
		if slices.Contains(layout.AllMounts(), b.Mnt) {
			t.Fatalf("%s left the dead mount", script)
		}
	}
	if got := testkit.Read(t, b.Mount(), "a"); got != "1\n1\n1\n1\n" {
		t.Errorf("after four kills the file holds %q", got)
	}
}

func TestALongStatePathStillGivesSocketsThatCurlReaches(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "curl")
	b := e2e.New(t, nil)
	b.Env = append(b.Env, "AGENTFS_STATE_DIR="+filepath.Join(b.Dir, strings.Repeat("long ", 40), strings.Repeat("x", 200)))
	status := b.Status()
	for _, socket := range []string{status.Socket, status.AgentSocket} {
		if out := b.Sh("/", "stat -c %a "+socket+"; curl -sS --unix-socket "+socket+" http://agentfs/v1/status"); !strings.HasPrefix(out, "600\n{") {
			t.Errorf("%s: %s", socket, out)
		}
	}
	b.Run("stop")
	if links, _ := os.ReadDir(b.Dir + "/run/agentfs"); len(links) > 0 {
		t.Errorf("stop left %v", links)
	}
}

func TestADaemonOfAnotherBuildGivesWayUnlessInUse(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	b.Sh(b.Dir, `cp "$(which agentfs)" older; cp older same; echo >> older`)
	b.Sh(b.Workspace, `../older tool write_file '{"file_path": "a", "content": "1"}'`)
	older := b.Processes()[0]
	if status := b.Status(); status.PID == older || len(status.Changes) != 1 {
		t.Fatalf("the idle daemon was not replaced, or lost the change: %+v", status)
	}

	// One that is in use serves the other build, which is told so.
	client := &ctl.Client{Socket: b.Status().Socket}
	_, held, err := client.Serve(t.Context(), ctl.ServeRequest{})
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	pid := b.Status().PID
	if same := b.Finish(b.Command("../same", "status")); same.Stderr != "" {
		t.Errorf("a copy of the same build says %q", same.Stderr)
	}
	for _, verb := range []string{"status", "diff", "commit"} {
		got := b.Finish(b.Command("../older", verb))
		if want := fmt.Sprintf("(pid %d) runs another version", pid); got.Code != 0 || strings.Count(got.Stderr, want) != 1 {
			t.Errorf("%s: got %+v, want %q", verb, got, want)
		}
	}
	if testkit.Read(t, b.Workspace, "a") != "1" || b.Status().PID != pid {
		t.Error("the commit did not land, or the daemon did not stay")
	}
}

func TestABlacklistThatCannotBeSavedIsNeverAccepted(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"a": "1"})
	b.Run("status")
	b.Sh(b.Dir, "cd state/ws-*/overlays/default; mkdir settings.json.new")
	for range 2 {
		if said := b.Exits(1, "--blacklist", "a", "status").Stderr; !strings.Contains(said, "cannot save") {
			t.Errorf("the error is %q", said)
		}
	}
	b.Sh(b.Dir, "rmdir state/ws-*/overlays/default/settings.json.new")
	b.Run("--blacklist", "a", "status")
	b.Run("stop")
	b.Exits(1, "tool", "read_file", `{"file_path": "a"}`)
}

func TestAWorkspaceThatIsReplacedIsFollowedWithNoMount(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"a": "first"})
	b.Run("status")
	b.Sh(b.Dir, "mv ws aside; mkdir ws; echo second > ws/a")
	if out := b.Run("tool", "read_file", `{"file_path": "a"}`); !strings.Contains(out, "second") {
		t.Errorf("read %s", out)
	}
}

func TestAFreshCloneIsStillUnderThePolicyFileThatItLacks(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"a": "1", ".agentfs.toml": `blacklist = ["a"]`})
	b.Run("checkpoint")
	b.Sh(b.Dir, "rm -r ws; mkdir ws; echo 2 > ws/a")
	b.Exits(1, "tool", "read_file", `{"file_path": "a"}`)
	if said := b.Exits(0, "status").Stderr + b.Run("log"); strings.Count(said, "removed or replaced") != 2 {
		t.Errorf("status and the log say %q", said)
	}
	b.Run("stop")
	b.Run("tool", "read_file", `{"file_path": "a"}`)
}

func TestStopFindsAnOverlayWhoseWorkspaceIsDeleted(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	for _, script := range []string{
		"rm -r ws; agentfs -C ws stop", "mkdir ws/d; cd ws/d; rm -r ../../ws; agentfs stop",
	} {
		b.Mount()
		b.Sh(b.Dir, script)
		if slices.Contains(layout.AllMounts(), b.Mnt) {
			t.Errorf("%s left the mount", script)
		}
		testkit.Must(t, os.Mkdir(b.Workspace, 0o755))
	}
	b.Exits(2, "-C", "never", "stop")
}

func TestTheDaemonHoldsNothingOfTheCommandThatStartedIt(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "flock")
	b := e2e.New(t, nil)
	b.Sh(b.Workspace, "(exec 9> ../lock; flock 9; agentfs status); flock -n ../lock true")
	if cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", b.Status().PID)); cwd != "/" {
		t.Errorf("the daemon stands in %s", cwd)
	}
}

func TestAFailedStartIsTheCommandsError(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	b.Run("status", "--blacklist", "x")
	b.Run("stop")
	b.Sh(b.Dir, "echo '{' > state/ws-*/overlays/default/settings.json")
	if said := b.Exits(1, "status").Stderr; !strings.Contains(said, "settings.json") || !strings.Contains(said, "\nhint: ") {
		t.Errorf("the error is %q", said)
	}
	if list := b.Run("list"); !strings.Contains(list, "unreadable") {
		t.Errorf("list says %q", list)
	}
	b.Exits(1, "remove", "default")
	b.Run("remove", "--force", "default")
	b.Run("status")
}
