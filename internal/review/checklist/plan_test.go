package checklist

import (
	"slices"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
)

func change(kind, path string) ctl.Change {
	path, dir := strings.CutSuffix(path, "/")
	return ctl.Change{Name: ctl.NameOf(path), Kind: kind, Type: map[bool]string{true: "dir", false: "file"}[dir]}
}

func planFor(changes []ctl.Change, verdicts map[string]Verdict) *Plan {
	list := New("", &ctl.Review{Status: &ctl.Status{Changes: changes}})
	for _, e := range list.Entries {
		e.Decide(verdicts[e.Name])
	}
	return list.makePlan(Options{})
}

func TestARenamedFolderCannotCarryARejectedEdit(t *testing.T) {
	changes := []ctl.Change{change(ctl.Renamed, "d/"), change(ctl.Modified, "d/1")}
	if planFor(changes, map[string]Verdict{"d": Accepted, "d/1": Rejected}).Err == nil {
		t.Error("the plan would land the rejected edit")
	}
	if err := planFor(changes, map[string]Verdict{"d": Accepted, "d/1": Accepted}).Err; err != nil {
		t.Error(err)
	}
}

func TestANameCannotCarryTheRenameThatLeftIt(t *testing.T) {
	moved := change(ctl.Renamed, "b")
	moved.From = "a"
	changes := []ctl.Change{change(ctl.Added, "a"), moved}
	for _, v := range []Verdict{Accepted, Discarded} {
		if planFor(changes, map[string]Verdict{"a": v, "b": Rejected}).Err == nil {
			t.Errorf("with a %s, the plan would take b along", v)
		}
		if err := planFor(changes, map[string]Verdict{"a": v, "b": v}).Err; err != nil {
			t.Error(err)
		}
	}
}

func TestAPreviewMayHoldOnlyWhatWasAccepted(t *testing.T) {
	changes := []ctl.Change{change(ctl.Modified, "a"), change(ctl.Modified, "link")}
	list := New("", &ctl.Review{Status: &ctl.Status{Changes: changes}})
	list.Entries[0].Decide(Accepted)
	list.Entries[1].Decide(Rejected)
	if list.checkPreview(&ctl.Result{Changes: changes}) == nil {
		t.Error("the rejected row would land")
	}
	if err := list.checkPreview(&ctl.Result{Changes: changes[:1]}); err != nil {
		t.Error(err)
	}
}

func TestAnIgnoredFolderDoesNotCarryASensitiveFile(t *testing.T) {
	changes := []ctl.Change{change(ctl.Added, "out/.envrc"), change(ctl.Added, "out/a")}
	for i := range changes {
		changes[i].Ignored, changes[i].IgnoredUnder, changes[i].Sensitive = true, "out", i == 0
	}
	if got := planFor(changes, map[string]Verdict{"out": Accepted}).Commit.Paths; !slices.Equal(got, []string{"out/a"}) {
		t.Errorf("the commit names %q", got)
	}
	// No paths at all would mean everything.
	if plan := planFor(changes[:1], map[string]Verdict{"out": Accepted}); plan.Commit != nil {
		t.Errorf("the commit is %+v", plan.Commit)
	}
}

func TestABranchOfSomeFilesLeavesTheAgentsCommitsOut(t *testing.T) {
	status := &ctl.Status{
		Changes: []ctl.Change{change(ctl.Added, "a"), change(ctl.Added, "b")},
		Git:     []ctl.Repository{{Commits: []ctl.GitCommit{{ID: "1", Subject: "Add both"}}}},
	}
	list := New("", &ctl.Review{Status: status})
	list.Entries[0].Decide(Accepted)
	list.Entries[1].Decide(Accepted)
	if commit := list.makePlan(Options{Branch: "fix"}).Commit; !commit.Squash {
		t.Errorf("the commit of one file is %+v", commit)
	}
	list.Entries[2].Decide(Accepted)
	if commit := list.makePlan(Options{Branch: "fix"}).Commit; commit.Squash || commit.Branch != "fix" {
		t.Errorf("the commit of everything is %+v", commit)
	}
}

func TestAVerdictOnGitNeverDiscardsTheFiles(t *testing.T) {
	status := &ctl.Status{Changes: []ctl.Change{change(ctl.Added, "a")}, Git: []ctl.Repository{{Staged: true}}}
	list := New("", &ctl.Review{Status: status})
	list.Entries[0].Decide(Discarded)
	if plan := list.makePlan(Options{}); plan.Ready() {
		t.Errorf("the plan would discard the paths %q", plan.drop)
	}
	list.Entries[1].Decide(Discarded)
	if plan := list.makePlan(Options{}); !plan.Ready() || !slices.Equal(plan.drop, []string{"a"}) {
		t.Errorf("the plan is %+v", plan)
	}
}
