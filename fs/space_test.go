package fs_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
)

const noSpace = "No space left on device"

// fails runs a script in the view that must fail with these words.
func (r *rig) fails(script, words string) {
	r.Helper()
	out, err := testkit.TrySh(r, r.mnt, script)
	if err == nil {
		r.Fatalf("%s succeeded", script)
	}
	r.wantIn(script, out, words)
}

func TestAFullDisk(t *testing.T) {
	if !private(t) {
		return
	}
	for _, filler := range []string{
		"head -c 9M /dev/zero > fill/big",
		"fallocate -l 1M fill/some; for i in {1..2000}; do echo text > fill/$i; done",
	} {
		r := newRig(t, "seq 100000 > large; echo old > old; echo gone > gone", func(r *rig) { r.tmpfs(r.options.StateDir, "size=4m") })
		r.agent("echo kept > kept; mkdir fill; head -c 1M /dev/zero > shared")
		// Contents that were shared are freed by a longer way.
		r.must(r.o.Fork("fork"))
		r.must(overlay.Remove(r.options.StateDir, "fork"))
		r.fails(filler, noSpace)
		r.fails("head -c 9M /dev/zero > ../state/neighbour", noSpace)
		for _, script := range []string{"echo more >> large", "echo new > old", "head -c 99999 /dev/zero >> kept"} {
			r.fails(script, noSpace)
		}
		const unharmed = "cmp large ../ws/large; cat old kept gone"
		r.want("on the full disk", r.agent("sync kept; "+unharmed), "old\nkept\ngone")
		r.restart()
		r.want("after a restart on the full disk", r.agent(unharmed), "old\nkept\ngone")
		r.want("the status", r.changes()["kept"], "added")
		r.agent("rm gone shared; head -c 400K /dev/zero > room; rm -r fill room; echo more >> large")
		view := testkit.Tree(t, r.mnt)
		r.commit(overlay.CommitOptions{})
		testkit.SameTree(t, "the workspace", testkit.Tree(t, r.ws), view)
	}
}

func descriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func TestNodesAndDescriptorsGoAsTheKernelForgets(t *testing.T) {
	r := newRig(t, "mkdir top; cd top; "+fillMany)
	nodes, before := r.o.Nodes(), descriptors(t)
	r.agent("cat top/*/* > /dev/null; for f in top/d[0-2]/*; do echo more >> $f; done")
	if known := nodes.Known(); known < manyFiles {
		t.Fatalf("only %d nodes are known", known)
	}
	if open := descriptors(t) - before; open > 80 {
		t.Errorf("%d more descriptors are open", open)
	}
	few := func(what string, most int) {
		testkit.Soon(t, fmt.Sprint(what, " leaves at most ", most, " nodes"), func() bool { return nodes.Known() <= most })
	}
	r.agent("rm -r top/d[0-4]")
	few("the agent's deleting", manyFiles/2+10)
	r.owner("mv top away")
	few("the owner's moving", 3)
}
