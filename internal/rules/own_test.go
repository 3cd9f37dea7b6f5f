package rules

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestRulesOutliveTheirFolderUntilAnotherFileIsThere(t *testing.T) {
	for _, seenMissing := range []bool{true, false} {
		r := newRig(t, map[string]string{"ws/.agentfs.toml": `blacklist = ["a"]`})
		var logged string
		r.Log = func(event ctl.Event) { logged += event.Detail }
		testkit.Must(t, os.Rename(r.dir+"/ws", r.dir+"/old"))
		if seenMissing {
			r.Refresh()
		}
		r.put("ws/a", "")
		r.put("agentfs/config.toml", `blacklist = ["b"]`)
		r.Refresh()
		r.Retry()
		r.hides("ab")
		if len(r.Now().Orphaned()) != 1 || strings.Count(logged, "removed or replaced") != 1 {
			t.Errorf("status is told %q, and the log %q", r.Now().Orphaned(), logged)
		}
		r.put("ws/.agentfs.toml", "")
		r.Refresh()
		r.hides("b")
	}
}

func TestAFurtherRootsRulesOutliveItsFolder(t *testing.T) {
	r := newRig(t, map[string]string{"notes/.agentfs.toml": `blacklist = ["a"]`})
	notes := r.dir + "/notes"
	r.put("agentfs/config.toml", "[[root]]\npath = '"+notes+"'")
	r.Refresh()
	testkit.Must(t, os.Rename(notes, r.dir+"/old"))
	r.Refresh()
	r.put("notes/a", "")
	r.Refresh()
	if now := r.Now(); len(now.Roots()) != 1 || !now.Policy("notes", now.Sources(notes)).Hidden("a", false) {
		t.Errorf("the roots are %v, with the warnings %q", now.Roots(), now.Warnings)
	}
}

func TestDeletingThePolicyFileAloneLiftsItsRules(t *testing.T) {
	r := newRig(t, map[string]string{"ws/.agentfs.toml": `blacklist = ["a"]`, "ws/a": ""})
	testkit.Must(t, os.Remove(r.dir+"/ws/.agentfs.toml"))
	r.Refresh()
	r.hides("")
}

func TestARemovalThatTakesThePolicyFileFirstLiftsNoRule(t *testing.T) {
	const files = 200
	r := newRig(t, map[string]string{"ws/.agentfs.toml": `blacklist = ["a"]`})
	for i := range files {
		r.put(fmt.Sprint("ws/deep/", i), "")
	}
	testkit.Must(t, os.Remove(r.dir+"/ws/.agentfs.toml"))
	removed := make(chan error)
	go func() {
		for i := range files {
			time.Sleep(2 * (saveTime + firstLook) / files)
			_ = os.Remove(fmt.Sprint(r.dir, "/ws/deep/", i))
		}
		removed <- os.RemoveAll(r.dir + "/ws")
	}()
	r.Refresh()
	r.hides("a")
	testkit.Must(t, <-removed)
}
