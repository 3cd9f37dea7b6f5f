package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// commandTimeout ends a command that a dead mount would hang.
const commandTimeout = time.Minute

// Box is a scratch workspace with its own home, config and state. When the test ends, the box's
// processes are stopped and its mounts removed; a daemon's warning or a race report fails the test.
type Box struct {
	Dir       string // holds the folders below
	Workspace string // Dir/ws, where commands run
	Mnt       string // Dir/mnt, an empty folder
	Home      string // Dir/home
	// Env is the environment of commands, with agentfs on PATH. Append to it to set a variable.
	Env []string

	t         testing.TB
	terminals int
}

// New returns a box whose workspace holds these files.
func New(t testing.TB, files map[string]string) *Box {
	t.Helper()
	dir := testkit.Dir(t)
	b := &Box{Dir: dir, Workspace: dir + "/ws", Mnt: dir + "/mnt", Home: dir + "/home", Env: environment(dir), t: t}
	if err := makeFolders(dir); err != nil {
		t.Fatal(err)
	}
	testkit.Put(t, b.Workspace, files)
	t.Cleanup(func() {
		if err := tearDown(dir); err != nil {
			t.Error(err)
		}
	})
	return b
}

func makeFolders(dir string) (err error) {
	for _, name := range []string{"ws", "mnt", "home", "run", "config/agentfs"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(dir, name), 0o755))
	}
	return err
}

// mark is in the environment of every process of a box.
func mark(dir string) string { return "AGENTFS_TEST_BOX=" + dir }

func environment(dir string) []string {
	return append(testkit.Env(dir+"/home"), mark(dir),
		"PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "AGENTFS_STATE_DIR="+dir+"/state",
		"XDG_CONFIG_HOME="+dir+"/config", "XDG_RUNTIME_DIR="+dir+"/run", "XDG_CACHE_HOME="+dir+"/cache",
		"GORACE=atexit_sleep_ms=0 log_path="+dir+"/race")
}

// processes returns the ids of the box's processes.
func processes(dir string) []int {
	var pids []int
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			env, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
			if slices.Contains(strings.Split(string(env), "\x00"), mark(dir)) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// Processes returns the ids of the box's live processes, daemons included.
func (b *Box) Processes() []int { return processes(b.Dir) }

func tearDown(dir string) (err error) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		for _, pid := range processes(dir) {
			_ = syscall.Kill(pid, signal)
			if signal == syscall.SIGKILL {
				err = errors.Join(err, errors.New("process "+strconv.Itoa(pid)+" outlived SIGTERM"))
			}
		}
		for deadline := time.Now().Add(15 * time.Second); len(processes(dir)) > 0 && time.Now().Before(deadline); {
			time.Sleep(5 * time.Millisecond)
		}
	}
	for _, mountpoint := range layout.AllMounts() {
		if _, inside := layout.Within(dir, mountpoint); inside && syscall.Unmount(mountpoint, syscall.MNT_DETACH) != nil {
			err = errors.Join(err, exec.Command("fusermount3", "-uz", mountpoint).Run())
		}
	}
	warnings, _ := filepath.Glob(dir + "/state/*/run/*/stderr")
	races, _ := filepath.Glob(dir + "/race.*")
	for _, path := range append(warnings, races...) {
		if text, _ := os.ReadFile(path); len(text) > 0 {
			err = errors.Join(err, errors.New(path+":\n"+string(text)))
		}
	}
	return err
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Command returns a command that runs in the workspace with the box's environment and a time limit.
// The program "agentfs" is the one under test.
func (b *Box) Command(program string, args ...string) *exec.Cmd {
	if program == "agentfs" {
		program = binary
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	b.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = b.Workspace, b.Env, time.Second
	return cmd
}

// Finish runs a command to its end.
func (b *Box) Finish(cmd *exec.Cmd) Result {
	b.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		b.t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Try runs agentfs, which may fail.
func (b *Box) Try(args ...string) Result {
	b.t.Helper()
	return b.Finish(b.Command("agentfs", args...))
}

// Exits runs agentfs, which must exit with this code.
func (b *Box) Exits(code int, args ...string) Result {
	b.t.Helper()
	result := b.Try(args...)
	if result.Code != code {
		b.t.Fatalf("agentfs %q exited %d, want %d\n%s%s", args, result.Code, code, result.Stdout, result.Stderr)
	}
	return result
}

// Run runs agentfs, which must succeed, and returns its stdout.
func (b *Box) Run(args ...string) string {
	b.t.Helper()
	return b.Exits(0, args...).Stdout
}

// Sh runs a script with bash -e in dir, which must succeed, and returns its trimmed stdout.
func (b *Box) Sh(dir, script string) string {
	b.t.Helper()
	result := b.Finish(b.Command("bash", "-ec", "umask 022; cd \"$0\"\n"+script, dir))
	if result.Code != 0 {
		b.t.Fatalf("%s: exited %d\n%s%s", script, result.Code, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

// Config writes the owner's config.
func (b *Box) Config(text string) {
	b.t.Helper()
	testkit.Put(b.t, b.Dir, map[string]string{"config/agentfs/config.toml": text})
}

// Mount mounts the view at Mnt, and returns Mnt. It skips the test where there is no FUSE.
func (b *Box) Mount(flags ...string) string {
	b.t.Helper()
	testkit.NeedFUSE(b.t)
	b.Run(append([]string{"mount", b.Mnt}, flags...)...)
	return b.Mnt
}

// Status returns what `status --json` prints.
func (b *Box) Status(flags ...string) (status ctl.Status) {
	b.t.Helper()
	if err := json.Unmarshal([]byte(b.Run(append([]string{"status", "--json"}, flags...)...)), &status); err != nil {
		b.t.Fatal(err)
	}
	return status
}

// Changed maps each changed path to its kind.
func (b *Box) Changed(flags ...string) map[string]string {
	b.t.Helper()
	changed := map[string]string{}
	for _, change := range b.Status(flags...).Changes {
		changed[change.Raw()] = change.Kind
	}
	return changed
}
