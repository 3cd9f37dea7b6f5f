package overlay_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/policy"
	"github.com/spf13/afero"
)

// A pair is an owner, who works in a shell, and an agent, who works through Overlay.Fs.
type pair struct {
	*site
	o *overlay.Overlay
}

// inMemory returns a scratch folder in which syncs take no time.
func inMemory(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "afs")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func newPair(t *testing.T, start string) *pair {
	t.Helper()
	testkit.Need(t, "git")
	p := &pair{site: &site{t, inMemory(t), inMemory(t)}}
	p.owner(start)
	p.o = p.open("default")
	t.Cleanup(func() { p.must(errors.Join(p.o.Close(), overlay.Verify(p.state, "default"))) })
	return p
}

func (p *pair) owner(script string) string {
	p.Helper()
	return testkit.Sh(p, p.ws, script)
}

// agent runs steps such as "sub f old new; mv f g". The workspace must stay untouched.
func (p *pair) agent(script string) {
	p.Helper()
	view, before := p.o.Fs(0), testkit.ExactTree(p, p.ws)
	for step := range strings.SplitSeq(script, ";") {
		args := strings.Fields(step)
		path, last := args[1], args[len(args)-1]
		var text []byte
		var err error
		switch args[0] {
		case "cat":
			_, err = afero.ReadFile(view, path)
		case "write":
			p.must(view.MkdirAll(filepath.Dir(path), 0o755))
			err = afero.WriteFile(view, path, []byte(strings.Join(args[2:], "\n")+"\n"), 0o644)
		case "append":
			err = writeAt(path, last, 100)(p.o)
		case "sub":
			text, err = afero.ReadFile(view, path)
			p.must(afero.WriteFile(view, path, []byte(strings.Replace(string(text), args[2], last, 1)), 0o644))
		case "cp":
			text, err = afero.ReadFile(view, path)
			p.must(afero.WriteFile(view, last, text, 0o644))
		case "mv":
			err = view.Rename(path, last)
		case "rm":
			err = view.RemoveAll(path)
		default:
			p.Fatalf("there is no step %q", step)
		}
		p.must(err)
	}
	// An owner who is quicker than the hash meets a stricter base.
	p.must(p.o.AwaitSums())
	testkit.SameTree(p, "the workspace", testkit.ExactTree(p, p.ws), before)
}

// files gives each file's name and lines.
func (p *pair) files(root afero.Fs) string {
	p.Helper()
	var files []string
	p.must(afero.Walk(root, ".", func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.IsDir() && info.Name() == ".git" {
			return fs.SkipDir
		}
		if err == nil && info.Mode().IsRegular() && !strings.HasPrefix(path, ".git") {
			var text []byte
			text, err = afero.ReadFile(root, path)
			files = append(files, path+": "+strings.Join(strings.Fields(string(text)), " "))
		}
		return err
	}))
	return strings.Join(files, ", ")
}

func (p *pair) want(what string, got any, want string) {
	p.Helper()
	if fmt.Sprint(got) != want {
		p.Fatalf("%s: got %q, want %q", what, fmt.Sprint(got), want)
	}
}

func (p *pair) wantIn(what string, got any, part string) {
	p.Helper()
	if !strings.Contains(fmt.Sprint(got), part) {
		p.Fatalf("%s: got %q, want %q in it", what, fmt.Sprint(got), part)
	}
}

func (p *pair) wantView(want string) { p.Helper(); p.want("the view", p.files(p.o.Fs(0)), want) }

func (p *pair) wantWorkspace(want string) {
	p.Helper()
	p.want("the workspace", p.files(afero.NewBasePathFs(afero.NewOsFs(), p.ws)), want)
}

func (p *pair) done(result *overlay.Result, err error) *overlay.Result {
	p.Helper()
	p.must(err)
	return result
}

func (p *pair) commit(prefer string, paths ...string) *overlay.Result {
	p.Helper()
	return p.done(p.o.Commit(p.Context(), overlay.CommitOptions{Prefer: prefer, Paths: paths}))
}

func (p *pair) sync() *overlay.Result { p.Helper(); return p.done(p.o.Sync(p.Context())) }
func (p *pair) undo(prefer string) *overlay.Result {
	p.Helper()
	return p.done(p.o.Undo(p.Context(), prefer))
}

func (p *pair) discard(paths ...string) *overlay.Result {
	p.Helper()
	return p.done(p.o.Discard(p.Context(), overlay.DiscardOptions{Paths: paths}))
}

// wantConflicts has a plain commit refuse, at these paths and of these kinds, which status must have shown.
func (p *pair) wantConflicts(want string) {
	p.Helper()
	before := testkit.ExactTree(p, p.ws)
	status, err := p.o.Status(p.Context())
	p.must(err)
	var shown, met []string
	for _, c := range status.Changes {
		if c.Conflict != "" {
			shown = append(shown, c.Path+" "+c.ConflictKind)
		}
	}
	_, err = p.o.Commit(p.Context(), overlay.CommitOptions{})
	if conflict, ok := errors.AsType[*overlay.ConflictError](err); ok {
		for _, note := range conflict.Conflicts {
			met = append(met, note.Path+" "+note.ConflictKind)
		}
	}
	p.want("the conflicts of the status", strings.Join(shown, ", "), want)
	p.want("the conflicts of the commit", strings.Join(met, ", "), want)
	testkit.SameTree(p, "the workspace", testkit.ExactTree(p, p.ws), before)
}

func TestCommitAfterUndoKeepsTheOwnersEdit(t *testing.T) {
	p := newPair(t, "seq 9 > f")
	p.agent("sub f 5 A")
	p.commit("")
	p.agent("sub f 9 B")
	p.owner("sed -i s/1/O/ f")
	p.undo("")
	p.wantWorkspace("f: O 2 3 4 5 6 7 8 9")
	p.commit("")
	p.wantWorkspace("f: O 2 3 4 A 6 7 8 B")
}

func TestUndoMergesARenameWithAnEdit(t *testing.T) {
	p := newPair(t, "seq 9 > f")
	p.agent("mv f g; sub g 5 A")
	p.commit("")
	p.owner("sed -i s/1/O/ g")
	p.undo("")
	p.wantWorkspace("f: O 2 3 4 5 6 7 8 9")
	p.wantView("g: O 2 3 4 A 6 7 8 9")
}

func TestWorkInARenamedFolderOutlivesItsSource(t *testing.T) {
	p := newPair(t, "mkdir lib; echo a > lib/a; echo b > lib/b")
	p.agent("mv lib pkg; write pkg/new N; sub pkg/a a A")
	p.owner("mv lib core")
	p.wantConflicts("pkg vanished, pkg/a owner_deleted")
	p.sync()
	p.commit("")
	p.wantWorkspace("core/a: a, core/b: b, pkg/a: A, pkg/new: N")
}

func TestALookDoesNotMakeTheAgentsMoveTheOwners(t *testing.T) {
	p := newPair(t, "mkdir lib; echo a > lib/a")
	p.agent("mv lib pkg")
	p.owner("mv lib pkg")
	status, err := p.o.Status(t.Context())
	p.want("the changes while both have moved it", fmt.Sprint(status.Changes, err), "[] <nil>")
	p.owner("mv pkg lib")
	p.commit("")
	p.wantWorkspace("pkg/a: a")
}

func TestNoWayOfSavingEndsAConflict(t *testing.T) {
	for _, save := range []string{"mv n n~; write n B; rm n~", "rm n; write n B", "write t B; mv t n", "mv n t; sub t A B; mv t n"} {
		p := newPair(t, "")
		p.agent("write n A")
		p.owner("echo O > n")
		p.agent(save)
		p.wantConflicts("n both_added")
	}
}

func TestACoveredFileIsNotTheAgentsToDelete(t *testing.T) {
	for _, uncover := range []func(*pair){func(p *pair) { p.commit("") }, func(p *pair) { p.sync() }, func(p *pair) { p.discard("other") }} {
		p := newPair(t, "echo 1 > other")
		p.agent("write n A")
		p.owner("echo O > n")
		p.agent("rm n")
		p.wantView("other: 1")
		uncover(p)
		p.wantView("n: O, other: 1")
		p.wantWorkspace("n: O, other: 1")
	}
}

// An editor renames the file, writes it anew, and deletes the old one, which has followed the owner meanwhile.
func TestABackupDoesNotAdvanceTheBase(t *testing.T) {
	for _, then := range []string{"rm f~", "append f~ B; rm f~", "mv f~ g; rm g"} {
		p := newPair(t, "seq 9 > f")
		p.agent("mv f f~; cp f~ f; sub f 5 A")
		p.owner("sed -i s/1/O/ f")
		p.agent(then)
		p.commit("")
		p.wantWorkspace("f: O 2 3 4 A 6 7 8 9")
	}
}

func TestHalfAMoveNeverLands(t *testing.T) {
	for _, move := range []string{"mv draft main", "mv draft main; sub main c A", "cp draft main; sub main c A; rm draft"} {
		p := newPair(t, "printf '%s\n' a b c d > draft; echo old > main")
		p.agent(move)
		p.owner("echo O > main")
		p.wantIn("the notes", p.commit("workspace").Notes, `the agent's change to "draft" is dropped`)
		p.wantWorkspace("draft: a b c d, main: O")
	}
	p := newPair(t, "echo only > draft; echo old > .envrc")
	p.agent("mv draft .envrc")
	p.want("what is held", len(p.commit("").Held), "2")
	p.wantWorkspace(".envrc: old, draft: only")
}

func TestDiscardTakesBothEndsOfAMoveButSparesAnEdit(t *testing.T) {
	p := newPair(t, "seq 9 > f; echo only > g")
	p.agent("mv f f.bak; cp f.bak f; sub f 5 A; mv g h; write g new")
	p.discard("f.bak", "h")
	p.wantView("f: 1 2 3 4 A 6 7 8 9, g: only")
}

func TestWhatSyncLeavesIsAConflict(t *testing.T) {
	p := newPair(t, "seq 3 > f; echo 1 > d")
	p.agent("sub f 2 A; rm d; write d/n N")
	p.owner("sed -i s/2/O/ f; echo O > d")
	p.sync()
	p.wantView("d: O, d~overlay/n: N, f: 1 <<<<<<< overlay A ======= O >>>>>>> workspace 3")
	p.wantConflicts("d~overlay set_aside, f markers")
	p.agent("cp f g; rm f; mv d~overlay e")
	p.wantConflicts("g markers")
	p.commit("overlay")
	p.wantWorkspace("d: O, e/n: N, g: 1 <<<<<<< overlay A ======= O >>>>>>> workspace 3")
	p.undo("")
	p.wantConflicts("g markers")
}

func TestMarkersThatSyncDidNotWriteAreText(t *testing.T) {
	p := newPair(t, "")
	p.put(p.o, "f~overlay", "<<<<<<< overlay\n=======\n>>>>>>> workspace\n")
	p.sync()
	p.want("the changes", len(p.commit("").Changes), "1")
}

func TestAttributesDecideHowTextMerges(t *testing.T) {
	const repository = "git init -q; git config merge.own.driver 'touch ran'; "
	for _, test := range []struct{ start, attribute, conflicts string }{
		{repository, "text", ""}, {repository, "merge=unknown", ""}, {repository, "-merge", "f unmergeable"},
		{repository, "binary", "f unmergeable"}, {repository, "merge=own", "f unmergeable"}, {"", "-merge", "f unmergeable"},
	} {
		p := newPair(t, test.start+"seq 9 > f; echo 'f "+test.attribute+"' > .gitattributes")
		p.agent("sub f 1 A; rm .gitattributes")
		p.owner("sed -i s/9/O/ f")
		if test.conflicts != "" {
			p.wantConflicts(test.conflicts)
			continue
		}
		p.commit("")
		p.wantWorkspace("f: A 2 3 4 5 6 7 8 O")
	}
}

func TestAUnionMergesButDoesNotUndo(t *testing.T) {
	p := newPair(t, "git init -q; echo 1 > f; echo 'f merge=union' > .gitattributes")
	p.agent("write f 1 A")
	p.owner("echo O >> f")
	p.commit("")
	p.wantWorkspace("f: 1 A O")
	p.owner("sed -i s/A/B/ f")
	if _, err := p.o.Undo(t.Context(), ""); !errors.As(err, new(*overlay.ConflictError)) {
		t.Fatalf("the undo gave %v, want a conflict", err)
	}
}

func (p *pair) lastCheckpoint() string {
	points := p.o.Checkpoints()
	return strconv.Itoa(points[len(points)-1].ID)
}

func TestDroppedWorkStaysForThirtyDays(t *testing.T) {
	testkit.Need(t, "git")
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, "seq 9 > f; echo 1 > g")
		p.agent("sub f 1 A; write n N; write g A")
		p.owner("echo O > g")
		p.wantIn("the notes", p.commit("overlay", "g").Notes, `the owner's version of "g" gives way`)
		p.discard()
		dropped := p.lastCheckpoint()
		work := func() {
			for n := range 25 {
				p.agent(fmt.Sprint("write later ", time.Now().Day(), n))
				p.commit("")
				_, err := p.o.Checkpoint("before run", true)
				p.must(err)
			}
		}
		wait := func(days time.Duration) {
			p.must(p.o.Close())
			time.Sleep(days * 24 * time.Hour)
			p.o = p.open("default")
		}
		p.agent("sub f 9 B")
		work()
		wait(29)
		work()
		_, result, err := p.o.RestoreWith(t.Context(), overlay.RestoreOptions{Checkpoint: dropped})
		p.want("the restore", fmt.Sprint(result.Merged, len(result.Changes), err), "[f] 2 <nil>")
		p.wantView("f: A 2 3 4 5 6 7 8 B, g: A, later: 30 24, n: N")
		p.discard()
		for range 51 {
			p.undo("")
		}
		p.wantWorkspace("f: 1 2 3 4 5 6 7 8 9, g: O")

		p.discard()
		wait(2)
		work()
		records, _ := filepath.Glob(p.state + "/commits/*")
		if _, err := p.o.Restore(t.Context(), dropped); err == nil || len(records) > 21 {
			t.Fatalf("after 30 days, the restore gives %v, and %d commits are kept", err, len(records))
		}
	})
}

func TestRecoveryKnowsWhatTheAgentHasRead(t *testing.T) {
	testkit.Need(t, "git")
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, "seq 9 > f; seq 9 > merged")
		p.agent("sub f 1 A; sub merged 1 A")
		p.owner("sed -i s/9/O/ merged")
		p.must(p.o.Close())
		p.o = p.open("default")
		var killed *site
		fault.Once("commit: wrote done", func() error {
			killed = p.killed()
			return nil
		})
		p.commit("")
		after := &pair{killed, killed.open("default")}
		after.agent("write f B; write merged B")
		after.wantConflicts("merged not_read")
	})
}

func TestAChangeThatPolicyHasSinceHiddenIsNeverDroppedUnnamed(t *testing.T) {
	p := newPair(t, "mkdir d")
	p.agent("write d/a.key A")
	p.owner("rmdir d")
	source, err := policy.Parse(policy.WorkspaceFile, []byte(`blacklist = ["*.key"]`))
	p.must(err)
	p.o.SetPolicy(policy.New(source))
	p.sync()
	p.wantIn("the commit", p.commit("").Notes, `"d/a.key" stays in the overlay`)
	p.wantIn("the discard", p.discard().Notes, `"d/a.key", which policy hides, is dropped`)
	p.o.SetPolicy(policy.New())
	p.wantView("")
	_, err = p.o.Restore(t.Context(), p.lastCheckpoint())
	p.must(err)
	p.wantView("d/a.key: A")
}

// asOrdinaryUser runs the test again as nobody if this is root, and reports whether this run is to go on.
func asOrdinaryUser(t *testing.T) bool {
	if os.Geteuid() != 0 {
		return true
	}
	const nobody = 65534
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

func TestAnUnreadablePathStopsOnlyItsOwnChange(t *testing.T) {
	if !asOrdinaryUser(t) {
		return
	}
	for _, test := range []struct{ agent, locked string }{
		{"sub d/s/f 1 A", "d"}, {"sub d/s/f 1 A", "d/s"}, {"sub d/s/f 1 A", "d/s/f"}, {"write d/s/n N", "d"}, {"write d/s/n N", "d/s"},
		{"rm d/s/f", "d/s"}, {"rm d/s/f", "d/s/f"}, {"rm d", "d/s"}, {"mv d e", "d/s"}, {"mv d/s/f g", "d/s"}, {"mv d/s s", "d"},
		{"mv d/s/f last", "d/s/f"},
	} {
		t.Run(test.agent+" and "+test.locked, func(t *testing.T) {
			p := newPair(t, "mkdir -p d/s; seq 3 > d/s/f; echo 1 | tee landed dropped last")
			p.agent(test.agent)
			want := strings.Replace(p.files(p.o.Fs(0)), "landed: 1", "landed: A", 1)
			p.agent("write landed A; write dropped A")
			p.owner("chmod 0 " + test.locked)
			p.sync()
			p.discard("dropped")
			_, err := p.o.Diff(t.Context(), io.Discard, overlay.DiffOptions{})
			p.must(err)
			held := p.commit("").Held
			if !slices.ContainsFunc(held, func(c overlay.Change) bool { return strings.Contains(c.Blocked, `"`+test.locked+`" cannot be read`) }) {
				t.Fatalf("what is held does not name it: %v", held)
			}
			p.want("the other change", p.owner("cat landed"), "A")
			p.undo("")
			p.owner("chmod " + map[bool]string{true: "644 ", false: "755 "}[test.locked == "d/s/f"] + test.locked)
			p.commit("")
			p.wantWorkspace(want)
		})
	}
}
