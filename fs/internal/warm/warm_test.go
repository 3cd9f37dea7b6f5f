package warm

import (
	"os"
	"sync/atomic"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

func TestMain(m *testing.M) { os.Exit(testkit.WithScratchHome(m)) }

func TestTheNextProcessWithTheChildsIDIsNoWarmer(t *testing.T) {
	dir := testkit.Dir(t)
	testkit.Put(t, dir, map[string]string{"ws/a": "text"})
	var reads atomic.Int32
	o, err := overlay.Open(overlay.Options{Workspace: dir + "/ws", StateDir: dir + "/state", ReportReads: true, Events: func(event overlay.Event) {
		if event.Kind == overlay.EventRead {
			reads.Add(1)
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer o.Close()
	nodes, child := o.Nodes(), overlay.Caller{}
	w := Start(dir+"/ws", nodes, func(pid int) uint64 { child.PID = pid; return 0 })
	if w == nil {
		testkit.Skip(t, "there is no inotify instance to be had")
	}
	defer w.Close()
	<-w.done
	file, err := nodes.Lookup(child, fuse.FUSE_ROOT_ID, "a")
	if err == nil {
		_, err = nodes.Read(child, file.Node, make([]byte, 4), 0)
	}
	if err != nil || child.PID == 0 || reads.Load() != 1 {
		t.Errorf("%d reads by process %d were logged, want 1 (%v)", reads.Load(), child.PID, err)
	}
}
