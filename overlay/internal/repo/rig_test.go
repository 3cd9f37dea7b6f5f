package repo_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
	"github.com/spf13/afero"
	"golang.org/x/sys/unix"
)

const (
	repository = "git init -q; echo 1 > a; echo 1 > b; git add .; git commit -qm start"
	// history prints each ref with its commits, where HEAD is, and what git status says.
	history = `git fsck --no-dangling --no-progress 2>&1 | grep -v ^notice || true
		for ref in $(git for-each-ref --format='%(refname:short)'); do echo $ref: $(git log --format=%s $ref); done
		echo on $(git branch --show-current) $(git status --porcelain)`
)

func TestMain(m *testing.M) {
	unix.Umask(0o022)
	os.Exit(testkit.WithScratchHome(m))
}

// A rig is a workspace and an overlay, with no mount. The agent's git runs in a copy of the view, and what it changes
// there is written back. So a rename arrives as a deletion and a new file, and the tests of real ones are in fs.
type rig struct {
	*testing.T
	ws, copied string
	options    overlay.Options
	o          *overlay.Overlay
	// untouched is the workspace as the owner or a commit last left it. All its overlays share this.
	untouched *map[string]string
}

// newRepository runs a script in an empty workspace, and opens an overlay of the result.
func newRepository(t *testing.T, script string, adjust ...func(*rig)) *rig {
	t.Helper()
	testkit.Need(t, "git")
	dir := testkit.Dir(t)
	r := &rig{T: t, ws: dir + "/ws", copied: dir + "/view"}
	r.options = overlay.Options{Workspace: r.ws, StateDir: dir + "/state", Name: "default", Policy: policy.New()}
	testkit.Put(t, dir, map[string]string{"ws/": ""})
	testkit.Sh(t, r.ws, script)
	for _, adjust := range adjust {
		adjust(r)
	}
	r.untouched = new(testkit.ExactTree(t, r.ws))
	r.open()
	return r
}

func withPolicy(text string) func(*rig) {
	return func(r *rig) {
		source, err := policy.Parse(policy.WorkspaceFile, []byte(text))
		r.must(err)
		r.options.Policy = policy.New(source)
	}
}

// another opens a further overlay of the workspace.
func (r *rig) another(name string) *rig {
	other := *r
	other.options.Name = name
	other.open()
	return &other
}

func (r *rig) open() {
	r.start()
	r.Cleanup(func() {
		r.stop()
		r.checkUntouched()
	})
}

func (r *rig) start() {
	r.Helper()
	var err error
	r.o, err = overlay.Open(r.options)
	r.must(err)
}

// stop also checks the invariants of what is stored.
func (r *rig) stop() {
	r.Helper()
	r.must(errors.Join(r.o.Close(), overlay.Verify(r.options.StateDir, r.options.Name)))
}

func (r *rig) restart() {
	r.Helper()
	r.stop()
	r.start()
}

type node struct {
	mode    fs.FileMode
	content string
}

func (r *rig) read(from afero.Fs) map[string]node {
	r.Helper()
	nodes := map[string]node{}
	r.must(afero.Walk(from, ".", func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == "." {
			return err
		}
		found := node{mode: info.Mode()}
		if info.Mode().IsRegular() {
			var data []byte
			data, err = afero.ReadFile(from, path)
			found.content = string(data)
		} else if !info.IsDir() {
			found.content, err = from.(afero.LinkReader).ReadlinkIfPossible(path)
		}
		nodes[path] = found
		return err
	}))
	return nodes
}

// write turns one tree into another.
func (r *rig) write(to afero.Fs, old, now map[string]node) {
	r.Helper()
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(old))) {
		if next, stays := now[path]; !stays || next.mode.Type() != old[path].mode.Type() {
			r.must(to.Remove(path))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(now)) {
		switch n := now[path]; {
		case n == old[path]:
		case n.mode.IsDir():
			r.must(to.MkdirAll(path, n.mode.Perm()))
		case n.mode.IsRegular():
			// As git does, so that no index or ref is ever seen half written.
			r.must(afero.WriteFile(to, path+".new.lock", []byte(n.content), n.mode.Perm()))
			r.must(to.Rename(path+".new.lock", path))
		default:
			r.Fatalf("%s is a link, which the rig cannot write", path)
		}
	}
}

// agent runs a script in the view.
func (r *rig) agent(script string) string {
	r.Helper()
	r.must(errors.Join(os.RemoveAll(r.copied), os.Mkdir(r.copied, 0o755)))
	view, copied := r.o.Fs(0), afero.NewBasePathFs(afero.NewOsFs(), r.copied)
	before := r.read(view)
	r.write(copied, nil, before)
	out := testkit.Sh(r, r.copied, script)
	r.write(view, before, r.read(copied))
	return out
}

func (r *rig) checkUntouched() {
	r.Helper()
	testkit.SameTree(r, "the workspace", testkit.ExactTree(r, r.ws), *r.untouched)
}

// onPurpose runs something that is meant to change the workspace.
func (r *rig) onPurpose(change func()) {
	r.Helper()
	r.checkUntouched()
	change()
	*r.untouched = testkit.ExactTree(r, r.ws)
}

// owner runs a script in the workspace.
func (r *rig) owner(script string) (out string) {
	r.Helper()
	r.onPurpose(func() { out = testkit.Sh(r, r.ws, script) })
	return out
}

func (r *rig) commit(options overlay.CommitOptions) (result *overlay.Result) {
	r.Helper()
	r.onPurpose(func() {
		var err error
		result, err = r.o.Commit(r.Context(), options)
		r.must(err)
	})
	return result
}

// refusal runs a commit that must fail, and returns why.
func (r *rig) refusal(options overlay.CommitOptions) error {
	r.Helper()
	_, err := r.o.Commit(r.Context(), options)
	if err == nil {
		r.Fatal("the commit succeeded")
	}
	return err
}

// conflicts runs a commit that must conflict, and returns why, a line for each path.
func (r *rig) conflicts(options overlay.CommitOptions) string {
	r.Helper()
	err := r.refusal(options)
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
		result, err = r.o.Undo(r.Context(), side)
		r.must(err)
	})
	return result
}

func (r *rig) discard(paths ...string) {
	r.Helper()
	_, err := r.o.Discard(r.Context(), overlay.DiscardOptions{Paths: paths})
	r.must(err)
}

func (r *rig) sync() {
	r.Helper()
	_, err := r.o.Sync(r.Context())
	r.must(err)
}

func (r *rig) status() *overlay.Status {
	r.Helper()
	status, err := r.o.Status(r.Context())
	r.must(err)
	return status
}

func (r *rig) changes() map[string]string {
	r.Helper()
	kinds := map[string]string{}
	for _, change := range r.status().Changes {
		kinds[change.Path] = change.Kind
	}
	return kinds
}

func (r *rig) diff(options overlay.DiffOptions) string {
	r.Helper()
	var patch strings.Builder
	_, err := r.o.Diff(r.Context(), &patch, options)
	r.must(err)
	return patch.String()
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) want(what, got, want string) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func (r *rig) wantIn(what string, got any, part string) {
	r.Helper()
	if !strings.Contains(fmt.Sprint(got), part) {
		r.Fatalf("%s: got %q, want %q in it", what, fmt.Sprint(got), part)
	}
}

func oneLine(text string) string { return strings.ReplaceAll(text, "\n", "; ") }
