package fs_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

// forgetAll makes the kernel drop every name and file that nobody holds, as it does when memory is short.
// Preconditions: the test is private.
func (r *rig) forgetAll() {
	r.Helper()
	r.must(unix.Mount("", r.mnt, "", unix.MS_REMOUNT|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOATIME, ""))
	// The kernel sends its forgets in turn with other requests.
	for range 32 {
		r.must(unix.Statfs(r.mnt, new(unix.Statfs_t)))
	}
}

// randomChange draws a change that does not come through the mount. It may be refused.
func randomChange(rt *rapid.T, r *rig, text string) func() {
	ctx, files := context.Background(), r.o.Fs(0)
	name, other := randomPath(rt), randomPath(rt)
	side := rapid.SampledFrom([]string{"overlay", "workspace"}).Draw(rt, "side")
	owners := randomOp(rt, text)
	changes := map[string]func(){
		"owner":   func() { _, _ = owners(r.ws) },
		"write":   func() { _ = afero.WriteFile(files, name, []byte(text), 0o644) },
		"remove":  func() { _ = files.RemoveAll(name) },
		"rename":  func() { _ = files.Rename(name, other) },
		"discard": func() { _, _ = r.o.Discard(ctx, overlay.DiscardOptions{Paths: []string{name}}) },
		"restore": func() { _, _ = r.o.Restore(ctx, "saved") },
		"sync":    func() { _, _ = r.o.Sync(ctx) },
		"commit":  func() { _, _ = r.o.Commit(ctx, overlay.CommitOptions{Prefer: side}) },
		"undo":    func() { _, _ = r.o.Undo(ctx, side) },
	}
	kinds := append(slices.Sorted(maps.Keys(changes)), slices.Repeat([]string{"owner"}, 7)...)
	kind := rapid.SampledFrom(kinds).Draw(rt, "change")
	if kind == "owner" || kind == "commit" || kind == "undo" {
		return func() { r.onPurpose(changes[kind]) }
	}
	return changes[kind]
}

// tellsOf reports whether a watcher that heard these events would look at a path again.
func tellsOf(heard []string, name string) bool {
	for _, event := range heard {
		kind, at, _ := strings.Cut(event, " ")
		at, _, _ = strings.Cut(at, "=")
		comesOrGoes := kind == "create" || kind == "delete"
		if at == name || comesOrGoes && strings.HasPrefix(name, at+"/") {
			return true
		}
	}
	return false
}

func TestWatchersHearOfEveryDifference(t *testing.T) {
	testkit.Slow(t)
	testkit.Need(t, "git")
	if !private(t) {
		return
	}
	check(t, 30, func(rt *rapid.T, t testing.TB) {
		r := newRig(t, "", fill)
		if rapid.IntRange(0, 3).Draw(rt, "frozen") == 3 {
			_, err := r.o.Freeze(context.Background(), overlay.FreezeOptions{})
			r.must(err)
		}
		for n := range rapid.IntRange(1, 8).Draw(rt, "steps") {
			for range rapid.IntRange(0, 3).Draw(rt, "the agent's ops") {
				_, _ = randomOp(rt, fmt.Sprintf("<agent %d>\n", n))(r.mnt)
			}
			if n == 0 {
				r.saveAs("saved")
			}
			r.hearsAllOf(randomChange(rt, r, fmt.Sprintf("<other %d>\n", n)), rapid.Bool().Draw(rt, "forgets"))
		}
	})
}

// hearsAllOf watches every folder across a change, and wants an event for each path that then differs.
func (r *rig) hearsAllOf(change func(), forgets bool) {
	r.Helper()
	before := testkit.Tree(r, r.mnt)
	var folders []string
	for name := range before {
		if info, err := os.Lstat(r.path(name)); err == nil && info.IsDir() {
			folders = append(folders, name)
		}
	}
	e := r.listen(folders...)
	defer e.stop()
	e.hears()
	if forgets {
		r.forgetAll()
	}
	change()
	heard := strings.Split(e.hears(), ", ")
	after := testkit.Tree(r, r.mnt)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		if before[name] == after[name] || strings.HasPrefix(path.Base(name), "mark") {
			continue
		}
		if !tellsOf(heard, name) {
			r.Fatalf("%s went from %.40q to %.40q, and a watcher heard only %q", name, before[name], after[name], heard)
		}
	}
}
