package e2e

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// Scripts runs the testscript files in dir. Each has a box's folders under $WORK (ws, mnt, home
// and config/agentfs), and starts in ws. Besides testscript's own commands there are:
//
//	agentfs ARG...     run agentfs, which must succeed
//	exits N ARG...     run agentfs, which must exit with N
//	[!] sh SCRIPT      run a line of bash -e
//	soon SCRIPT        run a line of bash -e until it succeeds
//	need WHAT...       skip unless these programs are installed; "fuse" is the right to mount
//	snapshot           remember the workspace exactly
//	untouched          the workspace is as it was at the snapshot, or else at the start
func Scripts(t *testing.T, dir string) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Dir:   dir,
		Setup: setUpScript,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"agentfs": func(ts *testscript.TestScript, neg bool, args []string) {
				exits(ts, neg, append([]string{"0"}, args...))
			},
			"exits": exits, "sh": shell, "soon": soon, "need": need, "snapshot": snapshot, "untouched": untouched,
		},
	})
}

// scene is what a script's commands share.
type scene struct {
	t         testing.TB
	workspace string
	before    map[string]string
}

type sceneKey struct{}

func sceneOf(ts *testscript.TestScript) *scene { return ts.Value(sceneKey{}).(*scene) }

func setUpScript(env *testscript.Env) error {
	dir := env.WorkDir
	if err := makeFolders(dir); err != nil {
		return err
	}
	s := &scene{t: env.T().(testing.TB), workspace: dir + "/ws"}
	s.before = testkit.ExactTree(s.t, s.workspace)
	env.Values[sceneKey{}] = s
	env.Vars = append(env.Vars, environment(dir)...)
	env.Cd = s.workspace
	env.Defer(func() {
		if err := tearDown(dir); err != nil {
			s.t.Error(err)
		}
	})
	return nil
}

// run gives every command a time limit.
func run(ts *testscript.TestScript, argv ...string) error {
	return ts.Exec("timeout", append([]string{"--foreground", "-k1", fmt.Sprint(commandTimeout.Seconds())}, argv...)...)
}

func exits(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) == 0 {
		ts.Fatalf("usage: exits N ARG...")
	}
	code := 0
	var exit *exec.ExitError
	if err := run(ts, append([]string{binary}, args[1:]...)...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("agentfs exited %d, want %s", code, args[0])
	}
}

func bash(ts *testscript.TestScript, args []string) error {
	return run(ts, "bash", "-ec", "umask 022; "+strings.Join(args, " "))
}

func shell(ts *testscript.TestScript, neg bool, args []string) {
	if err := bash(ts, args); (err != nil) != neg {
		ts.Fatalf("the shell ended with: %v", err)
	}
}

func soon(ts *testscript.TestScript, neg bool, args []string) {
	for deadline := time.Now().Add(20 * time.Second); (bash(ts, args) != nil) != neg; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("it never happened")
		}
	}
}

func need(ts *testscript.TestScript, _ bool, args []string) {
	for _, what := range args {
		if what == "fuse" {
			testkit.NeedFUSE(sceneOf(ts).t)
		} else {
			testkit.Need(sceneOf(ts).t, what)
		}
	}
}

func snapshot(ts *testscript.TestScript, _ bool, _ []string) {
	s := sceneOf(ts)
	s.before = testkit.ExactTree(s.t, s.workspace)
}

func untouched(ts *testscript.TestScript, _ bool, _ []string) {
	s := sceneOf(ts)
	testkit.SameTree(s.t, "the workspace", testkit.ExactTree(s.t, s.workspace), s.before)
}
