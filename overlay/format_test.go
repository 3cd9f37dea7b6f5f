package overlay_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

// testdata/format1 is state that agentfs stored, and must never be made again: every later version has to open it.
// In a workspace whose five files each held `seq 9`, it was made by:
//
//	echo ten >> landed; echo added > added; agentfs commit
//	echo first > new; agentfs checkpoint first
//	sed -i s/2/two/ edited; rm deleted; chmod +x script; mv folder renamed
//	echo second > new; ln new twin; ln -s new link; mkfifo pipe
//	setfattr -n user.colour -v green new; touch -d @1000000000.123456789 new; agentfs checkpoint second
//	(enough renames to compact the journal)
//	agentfs checkpoint dropped; agentfs checkpoint --delete dropped
//	agentfs fork fork; echo last > last
//	(in the fork) echo forks > forks
func TestFormat1StillOpens(t *testing.T) {
	testkit.Need(t, "git")
	const nine = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
	dir := testkit.Dir(t)
	s := &site{t, dir + "/ws", dir + "/state"}
	s.must(os.CopyFS(s.state, os.DirFS("testdata/format1")))
	testkit.Sh(t, dir, `mkdir -p ws/folder; cd ws; for f in landed edited deleted script folder/inner; do seq 9 > $f; done
		echo ten >> landed; echo added > added`)
	file := func(text string) string { return fmt.Sprintf("-rw-r--r-- %q", text) }
	first := testkit.Tree(t, s.ws)
	first["new"] = file("first\n")
	want := map[string]string{
		"landed": file(nine + "ten\n"), "added": file("added\n"), "edited": file(strings.Replace(nine, "2", "two", 1)),
		"script": fmt.Sprintf("-rwxr-xr-x %q", nine), "renamed": `drwxr-xr-x ""`, "renamed/inner": file(nine),
		"new": file("second\n"), "twin": file("second\n"), "link": `Lrwxrwxrwx "new"`, "pipe": `prw-r--r-- ""`, "forks": file("forks\n"),
	}
	s.with("fork", func(o *overlay.Overlay) { testkit.SameTree(t, "the fork", s.view(o), want) })
	delete(want, "forks")
	want["last"] = file("last\n")

	s.with("default", func(o *overlay.Overlay) {
		testkit.SameTree(t, "the view", s.view(o), want)
		attr, err := o.Nodes().Lookup(tree.Direct(0), tree.RootID, "twin")
		s.must(err)
		xattrs, err := o.Nodes().Xattrs(attr.Node)
		if err != nil || attr.Links != 2 || attr.Mtime != time.Unix(1e9, 123456789).UnixNano() || xattrs["user.colour"] != "green" {
			t.Errorf("twin is %+v with %v, %v", attr, xattrs, err)
		}
		if points := o.Checkpoints(); len(points) != 2 || points[0].Label != "first" || points[1].Label != "second" {
			t.Errorf("the checkpoints are %v", points)
		}
		present, err := o.Restore(t.Context(), "first")
		s.must(err)
		testkit.SameTree(t, "the first checkpoint", s.view(o), first)
		_, err = o.Restore(t.Context(), fmt.Sprint(present.ID))
		s.must(err)

		_, err = o.Undo(t.Context(), "")
		s.must(err)
		if _, err := os.Stat(s.ws + "/added"); !errors.Is(err, os.ErrNotExist) || testkit.Read(t, s.ws, "landed") != nine {
			t.Errorf("the commit was not undone: %v", testkit.Tree(t, s.ws))
		}
		// Merging this edit takes the stored base.
		testkit.Sh(t, s.ws, "sed -i s/8/eight/ edited")
		want["edited"] = strings.Replace(want["edited"], "8", "eight", 1)
		_, err = o.Commit(t.Context(), overlay.CommitOptions{Sensitive: true})
		s.must(err)
		testkit.SameTree(t, "the workspace", testkit.Tree(t, s.ws), want)
	})
}
