package overlay_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/policy"
)

// A copySite has an overlay whose copy is out. Its owner may edit the workspace.
type copySite struct {
	*site
	o     *overlay.Overlay
	rules *policy.Policy
}

func newCopySite(t *testing.T, setUp, rules string) *copySite {
	t.Helper()
	dir := testkit.Dir(t)
	s := &copySite{site: &site{t, dir + "/ws", dir + "/state"}}
	s.must(os.Mkdir(s.ws, 0o755))
	s.owner("seq 9 > a; seq 11 19 > b; mkdir d; echo c > d/c; echo e > d/e; printf '\\0one' > bin; " + setUp)
	source, err := policy.Parse("rules", []byte(rules))
	s.must(err)
	s.rules = policy.New(source)
	s.reopen()
	s.layOut()
	return s
}

func (s *copySite) reopen() {
	s.Helper()
	if s.o != nil {
		s.must(errors.Join(s.o.Close(), overlay.Verify(s.state, "default")))
	}
	o, err := overlay.Open(overlay.Options{Workspace: s.ws, StateDir: s.state, Policy: s.rules})
	s.must(err)
	s.o = o
	s.Cleanup(func() { _ = o.Close() })
}

func (s *copySite) sh(dir, script string) string {
	s.Helper()
	return strings.TrimSpace(testkit.Sh(s.T, dir, "umask 022; "+script))
}

func (s *copySite) owner(script string) string   { s.Helper(); return s.sh(s.ws, script) }
func (s *copySite) command(script string) string { s.Helper(); return s.sh(s.o.Copy().Dir(), script) }

func (s *copySite) layOut() { s.Helper(); s.must(s.o.Copy().LayOut(overlay.CopyOptions{})) }

// takeIn checks which paths are refused, and that the workspace stays as it is.
func (s *copySite) takeIn(refused ...string) overlay.CopyReport {
	s.Helper()
	before := testkit.ExactTree(s, s.ws)
	report, err := s.o.Copy().TakeIn(true)
	s.must(err)
	var got []string
	for _, refusal := range report.Refused {
		got = append(got, refusal.Path)
	}
	if slices.Sort(got); !slices.Equal(got, refused) {
		s.Fatalf("refused: %v, want %v", report.Refused, refused)
	}
	testkit.SameTree(s, "the workspace", testkit.ExactTree(s, s.ws), before)
	return report
}

func (s *copySite) want(what, got, want string) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func (s *copySite) wantChanges(want string) {
	s.Helper()
	status, err := s.o.Status(s.Context())
	s.must(err)
	var got []string
	for _, c := range status.Changes {
		line := c.Kind + " " + c.Path
		if c.Conflict != "" {
			line = "conflict " + c.Path
		}
		got = append(got, line)
	}
	s.want("the changes", strings.Join(got, ", "), want)
}

func (s *copySite) commit() {
	s.Helper()
	_, err := s.o.Commit(s.Context(), overlay.CommitOptions{})
	s.must(err)
}

func TestCopyTakesInEachKindOfChange(t *testing.T) {
	for script, want := range map[string]string{
		"cat a b d/* bin > /dev/null; touch b; cp a t; mv t a": "",
		"cp -p a t; seq 9 | tac > a; touch -r t a; rm t":       "modified a",
		"rm -r d; echo n > n; chmod +x a":                      "modified a, deleted d/c, deleted d/e, added n",
		"mv a z; mv d y":                                       "renamed y, renamed z",
		"mv a t; mv b a; mv t b":                               "modified a, modified b",
		"mv a t; mkdir a; mv t a/inner":                        "renamed a/inner",
		"ln -s a link; mkfifo pipe; ln b hard; echo >> hard":   "modified b, added hard, added link, added pipe",
		"echo s > s; chmod 0 s; mkdir -m 500 shut":             "added s, added shut",
		"truncate -s 5M big; seq 400000 >> big":                "added big",
		"touch $'odd\\xff\\n'":                                 "added odd\xff\n",
	} {
		t.Run(script, func(t *testing.T) {
			s := newCopySite(t, "", "")
			s.command(script)
			s.takeIn()
			s.wantChanges(want)
			const look = "find . -type f -perm -400 -exec cksum {} + | sort"
			left := s.command(look)
			s.reopen()
			s.layOut()
			s.takeIn()
			s.wantChanges(want)
			s.want("the copy", s.command(look), left)
		})
	}
}

func TestCopyNeverOverwritesWhatTheOwnerDidMeanwhile(t *testing.T) {
	for _, c := range []struct{ command, owner, changes, after string }{
		{"sed -i s/1/one/ a", "sed -i s/9/nine/ a", "modified a", "grep -c 'one\\|nine' a | grep -q 2"},
		{"echo end >> a", "chmod +x a", "modified a", "test -x a; grep -q end a"},
		{"mv a z; sed -i s/1/one/ z", "sed -i s/9/nine/ a", "conflict a, added z", ""},
		{"mv a z; echo end >> z", "sed -i s/1/one/ a", "renamed z", "grep -q one z; grep -q end z"},
		{"mv d y", "echo mine >> d/c; echo new > d/new", "renamed y", "grep -q mine y/c; test -f y/new"},
		{"chmod +x a; touch bin", "echo mine >> a; echo mine >> bin", "modified a", "grep -q mine a; grep -q mine bin; test -x a"},
		{"cat a b", "echo mine >> a; rm b; echo n > n", "", "grep -q mine a; test ! -e b"},
		{"sed -i s/1/one/ a", "sed -i s/1/uno/ a", "conflict a", ""},
		{"echo two >> bin", "echo mine >> bin", "conflict bin", ""},
		{"rm a", "echo mine >> a", "conflict a", ""},
		{"echo end >> a", "rm a", "conflict a", ""},
		{"echo end >> a", "rm a; mkdir a; touch a/mine", "conflict a", ""},
		{"echo end >> d/c", "rm -r d", "conflict d/c", ""},
		{"echo agent > n", "echo mine > n", "conflict n", ""},
		{"mv a n", "echo mine > n", "conflict n", ""},
		{"mv a b", "echo mine >> b", "deleted a, conflict b", ""},
		{"rm -r d", "echo mine > d/new", "deleted d/c, deleted d/e", "test -f d/new"},
		{"ln -sf b link", "ln -sf bin link", "conflict link", ""},
	} {
		for _, frozen := range []bool{false, true} {
			t.Run(fmt.Sprint(c.command, " against ", c.owner, ", frozen ", frozen), func(t *testing.T) {
				t.Parallel()
				s := newCopySite(t, "ln -s a link", "")
				if frozen {
					_, err := s.o.Freeze(t.Context(), overlay.FreezeOptions{})
					s.must(err)
					s.layOut()
				}
				s.command(c.command)
				s.owner(c.owner)
				s.reopen()
				s.takeIn()
				if !frozen {
					s.wantChanges(c.changes)
				}
				before := testkit.Tree(t, s.ws)
				_, err := s.o.Commit(t.Context(), overlay.CommitOptions{})
				if _, isConflict := errors.AsType[*overlay.ConflictError](err); isConflict && (c.after == "" || frozen) {
					testkit.SameTree(t, "the workspace", testkit.Tree(t, s.ws), before)
				} else if err != nil || c.after == "" {
					t.Fatalf("commit: %v", err)
				} else {
					s.owner(c.after)
				}
			})
		}
	}
}

const copyRules = `blacklist = ["*.key"]
[[rule]]
paths = ["b", "locked/"]
allow = ["read"]
[[rule]]
paths = ["blind"]
allow = ["write", "delete"]
`

func TestCopyIsUnderPolicy(t *testing.T) {
	const setUp = "echo hidden > d/x.key; echo secret > blind; mkdir locked; echo l > locked/l"
	const script = "chmod u+w b; echo x > b; echo x > new.key; echo x >> blind; rm locked/l; mv a locked/a; rm -r d"
	open := newCopySite(t, setUp, "")
	open.command(script)
	open.takeIn()

	s := newCopySite(t, setUp, copyRules)
	s.want("what is laid out", s.command("ls d; cat blind; stat -c %a b"), "c\ne\n444")
	s.command(script)
	report := s.takeIn("b", "blind", "locked/a", "locked/l", "new.key")
	s.wantChanges("deleted d/c, deleted d/e")
	s.want("what is set aside", s.sh(report.Aside, "cat b blind new.key; wc -l < locked/a"), "x\nx\nx\n9")
	s.layOut()
	s.want("the copy", s.command("ls . locked | xargs; head -1 b; cat blind"), ".: a b bin blind locked locked: l\n11")
	s.takeIn()
}

func TestCopyMovesAnUnreadableFileWithItsContent(t *testing.T) {
	s := newCopySite(t, "echo secret > d/blind", copyRules)
	s.command("mv d y")
	s.takeIn()
	s.commit()
	s.want("the file", s.owner("cat y/blind"), "secret")
}

func TestCopyKeepsWhatIsPastTheSizeLimit(t *testing.T) {
	s := newCopySite(t, "", "")
	s.o.SetMaxBytes(1000)
	s.command("seq 1000 >> a; echo small > n; seq 1000 > long; truncate -s 1T huge")
	report := s.takeIn("a", "huge", "long")
	s.wantChanges("added n")
	s.want("what is set aside", s.sh(report.Aside, "wc -l < a"), "1009")
}

func TestCopyKeepsBothVersionsOfAFileThatAToolHasWrittenToo(t *testing.T) {
	s := newCopySite(t, "", "")
	s.command("echo command > a; rm b")
	s.put(s.o, "a", "tool\n", "b", "tool\n")
	s.takeIn("a", "b")
	s.wantFile(s.o, "a", "tool\n")
	s.wantFile(s.o, "b", "tool\n")
	s.wantFile(s.o, "a.from-copy", "command\n")
}

func TestCopyFollowsTheViewAndRewritesNothingElse(t *testing.T) {
	s := newCopySite(t, "ln a twin", "")
	s.want("links", s.command("stat -c %h a"), "2")
	s.command("echo agent >> d/c; echo n > n")
	s.takeIn()
	const look = "stat -c '%i %z' bin d/c n"
	before := s.command(look)
	s.commit()
	s.owner("seq 9 | tac > a; rm b; mkdir b; rm d/e")
	s.put(s.o, "t", "tool\n")
	s.layOut()
	s.want("untouched files", s.command(look), before)
	s.want("the copy", s.command("head -qn1 a twin t; stat -c %h a; ls -F . d | xargs"), "9\n9\ntool\n2\n.: a b/ bin d/ n t twin d: c")
	s.takeIn()
	s.wantChanges("added t")
}

func TestCopyFollowsNoLink(t *testing.T) {
	s := newCopySite(t, "mkdir ../outside; echo private > ../outside/c", "")
	s.command("rm -r d; ln -s " + filepath.Dir(s.ws) + "/outside d")
	s.owner("echo mine > d/c; echo new > d/new")
	s.layOut()
	s.want("the folder outside", s.owner("cat ../outside/*"), "private")
	_, err := s.o.Copy().TakeIn(true)
	s.must(err)
	if text, _ := afero.ReadFile(s.o.Fs(0), "d/c"); string(text) == "private\n" {
		t.Fatal("a file from outside was taken in")
	}
}

func TestCopyWithADamagedManifestIsSetAside(t *testing.T) {
	s := newCopySite(t, "", "")
	s.command("echo work > n; echo damage > ../manifest")
	s.reopen()
	s.want("the work", s.sh(s.takeIn(".").Aside, "cat n"), "work")
	s.layOut()
	s.takeIn()
	s.wantChanges("")
}

func TestCopyTakesNoUnfinishedLayOutForWork(t *testing.T) {
	s := newCopySite(t, "", copyRules)
	s.owner("cp -a . ../before; echo other > a; rm -r d bin; mkdir y; echo n > y/n; ln -s a link; echo secret > blind")
	stop := fault.Inject(func(point string) error {
		if point == "save manifest" {
			return unix.ENOSPC
		}
		return nil
	})
	failures := []error{s.o.Copy().LayOut(overlay.CopyOptions{}), s.o.Close()}
	stop()
	if slices.Contains(failures, nil) {
		t.Fatalf("the manifest was saved: %v", failures)
	}
	s.command("echo work > y/work")
	s.owner("rm -r *; cp -a ../before/. .")
	s.o = nil
	s.reopen()
	s.takeIn()
	s.wantChanges("added y/work")
	s.reopen()
	s.layOut()
	s.want("the copy", s.command("head -1 a; find * | sort | xargs"), "1\na b bin d d/c d/e y y/work")
	s.takeIn()
	s.wantChanges("added y/work")
}

func TestCopyNeverPutsAStandInInThePlaceOfItsFile(t *testing.T) {
	for script, refused := range map[string]string{
		"chmod u+w a; echo more >> a": "a", "rm a": "a", "mv a z": "z", "mv b a": "a",
	} {
		t.Run(script, func(t *testing.T) {
			s := newCopySite(t, "", "")
			mask, err := policy.Mask("mask", []string{"a"}, func(string, []byte) []byte { return []byte("stand-in\n") })
			s.must(err)
			s.o.SetPolicy(policy.New(mask))
			s.layOut()
			s.want("the file", s.command("cat a; "+script), "stand-in")
			s.reopen()
			s.takeIn(refused)
			s.wantChanges("")
			s.layOut()
			s.command(script)
			s.takeIn()
		})
	}
}

func TestCopyKeepsWhatACommandMadeInAnOmittedFolder(t *testing.T) {
	s := newCopySite(t, "mkdir d/empty", "")
	omitting := overlay.CopyOptions{Omit: func(path string) bool { return strings.HasPrefix(path, "d") }}
	s.must(s.o.Copy().LayOut(omitting))
	s.command("mkdir d d/empty; echo c > d/c; echo n > d/n")
	for range 2 {
		s.takeIn()
		s.reopen()
		s.must(s.o.Copy().LayOut(omitting))
		s.want("the folder", s.command("ls d | xargs"), "c empty n")
	}
}

// openInCopy opens a file as a program would that a command has left running.
func (s *copySite) openInCopy(name string) *os.File {
	s.Helper()
	file, err := os.OpenFile(filepath.Join(s.o.Copy().Dir(), name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	s.must(err)
	s.Cleanup(func() { file.Close() })
	return file
}

func TestCopySeesWritesThroughAMapping(t *testing.T) {
	s := newCopySite(t, "", "")
	s.command("echo 000 > db")
	memory, err := unix.Mmap(int(s.openInCopy("db").Fd()), 0, 4, unix.PROT_WRITE, unix.MAP_SHARED)
	s.must(err)
	defer func() { s.must(unix.Munmap(memory)) }()
	memory[0] = '1'
	s.takeIn()
	memory[1] = '2'
	s.takeIn()
	s.wantFile(s.o, "db", "120\n")
	s.commit()
	memory[2] = '3'
	s.layOut()
	s.takeIn()
	s.wantFile(s.o, "db", "123\n")
	s.wantChanges("modified db")
}

func TestCopyFollowsAFileThatIsWrittenWhileItLands(t *testing.T) {
	s := newCopySite(t, "", "")
	log := s.openInCopy("log")
	for _, line := range []string{"one", "two", "three"} {
		fmt.Fprintln(log, line)
		s.layOut()
		s.takeIn()
		s.commit()
	}
	s.want("the workspace", s.owner("cat log* | xargs"), "one two three")
}

func TestCopyTakesInWhatIsDoneToAFileDuringItsCommit(t *testing.T) {
	for script, want := range map[string]string{
		"echo more >> y/n":        "modified y/n",
		"rm -r y":                 "deleted y/link, deleted y/n",
		"mv y/n z":                "renamed z",
		"echo t > t; mv t y/n":    "modified y/n",
		"ln -sf elsewhere y/link": "modified y/link",
	} {
		t.Run(script, func(t *testing.T) {
			s := newCopySite(t, "", "")
			s.command("mkdir y; echo n > y/n; ln -s n y/link")
			s.takeIn()
			s.must(s.o.Copy().Sync())
			s.commit()
			s.command(script)
			s.layOut()
			s.takeIn()
			s.wantChanges(want)
			s.commit()
			testkit.SameTree(t, "the workspace", testkit.Tree(t, s.ws), testkit.Tree(t, s.o.Copy().Dir()))
		})
	}
}

func TestCopyPutsOneVersionBesideHoweverOftenItLooks(t *testing.T) {
	s := newCopySite(t, "", "")
	s.put(s.o, "n", "tool\n")
	appendAndLook := func(line string) {
		s.command("echo " + line + " >> n")
		_, err := s.o.Copy().TakeIn(false)
		s.must(err)
	}
	appendAndLook("one")
	appendAndLook("two")
	s.wantChanges("added n, added n.from-copy")
	s.wantFile(s.o, "n.from-copy", "one\ntwo\n")
	s.put(s.o, "n.from-copy", "edited\n")
	appendAndLook("three")
	s.takeIn("n")
	s.wantFile(s.o, "n.from-copy", "edited\n")
	s.wantFile(s.o, "n.from-copy-2", "one\ntwo\nthree\n")
}

func TestOpenTakesInTheWorkOfAKilledCommand(t *testing.T) {
	place, _ := testkit.Place(t, map[string]string{"ws/.agentfs.toml": "blacklist = ['*.key']"})
	var said []string
	options := overlay.Options{Workspace: place.Workspace, Events: func(e overlay.Event) {
		if e.Kind == overlay.EventFault {
			said = append(said, e.Path)
		}
	}}
	o := mustOpen(t, options)
	testkit.Must(t, o.Copy().LayOut(overlay.CopyOptions{}))
	testkit.Put(t, o.Copy().Dir(), map[string]string{"work": "", "new.key": ""})
	testkit.Must(t, o.Close())
	if !holds(t, options, "work") || !slices.Contains(said, "new.key") {
		t.Errorf("the work is missing, or the refusal from %q", said)
	}
}

const inGit = "git init -qb main; git add -A; git commit -qm first"

func TestCopyLandsItsCommits(t *testing.T) {
	s := newCopySite(t, inGit, "")
	s.command("git status -s; echo 1 >> a; git commit -qam one")
	s.takeIn()
	s.layOut()
	s.command("echo 2 >> a; git commit -qam two")
	s.takeIn()
	s.commit()
	s.want("the history", s.owner("git fsck; git status -s; git log --format=%s | xargs"), "two one first")
}

func TestCopyCommitsNoFileAsEmptyThatItMayNotRead(t *testing.T) {
	s := newCopySite(t, "echo secret > blind; "+inGit, copyRules)
	s.want("git's status", s.command("git status -s"), "")
	for range 2 {
		s.command("echo 1 >> a; git add -A; git commit -qam agent")
		s.takeIn()
		s.layOut()
	}
	s.commit()
	s.want("the owner's git", s.owner("git status -s; git show HEAD:blind; git ls-files -v blind; git rev-list --count @"), "secret\nH blind\n3")
}

func TestCopyDoesNotTakeBackTheOwnersCommit(t *testing.T) {
	for _, script := range []string{"git commit -qam agent", "git add a", "git switch -qc topic; git commit -qam agent", "git status"} {
		t.Run(script, func(t *testing.T) {
			s := newCopySite(t, inGit, "")
			s.command("echo agent >> a; " + script)
			const look = "git log --all --format=%s%d; git diff --cached --name-only"
			left := s.command(look)
			s.owner("echo mine >> b; git commit -qam mine; git tag v1")
			s.takeIn()
			s.layOut()
			if script == "git status" {
				left = s.owner(look)
			}
			s.want("the agent's git", s.command(look), left)
			s.commit()
			s.owner("git fsck; git log --format=%s main | grep -q mine; git rev-parse v1; grep -q mine b; grep -q agent a")
			s.want("the owner's index", s.owner("git diff --cached --name-only -- b"), "")
		})
	}
}

func TestCopyKnowsTheBranchThatItWasLaidOutOn(t *testing.T) {
	s := newCopySite(t, inGit, "")
	s.command("echo agent > n")
	s.owner("git switch -qc other; echo mine >> b; git commit -qam mine")
	s.takeIn()
	s.wantChanges("conflict n")
}

// Whatever a command does, and whenever the overlay looks, a commit leaves the workspace as the command left the copy.
func TestCopyRandomHistories(t *testing.T) {
	testkit.Slow(t)
	names := strings.Fields("a b n d d/c d/e d/n y y/c y/n d/y d/y/c")
	steps := []string{
		"echo $RANDOM >> %s # %s", "rm -rf %s # %s", "mkdir -p %s # %s", "mv -T %s %s", "mv -T %s %s", "cp -aT %s %s",
		"ln -T %s %s", "mv -T %s t && mv -T %s %[1]s; mv -T t %[2]s", "sed -i s/1/x/ %s # %s", "chmod u+x %s # %s",
		"ln -sT nowhere/%s %s",
	}
	for seed := range uint64(*seedCount / 3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s, random := newCopySite(t, "", ""), rand.New(rand.NewPCG(seed, 0))
			pick := func(from []string) string { return from[random.IntN(len(from))] }
			for range 4 {
				script := fmt.Sprintf("set +e; RANDOM=%d\n", random.IntN(1000))
				for range 7 {
					script += fmt.Sprintf(pick(steps), pick(names), pick(names)) + "\n"
				}
				t.Log(script)
				s.command("exec 2> /dev/null; " + script + "true")
				left := testkit.Tree(t, s.o.Copy().Dir())
				if random.IntN(3) == 0 {
					_, err := s.o.Copy().TakeIn(false)
					s.must(err)
					continue
				}
				s.takeIn()
				if random.IntN(2) == 0 {
					s.commit()
					testkit.SameTree(t, "the workspace", testkit.Tree(t, s.ws), left)
				}
				s.reopen()
				s.layOut()
				testkit.SameTree(t, "the copy", testkit.Tree(t, s.o.Copy().Dir()), left)
			}
			s.takeIn()
			s.commit()
			testkit.SameTree(t, "the workspace", testkit.Tree(t, s.ws), testkit.Tree(t, s.o.Copy().Dir()))
		})
	}
}
