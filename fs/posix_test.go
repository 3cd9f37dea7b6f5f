package fs_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/hanwen/go-fuse/v2/posixtest"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

func TestPOSIX(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(posixtest.All)) {
		if name == "FcntlFlockLocksFile" {
			continue // it wants a process to conflict with its own lock, which on ext4 it does not
		}
		t.Run(name, func(t *testing.T) { posixtest.All[name](t, newRig(t, "").mnt) })
	}
}

func TestRoundTrip(t *testing.T) {
	testkit.Need(t, "git")
	r := newRig(t, "mkdir -p a/b c; seq 9 > a/b/f; echo g > a/g; echo h > c/h; git init -q; git add .; git commit -qm one")
	r.want("git status", r.agent("git status --porcelain"), "")
	r.agent("sed -i s/5/five/ a/b/f; mv a z; rm -r c; mkdir n; echo new > n/n; ln -s n n/l; chmod +x z/g; git add -A; git commit -qm two")
	want := map[string]string{"c/h": "deleted", "n/l": "added", "n/n": "added", "z": "renamed", "z/b/f": "modified", "z/g": "modified"}
	testkit.SameTree(t, "the changes", r.changes(), want)
	view := testkit.Tree(t, r.mnt)
	r.restart()
	testkit.SameTree(t, "the view after a restart", testkit.Tree(t, r.mnt), view)
	r.commit(overlay.CommitOptions{})
	testkit.SameTree(t, "the workspace", testkit.Tree(t, r.ws), view)
	testkit.SameTree(t, "the view after the commit", testkit.Tree(t, r.mnt), view)
	testkit.SameTree(t, "the changes", r.changes(), map[string]string{})
	r.want("the history", r.owner("git log --format=%s; git status --porcelain; git fsck"), "two\none")
}
