package layout_test

import (
	"context"
	"os"
	"testing"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestFindGoesUpToTheWorkspaceAndKeepsTheUsersSpelling(t *testing.T) {
	place, dir := testkit.Place(t, map[string]string{"ws/.agentfs.toml": "", "ws/src/deep/": ""})
	testkit.Must(t, os.Symlink("ws", dir+"/link"))
	t.Chdir(dir + "/link/src/deep")
	t.Setenv("AGENTFS_NAME", "task")
	at, err := layout.Find("", "")
	if want := (layout.Position{Place: place.Named("task"), Here: "src/deep", Spelling: dir + "/link"}); at != want {
		t.Errorf("got %+v, %v; want %+v", at, err, want)
	}
	for typed, want := range map[string]string{"../a": "src/a", dir + "/link/b": "b", "../../../out": dir + "/out"} {
		if got := at.Path(typed); got != want {
			t.Errorf("%s is taken for %s, want %s", typed, got, want)
		}
	}
}

func TestWhatCannotBeAnOverlayIsWrongUsage(t *testing.T) {
	place, dir := testkit.Place(t, map[string]string{"file": ""})
	for _, c := range [][2]string{
		{dir + "/missing", "a"}, {dir + "/file", "a"},
		{place.Workspace, "../a"}, {place.Workspace, "-a"}, {place.Workspace, "a.lock"},
	} {
		if _, err := layout.Find(c[0], c[1]); problem.CodeOf(err) != problem.Invalid {
			t.Errorf("%q: %v", c, err)
		}
	}
	testkit.Must(t, place.Check())
	place.Workspace = dir
	if err := place.Check(); problem.CodeOf(err) != problem.Invalid {
		t.Errorf("with the state inside the workspace: %v", err)
	}
}

// Stored overlays are found by this name.
func TestAWorkspacesStateKeepsItsFolder(t *testing.T) {
	place := layout.Place{State: "/state", Workspace: "/home/me/my shop", Name: "a"}
	if got, want := place.OverlayDir(), "/state/my_shop-3b62a71bbf88d9ad/overlays/a"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnOverlayHasOneOwnerAtATime(t *testing.T) {
	place, _ := testkit.Place(t, nil)
	first, err := place.OwnSoon(t.Context())
	testkit.Must(t, err)
	if second, err := place.OwnBriefly(t.Context()); second != nil || err != nil {
		t.Errorf("a second try gave %v, %v", second, err)
	}
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	if _, err := place.OwnSoon(late); problem.CodeOf(err) != problem.Busy {
		t.Errorf("a wait that ran out gave %v", err)
	}
	first.Close()
	second, err := place.OwnSoon(t.Context())
	testkit.Must(t, err)
	second.Close()
}
