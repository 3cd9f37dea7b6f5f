package fs_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

// allText joins the contents of all files under a root.
func allText(t testing.TB, root string) string {
	var text strings.Builder
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text.WriteString(testkit.Read(t, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// partly commits or discards one path, which may be refused.
func partly(rt *rapid.T, r *rig) {
	paths, discards := []string{randomPath(rt)}, rapid.Bool().Draw(rt, "discards")
	var err error
	if discards {
		_, err = r.o.Discard(context.Background(), overlay.DiscardOptions{Paths: paths})
	} else if _, err = r.o.Commit(context.Background(), overlay.CommitOptions{Paths: paths}); err == nil {
		r.untouched = testkit.ExactTree(r, r.ws)
	}
	if !errors.Is(err, overlay.ErrUsage) && !errors.As(err, new(*overlay.ConflictError)) {
		r.must(err)
	}
	r.checkUntouched()
}

// The agent works first, so it never sees what the owner writes, and cannot mean to remove it.
func TestCommitKeepsAllThatTheOwnerWrote(t *testing.T) {
	testkit.Need(t, "git")
	check(t, 150, func(rt *rapid.T, t testing.TB) {
		r, ctx := newRig(t, "", fill), context.Background()
		for n := range rapid.IntRange(1, 12).Draw(rt, "the agent's ops") {
			_, _ = randomOp(rt, fmt.Sprintf("<agent %d>\n", n))(r.mnt)
		}
		const ownerOps = 6
		r.onPurpose(func() {
			for n := range rapid.IntRange(1, ownerOps).Draw(rt, "the owner's ops") {
				_, _ = randomOp(rt, fmt.Sprintf("<owner %d>\n", n))(r.ws)
			}
		})
		written := allText(t, r.ws)
		for range rapid.IntRange(0, 2).Draw(rt, "partial steps") {
			partly(rt, r)
		}
		before := testkit.Tree(t, r.ws)
		var options overlay.CommitOptions
		switch rapid.IntRange(0, 3).Draw(rt, "how") {
		case 0:
			options.Prefer = "workspace"
		case 1:
			options.Prefer = "overlay"
		case 2:
			_, err := r.o.Sync(ctx)
			r.must(err)
		}
		r.checkUntouched()
		_, err := r.o.Commit(ctx, options)
		if conflict, ok := errors.AsType[*overlay.ConflictError](err); ok {
			if options.Prefer != "" {
				rt.Fatalf("preferring the %s did not settle %v", options.Prefer, conflict.Conflicts)
			}
			return // the rig checks that the workspace is untouched
		}
		r.untouched = testkit.ExactTree(t, r.ws)
		r.must(err)
		for n, now := 0, allText(t, r.ws); n < ownerOps && options.Prefer != "overlay"; n++ {
			if mark := fmt.Sprintf("<owner %d>", n); strings.Contains(written, mark) && !strings.Contains(now, mark) {
				rt.Fatalf("%s is lost", mark)
			}
		}
		testkit.SameTree(t, "the changes that are left", r.changes(), map[string]string{})
		testkit.Soon(t, "the view equals the workspace", func() bool { return maps.Equal(testkit.Tree(t, r.mnt), testkit.Tree(t, r.ws)) })
		if !maps.Equal(testkit.Tree(t, r.ws), before) {
			r.onPurpose(func() { _, err = r.o.Undo(ctx, "") })
			r.must(err)
			testkit.SameTree(t, "the workspace after undo", testkit.Tree(t, r.ws), before)
		}
	})
}

var gitCommands = []string{
	"echo $N >> a", "echo $N >> b", "echo $N > $WHO", "git add -A", "git commit -qam $N", "echo $N >> $WHO; git add $WHO; git commit -qm $N",
	"git commit -q --amend -m $N", "git reset -q --hard HEAD~", "git switch -qc $WHO", "git switch -q side", "git switch -q main", "git switch -q --detach",
	"git merge -q --no-edit side", "git rebase -q side", "git branch -qD side", "git tag -f v", "git stash -q", "git stash pop -q",
	"git mv b c", "git gc -q", "git status", "git clone -q . $WHO.clone", "git worktree add -q $WHO.tree",
}

func TestCommitKeepsAllOfTheOwnersHistory(t *testing.T) {
	testkit.Need(t, "git")
	check(t, 15, func(rt *rapid.T, t testing.TB) {
		r := newRig(t, "echo '*.tree' > .gitignore; "+repository+"; git switch -qc side; echo side >> a; git commit -qam side; git switch -q main; git commit -qm two --allow-empty")
		for n := range rapid.IntRange(1, 10).Draw(rt, "commands") {
			who := rapid.SampledFrom([]string{"agent", "agent", "owner"}).Draw(rt, "who")
			script := fmt.Sprintf("N=%s%d WHO=%[1]s; (%[3]s) 2>&1 || true", who, n, rapid.SampledFrom(gitCommands).Draw(rt, "command"))
			if who == "agent" {
				r.agent(script)
			} else {
				r.owner(script)
				r.restart()
			}
		}
		const refs = "git for-each-ref; cat .git/HEAD; git ls-files --stage; git stash list"
		before, tips := r.owner(refs), r.owner("git for-each-ref --format='%(objectname)..%(refname)'")
		agents := strings.Fields(r.agent("git rev-parse --branches --tags HEAD"))
		result := r.commit(overlay.CommitOptions{Prefer: rapid.SampledFrom([]string{"overlay", "workspace"}).Draw(rt, "side")})
		r.owner("git fsck --no-dangling --no-progress")
		for _, tip := range strings.Fields(tips) {
			r.owner("git merge-base --is-ancestor " + strings.Replace(tip, "..", " ", 1))
		}
		if !strings.Contains(fmt.Sprint(result.Notes), "stays in the overlay") {
			r.owner("git cat-file -e " + strings.Join(agents, "; git cat-file -e "))
		}
		if result.Undoable {
			r.undo()
		}
		r.want("the repository after undo", r.owner(refs), before)
		r.agent("git fsck --no-dangling --no-progress --no-reflogs")
	})
}
