package testkit

import (
	"path/filepath"
	"testing"

	"github.com/agentfs-go/agentfs/internal/layout"
)

// Place makes a scratch folder that holds these files, and returns it with the default overlay of
// its subfolder ws. Until the test ends, this process finds its state in the subfolder state, and
// its config in agentfs/config.toml, so the test cannot be parallel.
func Place(t testing.TB, files map[string]string) (place layout.Place, dir string) {
	t.Helper()
	dir, err := filepath.EvalSymlinks(Dir(t))
	if err != nil {
		t.Fatal(err)
	}
	Put(t, dir, map[string]string{"ws/": "", "home/": ""})
	Put(t, dir, files)
	t.Setenv("HOME", dir+"/home")
	t.Setenv("XDG_CONFIG_HOME", dir)
	t.Setenv("XDG_RUNTIME_DIR", dir)
	t.Setenv("AGENTFS_STATE_DIR", dir+"/state")
	t.Setenv("AGENTFS_NAME", "")
	place = layout.Place{State: dir + "/state", Workspace: dir + "/ws", Name: layout.DefaultName}
	Must(t, place.Make())
	return place, dir
}

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
