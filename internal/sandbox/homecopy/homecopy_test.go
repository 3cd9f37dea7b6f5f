package homecopy

import (
	"errors"
	"os"
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

// As after a run without the profile.
func TestADatabaseThatTheAgentWroteInPlaceIsKept(t *testing.T) {
	for want, written := range map[string][]string{"HOST, HOST": {"db", "db-wal"}, "HOST, ": {"db"}, "host, host": {"db-wal"}} {
		dir := testkit.Dir(t)
		testkit.Put(t, dir, map[string]string{"home/db": "host", "home/db-wal": "host"})
		o, err := overlay.Open(overlay.Options{Workspace: dir + "/home", StateDir: dir + "/state", Policy: policy.New()})
		if err != nil {
			t.Fatal(err)
		}
		view := o.Fs(0)
		for _, name := range written {
			file, err := view.OpenFile(name, os.O_WRONLY, 0)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := file.WriteString("HOST"); errors.Join(err, file.Close()) != nil {
				t.Fatal(err)
			}
		}
		err = copyDatabase(view, dir+"/home", "db")
		database, _ := afero.ReadFile(view, "db")
		log, _ := afero.ReadFile(view, "db-wal")
		if got := string(database) + ", " + string(log); errors.Join(err, o.Close()) != nil || got != want {
			t.Errorf("after writing %v: got %q, want %q: %v", written, got, want, err)
		}
	}
}
