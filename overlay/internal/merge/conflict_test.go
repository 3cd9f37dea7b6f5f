package merge

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestTheManualHasTheTable(t *testing.T) {
	rows := map[ConflictKind]Row{}
	for line := range strings.Lines(testkit.Read(t, "../../../docs/conflicts.md")) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		if kind, isCode := strings.CutPrefix(cells[0], "`"); isCode && len(cells) == 5 {
			kind := ConflictKind(strings.TrimSuffix(kind, "`"))
			rows[kind] = Row{Table[kind].Words, Outcome(cells[2]), Outcome(cells[3]), Outcome(cells[4])}
		}
	}
	for kind, row := range Table {
		if rows[kind] != row {
			t.Errorf("the manual has %v for %s, want %v", rows[kind], kind, row)
		}
	}
	if len(rows) != len(Table) {
		t.Errorf("the manual has %d kinds of conflict, want %d", len(rows), len(Table))
	}
}

// brief gives a tree with only the words that either side wrote.
func brief(tree Tree) string {
	var files []string
	for _, path := range tree.Paths() {
		written := ""
		for word := range (Tree{path: tree[path]}).words() {
			if letter := word[:1]; letter != "b" && !strings.Contains(written, letter) {
				written = strings.Join(slices.Sorted(slices.Values([]string{written, letter})), "")
			}
		}
		if tree[path].IsDir() {
			path += "/"
		}
		files = append(files, strings.TrimSuffix(path+"="+written, "="))
	}
	return strings.Join(files, " ")
}

func TestOutcomes(t *testing.T) {
	for _, test := range []struct{ agent, owner, conflicts, overlay, workspace, synced string }{
		{"edit0 f", "edit2 f", "", "d/ d/x f=ao", "d/ d/x f=ao", "d/ d/x f=ao"},
		{"edit0 f; rm d", "edit0 f", "f overlap", "f=a", "f=o", "f=ao"},
		{"edit0 f; rm d", "rm f", "f owner_deleted", "f=a", "", "f=a"},
		{"rm f; rm d", "edit0 f", "f owner_changed", "", "f=o", "f=o"},
		{"rm f; rm d", "add d/n", "d owner_added", "", "d/ d/n=o", "d/ d/n=o"},
		{"rm f; rm d; add n", "add n", "n both_added", "n=a", "n=o", "n=ao"},
		{"rm d; mv f n", "rm f", "n vanished", "", "", ""},

		// What the agent wrote below a folder does not share its fate.
		{"rm f; mv d e; add e/n", "mv d c", "e vanished", "c/ c/x e/ e/n=a", "c/ c/x e/ e/n=a", "c/ c/x e/ e/n=a"},
		{"rm f; mv d e; edit0 e/x", "add e", "e both_added", "e/ e/x=a", "d/ d/x=a e=o", "e=o e~overlay/ e~overlay/x=a"},
		{"rm f; mv d e", "mkdir e; add e/n", "", "e/ e/n=o e/x", "e/ e/n=o e/x", "e/ e/x"},

		// A file and a folder want one name.
		{"rm d; edit0 f", "retype f", "f type_changed", "f=a", "f/ f/x=o", "f/ f/x=o f~overlay=a"},
		{"rm d; retype f", "edit0 f", "f owner_changed", "f/ f/x=a", "f=o", "f=o f~overlay/ f~overlay/x=a"},

		// Both ends of a move land or stay.
		{"mv f d/x", "edit0 d/x", "d/x overlap", "d/ d/x", "d/ d/x=o f", "d/ d/x=o"},
		{"cp f n; edit0 n; rm f", "add n", "n both_added", "d/ d/x n=a", "d/ d/x f n=o", "d/ d/x n=ao"},
		{"mv f n; add f", "add n", "n both_added", "d/ d/x f=a n", "d/ d/x f n=o", "d/ d/x f=a n=o"},
	} {
		t.Run(test.agent+" against "+test.owner, func(t *testing.T) {
			before := story(test.agent, test.owner)
			var conflicts []string
			_, err := before.commit(Top, Neither)
			if refusal, ok := errors.AsType[*Refusal](err); ok {
				for _, found := range refusal.Conflicts {
					conflicts = append(conflicts, found.Path+" "+string(found.Kind))
				}
			}
			overlay, _ := before.commit(Top, Overlay)
			workspace, _ := before.commit(Top, Workspace)
			synced, _ := before.diff().Sync(never)
			got := []string{strings.Join(conflicts, ", "), brief(overlay.Workspace), brief(workspace.Workspace), brief(synced.shown())}
			if want := []string{test.conflicts, test.overlay, test.workspace, test.synced}; !slices.Equal(got, want) {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		})
	}
}

// inGit gives a file's mode and bytes, with its three lines far enough apart for git to merge them.
func inGit(file File) (mode, content string) {
	mode = "100644"
	if file.Mode&executable != 0 {
		mode = "100755"
	}
	for _, line := range file.Content.(*text).lines {
		// Long lines keep git from taking two files for a rename.
		content += strings.Repeat(line, 15) + "\n1\n2\n3\n"
	}
	return mode, content
}

// importCommit writes a commit for git fast-import.
func importCommit(to *strings.Builder, branch, parent string, tree Tree) {
	fmt.Fprintf(to, "commit refs/heads/%s\ncommitter t <t@example.invalid> 0 +0000\ndata 0\n", branch)
	if parent != "" {
		fmt.Fprintf(to, "from refs/heads/%s\ndeleteall\n", parent)
	}
	for _, path := range tree.Paths() {
		if !tree[path].IsDir() {
			mode, content := inGit(tree[path])
			fmt.Fprintf(to, "M %s inline %s\ndata %d\n%s", mode, path, len(content), content)
		}
	}
}

// Where no move is involved, the planner finds each conflict that git does, and otherwise gives git's tree.
func TestAgainstGit(t *testing.T) {
	testkit.Need(t, "git")
	dir := testkit.Dir(t)
	git := func(input string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), "git", args...)
		cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = dir, testkit.Env(dir), strings.NewReader(input), os.Stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(args, err)
		}
		return string(out)
	}
	var commits, merges strings.Builder
	importCommit(&commits, "start", "", small)
	agents, owners := histories(small, "a", stepsAlone), histories(small, "o", stepsAlone)
	for i, owner := range owners {
		importCommit(&commits, fmt.Sprint("o", i), "start", owner.tree)
	}
	var stories []string
	var refusals []*Refusal
	for i, agent := range agents {
		importCommit(&commits, fmt.Sprint("a", i), "start", agent.tree)
		for j, owner := range owners {
			if testing.Short() && (i+j)%8 != 0 {
				continue
			}
			before := overlayOf(small, agent.tree, owner.tree)
			plan, err := before.commit(Top, Neither)
			refusal, refused := errors.AsType[*Refusal](err)
			if refused {
				plan = &Plan{}
				refusal.Conflicts = slices.DeleteFunc(refusal.Conflicts, func(f Finding) bool { return !gitKnows(before, f) })
			}
			importCommit(&commits, "results", "start", plan.Workspace)
			stories, refusals = append(stories, fmt.Sprintf("agent %q, owner %q", agent.steps, owner.steps)), append(refusals, refusal)
			fmt.Fprintf(&merges, "a%d o%d\n", i, j)
			fmt.Fprintf(&commits, "reset refs/results/%06d\nfrom refs/heads/results\n", len(stories))
		}
	}
	git("", "init", "-q", "--bare")
	git(commits.String(), "fast-import", "--quiet", "--force")
	ours := strings.Fields(git("", "for-each-ref", "--format=%(tree)", "refs/results"))
	// Each answer is whether the merge was clean, its tree, the paths in conflict, and an empty field.
	answers := strings.Split(git(merges.String(), "merge-tree", "--stdin", "--name-only", "--no-messages"), "\x00\x00")
	clean := 0
	for i, story := range stories {
		fields := strings.Split(answers[i], "\x00")
		switch gitsClean := fields[0] == "1"; {
		case refusals[i] == nil && (!gitsClean || fields[1] != ours[i]):
			t.Errorf("%s: the commit gives tree %s, and git %q", story, ours[i], fields)
		case refusals[i] == nil:
			clean++
		case gitsClean && len(refusals[i].Conflicts) > 0:
			t.Errorf("%s: git merges it, and the commit finds %v", story, refusals[i].Conflicts)
		}
	}
	if clean < len(stories)/5 {
		t.Errorf("only %d of %d merges were clean", clean, len(stories))
	}
}

// gitKnows reports whether a conflict is one that git would find. It tracks no folders, so to git a path that gains or
// loses one is just deleted.
func gitKnows(before Trees, found Finding) bool {
	retyped := before.Base[found.Path].IsDir() != before.Workspace[found.Path].IsDir()
	return found.Kind != OwnerAdded && (found.Kind != OwnerChanged || !retyped)
}
