package fs_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

// A machine does the same to the mount and to a plain folder, the model.
type machine struct {
	*rig
	model string
	count int
	// saved are the checkpoints that can be restored, with a copy of the model each.
	saved []string
	// commits hold the workspace as it was before each commit that can be undone.
	commits []map[string]string
}

func TestViewBehavesAsAPlainFolder(t *testing.T) {
	testkit.Need(t, "git")
	check(t, 40, func(rt *rapid.T, t testing.TB) {
		m := &machine{rig: newRig(t, "", fill), model: testkit.Dir(t) + "/model"}
		mirror(t, m.ws, m.model)
		rt.Repeat(map[string]func(*rapid.T){
			"work": m.work, "more work": m.work, "yet more work": m.work, "tool": m.tool, "compare": m.compare,
			"restart": func(*rapid.T) { m.restart() }, "checkpoint": m.checkpoint, "restore": m.restore, "fork": m.fork,
			"commit": m.commitSome, "undo": m.undo, "discard": m.discard, "diff": m.diff,
		})
		m.compare(rt)
		m.commit(overlay.CommitOptions{})
		testkit.SameTree(t, "the workspace after the last commit", testkit.Tree(t, m.ws), testkit.Tree(t, m.model))
		testkit.SameTree(t, "the changes after the last commit", m.changes(), map[string]string{})
		m.sameFiles()
	})
}

func (m *machine) next() string {
	m.count++
	return strconv.Itoa(m.count)
}

func (m *machine) work(t *rapid.T) {
	for range rapid.IntRange(1, 6).Draw(t, "ops") {
		op := randomOp(t, "text "+m.next()+"\n")
		m.want("the outcome", outcome(op(m.mnt)), outcome(op(m.model)))
	}
}

// tool changes the view by its other face, which the mount must show at once.
func (m *machine) tool(t *rapid.T) {
	view, path, other := m.o.Fs(0), randomPath(t), randomPath(t)
	var got, want error
	switch rapid.IntRange(0, 3).Draw(t, "tool") {
	case 0:
		text := "tool " + m.next()
		file, err := view.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
		if got = err; err == nil {
			_, got = file.WriteString(text)
			file.Close()
		}
		want = write(m.model+"/"+path, os.O_CREATE|os.O_TRUNC, 0, text)
	case 1:
		got, want = view.Mkdir(path, 0o755), os.Mkdir(m.model+"/"+path, 0o755)
	case 2:
		got, want = view.Remove(path), os.Remove(m.model+"/"+path)
	default:
		got, want = view.Rename(path, other), syscall.Rename(m.model+"/"+path, m.model+"/"+other)
	}
	if (got == nil) != (want == nil) {
		t.Fatalf("the tool gave %v, and the plain folder %v", got, want)
	}
}

func (m *machine) sameFiles() {
	testkit.SameTree(m, "the view", testkit.Tree(m, m.mnt), testkit.Tree(m, m.model))
}

func (m *machine) compare(*rapid.T) {
	m.sameFiles()
	testkit.SameTree(m, "the links", linkCounts(m, m.mnt), linkCounts(m, m.model))
}

// relink follows something that may part hard links.
func (m *machine) relink() {
	m.sameFiles()
	mirror(m, m.mnt, m.model)
}

func (m *machine) checkpoint(*rapid.T) {
	m.sameFiles()
	label := "c" + m.next()
	_, err := m.o.Checkpoint(label, false)
	m.must(err)
	mirror(m, m.model, m.model+label)
	m.saved = append(m.saved, label)
}

func (m *machine) restore(t *rapid.T) {
	if len(m.saved) == 0 {
		t.Skip("there is no checkpoint")
	}
	label := rapid.SampledFrom(m.saved).Draw(t, "checkpoint")
	if rapid.IntRange(0, 3).Draw(t, "delete") == 0 {
		m.must(m.o.DeleteCheckpoint(label))
		m.saved = slices.DeleteFunc(m.saved, func(other string) bool { return other == label })
		return
	}
	_, err := m.o.Restore(context.Background(), label)
	m.must(err)
	mirror(m, m.model+label, m.model)
}

// fork goes on in a fork, after spoiling and removing its parent.
func (m *machine) fork(*rapid.T) {
	parent, name := m.options.Name, "f"+m.next()
	m.must(m.o.Fork(name))
	for path := range testkit.Tree(m, m.mnt) {
		_ = write(m.path(path), 0, 0, "spoilt")
	}
	m.stop()
	m.must(overlay.Remove(m.options.StateDir, parent))
	m.options.Name, m.saved, m.commits = name, nil, nil
	m.start()
}

// somePaths picks one changed path, or none for all.
func (m *machine) somePaths(t *rapid.T) []string {
	m.sameFiles()
	paths := slices.Sorted(maps.Keys(m.changes()))
	if len(paths) == 0 || rapid.IntRange(0, 3).Draw(t, "all") == 0 {
		return nil
	}
	return []string{rapid.SampledFrom(paths).Draw(t, "changed")}
}

func (m *machine) commitSome(t *rapid.T) {
	paths, before := m.somePaths(t), testkit.Tree(m, m.ws)
	var err error
	m.onPurpose(func() { _, err = m.o.Commit(context.Background(), overlay.CommitOptions{Paths: paths}) })
	if errors.Is(err, overlay.ErrUsage) && strings.Contains(err.Error(), "needs the rename") {
		testkit.SameTree(m, "the workspace after a refusal", testkit.Tree(m, m.ws), before)
		return
	}
	m.must(err)
	after, view := testkit.Tree(m, m.ws), testkit.Tree(m, m.model)
	if paths == nil {
		testkit.SameTree(m, "the workspace", after, view)
	} else {
		m.want("the committed "+paths[0], after[paths[0]], view[paths[0]])
	}
	// A commit that changes nothing may or may not be one to undo.
	if m.saved, m.commits = nil, append(m.commits, before); maps.Equal(before, after) {
		m.commits = nil
	}
	m.relink()
}

func (m *machine) undo(t *rapid.T) {
	if len(m.commits) == 0 {
		t.Skip("there is no commit")
	}
	m.sameFiles()
	m.onPurpose(func() {
		_, err := m.o.Undo(context.Background(), "")
		m.must(err)
	})
	last := len(m.commits) - 1
	testkit.SameTree(m, "the workspace after undo", testkit.Tree(m, m.ws), m.commits[last])
	m.saved, m.commits = nil, m.commits[:last]
	m.relink()
}

func (m *machine) discard(t *rapid.T) {
	paths := m.somePaths(t)
	_, err := m.o.Discard(context.Background(), overlay.DiscardOptions{Paths: paths})
	if errors.Is(err, overlay.ErrUsage) && strings.Contains(err.Error(), "needs the rename") {
		return
	}
	m.must(err)
	if paths == nil {
		testkit.SameTree(m, "the view after discard", testkit.Tree(m, m.mnt), testkit.Tree(m, m.ws))
	} else if kind, still := m.changes()[paths[0]]; still {
		t.Fatalf("%s is still %s", paths[0], kind)
	}
	mirror(m, m.mnt, m.model)
}

// diff applies the patch to a copy of the workspace, which must then have the view's files.
func (m *machine) diff(*rapid.T) {
	m.sameFiles()
	var patch strings.Builder
	result, err := m.o.Diff(context.Background(), &patch, overlay.DiffOptions{Binary: true})
	m.must(err)
	// A patch says nothing of folders, and git cannot put a file in the place of one that stays.
	if len(result.Files) == 0 || len(result.Omitted) > 0 {
		return
	}
	copied := m.model + "-patched"
	mirror(m, m.ws, copied)
	m.must(os.WriteFile(copied+".patch", []byte(patch.String()), 0o600))
	if out, err := testkit.TrySh(m, copied, "find . -mindepth 1 -type d -empty -delete; git apply --whitespace=nowarn ../model-patched.patch"); err != nil {
		m.Fatalf("%s\n%s", out, patch.String())
	}
	testkit.SameTree(m, fmt.Sprintf("the patched copy\n%s", patch.String()), gitsView(testkit.Tree(m, copied)), gitsView(testkit.Tree(m, m.model)))
}

// gitsView leaves out folders, and all of a mode but whether the file is executable.
func gitsView(tree map[string]string) map[string]string {
	files := map[string]string{}
	for path, text := range tree {
		if text[0] != 'd' {
			files[path] = text[:1] + text[3:4] + text[10:]
		}
	}
	return files
}
