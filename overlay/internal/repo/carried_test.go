package repo_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/overlay"
)

func carried(all []overlay.Carried) string {
	var lines []string
	for _, one := range all {
		lines = append(lines, fmt.Sprintf("%s %s: %s", one.Whose, one.Path, one.Why))
	}
	return strings.Join(lines, "; ")
}

func TestWhatHistoryCarriesIsListed(t *testing.T) {
	const all = "; git add -A; git commit -qm agent"
	for _, test := range []struct{ name, owner, agent, want string }{
		{"nothing", "echo x > salaries", "echo 2 > a; git commit -qam agent", ""},
		{"untracked", "echo x > salaries", "echo 2 > a" + all, "owner salaries: an untracked file"},
		{"edit", "echo 2 > b", "echo 2 > a" + all, "owner b: an uncommitted edit"},
		{"deletion", "rm b", "echo 2 > a" + all, "owner b: an uncommitted deletion"},
		{"same file", "echo o >> a", "echo 2 >> a" + all, "owner a: work of the owner's, under the agent's change"},
		{
			"taken out again", "echo x > salaries", "true" + all + "; git rm -q --cached salaries; git commit -qm out",
			"owner salaries: an untracked file",
		},
		{"only staged", "echo x > salaries", "git add -A", "owner salaries: an untracked file"},
		{
			"on another branch", "echo x > salaries",
			"git add -A; git branch x $(git commit-tree -p HEAD -m x $(git write-tree)); git reset -q",
			"owner salaries: an untracked file",
		},
		{"deleted since", "", "echo x > key" + all + "; rm key" + all, "agent key: a change that only the history has"},
		{"edited since", "", "echo evil > a" + all + "; echo 2 > a", "agent a: another version than the one listed"},
		{"twice", "", "echo evil > a" + all + "; echo 2 > a" + all, "agent a: an earlier version too"},
		{
			"in a merge", "git branch x $(git commit-tree -p HEAD -m x HEAD^{tree}); echo x > salaries",
			"git merge -q --no-ff --no-commit x" + all, "owner salaries: an untracked file",
		},
		{
			"the owner's other branch", "git switch -qc private; echo x > secret" + all + "; git switch -q -",
			"git merge -q -s ours -m merge private", "agent secret: a change that only the history has",
		},
		{"moved", "", "git mv a c; git commit -qm agent", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRepository(t, repository+"\n"+test.owner)
			r.agent(test.agent)
			r.want("the status", carried(r.status().Git[0].Carried), test.want)
			r.want("the dry run", carried(r.commit(overlay.CommitOptions{DryRun: true}).Carried), test.want)
			r.want("the commit", carried(r.commit(overlay.CommitOptions{}).Carried), test.want)
		})
	}
}

func TestWhatTheAgentsOwnRepositoryCarriesIsListed(t *testing.T) {
	const (
		all  = "; git add -A; git commit -qm agent"
		want = "owner salaries: an untracked file; agent key: a change that only the history has"
	)
	for _, options := range []string{"", "--object-format=sha256"} {
		r := newRepository(t, "echo private > salaries")
		r.agent("git init -q " + options + "; echo x > key; echo 1 > a" + all + "; rm key" + all)
		r.want("the status", carried(r.status().Git[0].Carried), want)
		r.wantIn("the commits", r.diff(overlay.DiffOptions{Commits: true}), "+private\n")
		r.want("the commit", carried(r.commit(overlay.CommitOptions{}).Carried), want)
	}
}

func TestWhatTheAgentClonedIsNotItsHistory(t *testing.T) {
	const all = "; git add -A; git commit -qm more"
	r := newRepository(t, "mkdir source; cd source; "+repository+"; rm a"+all)
	r.agent("git clone -q source whole; git clone -q --depth 1 file://$PWD/source shallow")
	r.want("the repositories", fmt.Sprint(r.status().Git), "[]")
	r.agent("cd shallow; echo x > key" + all + "; rm key" + all)
	r.want("what is carried", carried(r.commit(overlay.CommitOptions{}).Carried),
		"agent shallow/key: a change that only the history has")
}

func TestWhatHasLandedIsNotTakenForTheOwners(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("echo 2 > a; git commit -qam agent")
	r.commit(overlay.CommitOptions{Paths: []string{"a"}})
	r.want("what is carried", carried(r.status().Git[0].Carried), "")
	r.owner("echo 3 > a")
	r.agent("git commit -qam more")
	r.want("after the owner's edit", carried(r.status().Git[0].Carried), "owner a: an uncommitted edit")
}

func TestHistoryCountsInTheRevision(t *testing.T) {
	for _, options := range []overlay.CommitOptions{{}, {Branch: "pr"}, {Branch: "pr", Paths: []string{"a"}}} {
		r := newRepository(t, repository+"; echo x > salaries")
		r.agent("echo 2 > a; git commit -qam agent")
		options.Expect = r.status().Revision
		r.agent("git add -A; git commit -q --amend -m agent")
		r.wantIn("the conflict", r.conflicts(options), "changed since revision")
		options.Expect = r.status().Revision
		r.want("once that is seen", carried(r.commit(options).Carried), "owner salaries: an untracked file")
	}
}

func TestADiffOfTheCommits(t *testing.T) {
	r := newRepository(t, repository+"; echo private > salaries")
	r.agent(`echo 2 > a; git commit -qam first -m 'diff --git a/x b/x'; echo '* -diff' > .gitattributes
		git add -A; git commit -qm second`)
	const outline = "grep -E '^(diff|    [fs]|[+][2p])' | cut -d' ' -f1,3,5 | xargs"
	show := func(paths ...string) string {
		patch := r.diff(overlay.DiffOptions{Commits: true, Paths: paths})
		return r.owner("cat <<'END' | " + outline + "\n" + patch + "\nEND")
	}
	r.want("all", show(), "first diff a/a +2 second diff a/.gitattributes diff a/salaries +private")
	r.want("one path", show("salaries"), "second diff a/salaries +private")
}

func TestAnAddedWorktreeIsOneChange(t *testing.T) {
	const work = ".claude/worktrees/task"
	for _, start := range []string{"-b task", "--detach"} {
		r := newRepository(t, "echo '*.o' > .gitignore; echo 1 > c; "+repository)
		r.agent("git worktree add -q " + work + " " + start + "; cd " + work + "; echo fix >> a; rm b; touch n x.o")
		status := r.status()
		r.want("the changes", fmt.Sprint(r.changes()), "map["+work+":added]")
		var own []string
		for _, c := range status.Git[len(status.Git)-1].Changes {
			own = append(own, c.Kind+" "+strings.TrimPrefix(c.Path, work))
		}
		r.want("its own", fmt.Sprint(own), "[modified /a deleted /b added /n]")
		r.wantIn("the diff", r.diff(overlay.DiffOptions{}), "@@\n 1\n+fix\n")
		r.agent("echo 2 > c")
		r.owner("git apply --check <<'END'\n" + r.diff(overlay.DiffOptions{Binary: true}) + "END")

		options := overlay.CommitOptions{Sensitive: true, Expect: r.status().Revision}
		r.agent("echo more >> " + work + "/c")
		r.wantIn("a commit of what was seen", r.conflicts(options), work+"/c")
		r.want("what is held", fmt.Sprint(len(r.commit(overlay.CommitOptions{}).Held)), "1")
		r.want("the worktree's file", r.agent("tail -n 1 "+work+"/a"), "fix")
		r.commit(overlay.CommitOptions{Paths: []string{work}})
		r.want("once it is named", r.owner("cd "+work+"; test ! -e .git; tail -n 1 a"), "fix")
	}
}

func TestCommitsOnTheDetachedHeadOfAnAddedWorktreeAreShown(t *testing.T) {
	r := newRepository(t, repository)
	r.agent("git worktree add -q --detach task; cd task; echo new > n; git add n; git commit -qm agent")
	r.wantIn("the diff", r.diff(overlay.DiffOptions{}), "+new\n")
}
