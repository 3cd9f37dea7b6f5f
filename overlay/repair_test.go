package overlay_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/spf13/afero"
	"golang.org/x/sys/unix"
)

// harms are the ways in which a stored file is damaged.
var harms = map[string]func(*site, string){
	"cut":     func(s *site, path string) { s.rewrite(path, func(b []byte) []byte { return b[:len(b)*2/3] }) },
	"emptied": func(s *site, path string) { s.rewrite(path, func([]byte) []byte { return nil }) },
	"flipped": func(s *site, path string) { s.rewrite(path, func(b []byte) []byte { b[len(b)*2/3] ^= 1; return b }) },
	"zeroed":  func(s *site, path string) { s.rewrite(path, func(b []byte) []byte { clear(b[len(b)*2/3:]); return b }) },
	"deleted": func(s *site, path string) { s.must(os.Remove(path)) },
}

// holding returns the one file below a folder that holds a text.
func holding(t *testing.T, dir, text string) (found string) {
	t.Helper()
	testkit.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && testkit.Read(t, path) == text {
			found = path
		}
		return err
	}))
	return found
}

// worked returns a closed overlay with a commit, a checkpoint, an edit and new files. Commits may change its workspace.
func worked(t *testing.T) *site {
	dir := testkit.Dir(t)
	s := &site{t, dir + "/ws", dir + "/state"}
	testkit.Put(t, s.ws, map[string]string{"edited": "the base\n", "landed": "the displaced\n"})
	s.with("default", func(o *overlay.Overlay) {
		s.put(o, "landed", "what landed\n")
		_, err := o.Commit(t.Context(), overlay.CommitOptions{})
		s.must(err)
		s.put(o, "first", "the first\n", "edited", "the past\n")
		_, err = o.Checkpoint("point", false)
		s.must(err)
		s.put(o, "edited", "the edit\n", "last", "the last\n")
	})
	return s
}

func TestEachKindOfDamageIsSaidAndSalvaged(t *testing.T) {
	testkit.Slow(t)
	content := func(text string) func(*site) string {
		return func(s *site) string { return holding(s.T, s.state, text) }
	}
	own := func(file string) func(*site) string { return func(s *site) string { return s.stored("default", file) } }
	plan := func(s *site) string {
		plans, _ := filepath.Glob(s.state + "/commits/*/plan")
		return plans[0]
	}
	for kind, c := range map[string]struct {
		file func(*site) string
		// said is in Verify's error, and lost in Repair's list.
		said, lost string
		// harmless are the harms that lose no work, and that nothing can tell from a state of an earlier release.
		harmless string
		// blocks says that a commit must refuse, and edited what that file holds after the repair, if that is certain.
		blocks bool
		edited string
	}{
		"content":    {content("the edit\n"), `content of "edited"`, `version of "edited"`, "", true, "the base\n"},
		"base":       {content("the base\n"), `base of "edited"`, `base of "edited"`, "", true, "the edit\n"},
		"checkpoint": {content("the past\n"), `"edited" in checkpoint 1`, "in checkpoint 1", "", false, "the edit\n"},
		"displaced":  {content("the displaced\n"), `version of "landed"`, "the undo", "", false, "the edit\n"},
		"plan":       {plan, "plan", "the undo", "deleted", false, "the edit\n"},
		"journal":    {own("journal"), "journal", "journal", "", true, ""},
		"pins":       {own("pins"), "pins", "", "", true, "the edit\n"},
		"sums":       {own("sums"), "sums", "", "deleted emptied", false, "the edit\n"},
		"seal":       {own("seal"), "", "", "cut emptied flipped zeroed deleted", false, "the edit\n"},
	} {
		for how, harm := range harms {
			t.Run(kind+" "+how, func(t *testing.T) {
				t.Parallel()
				s := worked(t)
				harm(s, c.file(s))
				err := overlay.Verify(s.state, "default")
				harmless := strings.Contains(c.harmless, how)
				said := errors.Is(err, overlay.ErrDamaged) && strings.Contains(err.Error(), c.said)
				if harmless && err != nil || !harmless && !said {
					t.Fatalf("Verify says %v, want %q", err, c.said)
				}
				if c.blocks {
					s.wantNoCommit()
				}
				aside, lost, err := overlay.Repair(s.state, "default")
				s.must(err)
				if !harmless && !strings.Contains(strings.Join(lost, "\n"), c.lost) {
					t.Errorf("Repair lists %q, want %q", lost, c.lost)
				}
				s.with("default", func(o *overlay.Overlay) {
					for name, text := range map[string]string{"first": "the first\n", "last": "the last\n"} {
						got, _ := afero.ReadFile(o.Fs(0), name)
						if string(got) != text && (kind != "journal" || holding(t, aside, text) == "") {
							t.Errorf("%s is neither in the view nor set aside", name)
						}
					}
					if c.edited != "" {
						s.wantFile(o, "edited", c.edited)
					}
					_, err := o.Commit(t.Context(), overlay.CommitOptions{})
					s.must(err)
				})
				if got := testkit.Read(t, s.ws, "edited"); c.edited != "" && got != c.edited {
					t.Errorf("the commit landed %q", got)
				}
			})
		}
	}
}

// wantNoCommit checks that damage keeps the overlay from opening or from landing, and that nothing is freed.
func (s *site) wantNoCommit() {
	s.Helper()
	workspace, kept := testkit.Tree(s, s.ws), s.kept()
	o, err := s.try("default")
	if err == nil {
		_, err = o.Commit(s.Context(), overlay.CommitOptions{})
		s.must(o.Close())
	}
	if !errors.Is(err, overlay.ErrDamaged) {
		s.Errorf("the commit says %v", err)
	}
	testkit.SameTree(s, "the workspace", testkit.Tree(s, s.ws), workspace)
	s.wantKept(kept)
}

func TestUndoRefusesADamagedFile(t *testing.T) {
	s := worked(t)
	kept := holding(t, s.state, "the displaced\n")
	harms["flipped"](s, kept)
	o := s.open("default")
	if _, err := o.Undo(t.Context(), ""); !errors.Is(err, overlay.ErrDamaged) {
		t.Fatalf("undo says %v", err)
	}
	harms["flipped"](s, kept)
	_, err := o.Undo(t.Context(), "")
	s.must(err)
}

func TestDamageIsNeitherReadNorWrittenOverButCanBeReplaced(t *testing.T) {
	s := worked(t)
	harms["flipped"](s, holding(t, s.state, "the last\n"))
	s.with("default", func(o *overlay.Overlay) {
		_, reading := afero.ReadFile(o.Fs(0), "last")
		if appending := appendTo(o, "last"); !errors.Is(reading, unix.EIO) || !errors.Is(appending, unix.EIO) {
			t.Errorf("reading gives %v, and appending %v", reading, appending)
		}
		_, err := o.Status(t.Context())
		s.must(err)
		_, err = o.Commit(t.Context(), overlay.CommitOptions{Paths: []string{"first"}})
		s.must(err)
		s.put(o, "last", "anew")
	})
}

func appendTo(o *overlay.Overlay, name string) error {
	file, err := o.Fs(0).OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString("more")
	return errors.Join(err, file.Close())
}

func TestAQuietFileGetsAChecksumThatAWriteTakesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		o := s.open("default")
		s.put(o, "new", "quiet")
		time.Sleep(20 * time.Second)
		synctest.Wait()
		harmed := s.killed()
		harms["flipped"](harmed, holding(t, harmed.state, "quiet"))
		if err := overlay.Verify(harmed.state, "default"); !errors.Is(err, overlay.ErrDamaged) {
			t.Errorf("after a kill, Verify says %v", err)
		}

		// A kill keeps a write and loses its record.
		before := testkit.Read(t, s.stored("default", "journal"))
		s.must(overwrite(o, "new"))
		killed := s.killed()
		killed.rewrite(killed.stored("default", "journal"), func([]byte) []byte { return []byte(before) })
		s.must(overlay.Verify(killed.state, "default"))
	})
}

func overwrite(o *overlay.Overlay, name string) error {
	file, err := o.Fs(0).OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte("Q"), 0)
	return errors.Join(err, file.Close())
}

// An earlier release writes to contents, and leaves the checksums as they are.
func TestAChecksumThatIsOutOfDateIsNoDamage(t *testing.T) {
	s := worked(t)
	sums := testkit.Read(t, s.stored("default", "sums"))
	s.with("default", func(o *overlay.Overlay) { s.must(overwrite(o, "last")) })
	s.rewrite(s.stored("default", "sums"), func([]byte) []byte { return []byte(sums) })
	s.with("default", func(o *overlay.Overlay) { s.wantFile(o, "last", "Qhe last\n") })
}

func TestAHugeHoleIsCheckedWithoutReadingIt(t *testing.T) {
	s := newSite(t)
	s.with("default", func(o *overlay.Overlay) {
		file, err := o.Fs(0).Create("sparse")
		s.must(err)
		_, err = file.WriteAt([]byte("end"), 1<<40)
		s.must(errors.Join(err, file.Close()))
	})
	paths, _ := filepath.Glob(s.state + "/contents/*/*")
	blob, err := os.OpenFile(paths[0], os.O_WRONLY, 0)
	s.must(err)
	_, err = blob.WriteAt([]byte("x"), 1<<39)
	s.must(errors.Join(err, blob.Close()))
	if err := overlay.Verify(s.state, "default"); !errors.Is(err, overlay.ErrDamaged) {
		t.Errorf("Verify says %v", err)
	}
}

// Whichever frame is lost, a repair must not turn an edit into a deletion.
func TestARepairedJournalDeletesNothing(t *testing.T) {
	testkit.Slow(t)
	whole := worked(t)
	for at := 20; at < len(testkit.Read(t, whole.stored("default", "journal"))); at += 40 {
		s := whole.killed()
		s.rewrite(s.stored("default", "journal"), func(j []byte) []byte { j[at] ^= 1; return j })
		_, _, err := overlay.Repair(s.state, "default")
		s.must(err)
		s.with("default", func(o *overlay.Overlay) {
			status, err := o.Status(t.Context())
			if err != nil || strings.Contains(fmt.Sprint(status.Changes), "deleted") {
				t.Errorf("with byte %d flipped: %+v, %v", at, status, err)
			}
		})
	}
}

func TestAnInterruptedRepairCanBeRunAgain(t *testing.T) {
	s := worked(t)
	harms["cut"](s, s.stored("default", "journal"))
	fault.Once("repair: replace", func() error { return unix.EIO })
	if _, _, err := overlay.Repair(s.state, "default"); !errors.Is(err, unix.EIO) {
		t.Fatalf("the repair says %v", err)
	}
	s.wantNoCommit()
	aside, _, err := overlay.Repair(s.state, "default")
	if s.must(err); holding(t, aside, "the last\n") == "" {
		t.Error("the last file is not set aside")
	}
}
