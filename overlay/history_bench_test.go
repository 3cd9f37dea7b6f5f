package overlay_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/spf13/afero"
)

const changedFiles = 100_000

func changedName(i int) string { return fmt.Sprintf("%d/%d", i%changedFiles/1000, i%1000) }

func BenchmarkHistory(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	state := testkit.Dir(b)
	o, err := overlay.Open(overlay.Options{Workspace: testkit.Dir(b), StateDir: state})
	must(err)
	defer o.Close()
	view, text := o.Fs(0), make([]byte, 1000)
	for i := range changedFiles {
		must(view.MkdirAll(filepath.Dir(changedName(i)), 0o755))
		must(afero.WriteFile(view, changedName(i), text, 0o644))
	}
	must(o.Nodes().Sync())
	readAndWrite := func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			file, err := view.OpenFile(changedName(i%1000), os.O_RDWR, 0)
			must(err)
			_, err = file.ReadAt(text, 0)
			must(err)
			_, err = file.WriteAt(text, 0)
			must(err)
			must(file.Close())
		}
	}
	// copyless also reports how many stored contents each operation adds.
	copyless := func(do func(n int)) func(*testing.B) {
		return func(b *testing.B) {
			before, _ := filepath.Glob(state + "/contents/*/*")
			for n := 0; b.Loop(); n++ {
				do(n)
			}
			after, _ := filepath.Glob(state + "/contents/*/*")
			b.ReportMetric(float64(len(after)-len(before))/float64(b.N), "copies/op")
		}
	}
	b.Run("read and write with no checkpoint", readAndWrite)
	for i := range 1000 {
		must(afero.WriteFile(view, changedName(i), text, 0o644))
		_, err := o.Checkpoint("", false)
		must(err)
	}
	b.Run("read and write after 1000 checkpoints", readAndWrite)
	b.Run("checkpoint", copyless(func(int) {
		_, err := o.Checkpoint("", true)
		must(err)
	}))
	b.Run("fork", copyless(func(n int) { must(o.Fork(fmt.Sprint("fork", n))) }))
}
