package screen

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
)

func BenchmarkOpenOnTenThousandChanges(b *testing.B) {
	status := new(ctl.Status)
	for i := range 10_000 {
		status.Changes = append(status.Changes, ctl.Change{Name: ctl.NameOf(fmt.Sprintf("dir%d/file%d", i/100, i)), Kind: ctl.Added})
	}
	for b.Loop() {
		m := &model{width: 120, height: 50, color: true}
		m.load(checklist.New("", &ctl.Review{Status: status}))
		m.View()
	}
}

func TestAPatchOfSeveralFilesIsSharedOutOnlyBeyondDoubt(t *testing.T) {
	var text string
	var files []ctl.DiffFile
	for _, name := range []string{"a", "retyped", "stale", "was-file", "was-file/inner"} {
		text += fmt.Sprintf("diff --git a/%s b/%[1]s\n@@ -1 +1 @@\n-diff old\n+%[1]s\n", name)
		if files = append(files, ctl.DiffFile{Name: ctl.NameOf(name)}); name == "retyped" {
			text += "diff --git a/retyped b/retyped\n@@ -0,0 +1 @@\n+second half\n"
		}
	}
	files[2].Stamp = "newer"
	wanted := map[*entry]ctl.Change{}
	for _, name := range []string{"a", "retyped", "stale", "was-file", "omitted"} {
		wanted[&entry{Entry: &checklist.Entry{Name: name}}] = ctl.Change{Name: ctl.NameOf(name), Kind: ctl.Modified}
	}
	got := map[string]string{}
	for e, p := range assign(files, text, wanted) {
		got[e.Name] = strings.Join(p.Hunks[len(p.Hunks)-1].Lines, "\n") + "\n"
	}
	if want := map[string]string{"a": "-diff old\n+a\n", "retyped": "+second half\n"}; !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if found := assign(files[1:], text, wanted); found != nil {
		t.Errorf("a patch with a part too many gave %v", found)
	}
}
