package frozen

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
)

type site struct {
	*testing.T
	ws   string
	pool *Pool
}

func newSite(t *testing.T, script string) *site {
	dir := testkit.Dir(t)
	testkit.Put(t, dir, map[string]string{"ws/": ""})
	testkit.Sh(t, dir+"/ws", script)
	root, err := host.Open(dir + "/ws")
	testkit.Must(t, err)
	t.Cleanup(func() { root.Close() })
	return &site{t, dir + "/ws", NewPool(dir+"/state", root)}
}

// take copies all but the paths that have another choice.
func (s *site) take(choices map[string]Choice) (*Snapshot, *Draft) {
	s.Helper()
	w, err := s.pool.Write(s.Context())
	testkit.Must(s, err)
	defer w.Close()
	draft, err := w.Take(s.Context(), Rules{Choose: func(path string, _ host.Stat) Choice { return choices[path] }, Budget: 5 * fileCost})
	testkit.Must(s, err)
	snapshot, err := draft.Save()
	testkit.Must(s, err)
	return snapshot, draft
}

func (s *site) read(layer host.Layer, path string) string {
	s.Helper()
	file, st, err := layer.OpenFile(path)
	testkit.Must(s, err)
	defer file.Close()
	data, err := host.ReadAll(file, st.Size)
	testkit.Must(s, err)
	return string(data)
}

// describe gives each path with its mode, its stamp if that is asked for, and what it holds.
func (s *site) describe(layer host.Layer, dir string, stamps bool) (lines []string) {
	entries, err := layer.List(dir)
	testkit.Must(s, err)
	for _, entry := range entries {
		path := host.Join(dir, entry.Name)
		st, err := layer.Stat(path)
		testkit.Must(s, err)
		line := path
		if stamps {
			line += fmt.Sprint(st.Stamp, st.Links, st.UID)
		}
		if st.IsSymlink() {
			target, _ := layer.Readlink(path)
			line += "->" + target
		} else if st.IsRegular() {
			line += "=" + strings.TrimSpace(s.read(layer, path))
		}
		lines = append(append(lines, line), s.describe(layer, path, stamps)...)
	}
	slices.Sort(lines)
	return lines
}

func (s *site) want(layer host.Layer, want string) {
	s.Helper()
	if got := strings.Join(s.describe(layer, host.Top, false), " "); got != want {
		s.Fatalf("got %q, want %q", got, want)
	}
}

func (s *site) stored() int {
	files, _ := os.ReadDir(s.pool.filesDir())
	return len(files)
}

func TestASnapshotIsTheWorkspaceAsItWas(t *testing.T) {
	s := newSite(t, `mkdir -p d/empty; echo 1 > d/f; ln d/f twin; ln -s d/f link; mkfifo pipe; : > none; echo 2 > $'caf\xe9\n'`)
	untouched, before := testkit.ExactTree(t, s.ws), s.describe(s.pool.workspace, host.Top, true)
	snapshot, _ := s.take(nil)
	testkit.SameTree(t, "the workspace", testkit.ExactTree(t, s.ws), untouched)
	testkit.Sh(t, s.ws, "echo later >> twin; rm -r d link; echo new > new")
	reopened := NewPool(strings.TrimSuffix(s.pool.dir, "/snapshots"), s.pool.workspace).Open(snapshot.Name())
	if got := s.describe(reopened, host.Top, true); !slices.Equal(got, before) {
		t.Errorf("got %q, want %q", got, before)
	}
}

func TestUnchangedFilesAreShared(t *testing.T) {
	s := newSite(t, "mkdir a b; for i in 1 2 3; do echo $i > a/$i; echo $i > b/$i; done")
	first, _ := s.take(nil)
	stored := s.stored()
	if again, _ := s.take(nil); again.Name() != first.Name() || s.stored() != stored {
		t.Fatalf("the same workspace gave another snapshot, and %d files for %d", s.stored(), stored)
	}
	testkit.Sh(t, s.ws, "echo 9 > a/1")
	second, _ := s.take(nil)
	// The file, and the listings of its folder, of the top and of the snapshot.
	if added := s.stored() - stored; added != 4 || second.Version("b") != first.Version("b") || second.Version("a") == first.Version("a") {
		t.Errorf("an edit added %d files", added)
	}
	freed, err := s.pool.Sweep(t.Context(), false, func() ([]string, error) { return []string{second.Name()}, nil })
	if err != nil || freed == 0 || s.stored() != stored || len(second.Damaged()) > 0 || len(first.Damaged()) == 0 {
		t.Errorf("the sweep freed %d bytes, and left %d files of %d: %v", freed, s.stored(), stored, err)
	}
}

func TestWhatIsLiveIsNotCopied(t *testing.T) {
	s := newSite(t, "mkdir big small; touch big/{1..9}; echo 1 | tee secret small/f > lock")
	snapshot, draft := s.take(map[string]Choice{"secret": Live, "big": CopyIfSmall, "small": CopyIfSmall, "lock": Omit})
	testkit.Sh(t, s.ws, "rm big/*; echo 2 | tee secret small/f > big/new")
	s.want(snapshot, "big big/new=2 secret=2 small small/f=1")
	if !slices.Equal(draft.TooLarge, []string{"big"}) || snapshot.Size() > fileCost {
		t.Errorf("too large are %q, and %d bytes were copied", draft.TooLarge, snapshot.Size())
	}
}

func TestAFileThatIsBeingWrittenIsTakenWhole(t *testing.T) {
	const pieces, size = 8, 64 << 10
	s := newSite(t, ": > f")
	stop, stopped, begun := make(chan struct{}), make(chan error), make(chan struct{}, 1)
	go func() {
		for round := 0; ; round++ {
			file, err := os.Create(s.ws + "/f")
			for range pieces {
				_, _ = file.Write(bytes.Repeat([]byte{byte('a' + round%26)}, size))
				time.Sleep(time.Millisecond)
			}
			err = errors.Join(err, file.Close())
			select {
			case <-stop:
				stopped <- err
				return
			case begun <- struct{}{}:
			case <-time.After(5 * time.Millisecond):
			}
		}
	}()
	<-begun
	for range 10 {
		snapshot, draft := s.take(nil)
		if got := s.read(snapshot, "f"); len(got) != pieces*size || strings.Trim(got, got[:1]) != "" || len(draft.Torn) > 0 {
			t.Errorf("the copy has %d bytes, and torn are %q", len(got), draft.Torn)
		}
	}
	close(stop)
	testkit.Must(t, <-stopped)
}

func TestALogThatStaysOpenIsTakenAsFarAsItGoes(t *testing.T) {
	testkit.Slow(t)
	s := newSite(t, ": > log")
	log, err := os.OpenFile(s.ws+"/log", os.O_WRONLY|os.O_APPEND, 0)
	testkit.Must(t, err)
	defer log.Close()
	go func() {
		for err := error(nil); err == nil; time.Sleep(time.Millisecond) {
			_, err = log.WriteString("line\n")
		}
	}()
	snapshot, draft := s.take(nil)
	if got := s.read(snapshot, "log"); got == "" || strings.ReplaceAll(got, "line\n", "") != "" || len(draft.Torn) > 0 {
		t.Errorf("the copy is %.40q, and torn are %q", got, draft.Torn)
	}
}

func TestEdits(t *testing.T) {
	s := newSite(t, "mkdir a b; echo 1 | tee a/f b/g c > gone")
	first, _ := s.take(nil)
	testkit.Sh(t, s.ws, "echo 2 | tee a/f b/g > c; rm gone; mkdir -p new/dir; echo 2 > new/dir/f")
	w, err := s.pool.Write(t.Context())
	testkit.Must(t, err)
	defer w.Close()
	draft, err := w.Edit(t.Context(), first, Rules{Choose: func(string, host.Stat) Choice { return Copy }})
	testkit.Must(t, err)
	link := File{Stat: host.Stat{Stamp: host.Stamp{Mode: unix.S_IFLNK | 0o777}}, Target: "c"}
	testkit.Must(t, errors.Join(
		draft.Move(map[string]string{"a": "b", "b": "a"}), draft.Refresh([]string{"c", "gone", "new/dir/f"}),
		draft.Borrow("old", first, "c"), draft.Put("link", link)))
	second, err := draft.Save()
	testkit.Must(t, err)
	s.want(second, "a a/g=1 b b/f=1 c=2 link->c new new/dir new/dir/f=2 old=1")
	s.want(first, "a a/f=1 b b/g=1 c=1 gone=1")
	// The workspace may have given the new file the number of the one that is gone.
	if st, _ := second.Stat("new/dir/f"); st.Alias == 0 {
		t.Error("a later file shows the workspace's number")
	}
}

func TestDamageIsFoundAndTheNextSnapshotMendsIt(t *testing.T) {
	s := newSite(t, "mkdir d; echo content > d/f")
	snapshot, _ := s.take(nil)
	copied, err := snapshot.RealPath("d/f")
	testkit.Must(t, errors.Join(err, os.Truncate(copied, 3)))
	if _, _, err := snapshot.OpenFile("d/f"); !errors.Is(err, journal.ErrDamaged) || len(snapshot.Damaged()) != 1 {
		t.Fatalf("opening it gave %v, and the faults are %v", err, snapshot.Damaged())
	}
	s.take(nil)
	s.want(snapshot, "d d/f=content")

	listing := s.pool.filesDir() + "/" + snapshot.Version("d")
	testkit.Must(t, os.WriteFile(listing, bytes.ReplaceAll([]byte(testkit.Read(t, listing)), []byte("f"), []byte("g")), 0o600))
	if len(snapshot.Damaged()) != 1 {
		t.Fatalf("the faults are %v", snapshot.Damaged())
	}
	snapshot.DropDamaged()
	if s.take(nil); len(snapshot.Damaged()) > 0 {
		t.Errorf("the faults are still %v", snapshot.Damaged())
	}
}
