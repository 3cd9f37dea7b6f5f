package roots

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/eventlog"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

// rig is a set with the extra root notes, in a scratch folder as testkit.Place lays it out.
type rig struct {
	*Set
	*History
	t     *testing.T
	dir   string
	store *rules.Store
	close func()
}

func newRig(t *testing.T) *rig {
	place, dir := testkit.Place(t, map[string]string{"notes/": "", "git/": ""})
	testkit.Put(t, dir, map[string]string{"agentfs/config.toml": "[[root]]\npath = '" + dir + "/notes'"})
	return openRig(t, place, dir)
}

func openRig(t *testing.T, place layout.Place, dir string) *rig {
	saved, err := settings.Load(place)
	testkit.Must(t, err)
	log := eventlog.Of(place)
	r := &rig{Set: New(place, saved, log), t: t, dir: dir}
	r.History = NewHistory(r.Set)
	r.store, err = rules.Open(rules.Options{Place: place, Settings: saved, Apply: r.Apply}, rules.Flags{})
	testkit.Must(t, err)
	r.close = func() {
		testkit.Must(t, r.Close())
		log.Close()
		saved.Close()
	}
	t.Cleanup(r.close)
	return r
}

func (r *rig) add(slug string, kind Kind) {
	_, err := r.Add(Spec{slug, r.dir + "/" + slug, kind})
	testkit.Must(r.t, err)
}

// write makes a file in every root.
func (r *rig) write(name string) {
	for _, root := range r.All() {
		testkit.Must(r.t, afero.WriteFile(root.Files(0), name, []byte(name), 0o644))
	}
}

// has compares the changes of every root, written as "slug:name,name slug:...".
func (r *rig) has(want string) {
	r.t.Helper()
	var all []string
	for _, root := range r.All() {
		status, err := root.Status(r.t.Context(), true)
		testkit.Must(r.t, err)
		var names []string
		for _, change := range status.Changes {
			names = append(names, change.Path)
		}
		all = append(all, root.Slug+":"+strings.Join(names, ","))
	}
	if got := strings.Join(all, " "); got != want {
		r.t.Errorf("the changes are %q, want %q", got, want)
	}
}

func TestARestoreCoversEveryRootButAnAgentsSparesHome(t *testing.T) {
	r := newRig(t)
	r.write("a")
	_, err := r.Checkpoint("before home")
	testkit.Must(t, err)
	r.add("home", Private)
	r.write("b")

	saved, _, err := r.Restore(t.Context(), "before home", false)
	testkit.Must(t, err)
	r.has(":a notes:a home:b")
	_, _, err = r.Restore(t.Context(), "before home", true)
	testkit.Must(t, err)
	r.has(":a notes:a home:")
	_, _, err = r.Restore(t.Context(), saved.Label, true) // the newest with that label
	testkit.Must(t, err)
	r.has(":a notes:a home:b")
}

func TestADiscardInAnotherRootCanBeTakenBack(t *testing.T) {
	r := newRig(t)
	r.write("a")
	notes := r.OfKind(Extra)[0]
	done, err := r.Discard(t.Context(), notes, overlay.DiscardOptions{})
	testkit.Must(t, err)
	r.has(":a notes:")
	saved, _, err := r.Restore(t.Context(), done.Before.Label, true)
	testkit.Must(t, err)
	r.has(":a notes:a")

	_, err = r.DeleteCheckpoint(saved.Label)
	testkit.Must(t, err)
	if notes.hasMirror(saved.ID) || !notes.hasMirror(done.Before.ID) {
		t.Errorf("the mirrors are %v", notes.Overlay.Checkpoints())
	}
}

func TestADiscardOfWorkInTheFollowerAloneCanBeTakenBack(t *testing.T) {
	r := newRig(t)
	r.add("git", Follower)
	testkit.Must(t, afero.WriteFile(r.FollowerOf(r.Workspace()).Files(0), "a", nil, 0o644))
	done, err := r.Discard(t.Context(), r.Workspace(), overlay.DiscardOptions{})
	testkit.Must(t, err)
	r.has(": notes: git:")
	if done.Before == nil {
		t.Fatal("it took no checkpoint")
	}
	_, _, err = r.Restore(t.Context(), strconv.Itoa(done.Before.ID), true)
	testkit.Must(t, err)
	r.has(": notes: git:a")
}

func TestWhatACommitDropsInAnotherRootComesBack(t *testing.T) {
	r := newRig(t)
	r.write("a")
	notes := r.OfKind(Extra)[0]
	testkit.Put(t, r.dir, map[string]string{"notes/a": "the owner's"})
	_, err := r.Checkpoint("first")
	testkit.Must(t, err)
	result, err := r.Commit(t.Context(), notes, overlay.CommitOptions{Prefer: "workspace"})
	testkit.Must(t, err)
	r.has(":a notes:")
	saved := strconv.Itoa(r.newest().ID)
	if said := strings.Join(result.Notes, "; "); !strings.Contains(said, "`agentfs restore "+saved+"`") {
		t.Errorf("the notes do not name checkpoint %s: %s", saved, said)
	}
	_, err = r.Checkpoint("later")
	testkit.Must(t, err)
	_, _, err = r.Restore(t.Context(), saved, true)
	testkit.Must(t, err)
	r.has(":a notes:a")
}

func TestAnOrdinaryCheckpointCrossesNoCommitOfAnotherRoot(t *testing.T) {
	r := newRig(t)
	r.write("a")
	_, err := r.Checkpoint("first")
	testkit.Must(t, err)
	_, err = r.Commit(t.Context(), r.OfKind(Extra)[0], overlay.CommitOptions{})
	testkit.Must(t, err)
	if points := r.Checkpoints(); len(points) != 1 {
		t.Errorf("a commit that dropped nothing left the checkpoints %v", points)
	}
	if _, _, err = r.Restore(t.Context(), "first", true); err == nil || !strings.Contains(err.Error(), "notes") {
		t.Errorf("the restore gave %v, want a refusal that names the root", err)
	}
}

func TestAFollowerLandsAndIsUndoneWithTheWholeWorkspace(t *testing.T) {
	r := newRig(t)
	r.add("git", Follower)
	r.write("a")
	r.write("b")
	commit := func(options overlay.CommitOptions) {
		_, err := r.Commit(t.Context(), r.Workspace(), options)
		testkit.Must(t, err)
	}
	undo := func() {
		_, err := r.Undo(t.Context(), r.Workspace(), "")
		testkit.Must(t, err)
	}
	commit(overlay.CommitOptions{Paths: []string{"a"}})
	r.has(":b notes:a,b git:a,b")
	commit(overlay.CommitOptions{})
	r.has(": notes:a,b git:")
	undo()
	r.has(":b notes:a,b git:a,b")
	undo()
	r.has(":a,b notes:a,b git:a,b")
}

func TestARootThatLeavesTheConfigIsClosedToAllAndKeepsItsChanges(t *testing.T) {
	r := newRig(t)
	r.write("a")
	notes, config := r.OfKind(Extra)[0], testkit.Read(t, r.dir, "agentfs/config.toml")
	testkit.Put(t, r.dir, map[string]string{"agentfs/config.toml": "# none"})
	r.store.Refresh()
	r.has(":a")
	if _, err := afero.ReadFile(notes.Files(0), "a"); !errors.Is(err, os.ErrPermission) {
		t.Errorf("a view that is still held gives %v", err)
	}
	testkit.Put(t, r.dir, map[string]string{"agentfs/config.toml": config})
	r.store.Refresh()
	r.has(":a notes:a")
}

func TestAddedRootsAreReopenedForkedAndErased(t *testing.T) {
	r := newRig(t)
	r.add("home", Private)
	r.write("a")
	testkit.Must(t, r.Fork(t.Context(), "fork"))
	if err := r.Fork(t.Context(), "fork"); problem.CodeOf(err) != problem.Invalid {
		t.Errorf("a second fork of that name gave %v", err)
	}
	r.close()
	testkit.Must(t, Erase(r.place))
	openRig(t, r.place.Named("fork"), r.dir).has(":a notes:a home:a")
	afresh := openRig(t, r.place, r.dir)
	afresh.add("home", Private)
	afresh.has(": notes: home:")
}

func TestPathsResolveInTheChosenRootOnly(t *testing.T) {
	r := newRig(t)
	r.add("home", Private)
	testkit.Must(t, os.Symlink("ws", r.dir+"/link"))
	r.Workspace().AddAlias(r.dir + "/link")
	r.Workspace().AddAlias(r.dir + "/git") // which leads elsewhere
	for _, c := range []struct{ root, path, want string }{
		{"", "a/../b", "b"}, {"", r.dir + "/link/b", "b"}, {"notes", "/notes/b", "b"},
		{"", "../b", ""}, {"", r.dir + "/git/b", ""}, {"", r.dir + "/notes/b", ""}, {"home", "b", ""},
	} {
		_, paths, err := r.Resolve(ctl.Select(c.root, c.path), false)
		if got := strings.Join(paths, ""); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
	if r.CheckOutside("it", r.dir+"/notes/socket") == nil || r.CheckOutside("it", r.dir+"/home/socket") != nil {
		t.Error("the daemon may make files in home, and in no other root")
	}
}

func TestEveryRootFollowsAFolderThatTakesItsPlace(t *testing.T) {
	r := newRig(t)
	r.add("git", Follower)
	r.write("a")
	for _, root := range r.All() {
		testkit.Must(t, os.Remove(root.Path))
		testkit.Put(t, root.Path, map[string]string{
			"cloned": "new", "hidden": "", ".agentfs.toml": `blacklist = ["hidden"]`,
		})
	}
	r.store.Refresh()
	r.has(":a notes:a git:a")
	for _, root := range r.All() {
		got, err := afero.ReadFile(root.Files(0), "cloned")
		_, hidden := root.Files(0).Stat("hidden")
		if string(got) != "new" || (hidden == nil) != (root.Kind == Follower) {
			t.Errorf("%s shows %q, %v; its hidden file: %v", root.Path, got, err, hidden)
		}
	}
}
