package land_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/spf13/afero"
	"golang.org/x/sys/unix"
)

// flawsVariable hands the flaws on to a child.
const flawsVariable = "AGENTFS_TEST_FLAWS"

// neither is a filesystem with neither rename flags nor hard links.
const neither = land.NoFlags + "+" + land.NoLinks

// withFlaws runs a test once for each set of flaws. The empty set is a sound filesystem.
func withFlaws(t *testing.T, sets []string, test func(t *testing.T)) {
	for _, flaws := range sets {
		t.Run("flaws="+flaws, func(t *testing.T) {
			t.Setenv(flawsVariable, flaws)
			land.SetFlaws(flaws)
			t.Cleanup(func() { land.SetFlaws("") })
			test(t)
		})
	}
}

// everyMethod runs a test on a filesystem for each way of landing.
func everyMethod(t *testing.T, test func(t *testing.T)) {
	withFlaws(t, []string{"", land.NoFlags, neither}, test)
}

func TestFlagsAreUsedOnlyWhereTheyWork(t *testing.T) {
	withFlaws(t, []string{"", land.NoFlags, land.PlainExchange, land.IgnoredNoReplace, neither}, func(t *testing.T) {
		everyPlace(t, func(t *testing.T, verb string, fresh func() *scene) {
			s := fresh()
			o, wasAbsent := s.open("default"), false
			stop := fault.Inject(func(string) error {
				wasAbsent = wasAbsent || unix.Access(s.ws+"/edit", unix.F_OK) != nil
				return nil
			})
			err := run(o, verb)
			stop()
			s.must(errors.Join(err, o.Close()))
			if !s.judge("after the verb", verb) {
				t.Error("nothing landed")
			}
			if flawed := os.Getenv(flawsVariable) != ""; wasAbsent != flawed {
				t.Errorf("the edited file was absent for a moment: %v", wasAbsent)
			}
		})
	})
}

func TestAFileThatTheOwnerMakesMeanwhileIsNotOverwritten(t *testing.T) {
	withFlaws(t, []string{"", land.NoFlags, land.IgnoredNoReplace, neither}, func(t *testing.T) {
		dir := testkit.Dir(t)
		s := newScene(t, dir+"/ws", dir+"/state", "commit")
		o := s.open("default")
		defer o.Close()
		s.must(afero.WriteFile(o.Fs(0), "zed", []byte("the agent's"), 0o644))
		fault.Once("commit: step", func() error { return os.WriteFile(s.ws+"/zed", []byte("the owner's"), 0o644) })
		if err := run(o, "commit"); !errors.As(err, new(*overlay.ConflictError)) {
			t.Fatalf("got %v, want a conflict", err)
		}
		s.before["zed"] = `-rw-r--r-- "the owner's"`
		testkit.SameTree(t, "the workspace", testkit.Tree(t, s.ws), s.before)
		s.must(errors.Join(os.Remove(s.ws+"/zed"), run(o, "commit")))
	})
}

func TestAnInterruptedRollbackIsFinished(t *testing.T) {
	everyMethod(t, func(t *testing.T) {
		for n, interrupted := 1, true; interrupted; n++ {
			dir := testkit.Dir(t)
			s := newScene(t, dir+"/ws", dir+"/state", "commit")
			o, left := s.open("default"), -1
			stop := fault.Inject(func(point string) error {
				if point == "commit: sync workspace" {
					left = n
					return unix.EIO
				}
				left--
				if left == 0 {
					return unix.EIO
				}
				return nil
			})
			err := run(o, "commit")
			stop()
			s.must(o.Close())
			interrupted = left <= 0
			if err == nil || s.judge("a failed rollback", "commit") {
				t.Fatalf("the commit landed, and gave %v", err)
			}
			if rescued, _ := filepath.Glob(s.state + "/commits/*-rescued"); len(rescued) > 0 {
				t.Fatalf("the owner changed nothing, and yet there is %v", rescued)
			}
		}
	})
}

func TestHardLinksLandAsCopiesWhereThereAreNone(t *testing.T) {
	withFlaws(t, []string{land.NoFlags, neither}, func(t *testing.T) {
		dir := testkit.Dir(t)
		s := newScene(t, dir+"/ws", dir+"/state", "commit")
		o := s.open("default")
		defer o.Close()
		const top = 1
		edit, err := o.Nodes().Lookup(overlay.Caller{}, top, "edit")
		s.must(err)
		_, err = o.Nodes().Link(overlay.Caller{}, edit.Node, top, "twin")
		s.must(errors.Join(err, run(o, "commit")))
		want := "2 new 2 new"
		if os.Getenv(flawsVariable) == neither {
			want = "1 new 1 new"
		}
		got := testkit.Sh(t, s.ws, "echo $(for f in edit twin; do stat -c %h $f; cat $f; echo; done)")
		if strings.TrimSpace(got) != want {
			t.Errorf("the links and contents are %q, want %q", got, want)
		}
	})
}

// For all but root, the probe then lies further down, or has no place at all.
func TestKillAtEveryPointBelowAReadOnlyTop(t *testing.T) {
	withFlaws(t, []string{land.PlainExchange}, func(t *testing.T) {
		for _, path := range []string{"f", "open/f"} {
			for n, killed := 1, true; killed; n++ {
				dir := testkit.Dir(t)
				s := &scene{TB: t, ws: dir + "/ws", state: dir + "/state"}
				testkit.Put(t, s.ws, map[string]string{path: "old"})
				s.must(os.Chmod(s.ws, 0o555))
				s.before, s.after = testkit.Tree(t, s.ws), testkit.Tree(t, s.ws)
				s.after[path] = `-rw-r--r-- "new"`
				o := s.open("default")
				s.must(afero.WriteFile(o.Fs(0), path, []byte("new"), 0o644))
				s.view = s.describe(o)
				s.must(o.Close())
				killed = s.killAt(n, "commit")
				s.judge(fmt.Sprintf("%s, killed at point %d", path, n), "commit")
				s.must(os.Chmod(s.ws, 0o755))
			}
		}
	})
}

// bindfs speaks a version of FUSE that has no rename flags, and shows no birth times.
func TestCommitAndUndoOnBindfs(t *testing.T) {
	testkit.NeedFUSE(t)
	testkit.Need(t, "bindfs")
	for name, state := range map[string]string{"one filesystem": "/bound/state", "two filesystems": "/state"} {
		t.Run(name, func(t *testing.T) {
			dir := testkit.Dir(t)
			testkit.Sh(t, dir, "mkdir real bound; bindfs --no-allow-other real bound")
			t.Cleanup(func() { testkit.Sh(t, dir, "fusermount3 -uz bound") })
			s := newScene(t, dir+"/bound/ws", dir+state, "undo")
			if s.judge("after the commit", "undo") {
				t.Error("the commit did not land")
			}

			// A file that is open keeps a name there, and so keeps its stage from going.
			held, err := os.Open(s.ws + "/edit")
			s.must(err)
			defer held.Close()
			o := s.open("default")
			defer o.Close()
			s.must(run(o, "commit"))
			s.must(run(o, "undo"))
			if got := testkit.Read(t, s.ws, "edit"); got != "old" {
				t.Errorf("edit holds %q", got)
			}

			// The same goes for the stage of a record that is not kept.
			again, err := os.Open(s.ws + "/edit")
			s.must(err)
			defer again.Close()
			_, err = o.Commit(t.Context(), overlay.CommitOptions{NoUndo: true})
			s.must(errors.Join(err, s.open("other").Close()))
		})
	}
}
