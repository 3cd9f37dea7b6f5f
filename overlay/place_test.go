package overlay_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/eventlog"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

func writeAndClose(t *testing.T, options overlay.Options, name string) {
	o := mustOpen(t, options)
	testkit.Must(t, errors.Join(afero.WriteFile(o.Fs(0), name, nil, 0o644), o.Close()))
}

func holds(t *testing.T, options overlay.Options, name string) bool {
	o := mustOpen(t, options)
	defer o.Close()
	_, err := o.Fs(0).Stat(name)
	return err == nil
}

func TestTheCommandsStateFolderMeansTheirOverlay(t *testing.T) {
	for _, given := range []*policy.Policy{nil, policy.New()} {
		place, _ := testkit.Place(t, nil)
		writeAndClose(t, overlay.Options{Workspace: place.Workspace, Name: "owners"}, "a")
		options := overlay.Options{Workspace: place.Workspace, StateDir: place.State, Name: "lib", Policy: given}
		writeAndClose(t, options, "a")
		if !holds(t, overlay.Options{Workspace: place.Workspace, Name: "lib"}, "a") {
			t.Error("the commands' overlay lacks the program's file")
		}

		// What takes a StateDir and no workspace finds the program's overlays, and only those.
		o := mustOpen(t, options)
		testkit.Must(t, errors.Join(o.Fork("fork"), o.Close()))
		if names, err := overlay.Names(place.State); !slices.Equal(names, []string{"fork", "lib"}) {
			t.Errorf("the names are %q: %v", names, err)
		}
		testkit.Must(t, errors.Join(overlay.Verify(place.State, "lib"), overlay.Remove(place.State, "lib")))
		if overlay.Remove(place.State, "owners") == nil || holds(t, options, "a") {
			t.Error("the wrong overlay was removed")
		}
	}
}

func TestAnOverlayInTheTopOfTheStateStillOpensThere(t *testing.T) {
	place, dir := testkit.Place(t, nil)
	options := overlay.Options{Workspace: place.Workspace, StateDir: dir + "/top"}
	writeAndClose(t, options, "a")
	t.Setenv("AGENTFS_STATE_DIR", options.StateDir)
	if holds(t, overlay.Options{Workspace: place.Workspace}, "a") || !holds(t, options, "a") {
		t.Error("the overlay is not where it was stored")
	}
}

func TestAnEmptyWorkspaceIsWrongUsage(t *testing.T) {
	place, dir := testkit.Place(t, nil)
	t.Chdir(place.Workspace)
	for _, stateDir := range []string{"", place.State, dir + "/own"} {
		if _, err := overlay.Open(overlay.Options{StateDir: stateDir}); !errors.Is(err, overlay.ErrUsage) {
			t.Errorf("with the StateDir %q: %v", stateDir, err)
		}
	}
}

func TestAProgramsVerbsAreInTheOwnersLog(t *testing.T) {
	place, _ := testkit.Place(t, nil)
	options := overlay.Options{Workspace: place.Workspace}
	writeAndClose(t, options, "a")
	o := mustOpen(t, options)
	must := func(_ *overlay.Result, err error) { testkit.Must(t, err) }
	must(o.Commit(t.Context(), overlay.CommitOptions{DryRun: true}))
	must(o.Commit(t.Context(), overlay.CommitOptions{}))
	must(o.Undo(t.Context(), ""))
	must(o.Sync(t.Context()))
	must(o.Discard(t.Context(), overlay.DiscardOptions{}))
	testkit.Must(t, o.Close())
	var logged []string
	for _, event := range eventlog.Of(place).Read("", time.Time{}) {
		logged = append(logged, event.Op)
	}
	if want := []string{"commit", "undo", "sync", "discard"}; !slices.Equal(logged[max(0, len(logged)-4):], want) {
		t.Errorf("the log has %q", logged)
	}
}
