package overlay_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
	"github.com/spf13/afero"
)

func (p *pair) settle(path, prefer string) *overlay.Result {
	p.Helper()
	return p.done(p.o.Settle(p.Context(), overlay.SettleOptions{Path: path, Prefer: prefer}))
}

func (p *pair) sides(path string) overlay.Sides {
	p.Helper()
	all, err := p.o.Sides(p.Context(), path)
	p.must(err)
	return all[0]
}

func TestSettleEndsOneConflictAsACommitWould(t *testing.T) {
	const start = "seq 5 > f; mkdir d; echo x > d/x; echo base > z"
	for _, test := range []struct{ conflict, agent, owner string }{
		{"f overlap", "sub f 1 A; sub f 5 B", "sed -i s/1/O/ f"},
		{"f unmergeable", "sub f 1 A", `printf 'O\0' > f`},
		{"f owner_deleted", "sub f 1 A", "rm f"},
		{"f owner_changed", "rm f", "echo O > f"},
		{"d owner_added", "rm d", "echo O > d/n"},
		{"n both_added", "write n A", "echo O > n"},
		{"n both_added", "write n/a A", "echo O > n"},
		{"n both_added", "write n A", "mkdir n; echo O > n/o"},
		{"n both_added", "mv f n", "echo O > n"},
		{"f type_changed", "sub f 1 A", "rm f; ln -s z f"},
		{"n vanished", "mv f n", "rm f"},
	} {
		for _, prefer := range []string{"overlay", "workspace"} {
			t.Run(test.conflict+" "+prefer, func(t *testing.T) {
				t.Parallel()
				settled, committed := newPair(t, start), newPair(t, start)
				for _, p := range []*pair{settled, committed} {
					p.agent(test.agent + "; sub z base A")
					p.owner(test.owner + "; echo O > z")
				}
				settled.wantConflicts(test.conflict + ", z overlap")
				settled.settle(strings.Fields(test.conflict)[0], prefer)
				settled.wantConflicts("z overlap")
				settled.settle("z", prefer)
				settled.commit("")
				committed.commit(prefer)
				settled.wantWorkspace(committed.files(afero.NewBasePathFs(afero.NewOsFs(), committed.ws)))
			})
		}
	}
}

func TestSettleAdvancesAFrozenViewOnlyAtTheConflict(t *testing.T) {
	const start = "seq 5 > f; mkdir d; echo x > d/x; echo y > d/y; echo base | tee z > other"
	for _, test := range []struct{ path, agent, owner, overlay, workspace string }{
		{"f", "sub f 1 A; sub f 5 B", "sed -i 's/1/O/; s/3/P/' f", "f: A 2 P 4 B", "f: O 2 P 4 B"},
		{"f", "sub f 1 A", "rm f", "f: A", "d/y: y, other"},
		{"f", "rm f", "echo O > f", "d/y: y, other", "f: O"},
		{"f", "sub f 1 A", "rm f; ln -s z f", "f: A", "d/y: y, other"},
		{"d", "rm d", "echo O > d/n", "f: 1", "f: 1"},
		{"d/x", "sub d/x x A", "rm -r d", "d/x: A, d/y: y", "d/y: y"},
		{"e/x", "mv d e; sub e/x x A", "echo O | tee d/x > d/y", "e/x: A, e/y: y", "e/x: O, e/y: y"},
		{"n", "write n A", "echo O > n", "n: A", "n: O"},
		{"n", "write n/a A", "echo O > n", "n/a: A", "n: O"},
		{"n", "write n A", "mkdir n; echo O > n/o", "n: A", "other"},
		{"n", "mv f n", "echo O > n", "n: 1", "n: O"},
		{"n", "mv f n", "rm f", "n: 1", "other"},
	} {
		for prefer, want := range map[string]string{"overlay": test.overlay, "workspace": test.workspace} {
			t.Run(test.agent+" "+test.owner+" "+prefer, func(t *testing.T) {
				t.Parallel()
				settled, committed := newFrozenPair(t, start), newFrozenPair(t, start)
				for _, p := range []*pair{settled, committed} {
					p.agent(test.agent + "; sub z base A")
					p.owner(test.owner + "; echo O | tee z other > new")
				}
				settled.settle(test.path, prefer)
				settled.wantConflicts("z overlap")
				shown := settled.files(settled.o.Fs(0))
				settled.wantIn("the view", shown, want)
				settled.wantIn("the view", shown, "other: base, z: A")
				settled.settle("z", prefer)
				settled.want("the conflicts of a sync", settled.sync().Conflicts, "[]")
				settled.commit("")
				committed.commit(prefer)
				settled.wantWorkspace(committed.files(afero.NewBasePathFs(afero.NewOsFs(), committed.ws)))
			})
		}
	}
}

func TestSettleChoosesAmongTheLinesThatSyncMarked(t *testing.T) {
	for prefer, want := range map[string]string{"overlay": "f: A 2 3 4 B 6 7 8 P", "workspace": "f: O 2 3 4 B 6 7 8 P"} {
		p := newPair(t, "seq 9 > f")
		p.agent("sub f 1 A; sub f 5 B")
		p.owner("sed -i 's/1/O/; s/9/P/' f")
		p.sync()
		p.wantConflicts("f markers")
		p.settle("f", prefer)
		p.commit("")
		p.wantWorkspace(want)
	}
}

func TestSettleDoesNotTakeAnUnderlineForAMarker(t *testing.T) {
	p := newPair(t, "echo 1 > f")
	p.agent("write f License ======= text")
	p.owner("echo O > f")
	p.sync()
	marked := p.files(p.o.Fs(0))
	_, err := p.o.Settle(p.Context(), overlay.SettleOptions{Path: "f", Prefer: "overlay"})
	p.wantIn("the refusal", err, "looks like one")
	p.wantView(marked)
}

func TestAnUnresolvedConflictTravelsInAnArchive(t *testing.T) {
	p, clone := newPair(t, "echo 1 > f"), newPair(t, "echo O > f")
	p.agent("write f A")
	p.owner("echo O > f")
	p.sync()
	var archive bytes.Buffer
	p.done(p.o.Archive(p.Context(), &archive))
	clone.must(clone.o.Import(p.Context(), &archive))
	clone.wantConflicts("f markers")
}

func TestAFrozenSyncTakesNoFixtureForAConflict(t *testing.T) {
	p := newFrozenPair(t, "echo 1 > f")
	p.agent("write fixture x")
	p.must(afero.WriteFile(p.o.Fs(0), "fixture", []byte("<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n"), 0o644))
	p.owner("echo 2 > f")
	p.sync()
	p.commit("")
	p.wantIn("the fixture", p.owner("cat fixture"), "<<<<<<< HEAD")
}

func TestExportHasTheContentsOfAMovedFolder(t *testing.T) {
	p, dir := newPair(t, "mkdir d; echo 1 > d/f"), t.TempDir()
	p.agent("mv d e")
	p.must(p.o.Export(p.Context(), dir, overlay.DiffOptions{}))
	p.want("the two sides", testkit.Read(t, dir, "a/d/f")+testkit.Read(t, dir, "b/e/f"), "1\n1\n")
}

func TestSettleOverrulesWhatSyncSetAside(t *testing.T) {
	p := newPair(t, "")
	p.agent("write n A")
	p.owner("mkdir n; echo O > n/o")
	p.sync()
	p.wantConflicts("n~overlay set_aside")
	p.settle("n~overlay", "overlay")
	p.commit("")
	p.wantWorkspace("n/o: O, n~overlay: A")
}

func TestSettleByTextNeedsTheSidesThatWereSeen(t *testing.T) {
	p := newPair(t, "echo base > f")
	p.agent("sub f base A")
	p.owner("echo O > f")
	seen := p.sides("f")
	p.want("the marked text", string(seen.Marked), "<<<<<<< overlay\nA\n=======\nO\n>>>>>>> workspace\n")
	p.owner("echo P > f")
	options := overlay.SettleOptions{Path: "f", Text: []byte("both\n"), Expect: seen.Stamp}
	if _, err := p.o.Settle(t.Context(), options); !errors.As(err, new(*overlay.ConflictError)) {
		t.Fatalf("with a stale stamp: %v", err)
	}
	options.Expect = p.sides("f").Stamp
	p.done(p.o.Settle(t.Context(), options))
	p.wantWorkspace("f: P")
	_, err := p.o.Restore(t.Context(), "before settle")
	p.must(err)
	p.wantConflicts("f overlap")
	options.Expect = ""
	p.done(p.o.Settle(t.Context(), options))
	p.commit("")
	p.wantWorkspace("f: both")
}

func TestNothingUnreadableIsMergedOrTouchedUp(t *testing.T) {
	p := newPair(t, "echo base > f")
	p.agent("sub f base A")
	p.owner("echo private > f")
	source, err := policy.Parse("rules", []byte("[[rule]]\npaths = [\"f\"]\nallow = [\"write\", \"delete\"]\n"))
	p.must(err)
	p.o.SetPolicy(policy.New(source))
	_, err = p.o.Settle(t.Context(), overlay.SettleOptions{Path: "f", Prefer: "workspace"})
	p.wantIn("settle", err, "may not read")
	_, err = p.o.TouchUp("f", []byte("A\n"), []byte("private\n"))
	p.wantIn("a touch-up", err, "may not read")
	p.want("readable", p.sides("f").Readable, "false")

	p.o.SetPolicy(policy.New())
	p.wantView("f: A")
	p.settle("f", "workspace")
	p.wantView("f: private")
}

func TestATouchUpMergesAndFollowsNoLink(t *testing.T) {
	p := newPair(t, "seq 5 > f; mkdir d; echo x > d/x")
	was := []byte("1\n2\n3\n4\n5\n")
	p.agent("sub f 1 A")
	merged, err := p.o.TouchUp("f", was, []byte("1\n2\n3\n4\nO\n"))
	p.must(err)
	p.want("merged", merged, "true")
	if _, err := p.o.TouchUp("f", was, []byte("O\n2\n3\n4\n5\n")); !errors.As(err, new(*overlay.ConflictError)) {
		t.Fatalf("on the same line: %v", err)
	}
	links := p.o.Fs(0).(afero.Linker)
	p.must(errors.Join(links.SymlinkIfPossible("d/x", "link"), links.SymlinkIfPossible("d", "folder")))
	for _, path := range []string{"link", "folder/x"} {
		_, err := p.o.TouchUp(path, []byte("x\n"), []byte("through\n"))
		p.wantIn(path, err, "not a regular file")
	}
	p.wantView("d/x: x, f: A 2 3 4 O")
}

func TestHunksOfAnEarlierBaseAreNotExpected(t *testing.T) {
	p := newPair(t, "seq 30 > f")
	p.agent("sub f 2 A; sub f 15 B; sub f 29 C")
	status, err := p.o.Status(t.Context())
	p.must(err)
	options := overlay.CommitOptions{Hunks: map[string][]int{"f": {0}}, Expect: status.Revision}
	p.done(p.o.Commit(t.Context(), options))
	if _, err := p.o.Commit(t.Context(), options); !errors.As(err, new(*overlay.ConflictError)) {
		t.Fatalf("hunk 0 is another one by now, and the commit gave %v", err)
	}
}
