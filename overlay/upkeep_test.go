package overlay_test

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"testing/synctest"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

func TestTheJournalIsCompactedWhileInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		var then, now map[string]string
		s.with("default", func(o *overlay.Overlay) {
			s.put(o, "a", "first", "new", "new")
			then = s.view(o)
			_, err := o.Checkpoint("then", false)
			s.must(err)
			s.put(o, "a", "second")
			s.must(o.Fs(0).Rename("d", "moved"))
			s.churn(o)
			testkit.Soon(t, "the journal shrinks", func() bool {
				info, err := os.Stat(s.stored("default", "journal"))
				return err == nil && info.Size() < 1<<19
			})
			s.put(o, "after", "after")
			now = s.view(o)
		})
		s.with("default", func(o *overlay.Overlay) {
			testkit.SameTree(t, "the view", s.view(o), now)
			_, err := o.Restore(t.Context(), "then")
			s.must(err)
			testkit.SameTree(t, "the checkpoint", s.view(o), then)
		})
	})
}

func TestContentsLastAsLongAsSomethingNamesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.with("default", func(o *overlay.Overlay) {
			s.put(o, "saved", "saved")
			_, err := o.Checkpoint("point", false)
			s.must(err)
			s.put(o, "saved", "changed", "open", "open", "gone", "gone", "a", "replaced", "a", "agent")
			file, err := o.Fs(0).OpenFile("open", os.O_RDWR, 0)
			s.must(errors.Join(err, o.Fs(0).Remove("open"), o.Fs(0).Remove("gone")))
			testkit.Soon(t, "what is dead is freed", func() bool { return s.kept() == "a agent changed open saved" })
			s.must(errors.Join(file.Close(), o.DeleteCheckpoint("point")))
		})
		s.wantKept("a agent changed")
	})
}

func TestWhatAKillLeftIsFreedAtTheNextStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		o := s.open("default")
		s.put(o, "open", "open", "stays", "stays")
		file, err := o.Fs(0).OpenFile("open", os.O_RDWR, 0)
		s.must(errors.Join(err, o.Fs(0).Remove("open")))
		defer file.Close()
		after := s.killed()
		after.wantKept("open stays")
		after.with("default", func(*overlay.Overlay) {})
		after.wantKept("stays")
	})
}

func TestForksShareContentsAndGoInAnyOrder(t *testing.T) {
	for _, order := range []string{"012", "021", "102", "120", "201", "210"} {
		s := newSite(t)
		s.with("0", func(o *overlay.Overlay) {
			s.put(o, "all", "all", "own", "0")
			s.must(o.Fork("1"))
		})
		s.wantKept("0 all")
		s.with("1", func(o *overlay.Overlay) {
			s.put(o, "own", "1")
			s.must(o.Fork("2"))
		})
		s.with("2", func(o *overlay.Overlay) {
			// Not by truncating, which would make a new content anyway.
			file, err := o.Fs(0).OpenFile("own", os.O_WRONLY, 0)
			s.must(err)
			_, err = file.WriteString("2")
			s.must(errors.Join(err, file.Close()))
		})
		s.wantKept("0 1 2 all")
		for i, name := range order {
			s.must(overlay.Remove(s.state, string(name)))
			for _, other := range order[i+1:] {
				s.with(string(other), func(o *overlay.Overlay) {
					s.wantFile(o, "all", "all")
					s.wantFile(o, "own", string(other))
				})
			}
			if i == 1 {
				s.wantKept(fmt.Sprintf("%c all", order[2]))
			}
		}
		s.wantKept("")
	}
}
