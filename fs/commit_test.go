package fs_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

// conflicts runs a commit that must be refused, and returns why, a line for each path.
func (r *rig) conflicts(options overlay.CommitOptions) string {
	r.Helper()
	_, err := r.o.Commit(context.Background(), options)
	conflict, ok := errors.AsType[*overlay.ConflictError](err)
	if !ok {
		r.Fatalf("the commit gave %v, want a conflict", err)
	}
	r.checkUntouched()
	var lines []string
	for _, note := range conflict.Conflicts {
		lines = append(lines, note.Path+": "+note.Why)
	}
	return strings.Join(lines, "\n")
}

func (r *rig) undo() {
	r.Helper()
	r.undoPreferring("")
}

func (r *rig) undoPreferring(side string) (result *overlay.Result) {
	r.Helper()
	r.onPurpose(func() {
		var err error
		result, err = r.o.Undo(context.Background(), side)
		r.must(err)
	})
	return result
}

func (r *rig) wantIn(what, got, part string) {
	r.Helper()
	if !strings.Contains(got, part) {
		r.Fatalf("%s: got %q, want %q in it", what, got, part)
	}
}

func withPolicy(text string) func(*rig) {
	return func(r *rig) {
		source, err := policy.Parse(policy.WorkspaceFile, []byte(text))
		r.must(err)
		r.options.Policy = policy.New(source)
	}
}

// listing prints every file as its name and its lines.
const listing = `for f in $(find . -name .git -prune -o -type f -print | sort); do echo ${f#./}: $(cat $f); done | paste -sd' '`

func TestConflicts(t *testing.T) {
	testkit.Need(t, "git")
	const start = "mkdir d; seq 9 > f; echo x > d/x"
	for _, test := range []struct{ name, agent, owner, why, overlay, workspace string }{
		{
			"overlap", "sed -i 's/5/A/; s/9/a/' f", "sed -i 's/5/O/; s/1/o/' f", "f: the owner and the agent changed the same lines",
			"d/x: x f: o 2 3 4 A 6 7 8 a", "d/x: x f: o 2 3 4 O 6 7 8 a",
		},
		{"edit against delete", "echo A > f", "rm f", "f: the agent changed it, and the owner deleted it", "d/x: x f: A", "d/x: x"},
		{"delete against edit", "rm f", "echo O > f", "f: the agent deleted it, and the owner changed it", "d/x: x", "d/x: x f: O"},
		{"two new files", "rm f; echo A > n", "echo O > n", "n: the owner has put something else", "d/x: x n: A", "d/x: x n: O"},
		{"type against edit", "rm f; mkdir f; echo A > f/n", "echo O > f", "f: the agent deleted it", "d/x: x f/n: A", "d/x: x f: O"},
		{"edit against type", "echo A > f", "rm f; mkdir f; echo O > f/n", "f: one side changed its type", "d/x: x f: A", "d/x: x f/n: O"},
		{"new file in a deleted folder", "rm -r d f", "echo O > d/n", "the owner has added d/n", "", "d/n: O"},
		{"vanished source", "mv f g", "rm f", "g: the file that it was made from is gone", "d/x: x", "d/x: x"},
		{"vanished folder", "rm f; mv d e", "rm -r d", "e: the file that it was made from is gone", "", ""},
		{"binary", `printf 'A\0' >> f`, "echo O > f", "f: both changed it", "d/x: x f: 1 2 3 4 5 6 7 8 9 A", "d/x: x f: O"},
	} {
		for side, want := range map[string]string{"overlay": test.overlay, "workspace": test.workspace} {
			t.Run(test.name+" "+side, func(t *testing.T) {
				r := newRig(t, start)
				r.agent(test.agent)
				r.owner(test.owner)
				before := testkit.Tree(t, r.ws)
				r.wantIn("the conflict", r.conflicts(overlay.CommitOptions{}), test.why)
				r.commit(overlay.CommitOptions{Prefer: side})
				r.want("the workspace", r.owner("("+listing+") 2>/dev/null"), want)
				testkit.SameTree(t, "the changes", r.changes(), map[string]string{})
				if side == "overlay" && !strings.HasPrefix(test.name, "vanished s") {
					r.undo()
					testkit.SameTree(t, "the workspace after undo", testkit.Tree(t, r.ws), before)
					if strings.Contains(test.owner, "O") {
						r.conflicts(overlay.CommitOptions{}) // what the owner wrote is not overridden twice for one asking
					}
				}
			})
		}
	}
}

func TestWhatDoesNotConflict(t *testing.T) {
	testkit.Need(t, "git")
	for _, test := range []struct{ name, agent, owner, want string }{
		{"other lines", "sed -i s/1/A/ f", "sed -i s/9/O/ f", "d/x: x f: A 2 3 4 5 6 7 8 O"},
		{"saved by way of a backup", "mv f f~; sed s/1/A/ f~ > f; rm f~", "sed -i s/9/O/ f", "d/x: x f: A 2 3 4 5 6 7 8 O"},
		{"renamed and edited", "mv f g; sed -i s/1/A/ g", "sed -i s/9/O/ f", "d/x: x g: A 2 3 4 5 6 7 8 O"},
		{"the same edit", "echo A > f; echo n > n", "echo A > f; echo n > n", "d/x: x f: A n: n"},
		{"the same rename", "mv f g; mv d e", "mv f g; mv d e", "e/x: x g: 1 2 3 4 5 6 7 8 9"},
		{"a touch against a delete", "rm f", "touch f", "d/x: x"},
		{"a new file in a renamed folder", "rm f; mv d e", "echo O > d/n; echo O >> d/x", "e/n: O e/x: x O"},
		{"one new folder", "rm f; mkdir n; echo A > n/a", "mkdir n; echo O > n/o", "d/x: x n/a: A n/o: O"},
		{"a rewrite to the same bytes", "seq 9 > f", "echo O > f", "d/x: x f: O"},
		{"a mode against an edit", "chmod +x f", "echo O > f", "d/x: x f: O"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t, "mkdir d; seq 9 > f; echo x > d/x")
			r.agent(test.agent)
			r.changes() // by now the deleted file has its sum
			r.owner(test.owner)
			r.commit(overlay.CommitOptions{})
			r.want("the workspace", r.owner(listing), test.want)
			r.want("the view", r.agent(listing), test.want)
		})
	}
}

func TestOverwritingAnUnreadEditConflicts(t *testing.T) {
	for _, overwrite := range []string{"echo A > f", "echo A > t; mv t f", "rm f; echo A > f"} {
		for _, reread := range []bool{false, true} {
			t.Run(fmt.Sprint(overwrite, reread), func(t *testing.T) {
				r := newRig(t, "echo 1 > f")
				r.agent("cat f")
				r.restart()
				r.owner("echo 2 >> f")
				if reread {
					r.agent("cat f; " + overwrite)
					r.commit(overlay.CommitOptions{})
					r.want("the file", testkit.Read(t, r.ws, "f"), "A\n")
					return
				}
				r.agent(overwrite)
				r.wantIn("the conflict", r.conflicts(overlay.CommitOptions{}), "without having read")
			})
		}
	}
}

func TestWarmingIsNoRead(t *testing.T) {
	r := newRig(t, "echo 1 > f; echo 1 > other")
	r.agent("cat f")
	r.owner("echo 2 >> f")
	r.mount.Warm = true
	r.restart()
	testkit.Soon(t, "a file is warmed", func() bool { return r.server.Requests()["READ"] > 0 })
	r.agent("cat other; echo A > f")
	r.want("the reads", fmt.Sprint(r.server.Requests()["READ"]), "1")
	r.wantIn("the conflict", r.conflicts(overlay.CommitOptions{}), "without having read")
}

func TestSensitiveFilesAreHeld(t *testing.T) {
	testkit.Need(t, "git")
	const start = `git init -q; git config core.hooksPath tools/hooks; mkdir -p tools/hooks scripts stuff sub; echo s > scripts/env; echo s > stuff/pre-commit
		ln -s scripts/env .envrc; echo p > .agentfs.toml; echo p > plain
		git config include.path ../team.conf; git init -q nested; git -C nested config core.hooksPath h
		mkdir far; echo s > scripts/far; ln -s ../scripts/far far/.envrc; git add far; echo s > scripts/rc; ln -s scripts/rc between; ln -s between .exrc`
	for _, script := range []string{
		"echo x > sub/.envrc", "echo x > scripts/env", "echo x > tools/hooks/pre-push", "mv stuff .husky", "ln -s stuff .vscode",
		"rm .agentfs.toml", "mv .agentfs.toml old", "echo x > .mcp.json", "chmod u+s plain", "echo 'gitdir: x' > sub/.git",
		"git init -q --bare sub/bare", "git config alias.x '!y'", "echo x > .git/hooks/pre-commit", "echo x > lefthook.yml",
		"mkdir .claude; echo x > .claude/settings.json", "rm .envrc; echo x > scripts/env", "echo '#' > team.conf",
		"mkdir nested/h; echo x > nested/h/pre-commit", "echo x > scripts/far", "ln -sf plain between",
	} {
		t.Run(script, func(t *testing.T) {
			r := newRig(t, start)
			r.agent(script)
			if result := r.commit(overlay.CommitOptions{}); len(result.Changes) > 0 || len(result.Held) == 0 {
				t.Fatalf("landed %v and held %v", result.Changes, result.Held)
			}
			const all = "find . ! -name index -printf '%p %m %y %l\n' | sort; cat .git/config scripts/*"
			view := r.agent(all)
			if r.owner(all) == view {
				t.Fatal("it landed unasked")
			}
			r.commit(overlay.CommitOptions{Sensitive: true})
			r.want("the workspace, when asked", r.owner(all), view)
		})
	}
}

func TestIgnoredFilesAreHeld(t *testing.T) {
	testkit.Need(t, "git")
	r := newRig(t, "git init -q; mkdir src out; printf '*.o\nout/\n' > .gitignore; echo t > out/tracked; echo o > src/old.o; echo c > src/c; git add -f out/tracked")
	r.agent("echo T > out/tracked; echo n > out/new; echo a > src/a.o; mv src lib; echo O > lib/old.o")
	r.commit(overlay.CommitOptions{})
	r.want("the workspace", r.owner("rm .gitignore; "+listing+"; printf '*.o\nout/\n' > .gitignore"), "lib/c: c lib/old.o: o out/tracked: T")
	testkit.SameTree(t, "the changes", r.changes(), map[string]string{"lib/a.o": "added", "lib/old.o": "modified", "out/new": "added"})
	r.commit(overlay.CommitOptions{Paths: []string{"lib", "out"}})
	testkit.SameTree(t, "the changes after naming folders", r.changes(), map[string]string{"lib/a.o": "added", "lib/old.o": "modified"})
	r.commit(overlay.CommitOptions{Ignored: true})
	testkit.SameTree(t, "the workspace", testkit.Tree(t, r.ws), testkit.Tree(t, r.mnt))
}

func TestHiddenFilesStayWhereTheyAre(t *testing.T) {
	r := newRig(t, "mkdir -p gone/deep moved; for f in gone/deep/a.key gone/g moved/.env moved/m .env; do echo real > $f; done", withPolicy(`blacklist = ["*.key"]`))
	const stamps = "stat -c '%n %i %z' gone/deep/a.key moved/.env .env"
	before := r.owner(stamps)
	r.agent("rm -r gone; mv moved there; echo own > .env")
	result := r.commit(overlay.CommitOptions{Ignored: true, Sensitive: true, Prefer: "overlay"})
	r.want("the hidden files", r.owner(stamps), before)
	r.want("the workspace", r.owner(listing), ".env: real gone/deep/a.key: real moved/.env: real there/m: real")
	r.wantIn("the notes", strings.Join(result.Notes, "\n"), `"gone" stays`)
	r.restart()
	r.want("the view", r.agent("ls -A | paste -sd' '; cat .env"), ".env there\nown")
	testkit.SameTree(t, "the changes", r.changes(), map[string]string{".env": "added"})
	r.undo()
	r.want("the workspace after undo", r.owner(listing), ".env: real gone/deep/a.key: real gone/g: real moved/.env: real moved/m: real")
	r.want("the view after undo", r.agent(listing), ".env: own there/m: real")
}

func TestCommitNeverWritesThroughAHardLink(t *testing.T) {
	r := newRig(t, "echo 1 > ../elsewhere; ln ../elsewhere f; echo 1 > ../other; ln ../other g")
	r.agent("echo 2 >> f; chmod 600 g")
	r.commit(overlay.CommitOptions{})
	r.want("the files", r.owner("cat f ../elsewhere; stat -c '%a %h' g ../other"), "1\n2\n1\n600 1\n644 1")
}

func TestHunks(t *testing.T) {
	testkit.Need(t, "git")
	r, ctx := newRig(t, "seq 40 > f"), context.Background()
	r.agent("sed -i 's/^1$/A/; s/^20$/B/; s/^40$/C/' f")
	r.owner("sed -i 's/^10$/O/' f")
	const letters = "grep -v '[0-9]' f | paste -sd' '"
	r.commit(overlay.CommitOptions{Hunks: map[string][]int{"f": {1}}})
	r.want("the workspace", r.owner(letters), "O B")
	r.want("the view", r.agent(letters), "A B C")
	_, err := r.o.Discard(ctx, overlay.DiscardOptions{Hunks: map[string][]int{"f": {0}}})
	r.must(err)
	r.want("the view after discarding a hunk", r.agent(letters), "B C")
	r.commit(overlay.CommitOptions{})
	r.want("the workspace at last", r.owner(letters), "O B C")
}

func TestExpect(t *testing.T) {
	r := newRig(t, "echo 'out' > .gitignore")
	r.agent("echo 1 > a; echo 1 > b")
	status, err := r.o.Status(context.Background())
	r.must(err)
	r.agent("echo 2 > b; echo 1 > out")
	r.wantIn("the conflict", r.conflicts(overlay.CommitOptions{Expect: status.Revision}), "b: it has changed")
	r.commit(overlay.CommitOptions{Expect: status.Revision, Paths: []string{"a"}})
	r.want("the workspace", r.owner("ls"), "a")
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	testkit.Need(t, "git")
	r := newRig(t, "seq 9 > f; mkdir d; echo x > d/x")
	r.agent("sed -i s/1/A/ f; mv d e; mkdir n; echo n > n/n")
	r.commit(overlay.CommitOptions{})
	r.owner("sed -i s/9/O/ f; echo O >> e/x; echo O > n/mine; echo O >> n/n")
	if _, err := r.o.Undo(context.Background(), ""); !errors.As(err, new(*overlay.ConflictError)) {
		t.Fatalf("undoing an added file that the owner has edited gave %v", err)
	}
	r.owner("echo n > n/n")
	r.undo()
	r.want("the workspace", r.owner(listing), "d/x: x O f: 1 2 3 4 5 6 7 8 O n/mine: O")
	r.commit(overlay.CommitOptions{})
	r.want("the workspace, committed again", r.owner(listing), "e/x: x O f: A 2 3 4 5 6 7 8 O n/mine: O n/n: n")
}

func TestUndoListsWhatTheCommitListed(t *testing.T) {
	r := newRig(t, "mkdir folder hollow mode; for f in file folder/f mode/f; do echo $f > $f; done")
	r.agent("rm -r file folder hollow; mkdir file empty; echo new > file/f; echo other > folder; chmod 700 mode")
	list := func(result *overlay.Result) string {
		var lines []string
		for _, change := range result.Changes {
			lines = append(lines, change.Kind+" "+change.Path)
		}
		return strings.Join(lines, ", ")
	}
	const want = "added empty, deleted file, added file/f, added folder, deleted folder/f, deleted hollow, modified mode"
	r.want("the commit", list(r.commit(overlay.CommitOptions{})), want)
	r.want("the undo", list(r.undoPreferring("")), want)
}

func TestUndoSettlesAFileAgainstAFolder(t *testing.T) {
	for _, test := range []struct{ agent, owner, kept string }{
		{"rm -r d; echo agent > d", "echo owner >> d", "d: agent owner f: 1"},
		{"rm f; mkdir f; echo agent > f/a", "echo owner > f/o", "d/c: 2 f/o: owner"},
		{"mv d/c c", "rmdir d; echo owner > d", "c: 2 d: owner f: 1"},
	} {
		for side, want := range map[string]string{"workspace": test.kept, "overlay": "d/c: 2 f: 1"} {
			r := newRig(t, "echo 1 > f; mkdir d; echo 2 > d/c")
			r.agent(test.agent)
			r.commit(overlay.CommitOptions{})
			view := r.owner(test.owner + ";" + listing)
			r.restart()
			if _, err := r.o.Undo(t.Context(), ""); err == nil {
				t.Fatalf("after %q, undo saw no conflict", test.owner)
			}
			r.undoPreferring(side)
			r.want("the workspace, preferring the "+side, r.owner(listing), want)
			r.want("the view", r.agent(listing), view)
		}
	}
}

func TestUndoIsNoEditOfTheOwners(t *testing.T) {
	r := newRig(t, "echo 0 > f")
	r.agent("cat f; echo 1 > f")
	r.commit(overlay.CommitOptions{})
	r.undo()
	r.agent("echo 2 > new; mv new f")
	r.commit(overlay.CommitOptions{})
	r.want("the file", testkit.Read(t, r.ws, "f"), "2\n")
}

func TestRestoreDoesNotCrossACommit(t *testing.T) {
	r, ctx := newRig(t, "echo 0 > f"), context.Background()
	r.agent("echo 1 > f")
	_, err := r.o.Checkpoint("one", false)
	r.must(err)
	r.agent("echo 2 > f")
	r.commit(overlay.CommitOptions{})
	if _, err := r.o.Restore(ctx, "one"); err == nil {
		t.Fatal("restored across a commit")
	}
	r.undo()
	_, err = r.o.Restore(ctx, "one")
	r.must(err)
	r.commit(overlay.CommitOptions{})
	r.want("the file", testkit.Read(t, r.ws, "f"), "1\n")
}

func TestSync(t *testing.T) {
	testkit.Need(t, "git")
	r := newRig(t, "seq 9 > clean; seq 3 > clash; echo d > deleted")
	r.agent("sed -i s/1/A/ clean; sed -i s/2/A/ clash; rm deleted")
	r.owner("sed -i s/9/O/ clean; sed -i s/2/O/ clash; echo O > deleted")
	result, err := r.o.Sync(context.Background())
	r.must(err)
	r.want("the result", fmt.Sprint(result.Merged, len(result.Conflicts)), "[clean] 2")
	r.want("the view", r.agent(listing), "clash: 1 <<<<<<< overlay A ======= O >>>>>>> workspace 3 clean: A 2 3 4 5 6 7 8 O deleted: O")
	r.want("the conflict", r.conflicts(overlay.CommitOptions{}), "clash: it still has the conflict markers that sync put in it")
	r.agent("echo AO > clash")
	r.want("the notes, once resolved", fmt.Sprint(r.commit(overlay.CommitOptions{}).Notes), "[]")
	r.want("the workspace", r.owner(listing), "clash: AO clean: A 2 3 4 5 6 7 8 O deleted: O")
}

func TestChangedContentShowsThePresentAsItsMtime(t *testing.T) {
	r, ctx := newRig(t, "echo 0 > f; echo 0 > calm; touch -d 2001-01-01 f calm"), context.Background()
	fresh := func(what, root string) {
		t.Helper()
		r.want(what, testkit.Sh(t, root, "find . -type f -newermt 2002-01-01"), "./f")
	}
	const edit = "echo $RANDOM > f; touch -d 2001-01-01 f"
	r.agent(edit)
	_, err := r.o.Checkpoint("old", false)
	r.must(err)
	_, err = r.o.Discard(ctx, overlay.DiscardOptions{})
	r.must(err)
	fresh("after discard", r.mnt)
	_, err = r.o.Restore(ctx, "old")
	r.must(err)
	fresh("after restore", r.mnt)
	r.agent(edit)
	r.commit(overlay.CommitOptions{})
	fresh("after commit", r.ws)
	r.undo()
	fresh("after undo", r.ws)
}

func TestReadOnlyFoldersLand(t *testing.T) {
	r := newRig(t, "mkdir -p ro/sub gone/sub; echo 1 > ro/sub/f; echo 1 > gone/sub/f; chmod -R a-w ro gone")
	before := testkit.Tree(t, r.ws)
	r.agent(`chmod -R u+w gone; rm -r gone; chmod u+w ro/sub ro/sub/f; echo 2 > ro/sub/f; echo n > ro/sub/n; chmod -R a-w ro
		mkdir -p new/sub; echo n > new/sub/n; chmod -R a-w new; chmod u+w ro; mv ro moved; chmod u-w moved`)
	view := testkit.Tree(t, r.mnt)
	r.commit(overlay.CommitOptions{})
	testkit.SameTree(t, "the workspace", testkit.Tree(t, r.ws), view)
	r.undo()
	testkit.SameTree(t, "the workspace after undo", testkit.Tree(t, r.ws), before)
}

func TestStateOnAnotherFilesystem(t *testing.T) {
	r := newRig(t, "mkdir d; echo 1 > d/f; echo 1 > gone", stateOnAnotherFilesystem)
	before := testkit.Tree(t, r.ws)
	r.agent("echo 2 > d/f; mv d e; rm gone; echo n > n")
	view := testkit.Tree(t, r.mnt)
	r.commit(overlay.CommitOptions{})
	testkit.SameTree(t, "the workspace", testkit.Tree(t, r.ws), view)
	r.undo()
	testkit.SameTree(t, "the workspace after undo", testkit.Tree(t, r.ws), before)
}

func TestProgramsCarryOnAcrossCommits(t *testing.T) {
	r := newRig(t, "mkdir d; : > d/log; echo old > deleted")
	log, err := os.OpenFile(r.path("d/log"), os.O_WRONLY|os.O_APPEND, 0)
	r.must(err)
	defer log.Close()
	deleted, err := os.Open(r.path("deleted"))
	r.must(err)
	defer deleted.Close()
	r.agent("mv d e; rm deleted")
	var writer sync.WaitGroup
	const count = 400
	writer.Go(func() {
		for range count {
			if _, err := log.WriteString("x"); err != nil {
				t.Error(err)
			}
			time.Sleep(200 * time.Microsecond)
		}
	})
	for range 5 {
		r.commit(overlay.CommitOptions{})
	}
	writer.Wait()
	r.commit(overlay.CommitOptions{})
	r.want("the log", testkit.Read(t, r.ws, "e/log"), strings.Repeat("x", count))
	old := make([]byte, 4)
	_, err = unix.Pread(int(deleted.Fd()), old, 0)
	r.want("the deleted file", fmt.Sprint(string(old), err), "old\n<nil>")
}

func TestCommitTakesInMappedWrites(t *testing.T) {
	testkit.Need(t, "python3")
	r := newRig(t, "head -c 4096 /dev/zero > mapped; mkfifo ../ready ../done")
	var program sync.WaitGroup
	program.Go(func() {
		_, err := testkit.TrySh(t, r.mnt, `python3 -c "import mmap; f = open('mapped', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[:5] = b'dirty'; open('../ready', 'w').close(); open('../done').read()"`)
		if err != nil {
			t.Error(err)
		}
	})
	r.owner("cat ../ready")
	r.commit(overlay.CommitOptions{})
	r.want("the file", r.owner("head -c 5 mapped; : > ../done"), "dirty")
	program.Wait()
}
