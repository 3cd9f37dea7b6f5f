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

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"pgregory.net/rapid"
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
		before, written := testkit.Tree(t, r.ws), allText(t, r.ws)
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
