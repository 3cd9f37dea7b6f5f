package fs_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spf13/afero"
	"pgregory.net/rapid"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// seen describes all that a view lists, and the names that it says are absent. What cannot be read is described by its error.
func seen(view afero.Fs, readlink func(string) (string, error)) map[string]string {
	found := map[string]string{}
	_ = afero.Walk(view, ".", func(path string, info fs.FileInfo, err error) error {
		var body []byte
		switch {
		case err != nil:
			found[path] = err.Error()
			return nil
		case info.IsDir():
			for _, name := range []string{"a", "b", "c", "d"} {
				_, _, err := view.(afero.Lstater).LstatIfPossible(filepath.Join(path, name))
				body = fmt.Append(body, err == nil, " ")
			}
		case info.Mode().IsRegular():
			body, err = afero.ReadFile(view, path)
		default:
			var target string
			target, err = readlink(path)
			body = []byte(target)
		}
		found[path] = fmt.Sprintf("%v %d %d %q %v", info.Mode(), info.Size(), info.ModTime().UnixNano(), body, err)
		return nil
	})
	return found
}

// Tools ask the disk each time, so they show what the mount must come to show, whoever changed what.
func TestTheKernelsCachesStayTrue(t *testing.T) {
	check(t, 25, func(rt *rapid.T, t testing.TB) {
		r := newRig(t, "", fill)
		direct := r.o.Fs(0)
		cached := func() map[string]string {
			return seen(afero.NewBasePathFs(afero.NewOsFs(), r.mnt), func(path string) (string, error) { return os.Readlink(r.path(path)) })
		}
		for n := range 12 {
			cached() // a second look, after which the kernel asks nothing more
			burst := func(root string) {
				for range rapid.IntRange(1, 8).Draw(rt, "ops") {
					_, _ = randomOp(rt, fmt.Sprintf("<%d>\n", n))(root)
				}
			}
			if rapid.Bool().Draw(rt, "by the owner") {
				r.onPurpose(func() { burst(r.ws) })
			} else {
				burst(r.mnt)
			}
			want := seen(direct, direct.(afero.LinkReader).ReadlinkIfPossible)
			for deadline := time.Now().Add(5 * time.Second); !maps.Equal(cached(), want); time.Sleep(time.Millisecond) {
				if time.Now().After(deadline) {
					testkit.SameTree(t, "the mount", cached(), want)
				}
			}
		}
	})
}
