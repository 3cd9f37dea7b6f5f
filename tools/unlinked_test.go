package tools_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// goEnv leads to the caches that the go command had before TestMain moved HOME.
var goEnv = os.Environ()

func TestABuildTagLeavesThePDFEngineOut(t *testing.T) {
	testkit.Slow(t)
	testkit.Need(t, "go")
	run := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Env = goEnv
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	for tags, want := range map[string]bool{"-tags=": true, "-tags=agentfs_nopdf": false} {
		imports := run("list", tags, "-deps", ".")
		if linked := strings.Contains(imports, "wazero") || strings.Contains(imports, "pdfium"); linked != want {
			t.Errorf("with %s, the engine is linked: %t", tags, linked)
		}
	}
	const want = "write_file true\nread_pdf unavailable\n"
	if got := run("run", "-tags=agentfs_nopdf", "./testdata/editor"); got != want {
		t.Errorf("a program without it printed %q", got)
	}
}
