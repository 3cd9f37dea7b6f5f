package display

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
)

func TestStatusSumsUpIgnoredFiles(t *testing.T) {
	for pattern, want := range map[string]string{
		"obj/%d.o":             "obj/ (3000 changes: *.o)",
		"%d.log":               "./ (3000 changes: *.log)",
		"src/%d/__pycache__/a": "src/ (3000 changes: __pycache__/)",
		"package%d/a.o":        "... and 2980 more",
	} {
		status := new(ctl.Status)
		for i := range 3000 {
			change := ctl.Change{Name: ctl.NameOf(fmt.Sprintf(pattern, i)), Kind: ctl.Added, Ignored: true}
			if strings.Contains(pattern, "__pycache__") {
				change.IgnoredUnder = strings.TrimSuffix(change.Path, "/a")
			}
			status.Changes = append(status.Changes, change)
		}
		var out strings.Builder
		page := NewPage(&out)
		page.Status(status)
		if page.Close() != nil || !strings.Contains(out.String(), want) || strings.Count(out.String(), "\n") > 30 {
			t.Errorf("%s gives:\n%.2000s", pattern, out.String())
		}
	}
}
