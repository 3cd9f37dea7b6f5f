package overlay_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/spf13/afero"
	"golang.org/x/sys/unix"
)

type call = func(*overlay.Overlay) error

func onFile(name string, flags int, do func(afero.File) error) call {
	return func(o *overlay.Overlay) error {
		file, err := o.Fs(0).OpenFile(name, flags, 0o644)
		if err != nil {
			return err
		}
		return errors.Join(do(file), file.Close())
	}
}

func writeAt(name, text string, offset int64) call {
	return onFile(name, os.O_WRONLY, func(file afero.File) error {
		_, err := file.WriteAt([]byte(text), offset)
		return err
	})
}

func resize(name string, size int64) call {
	return onFile(name, os.O_WRONLY, func(file afero.File) error { return file.Truncate(size) })
}

func fsync(o *overlay.Overlay) error { return o.Nodes().Sync() }

// session is a list of calls, each of which happens wholly or not at all.
var session = []call{
	onFile("new", os.O_WRONLY|os.O_CREATE, func(afero.File) error { return nil }),
	writeAt("new", "one", 0),
	writeAt("new", "two", 3),
	writeAt("a", "copied up", 2),
	fsync,
	resize("a", 4),
	resize("a", 20),
	func(o *overlay.Overlay) error { return o.Fs(0).Rename("d", "moved") },
	func(o *overlay.Overlay) error { _, err := o.Checkpoint("point", false); return err },
	writeAt("new", "three", 10),
	func(o *overlay.Overlay) error { return o.Fs(0).Chmod("moved/c", 0o755) },
	func(o *overlay.Overlay) error { return o.Fs(0).Rename("new", "b") },
	fsync,
	func(o *overlay.Overlay) error {
		return o.Fs(0).(interface {
			Transact(func(afero.Fs) error) error
		}).Transact(func(view afero.Fs) error {
			return errors.Join(afero.WriteFile(view, "b", []byte("whole"), 0o644), view.Remove("moved/e"), view.MkdirAll("sub", 0o755))
		})
	},
	func(o *overlay.Overlay) error {
		_, err := o.Discard(context.Background(), overlay.DiscardOptions{Paths: []string{"a"}})
		return err
	},
	func(o *overlay.Overlay) error { return o.Fork("fork") },
	writeAt("b", "!", 5),
	func(o *overlay.Overlay) error { _, err := o.Restore(context.Background(), "point"); return err },
	func(o *overlay.Overlay) error { return o.Fs(0).Remove("new") },
	fsync,
}

// rehearse returns the view before each call of the session, and after the last.
func rehearse(t *testing.T) (views []map[string]string) {
	s := newSite(t)
	s.with("default", func(o *overlay.Overlay) {
		views = append(views, s.view(o))
		for _, call := range session {
			s.must(call(o))
			views = append(views, s.view(o))
		}
	})
	return views
}

// Under synctest the upkeep does not run, so the count of calls is the same each time.
func TestAnErrorAtEveryStorageCall(t *testing.T) { synctest.Test(t, failEverywhere) }

func failEverywhere(t *testing.T) {
	views := rehearse(t)
	// A lasting error goes on until the call gives up, and so hits its cleaning up too.
	for _, lasting := range []bool{false, true} {
		n := int64(1)
		for failSession(t, views, n, lasting) {
			n++
		}
		if n < int64(len(session)) {
			t.Fatalf("only %d storage calls could fail", n)
		}
	}
}

// failSession fails the nth storage call, and reports whether there were that many.
func failSession(t *testing.T, views []map[string]string, n int64, lasting bool) bool {
	var calls atomic.Int64
	var over atomic.Bool
	inject := func(string) error {
		if count := calls.Add(1); count == n || lasting && count > n && !over.Load() {
			return unix.EIO
		}
		return nil
	}
	s := newSite(t)
	// In memory, syncs take no time.
	dir, err := os.MkdirTemp("/dev/shm", "afs")
	s.must(err)
	defer func() { s.must(os.RemoveAll(dir)) }()
	s.state = dir
	what := fmt.Sprintf("with storage call %d failing (lasting: %v), the view", n, lasting)
	s.with("default", func(o *overlay.Overlay) {
		for i, call := range session {
			stop := fault.Inject(inject)
			err := call(o)
			stop()
			if over.Store(calls.Load() >= n); err != nil {
				if !errors.Is(err, unix.EIO) {
					t.Fatalf("%s: call %d: %v", what, i, err)
				}
				testkit.SameTree(t, fmt.Sprint(what, " after the failure of call ", i), s.view(o), views[i])
				s.must(call(o))
			}
			testkit.SameTree(t, fmt.Sprint(what, " after call ", i), s.view(o), views[i+1])
		}
	})
	s.with("default", func(o *overlay.Overlay) {
		testkit.SameTree(t, what+" after a restart", s.view(o), views[len(session)])
	})
	s.must(errors.Join(overlay.Verify(s.state, "fork"), overlay.Remove(s.state, "fork"), overlay.Remove(s.state, "default")))
	s.wantKept("")
	return calls.Load() >= n
}

func TestAKillAtEveryStorageCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		views := rehearse(t)
		s := newSite(t)
		s.with("default", func(o *overlay.Overlay) {
			for i, call := range session {
				var kills []*site
				stop := fault.Inject(func(string) error {
					kills = append(kills, s.killed())
					return nil
				})
				err := call(o)
				stop()
				s.must(err)
				for k, after := range append(kills, s.killed()) {
					after.with("default", func(o *overlay.Overlay) {
						if got := after.view(o); k == len(kills) || !maps.Equal(got, views[i]) {
							testkit.SameTree(t, fmt.Sprintf("after kill %d in call %d, the view", k, i), got, views[i+1])
						}
					})
				}
			}
		})
	})
}

func TestAFailedCompactionKeepsTheJournal(t *testing.T) {
	s := newSite(t)
	stop := fault.Inject(func(point string) error {
		if point == "journal: create" {
			return unix.ENOSPC
		}
		return nil
	})
	defer stop()
	o := s.open("default")
	s.put(o, "a", "agent")
	s.churn(o)
	s.must(o.Close()) // a full disk does not keep an overlay from closing
	stop()
	if size := len(testkit.Read(t, s.stored("default", "journal"))); size < 1<<20 {
		t.Fatalf("the journal was compacted, to %d bytes", size)
	}
	s.with("default", func(o *overlay.Overlay) { s.wantFile(o, "a", "agent") })
}

func TestAWriteDuringTheLastFlushIsNotTakenForDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		o := s.open("default")
		s.put(o, "early", "early")
		fault.Once("store: sync", func() error { return afero.WriteFile(o.Fs(0), "late", []byte("late"), 0o644) })
		s.must(fsync(o))
		db, err := state.Open(s.killed().state, "default")
		s.must(err)
		defer db.Close()
		if !db.Unsynced() {
			t.Error("after a kill, an fsync would find nothing to do")
		}
	})
}

// The state lies on an ext4 image. A copy of that holds only what was sent to its disk, and so is what a power cut would leave.
func TestSyncedWorkOutlivesAPowerCutAtEveryPoint(t *testing.T) {
	testkit.Need(t, "mkfs.ext4", "mount")
	if _, err := os.Stat("/dev/loop-control"); err != nil || os.Geteuid() != 0 {
		testkit.Skip(t, "loop devices need root")
	}
	views, s, dir := rehearse(t), newSite(t), testkit.Dir(t)
	mount := func(image string) { testkit.Sh(t, dir, "mount -o loop,commit=600,noauto_da_alloc "+image+" disk") }
	t.Cleanup(func() { _, _ = testkit.TrySh(t, dir, "umount -q disk") })
	testkit.Sh(t, dir, "mkdir disk; truncate -s 6M live; mkfs.ext4 -q -I 256 -E lazy_itable_init=0,lazy_journal_init=0 live")
	mount("live")
	s.state = dir + "/disk/state"
	s.with("default", func(o *overlay.Overlay) {
		for i, call := range session {
			s.must(call(o))
			// In the second image the journal has outrun the contents.
			testkit.Sh(t, dir, fmt.Sprintf("cp live %d; sync -d %s; cp live %[1]d-early", i, s.stored("default", "journal")))
		}
	})
	testkit.Sh(t, dir, "umount disk")
	synced := 0
	for i, call := range session {
		if reflect.ValueOf(call).Pointer() == reflect.ValueOf(fsync).Pointer() {
			synced = i + 1
		}
		for _, image := range []string{fmt.Sprint(i), fmt.Sprint(i, "-early")} {
			mount(image)
			s.with("default", func(o *overlay.Overlay) {
				got := s.view(o)
				if !slices.ContainsFunc(views[synced:i+2], func(view map[string]string) bool { return maps.Equal(got, view) }) {
					t.Errorf("image %s shows no moment since the last fsync: %v", image, got)
				}
			})
			testkit.Sh(t, dir, "umount disk")
		}
	}
}
