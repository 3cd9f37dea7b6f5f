package tools_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/tools"
)

// BenchmarkGrep searches Go's own source.
func BenchmarkGrep(b *testing.B) {
	source := strings.TrimSpace(output(b, ".", "go", "env", "GOROOT")) + "/src"
	viewed, _ := onOverlay(b, overlay.Options{Workspace: source})
	indexed, _ := onOverlay(b, overlay.Options{Workspace: source})
	indexed.options.Index = new(tools.Index)
	indexed.raw("grep", object{"pattern": "hello"})
	indexed.options.Index.Wait()
	for _, backend := range []struct {
		name string
		*bench
	}{{"folder", onFolder(b, source)}, {"overlay", viewed}, {"indexed", indexed}} {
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

func BenchmarkUpdateManyFiles(b *testing.B) {
	start, names := files{}, []string{}
	for i := range 20_000 {
		name := fmt.Sprint("f", i)
		start[name], names = "a\n", append(names, name)
	}
	bench := inOverlay(b, start)
	for b.Loop() {
		bench.want("update_file", object{"file_path": names, "old_string": "a", "new_string": "ab"}, `"replacements": 20000`)
	}
}
