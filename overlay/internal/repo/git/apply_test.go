package git

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
)

func TestARepeatedLandingRestoresSparseMarks(t *testing.T) {
	testkit.Need(t, "git")
	dir := testkit.Dir(t)
	blobs := strings.Fields(testkit.Sh(t, dir, `git init -q; mkdir in out; echo 1 > in/f; echo 2 > out/f; git add .; git commit -qm start
		git sparse-checkout set in; git rev-parse :in/f :out/f`))
	entry := func(blob string) string { return "100644 " + blob + " 0\n" }
	landing := &Landing{Dir: dir + "/.git", Index: []IndexChange{{"out/f", entry(blobs[1]), entry(blobs[0])}}}
	landing.OldHead = At(landing.Dir).Head()
	landing.NewHead = landing.OldHead
	landing.noteSkipped()
	for range 2 {
		fault.Once("commit: mark skipped", func() error { return io.ErrUnexpectedEOF })
		for _, want := range []string{"H out/f", "S out/f"} {
			landing.Apply()
			if got := testkit.Sh(t, dir, "git ls-files -t out"); got != want {
				t.Fatalf("the entry is %q, want %q", got, want)
			}
		}
		landing = landing.Inverse()
	}
}

func TestACherryPickInAReftableIsNoticed(t *testing.T) {
	for names, want := range map[string]bool{"reftable MERGE_MSG": true, "reftable": false, "MERGE_MSG": false} {
		if got := Midway(func(name string) bool { return slices.Contains(strings.Fields(names), name) }); (got != "") != want {
			t.Errorf("with %s, the repository is in the middle of %q", names, got)
		}
	}
}
