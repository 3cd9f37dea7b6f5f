package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
)

func change(kind, path string) ctl.Change {
	path, dir := strings.CutSuffix(path, "/")
	return ctl.Change{Name: ctl.NameOf(path), Kind: kind, Type: map[bool]string{true: "dir", false: "file"}[dir]}
}

func planFor(changes []ctl.Change, verdicts map[string]verdict) *Plan {
	status := &ctl.Status{Changes: changes}
	entries := entriesOf(status)
	for _, e := range entries {
		e.decide(verdicts[e.name])
	}
	return makePlan("", status, entries, "")
}

func TestARenamedFolderCannotCarryARejectedEdit(t *testing.T) {
	changes := []ctl.Change{change(ctl.Renamed, "d/"), change(ctl.Modified, "d/1")}
	if planFor(changes, map[string]verdict{"d": accepted, "d/1": rejected}).err == nil {
		t.Error("the plan would land the rejected edit")
	}
	if err := planFor(changes, map[string]verdict{"d": accepted, "d/1": accepted}).err; err != nil {
		t.Error(err)
	}
}

func TestAnIgnoredFolderDoesNotCarryASensitiveFile(t *testing.T) {
	changes := []ctl.Change{change(ctl.Added, "out/.envrc"), change(ctl.Added, "out/a")}
	for i := range changes {
		changes[i].Ignored, changes[i].IgnoredUnder, changes[i].Sensitive = true, "out", i == 0
	}
	if got := planFor(changes, map[string]verdict{"out": accepted}).Commit.Paths; !slices.Equal(got, []string{"out/a"}) {
		t.Errorf("the commit names %q", got)
	}
	// No paths at all would mean everything.
	if plan := planFor(changes[:1], map[string]verdict{"out": accepted}); plan.Commit != nil {
		t.Errorf("the commit is %+v", plan.Commit)
	}
}

func BenchmarkOpenOnTenThousandChanges(b *testing.B) {
	status := new(ctl.Status)
	for i := range 10_000 {
		status.Changes = append(status.Changes, change(ctl.Added, fmt.Sprintf("dir%d/file%d", i/100, i)))
	}
	for b.Loop() {
		m := &model{width: 120, height: 50, color: true}
		m.load(status)
		m.View()
	}
}

func TestAPatchOfSeveralFilesIsSharedOutOnlyBeyondDoubt(t *testing.T) {
	var text string
	var files []ctl.DiffFile
	for _, name := range []string{"a", "retyped", "stale", "was-file", "was-file/inner"} {
		text += fmt.Sprintf("diff --git a/%s b/%[1]s\n@@ -1 +1 @@\n-diff old\n+%[1]s\n", name)
		if files = append(files, ctl.DiffFile{Name: ctl.NameOf(name)}); name == "retyped" {
			text += "diff --git a/retyped b/retyped\n@@ -0,0 +1 @@\n+second half\n"
		}
	}
	files[2].Stamp = "newer"
	wanted := map[*entry]ctl.Change{}
	for _, name := range []string{"a", "retyped", "stale", "was-file", "omitted"} {
		wanted[&entry{name: name}] = change(ctl.Modified, name)
	}
	got := map[string]string{}
	for e, p := range assign(files, text, wanted) {
		got[e.name] = p.hunks[len(p.hunks)-1].edits()
	}
	if want := map[string]string{"a": "-diff old\n+a\n", "retyped": "+second half\n"}; !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if found := assign(files[1:], text, wanted); found != nil {
		t.Errorf("a patch with a part too many gave %v", found)
	}
}
