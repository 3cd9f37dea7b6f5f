package tools_test

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
	"github.com/agentfs-go/agentfs/tools"
)

type indexable interface {
	afero.Fs
	afero.Symlinker
	Peek(name string) (afero.File, error)
	Version(name string) uint64
}

// peeks notes which files a search reads.
type peeks struct {
	indexable
	mu    sync.Mutex
	names []string
}

func (p *peeks) Peek(name string) (afero.File, error) {
	p.mu.Lock()
	p.names = append(p.names, name)
	p.mu.Unlock()
	return p.indexable.Peek(name)
}

func TestAnIndexSparesReadsAndChangesNoResult(t *testing.T) {
	t.Parallel()
	workspace := realFolder(t, files{
		"has": "a Teapot\n", "owners": "a kettle\n", "agents": "a kettle\n", "denied": "a kettle\n", "plain": "a kettle\n",
		"binary": "teapot\x00", "wide": utf16LE("teapot\n"), "legacy": "Gr\xf6\xdfe\n",
	})
	plain, o := onOverlay(t, overlay.Options{Workspace: workspace})
	counted := &peeks{indexable: plain.fs.(indexable)}
	indexed := &bench{TB: t, fs: counted, options: tools.Options{Paths: plain.options.Paths, Index: new(tools.Index)}}
	// search returns the files that were read for the answer, which must be that of a search with no index.
	search := func(arguments object) []string {
		t.Helper()
		indexed.raw("grep", arguments)
		indexed.options.Index.Wait()
		counted.names = nil
		got, want := indexed.raw("grep", arguments), plain.raw("grep", arguments)
		indexed.options.Index.Wait()
		if string(got.JSON) != string(want.JSON) {
			t.Fatalf("with an index: %s\nwithout: %s", got.JSON, want.JSON)
		}
		return slices.Sorted(slices.Values(counted.names))
	}
	teapot := object{"pattern": "teapot"}
	time.Sleep(2100 * time.Millisecond) // a file that has just changed has no version
	if read := search(teapot); !slices.Equal(read, []string{"has", "legacy", "wide"}) {
		t.Errorf("the search read %q", read)
	}
	search(object{"pattern": "größe"})
	search(object{"pattern": "größe", "encoding": "cp1252"})

	// The owner's edit keeps the file's size and time.
	owners := filepath.Join(workspace, "owners")
	before, err := os.Stat(owners)
	plain.must(err)
	plain.must(os.WriteFile(owners, []byte("a teapot\n"), 0o644))
	plain.must(os.Chtimes(owners, time.Time{}, before.ModTime()))
	plain.want("write_file", object{"file_path": "agents", "content": "a teapot\n"}, "")
	source, err := policy.Parse("rules", []byte("[[rule]]\npaths = [\"denied\"]\nallow = []\n"))
	plain.must(err)
	o.SetPolicy(policy.New(source))
	search(teapot)
	indexed.want("grep", teapot, `"files_matched": 4`)
	indexed.options.Index.Wait()
}
