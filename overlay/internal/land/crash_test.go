package land_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/spf13/afero"
	"golang.org/x/sys/unix"
)

// victim holds the workspace, state directory, verb and point of a child that kills itself.
const victim = "AGENTFS_TEST_VICTIM"

func TestMain(m *testing.M) {
	if words := strings.Fields(os.Getenv(victim)); len(words) == 4 {
		land.SetFlaws(os.Getenv(flawsVariable))
		s := &scene{ws: words[0], state: words[1]}
		o, err := overlay.Open(s.options("default"))
		if err == nil {
			n, _ := strconv.Atoi(words[3])
			atPoint(n, func() error { return unix.Kill(os.Getpid(), unix.SIGKILL) })
			err = run(o, words[2])
		}
		if err != nil {
			panic(err)
		}
		return
	}
	unix.Umask(0o022)
	os.Exit(testkit.WithScratchHome(m))
}

// atPoint does something at the nth point of a commit or its rollback, or of the storage beneath.
func atPoint(n int, do func() error) (reached *string, stop func()) {
	reached = new(string)
	return reached, fault.Inject(func(point string) error {
		if n--; n != 0 {
			return nil
		}
		*reached = point
		return do()
	})
}

func run(o *overlay.Overlay, verb string) (err error) {
	if verb == "undo" {
		_, err = o.Undo(context.Background(), "")
	} else {
		_, err = o.Commit(context.Background(), overlay.CommitOptions{})
	}
	return err
}

// A scene is a workspace with an overlay that holds one change of each kind.
type scene struct {
	testing.TB
	ws, state     string
	before, after map[string]string // the workspace, around the verb
	view          map[string]string
}

func (s *scene) options(name string) overlay.Options {
	return overlay.Options{Workspace: s.ws, StateDir: s.state, Name: name}
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) open(name string) *overlay.Overlay {
	s.Helper()
	o, err := overlay.Open(s.options(name))
	s.must(err)
	return o
}

func newScene(t testing.TB, ws, state, verb string) *scene {
	s := &scene{TB: t, ws: ws, state: state}
	testkit.Put(t, ws, map[string]string{"edit": "old", "gone/f": "gone", "dir/moved": "moved", "mode": "mode", "retyped": "file"})
	s.before = testkit.Tree(t, ws)
	o := s.open("default")
	view := o.Fs(0)
	s.must(errors.Join(
		afero.WriteFile(view, "edit", []byte("new"), 0o644), view.RemoveAll("gone"), view.Rename("dir", "there"), view.Chmod("mode", 0o600),
		view.Remove("retyped"), view.Mkdir("retyped", 0o750), afero.WriteFile(view, "retyped/added", []byte("added"), 0o644),
	))
	s.view = s.describe(o)
	s.after = map[string]string{
		"edit": `-rw-r--r-- "new"`, "mode": `-rw------- "mode"`, "there": `drwxr-xr-x ""`, "there/moved": `-rw-r--r-- "moved"`,
		"retyped": `drwxr-x--- ""`, "retyped/added": `-rw-r--r-- "added"`,
	}
	if verb == "undo" {
		s.must(run(o, "commit"))
		s.before, s.after = s.after, s.before
	}
	s.must(o.Close())
	return s
}

func (s *scene) describe(o *overlay.Overlay) map[string]string {
	found := map[string]string{}
	s.must(afero.Walk(o.Fs(0), ".", func(path string, info os.FileInfo, err error) error {
		if err == nil {
			data, _ := afero.ReadFile(o.Fs(0), path)
			found[path] = fmt.Sprint(info.Mode(), string(data))
		}
		return err
	}))
	return found
}

// judge lets another overlay recover, and then checks that the workspace is
// wholly before or after, the view is unharmed, and the verb can be done.
func (s *scene) judge(what, verb string) (landed bool) {
	s.Helper()
	s.must(s.open("other").Close())
	now := testkit.Tree(s, s.ws)
	if landed = maps.Equal(now, s.after); !landed {
		testkit.SameTree(s, what+": the workspace", now, s.before)
	}
	o := s.open("default")
	testkit.SameTree(s, what+": the view", s.describe(o), s.view)
	if !landed {
		s.must(run(o, verb))
	}
	testkit.SameTree(s, what+": the workspace at last", testkit.Tree(s, s.ws), s.after)
	status, err := o.Status(context.Background())
	s.must(errors.Join(err, o.Close(), overlay.Verify(s.state, "default")))
	if pending := len(status.Changes) > 0; pending != (verb == "undo") {
		s.Fatalf("%s: the changes are %v", what, status.Changes)
	}
	return landed
}

// everyWay is everyPlace for each way of landing.
func everyWay(t *testing.T, test func(t *testing.T, verb string, fresh func() *scene)) {
	everyMethod(t, func(t *testing.T) { everyPlace(t, test) })
}

// everyPlace runs a test for commit and undo, with the stage in the state directory and in the workspace.
func everyPlace(t *testing.T, test func(t *testing.T, verb string, fresh func() *scene)) {
	for _, verb := range []string{"commit", "undo"} {
		for name, stateIn := range map[string]string{"one filesystem": "/dev/shm", "two filesystems": os.TempDir()} {
			t.Run(verb+" on "+name, func(t *testing.T) {
				scratch := func(parent string) string {
					dir, err := os.MkdirTemp(parent, "afs")
					if err != nil {
						t.Fatal(err)
					}
					t.Cleanup(func() { _ = os.RemoveAll(dir) })
					return dir
				}
				test(t, verb, func() *scene { return newScene(t, scratch("/dev/shm"), scratch(stateIn), verb) })
			})
		}
	}
}

// killAt runs the verb in a child, and reports whether that got as far as its nth point, where it dies.
func (s *scene) killAt(n int, verb string) (killed bool) {
	s.Helper()
	child := exec.Command(os.Args[0])
	orders := fmt.Sprintf("%s=%s %s %s %d", victim, s.ws, s.state, verb, n)
	child.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", orders)
	out, err := child.CombinedOutput()
	if err != nil && child.ProcessState.ExitCode() != -1 {
		s.Fatalf("%v: %s", err, out)
	}
	return err != nil
}

func TestKillAtEveryPoint(t *testing.T) {
	testkit.Slow(t)
	everyWay(t, func(t *testing.T, verb string, fresh func() *scene) {
		outcomes := map[bool]int{}
		for n, killed := 1, true; killed; n++ {
			s := fresh()
			killed = s.killAt(n, verb)
			outcomes[s.judge(fmt.Sprint("killed at point ", n), verb)]++
		}
		if outcomes[false] < 15 || outcomes[true] < 3 {
			t.Errorf("%d kills came before the commit stood, and %d after", outcomes[false], outcomes[true])
		}
	})
}

func TestErrorAtEveryPoint(t *testing.T) {
	testkit.Slow(t)
	everyWay(t, func(t *testing.T, verb string, fresh func() *scene) {
		for n := 1; ; n++ {
			s := fresh()
			o := s.open("default")
			point, stop := atPoint(n, func() error { return unix.EIO })
			err := run(o, verb)
			stop()
			what := fmt.Sprintf("an error at %q (%v)", *point, err)
			if err != nil {
				testkit.SameTree(t, what+": the workspace at once", testkit.Tree(t, s.ws), s.before)
			}
			testkit.SameTree(t, what+": the view at once", s.describe(o), s.view)
			s.must(o.Close())
			if s.judge(what, verb) != (err == nil) {
				t.Fatalf("%s: the result does not say what happened", what)
			}
			if *point == "" {
				return
			}
		}
	})
}

func TestOwnersEditAtEveryPointSurvives(t *testing.T) {
	testkit.Slow(t)
	everyMethod(t, ownersEditSurvives)
}

func ownersEditSurvives(t *testing.T) {
	for _, path := range []string{"edit", "gone/f", "gone/new", "dir/moved", "retyped"} {
		for n := 1; ; n++ {
			dir := testkit.Dir(t)
			s := newScene(t, dir+"/ws", dir+"/state", "commit")
			o, wrote := s.open("default"), false
			point, stop := atPoint(n, func() error {
				wrote = os.WriteFile(s.ws+"/"+path, []byte("the owner's"), 0o644) == nil
				return nil
			})
			err := run(o, "commit")
			stop()
			s.must(o.Close())
			if err != nil && !errors.As(err, new(*overlay.ConflictError)) {
				t.Fatalf("writing %s at %q: %v", path, *point, err)
			}
			if tree := fmt.Sprint(testkit.Tree(t, s.ws)); wrote && !strings.Contains(tree, "the owner's") {
				t.Fatalf("the write to %s at point %d, %q, is lost: %s", path, n, *point, tree)
			}
			if *point == "" || strings.Contains(*point, "done") {
				break
			}
		}
	}
}

func TestCancelledCommitLeavesAllOrNothing(t *testing.T) {
	for n := 1; ; n++ {
		dir := testkit.Dir(t)
		s := newScene(t, dir+"/ws", dir+"/state", "commit")
		o := s.open("default")
		ctx, cancel := context.WithCancel(context.Background())
		_, stop := atPoint(n, func() error { cancel(); return nil })
		_, err := o.Commit(ctx, overlay.CommitOptions{})
		stop()
		cancel()
		s.must(o.Close())
		if s.judge(fmt.Sprint("cancelled at point ", n), "commit") != (err == nil) {
			t.Fatalf("cancelled at point %d, the result %v does not say what happened", n, err)
		}
		if err == nil && n > 10 {
			return
		}
	}
}
