package tools_test

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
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

func TestAnIndexSeesAWriteThroughAnOpenMapping(t *testing.T) {
	t.Parallel()
	workspace := realFolder(t, files{"mapped": "a kettle\n"})
	file, err := os.OpenFile(filepath.Join(workspace, "mapped"), os.O_RDWR, 0)
	b, _ := onOverlay(t, overlay.Options{Workspace: workspace})
	b.must(err)
	defer file.Close()
	var disk unix.Statfs_t
	b.must(unix.Statfs(workspace, &disk))
	if disk.Type == unix.TMPFS_MAGIC || disk.Type == unix.OVERLAYFS_SUPER_MAGIC {
		testkit.Skip(t, "this filesystem gives no new time for such a write")
	}
	pages, err := unix.Mmap(int(file.Fd()), 0, 9, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	b.must(err)
	defer func() { b.must(unix.Munmap(pages)) }()
	copy(pages, "a boiler")
	time.Sleep(2100 * time.Millisecond) // a file that has just changed has no version

	b.options.Index = new(tools.Index)
	defer b.options.Index.Wait()
	b.want("grep", object{"pattern": "teapot"}, `"files_matched": 0`)
	b.options.Index.Wait()
	copy(pages, "a teapot")
	b.want("grep", object{"pattern": "teapot"}, `"files_matched": 1`)
}

// detour has something happen just as a file is opened, and be taken back at once.
type detour struct {
	indexable
	there, back func()
}

func (d *detour) Peek(name string) (afero.File, error) {
	d.there()
	defer d.back()
	return d.indexable.Peek(name)
}

func TestAnIndexIsNotMisledByAFileThatStoodInForAMoment(t *testing.T) {
	t.Parallel()
	workspace := realFolder(t, files{"d/f": "a teapot\n", "other/f": "a kettle\n"})
	plain, _ := onOverlay(t, overlay.Options{Workspace: workspace})
	swap := func() {
		if err := unix.Renameat2(0, workspace+"/d", 0, workspace+"/other", unix.RENAME_EXCHANGE); err != nil {
			t.Error(err)
		}
	}
	swapping := &detour{plain.fs.(indexable), swap, swap}
	b := &bench{TB: t, fs: swapping, options: tools.Options{Paths: plain.options.Paths, Index: new(tools.Index)}}
	time.Sleep(2100 * time.Millisecond) // a file that has just changed has no version
	teapot := object{"pattern": "teapot", "path": "d", "respect_git_ignore": false}
	b.want("grep", teapot, `"files_matched": 0`)
	b.options.Index.Wait()
	swapping.there, swapping.back = func() {}, func() {}
	b.want("grep", teapot, `"files_matched": 1`)
	b.options.Index.Wait()
}
