package web

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func diffOf(name, before, after string) ctl.FileDiff {
	return ctl.FileDiff{
		DiffFile: ctl.DiffFile{Name: ctl.NameOf(name)}, Patch: diff.Diff(name, []byte(before), name, []byte(after)),
		Before: ctl.Side{Type: "file", Content: []byte(before)}, After: ctl.Side{Type: "file", Content: []byte(after)},
	}
}

func TestALineIsItsClassesAndTexts(t *testing.T) {
	shown := fileOf(diffOf("f.go", "\nreturn old\n", "\nreturn new\x1b"), true)
	got := fmt.Sprintf("%q", shown.Hunks[0].Lines)
	const want = `["" "k\nreturn\n\n \n w\nold" "k\nreturn\n\n \n w\nnew\\x1b" "\n No newline at end of file"]`
	if got != want {
		t.Errorf("the lines are %s, want %s", got, want)
	}
}

func BenchmarkALongDiff(b *testing.B) {
	var text strings.Builder
	for i := range 20000 {
		fmt.Fprintf(&text, "\ttotal%d := add(total, \"item %[1]d\", %[1]d) // old\n", i)
	}
	long := diffOf("f.go", text.String(), strings.ReplaceAll(text.String(), "old", "new"))
	for b.Loop() {
		testkit.Must(b, json.NewEncoder(io.Discard).Encode(fileOf(long, true)))
	}
}
