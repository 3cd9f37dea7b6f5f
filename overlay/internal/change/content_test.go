package change

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

func TestResembles(t *testing.T) {
	const source = "one\ntwo\nsix\nten\n"
	for text, want := range map[string]bool{
		source:                                 true,
		"one\ntwo\nother\nlines\n":             true,
		strings.Repeat("more\n", 100) + source: true,
		"one\r\ntwo\r\nsix\r\nten\r\n":         true,
		"one\nand\nthree\nothers\n":            false,
		"one\none\none\none\n":                 false,
		"":                                     false,
	} {
		if got := NewText([]byte(text)).Resembles(NewText([]byte(source))); got != want {
			t.Errorf("%.30q resembles the source: got %v, want %v", text, got, want)
		}
	}
}

// realFile writes a workspace file, and returns its content with a view that can read it.
func realFile(t *testing.T, text string) (*view.View, *Content) {
	dir := testkit.Dir(t)
	testkit.Put(t, dir, map[string]string{"f": text})
	root, err := host.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { root.Close() })
	st, statErr := root.Stat("f")
	v := &view.View{Host: root}
	content, err := ContentAt(v, Real("f", st))
	if err = errors.Join(err, statErr); err != nil {
		t.Fatal(err)
	}
	return v, content
}

func TestWhenAFileStillHasItsBase(t *testing.T) {
	v, now := realFile(t, "new")
	touched := now.Stamp
	touched.Mtime--
	later := now.Stamp.Ctime + int64(time.Second)
	for name, test := range map[string]struct {
		base state.Base
		want bool
	}{
		"the same stamp":                   {state.Base{Stamp: now.Stamp, Since: later}, true},
		"touched, with the same sum":       {state.Base{Stamp: touched, Sum: view.Sum([]byte("new"))}, true},
		"touched, with another sum":        {state.Base{Stamp: touched, Sum: view.Sum([]byte("old"))}, false},
		"touched, with no sum":             {state.Base{Stamp: touched}, false},
		"written again within a clocktick": {state.Base{Stamp: now.Stamp, Since: now.Stamp.Ctime, Sum: view.Sum([]byte("old"))}, false},
	} {
		if got := baseContent(v, &test.base, now).Same(now); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

// Sync makes a base of the text that it merged, however soon the owner saves again.
func TestATextStaysAsItWasFirstRead(t *testing.T) {
	v, content := realFile(t, "one")
	_, err := content.Text()
	if err = errors.Join(err, os.WriteFile(v.Host.Abs("f"), []byte("two"), 0o644)); err != nil {
		t.Fatal(err)
	}
	if text, err := content.Text(); string(text) != "one" || content.Sum() != view.Sum(text) {
		t.Errorf("the text is %q, %v", text, err)
	}
}

func TestPaths(t *testing.T) {
	for _, name := range []string{"", "/etc", "..", "a/../../b", "a\x00"} {
		if _, err := NewPaths([]string{name}); err == nil {
			t.Errorf("%q passes for a path of the workspace", name)
		}
	}
	paths, err := NewPaths([]string{"./a/b/", "old"})
	if err != nil || !paths.Cover("a/b/c") || paths.Cover("a/bc") || paths.Cover("a") {
		t.Errorf("the paths are %v, %v", paths, err)
	}
	move := &merge.Change{Kind: merge.Renamed, Source: "old", Path: "new"}
	if !paths.Want(&merge.Change{Kind: merge.Added, Path: "new/f", Parent: move}) {
		t.Error("a folder's old name does not take what is new in it")
	}
}
