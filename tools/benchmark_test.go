package tools_test

import (
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/overlay"
)

// BenchmarkGrep searches Go's own source.
func BenchmarkGrep(b *testing.B) {
	source := strings.TrimSpace(output(b, ".", "go", "env", "GOROOT")) + "/src"
	viewed, _ := onOverlay(b, overlay.Options{Workspace: source})
	for _, backend := range []struct {
		name string
		*bench
	}{{"folder", onFolder(b, source)}, {"overlay", viewed}} {
		for _, pattern := range []string{"hello", `func\s+\w+Handler`, "TODO|FIXME|XXX", `\w{12}\s\w{12}`} {
			b.Run(backend.name+"/"+pattern, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if result := backend.raw("grep", object{"pattern": pattern}); !result.Success {
						b.Fatal(result.Error)
					}
				}
			})
		}
	}
}
