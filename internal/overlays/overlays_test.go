package overlays

import (
	"os"
	"reflect"
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

// stored makes the overlays damaged, empty and working.
func stored(t *testing.T) layout.Place {
	place, _ := testkit.Place(t, nil)
	for _, name := range []string{"damaged", "empty", "working"} {
		o, err := overlay.Open(overlay.Options{Workspace: place.Workspace, Name: name})
		testkit.Must(t, err)
		if name == "working" {
			testkit.Must(t, afero.WriteFile(o.Fs(0), "a", []byte("work"), 0o644))
		}
		testkit.Must(t, o.Close())
	}
	testkit.Put(t, place.Named("damaged").OverlayDir(), map[string]string{"settings.json": "{"})
	return place
}

func TestListDescribesOverlaysThatNoDaemonServes(t *testing.T) {
	got, err := List(t.Context(), stored(t))
	testkit.Must(t, err)
	want := []Summary{{Name: "empty", State: "stopped"}, {Name: "working", State: "stopped", Changes: 1, Size: 4}}
	if got[0].State != "unreadable" || !reflect.DeepEqual(got[1:], want) {
		t.Errorf("got %+v", got)
	}
}

func TestRemoveTakesAllOrNoneAndWorkOnlyByForce(t *testing.T) {
	place := stored(t)
	codes := map[string]problem.Code{"working": problem.Busy, "damaged": problem.Busy, "typo": problem.NotFound}
	for other, want := range codes {
		if err := Remove(t.Context(), place, []string{"empty", other}, false); problem.CodeOf(err) != want {
			t.Errorf("with %s: %v", other, err)
		}
	}
	testkit.Must(t, Remove(t.Context(), place, []string{"empty"}, false))
	testkit.Must(t, Remove(t.Context(), place, []string{"working", "damaged"}, true))
	if names, err := Names(place); len(names) > 0 || err != nil {
		t.Errorf("%v are left: %v", names, err)
	}
}

func TestAdoptKeepsTheUndoRecordsOfEveryRoot(t *testing.T) {
	old, dir := testkit.Place(t, map[string]string{"notes/": ""})
	o, err := overlay.Open(overlay.Options{Workspace: old.Workspace})
	testkit.Must(t, err)
	testkit.Must(t, o.Close())
	place := old
	place.Workspace = dir + "/renamed"
	testkit.Must(t, os.Rename(old.Workspace, place.Workspace))

	testkit.Must(t, place.Make())
	notes := place.RootDir("notes", dir+"/notes")
	o, err = overlay.Open(overlay.Options{Workspace: dir + "/notes", StateDir: notes})
	testkit.Must(t, err)
	testkit.Must(t, afero.WriteFile(o.Fs(0), "a", []byte("work"), 0o644))
	_, err = o.Commit(t.Context(), overlay.CommitOptions{})
	testkit.Must(t, err)
	testkit.Must(t, o.Close())
	testkit.Must(t, overlay.Remove(notes, place.Name))

	_, err = Adopt(t.Context(), place, old)
	testkit.Must(t, err)
	if records, err := overlay.UndoRecords(notes); len(records) != 1 || err != nil {
		t.Errorf("the root's undo records are %v, %v", records, err)
	}
}
