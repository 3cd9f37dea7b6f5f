package overlay_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

func (p *pair) freeze() *overlay.Result {
	p.Helper()
	before := testkit.ExactTree(p, p.ws)
	result := p.done(p.o.Freeze(p.Context(), overlay.FreezeOptions{}))
	testkit.SameTree(p, "the workspace", testkit.ExactTree(p, p.ws), before)
	return result
}

func newFrozenPair(t *testing.T, start string) *pair {
	t.Helper()
	p := newPair(t, start)
	p.freeze()
	return p
}

// copies returns the files of the snapshots that hold a text.
func (p *pair) copies(text string) (paths []string) {
	all, _ := filepath.Glob(p.state + "/snapshots/files/*")
	for _, path := range all {
		if strings.Contains(testkit.Read(p, path), text) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (p *pair) mtime(path string) time.Time {
	p.Helper()
	info, err := p.o.Fs(0).Stat(path)
	p.must(err)
	return info.ModTime()
}

func TestOnlyAFrozenViewStaysPut(t *testing.T) {
	p := newPair(t, "echo 1 | tee a b > c")
	p.owner("echo 2 > a")
	p.wantView("a: 2, b: 1, c: 1")
	p.freeze()
	p.owner("echo 3 > a; rm b; mv c d")
	p.wantView("a: 2, b: 1, c: 1")
	p.freeze()
	p.wantView("a: 2, b: 1, c: 1")
	commits, files := p.o.Drift(t.Context())
	p.want("the drift", []int{commits, files}, "[0 4]")
	p.sync()
	p.wantView("a: 3, d: 1")
}

func TestACommitAdvancesOnlyWhatLanded(t *testing.T) {
	p := newFrozenPair(t, "mkdir lib; seq 9 | tee f other > lib/x")
	p.agent("sub f 9 A; mv lib pkg")
	p.owner("sed -i s/1/O/ f other lib/x; echo new > lib/new")
	p.commit("")
	p.wantWorkspace("f: O 2 3 4 5 6 7 8 A, other: O 2 3 4 5 6 7 8 9, pkg/new: new, pkg/x: O 2 3 4 5 6 7 8 9")
	const landed = "f: O 2 3 4 5 6 7 8 A, other: 1 2 3 4 5 6 7 8 9, pkg/x: 1 2 3 4 5 6 7 8 9"
	p.wantView(landed)
	p.owner("sed -i s/5/P/ f")
	p.undo("")
	p.wantView(landed)
	p.discard()
	p.wantView("f: 1 2 3 4 5 6 7 8 9, lib/x: 1 2 3 4 5 6 7 8 9, other: 1 2 3 4 5 6 7 8 9")
}

func TestAMovedFileOutlastsTheOwnersDeletion(t *testing.T) {
	p := newFrozenPair(t, "mkdir lib; echo 1 | tee f > lib/x")
	p.agent("mv f g; mv lib pkg")
	p.owner("rm -r f lib")
	p.wantConflicts("g owner_deleted, pkg/x owner_deleted")
	p.commit("overlay")
	p.wantWorkspace("g: 1, pkg/x: 1")
}

func TestSyncPassesAFileThatHasTheOwnersEditsAlready(t *testing.T) {
	p := newPair(t, "seq 9 > f")
	p.agent("sub f 1 O; sub f 9 A")
	p.owner("sed -i s/1/O/ f")
	p.sync()
	p.commit("")
	p.wantWorkspace("f: O 2 3 4 5 6 7 8 A")
}

func TestRestoreGoesBackToTheSnapshotOfItsTime(t *testing.T) {
	p := newPair(t, "echo 1 > f")
	_, err := p.o.Checkpoint("live", false)
	p.must(err)
	p.freeze()
	p.owner("echo 2 > f")
	p.sync()
	_, err = overlay.FreeSnapshots(t.Context(), p.state, false)
	p.must(err)
	var patch strings.Builder
	_, err = p.o.Diff(t.Context(), &patch, overlay.DiffOptions{Since: "before sync"})
	p.must(err)
	p.wantIn("the diff", patch.String(), "-1\n+2\n")
	for _, checkpoint := range []string{"before sync", "live"} {
		_, err := p.o.Restore(t.Context(), checkpoint)
		p.must(err)
		p.wantView("f: 1")
	}
}

func TestPolicyAppliesToAFrozenViewAsItChanges(t *testing.T) {
	p := newFrozenPair(t, "echo key-4711 > .env; echo plain-4712 > notes")
	p.want("the copies", []int{len(p.copies("key-4711")), len(p.copies("plain-4712"))}, "[0 1]")
	p.wantView("notes: plain-4712")
	rules, err := policy.Lists("the test", []string{"notes"}, []string{".env"})
	p.must(err)
	p.o.SetPolicy(policy.New(rules))
	p.wantView(".env: key-4711")
}

func TestLargeIgnoredFoldersStayLive(t *testing.T) {
	p := newPair(t, `mkdir data target logs src; printf 'data\ntarget\n' > .gitignore
		for d in */; do echo 1 > $d/f; truncate -s 1M $d/big; done`)
	p.o.SetFreezeLimits(overlay.FreezeLimits{Budget: 1 << 19, Live: []string{"logs/"}, Copy: []string{"/target"}})
	notes := p.freeze().Notes
	p.want("the notes", len(notes), "1")
	p.wantIn("the note", notes, `"data" is ignored by git and larger than`)
	p.owner("for d in */; do echo 2 > $d/f; done")
	for path, want := range map[string]string{"data/f": "2\n", "logs/f": "2\n", "target/f": "1\n", "src/f": "1\n"} {
		p.wantFile(p.o, path, want)
	}
	if again := p.sync().Notes; strings.Contains(strings.Join(again, " "), "data") {
		t.Errorf("it is named again: %q", again)
	}
}

func TestManySmallIgnoredFilesShareABudget(t *testing.T) {
	p := newPair(t, `mkdir -p data/a data/b kept pictures web/deps web/out; printf 'data/*\n!README\nkept/*\n*.png\ndeps\nout\n' > .gitignore
		for f in data/a/f data/b/f kept/f kept/g pictures/f.png pictures/g.png web/deps/f web/out/f data/README; do echo 1 > $f; done
		truncate -s 300K data/*/f kept/* pictures/* web/*/f`)
	p.o.SetFreezeLimits(overlay.FreezeLimits{Budget: 1 << 19, Copy: []string{"kept/"}})
	p.want("the notes", len(p.freeze().Notes), "2")
	p.owner("find * -type f | xargs truncate -s 0")
	for path, isLive := range map[string]bool{"data/a/f": true, "pictures/f.png": true, "data/README": false, "kept/f": false, "web/out/f": false} {
		info, err := p.o.Fs(0).Stat(path)
		p.must(err)
		p.want(path+" is live", info.Size() == 0, fmt.Sprint(isLive))
	}
}

func TestSyncDoesNotMixTwoInstalls(t *testing.T) {
	p := newFrozenPair(t, "mkdir -p deps/a deps/b; echo deps > .gitignore; echo 1 | tee deps/a/f > deps/b/f")
	p.agent("rm deps/a; write deps/a/agents A; write deps/c/agents A")
	p.owner("rm -r deps; mkdir -p deps/a deps/b deps/c; for d in deps/*; do echo O > $d/owners; done")
	p.sync()
	p.wantView("deps/a/agents: A, deps/b/owners: O, deps/c/agents: A")
	p.discard()
	p.sync()
	p.wantView("deps/a/owners: O, deps/b/owners: O, deps/c/owners: O")
}

func TestSyncKeepsSourcesNewerThanTheOtherSidesBuild(t *testing.T) {
	p := newFrozenPair(t, "echo '*.o' > .gitignore; echo 1 | tee a.c b.c c.c b.o; touch -d yesterday *")
	p.owner("echo 2 > a.c")
	p.agent("write b.c agent; write a.o agent")
	p.owner("sleep 0.02; echo owner | tee a.o > b.o")
	untouched := p.mtime("c.c")
	p.sync()
	p.wantFile(p.o, "a.o", "agent\n")
	if !p.mtime("a.c").After(p.mtime("a.o")) || !p.mtime("b.c").After(p.mtime("b.o")) || !p.mtime("c.c").Equal(untouched) {
		t.Error("make would take a stale output for new, or build what has not changed")
	}
}

func TestSnapshotsLastAsLongAsTheyAreUsed(t *testing.T) {
	p := newPair(t, "echo text-4711 > f")
	p.with("first", func(o *overlay.Overlay) {
		p.done(o.Freeze(t.Context(), overlay.FreezeOptions{}))
		p.must(o.Fork("fork"))
	})
	p.owner("rm f")
	p.must(overlay.Remove(p.state, "first"))
	p.with("fork", func(o *overlay.Overlay) { p.wantFile(o, "f", "text-4711\n") })
	p.must(overlay.Remove(p.state, "fork"))
	p.want("the copies", p.copies("text-4711"), "[]")
}

func TestDamageToASnapshotNeverLands(t *testing.T) {
	p := newFrozenPair(t, "seq 4711 4719 > f; echo other-4720 > g")
	copied := p.copies("4711")[0]
	p.must(os.WriteFile(copied, []byte(strings.Replace(testkit.Read(t, copied), "4711", "XXXX", 1)), 0o600))
	p.agent("sub f 4719 A")
	p.commit("")
	p.wantWorkspace("f: 4711 4712 4713 4714 4715 4716 4717 4718 A, g: other-4720")

	p.agent("write kept work")
	p.must(errors.Join(p.o.Close(), os.Remove(p.copies("other-4720")[0])))
	p.wantIn("the fault", overlay.Verify(p.state, "default"), `the snapshot's copy of "g" is missing`)
	_, lost, err := overlay.Repair(p.state, "default")
	p.must(err)
	p.wantIn("what is lost", lost, "its snapshot, but none of its changes")
	p.o = p.open("default")
	p.wantView("f: 4711 4712 4713 4714 4715 4716 4717 4718 A, g: other-4720, kept: work")
	p.must(p.o.Close())
}
