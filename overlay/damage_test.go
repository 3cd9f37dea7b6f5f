package overlay_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/spf13/afero"
	"golang.org/x/sys/unix"
)

// refused checks that the overlay does not open, says why, and is left as it was.
func (s *site) refused(kind error, words string) {
	s.Helper()
	before := testkit.ExactTree(s, s.state)
	_, opening := s.try("default")
	for _, err := range []error{opening, overlay.Verify(s.state, "default")} {
		var hinted interface{ Hint() string }
		if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) || !strings.Contains(err.Error(), `"default"`) ||
			!errors.As(err, &hinted) || !strings.Contains(hinted.Hint(), "nothing was changed") {
			s.Fatalf("got %v, want %v with %q, the overlay's name and a hint", err, kind, words)
		}
	}
	testkit.SameTree(s, "the state", testkit.ExactTree(s, s.state), before)
}

func TestATornJournalLosesOnlyItsLastCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		o := s.open("default")
		s.put(o, "a", "agent", "new", "new")
		before := s.view(o)
		s.must(o.Fs(0).Rename("new", "moved"))
		after := s.view(o)
		for name, c := range map[string]struct {
			tear func([]byte) []byte
			want map[string]string
		}{
			"cut":     {func(j []byte) []byte { return j[:len(j)-5] }, before},
			"flipped": {func(j []byte) []byte { j[len(j)-5] ^= 1; return j }, before},
			"junk":    {func(j []byte) []byte { return append(j, "junk after the last frame"...) }, after},
			"zeros":   {func(j []byte) []byte { return append(j, make([]byte, 5000)...) }, after},
		} {
			torn := s.killed()
			torn.rewrite(torn.stored("default", "journal"), c.tear)
			torn.with("default", func(o *overlay.Overlay) {
				testkit.SameTree(t, name, torn.view(o), c.want)
				torn.put(o, "later", "later")
			})
			torn.with("default", func(o *overlay.Overlay) { torn.wantFile(o, "later", "later") })
		}
	})
}

func TestRecordsThatOutranTheirContentsAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		o := s.open("default")
		s.put(o, "synced", "synced")
		s.must(o.Nodes().Sync())
		want := s.view(o)
		s.put(o, "late", "late")
		s.must(o.Fs(0).Rename("late", "synced"))
		cut := s.killed()
		cut.lose("late")
		cut.with("default", func(o *overlay.Overlay) { testkit.SameTree(t, "the view", cut.view(o), want) })
	})
}

// The disk may take the flush's own frame, and lose power before it has taken an earlier sector.
func TestAPowerCutInsideAFlushIsNoDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		o := s.open("default")
		s.put(o, "synced", "synced")
		s.must(o.Nodes().Sync())
		want, size := s.view(o), len(testkit.Read(t, s.stored("default", "journal")))
		s.put(o, "l1", "late", "l2", "late", "l3", "late", "l4", "late")
		s.must(o.Nodes().Sync())
		const settledFrame = 15
		lose := func(j []byte) []byte { clear(j[size : size+512-size%512]); return j }
		cut := s.killed()
		cut.rewrite(cut.stored("default", "journal"), func(j []byte) []byte { return lose(j[:len(j)-settledFrame]) })
		cut.with("default", func(o *overlay.Overlay) { testkit.SameTree(t, "the view", cut.view(o), want) })

		afterwards := s.killed()
		afterwards.rewrite(afterwards.stored("default", "journal"), lose)
		afterwards.refused(overlay.ErrDamaged, "unreadable at byte")
	})
}

func TestDamageIsReportedAndDestroysNothing(t *testing.T) {
	for name, c := range map[string]struct {
		file   string
		damage func([]byte) []byte
		kind   error
		words  string
	}{
		"the middle":     {"journal", func(j []byte) []byte { j[len(j)/2] ^= 1; return j }, overlay.ErrDamaged, "unreadable at byte"},
		"a lost sector":  {"journal", func(j []byte) []byte { clear(j[512:1024]); return j }, overlay.ErrDamaged, "unreadable at byte"},
		"the header":     {"journal", func(j []byte) []byte { return j[1:] }, overlay.ErrDamaged, "header"},
		"emptied":        {"journal", func([]byte) []byte { return nil }, overlay.ErrDamaged, "header"},
		"the pins":       {"pins", func(p []byte) []byte { return p[:len(p)-1] }, overlay.ErrDamaged, "pins"},
		"a newer format": {"journal", func(j []byte) []byte { j[16] = 2; return j }, overlay.ErrNewerFormat, "format 2, and this one reads up to 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.with("default", func(o *overlay.Overlay) { s.put(o, "a", "1", "b", "2", "d/c", "3", "new", "4") })
			path := s.stored("default", c.file)
			sound := testkit.Read(t, path)
			s.rewrite(path, c.damage)
			s.refused(c.kind, c.words)
			s.rewrite(path, func([]byte) []byte { return []byte(sound) })
			s.with("default", func(o *overlay.Overlay) { s.wantFile(o, "new", "4") })
		})
	}
}

// A compacted journal is no sequence of calls, so no part of it is a state that ever was.
func TestACutIntoACompactedJournalIsDamage(t *testing.T) {
	s := newSite(t)
	s.with("default", func(o *overlay.Overlay) {
		s.put(o, "a", "old")
		_, err := o.Checkpoint("point", false)
		s.must(err)
		s.put(o, "a", "new")
		s.churn(o)
	})
	s.with("default", func(*overlay.Overlay) {})
	s.rewrite(s.stored("default", "journal"), func(j []byte) []byte { return j[:strings.Index(string(j), "point")] })
	s.refused(overlay.ErrDamaged, "cut short")
}

func TestAMissingContentHarmsNoOtherFile(t *testing.T) {
	s := newSite(t)
	s.with("default", func(o *overlay.Overlay) { s.put(o, "kept", "kept", "lost", "lost") })
	s.lose("lost")
	if err := overlay.Verify(s.state, "default"); !errors.Is(err, overlay.ErrDamaged) || !strings.Contains(err.Error(), `"lost"`) {
		t.Errorf("Verify does not name the file: %v", err)
	}
	s.with("default", func(o *overlay.Overlay) {
		s.put(o, "next", "next")
		if text, err := afero.ReadFile(o.Fs(0), "lost"); !errors.Is(err, unix.EIO) {
			t.Errorf("the lost file gives %q, %v", text, err)
		}
		s.wantFile(o, "kept", "kept")
		s.must(o.Fs(0).Remove("lost"))
	})
	s.wantKept("kept next")
}

func TestADamagedOverlayAndItsNeighboursLeaveEachOtherAlone(t *testing.T) {
	for name, damage := range map[string]func(string) error{
		"pins lost":    os.Remove,
		"pins emptied": func(path string) error { return os.Truncate(path, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.with("default", func(o *overlay.Overlay) {
				s.put(o, "shared", "shared")
				s.must(o.Fork("fork"))
				s.put(o, "own", "own")
			})
			s.must(damage(s.stored("default", "pins")))
			s.refused(overlay.ErrDamaged, "pins")
			s.with("fork", func(o *overlay.Overlay) {
				s.put(o, "forks", "forks")
				s.must(errors.Join(fsync(o), o.Fs(0).Remove("shared"), o.Fs(0).Remove("forks")))
			})
			s.wantKept("own shared")
			s.must(overlay.Remove(s.state, "fork"))
			s.wantKept("own shared")
			s.must(overlay.Remove(s.state, "default"))
			s.wantKept("")
		})
	}
}
