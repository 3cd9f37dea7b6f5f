//go:build !agentfs_nopdf

package pdf

import (
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestTheShelfHoldsFontsOnly(t *testing.T) {
	data := testkit.Dir(t)
	testkit.Put(t, data, map[string]string{"fonts/deep/a.TTF": "a", "fonts/notes.txt": "notes", "beside.ttf": "beside", "store/b": "b"})
	for name, target := range map[string]string{"linked.otf": "../store/b", "dangling.ttf": "nowhere", "folder.ttf": ".."} {
		if err := os.Symlink(target, data+"/fonts/"+name); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("XDG_DATA_DIRS", data+"/missing:"+data)
	shelf := systemFonts()
	var contents []string
	err := fs.WalkDir(shelf, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = fs.ReadFile(shelf, name)
			contents = append(contents, string(content))
		}
		return err
	})
	if want := []string{"a", "b"}; err != nil || !slices.Equal(contents, want) {
		t.Errorf("the shelf holds %q (%v), want %q", contents, err, want)
	}
	for _, name := range []string{"beside.ttf", "fonts/notes.txt", "fonts/../beside.ttf"} {
		if _, err := fs.ReadFile(shelf, name); err == nil {
			t.Errorf("%s can be read", name)
		}
		testkit.Read(t, data+"/"+name)
	}
}
