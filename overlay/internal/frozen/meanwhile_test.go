package frozen

import (
	"os"
	"sync"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
)

// takeWhile runs a script of the owner's once the first file has been copied.
func (s *site) takeWhile(script string) (*Snapshot, *Draft) {
	s.Helper()
	w, err := s.pool.Write(s.Context())
	testkit.Must(s, err)
	defer w.Close()
	var once sync.Once
	progress := func(_, total int) {
		if total > 0 {
			once.Do(func() { testkit.Sh(s, s.ws, script) })
		}
	}
	draft, err := w.Take(s.Context(), Rules{Choose: func(string, host.Stat) Choice { return Copy }, Progress: progress})
	testkit.Must(s, err)
	snapshot, err := draft.Save()
	testkit.Must(s, err)
	return snapshot, draft
}

func TestADatabaseAndItsLogAreOfOneMoment(t *testing.T) {
	s := newSite(t, "echo 1 | tee db > db-wal")
	snapshot, draft := s.takeWhile("sleep 0.03; echo 2 | tee db > db-journal; rm db-wal")
	s.want(snapshot, "db-journal=2 db=2")
	if len(draft.Torn) > 0 {
		t.Errorf("torn: %q", draft.Torn)
	}
}

func TestAHardLinkOutlastsItsOtherNames(t *testing.T) {
	s := newSite(t, "echo 1 > a; ln a b; ln a c; echo 2 > new")
	w, err := s.pool.Write(t.Context())
	testkit.Must(t, err)
	defer w.Close()
	st, err := s.pool.workspace.Stat("a")
	testkit.Must(t, err)
	file := &wanted{paths: []string{"a", "b", "c"}}
	for _, name := range file.paths {
		file.nodes = append(file.nodes, &node{entry: newEntry(name, st)})
	}
	testkit.Sh(t, s.ws, "rm a; mv new b")
	_, err = w.keepAll(t.Context(), file)
	testkit.Must(t, err)
	if file.nodes[0].stamp.Exists() {
		t.Error("a is still there")
	}
	for i, want := range map[int]string{1: "2\n", 2: "1\n"} {
		if got, err := os.ReadFile(w.incomingPath(file.nodes[i].id)); string(got) != want {
			t.Errorf("%s holds %q: %v", file.paths[i], got, err)
		}
	}
}

func TestALateFileIsStillWaitedFor(t *testing.T) {
	s := newSite(t, "")
	w, err := s.pool.Write(t.Context())
	testkit.Must(t, err)
	defer w.Close()
	w.waitingSince = time.Now().Add(-time.Minute)
	writing, err := os.Create(s.ws + "/f")
	testkit.Must(t, err)
	defer writing.Close()
	if whole, err := w.keep(t.Context(), "f", &entry{}); !whole || err != nil {
		t.Errorf("a file that is open and at rest was given up on: %v", err)
	}
}
