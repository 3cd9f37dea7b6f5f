package tree_test

import (
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/paths"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A bench is a tree whose tables a test rewrites as the owner's verbs do.
type bench struct {
	*testing.T
	tree *tree.Tree
	fs   *paths.Fs
}

func newBench(t *testing.T) *bench {
	b, dir := &bench{T: t}, testkit.Dir(t)
	testkit.Put(t, dir, map[string]string{"ws/": "", "state/overlays/default/": ""})
	root, err := host.Open(dir + "/ws")
	b.must(err)
	db, err := state.Open(dir+"/state", "default")
	b.must(err)
	v := view.View{Tables: db.Tables, Host: root, Workspace: root, Store: db.Store, Tracked: func(string) bool { return false }}
	b.tree = tree.New(db, v, state.Dir(dir+"/state", "default"), func(tree.Event) {})
	b.fs = paths.New(b.tree, tree.Direct(0))
	t.Cleanup(func() { b.must(errors.Join(b.tree.Close(), root.Close())) })
	b.must(afero.WriteFile(b.fs, "f", []byte("old\n"), 0o644))
	return b
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) open(flags int) afero.File {
	b.Helper()
	file, err := b.fs.OpenFile("f", flags, 0)
	b.must(err)
	b.Cleanup(func() { file.Close() })
	return file
}

func (b *bench) holds(path, want string) {
	b.Helper()
	got, err := afero.ReadFile(b.fs, path)
	if err != nil || string(got) != want {
		b.Fatalf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func (b *bench) writes(file afero.File, text string, want error) {
	b.Helper()
	if _, err := file.WriteString(text); !errors.Is(err, want) {
		b.Fatalf("writing %q: got %v, want %v", text, err, want)
	}
}

// setBytes gives f new bytes in a rewrite, which then ends with the outcome.
func setBytes(p *tree.Paused, files tree.Files, text string, outcome error) error {
	place, err := p.View.Find("f")
	if err != nil {
		return err
	}
	inode := place.Inode.Clone()
	inode.Size = int64(len(text))
	inode.Blob, err = p.DB.NewBlob(func(file host.File) error {
		_, err := file.WriteAt([]byte(text), 0)
		return err
	})
	if err != nil {
		return err
	}
	defer p.DB.Release(inode.Blob)
	return p.Rewrite(files, func(batch *state.Batch) error {
		batch.PutInode(inode)
		return outcome
	})
}

func (b *bench) replace(text string) {
	b.Helper()
	b.must(b.tree.Pause(false, func(p *tree.Paused) error { return setBytes(p, tree.Replace, text, nil) }))
}

func TestOnlyAppendsFollowARewrittenFile(t *testing.T) {
	b := newBench(t)
	appender, writer := b.open(os.O_WRONLY|os.O_APPEND), b.open(os.O_RDWR)
	b.replace("rewritten\n")
	b.writes(appender, "more\n", nil)
	b.writes(writer, "lost", unix.ESTALE)
	if err := writer.Truncate(1); !errors.Is(err, unix.ESTALE) {
		t.Errorf("truncating: %v", err)
	}
	if old, err := io.ReadAll(writer); err != nil || string(old) != "old\n" {
		t.Errorf("the reader got %q, %v", old, err)
	}
	b.holds("f", "rewritten\nmore\n")

	b.must(b.fs.Rename("f", "rotated"))
	b.writes(appender, "last\n", nil)
	b.holds("rotated", "rewritten\nmore\nlast\n")
}

func TestAnAppenderKeepsNoVersionInBetween(t *testing.T) {
	b := newBench(t)
	appender := b.open(os.O_WRONLY | os.O_APPEND)
	for _, text := range []string{"one\n", "two\n", "three\n"} {
		b.replace(text)
		b.writes(appender, "more\n", nil)
		b.holds("f", text+"more\n")
	}
	if known := b.tree.Known(); known != 3 {
		t.Errorf("%d nodes are known, want the top, the first file and the last", known)
	}
	b.must(appender.Close())
	if known := b.tree.Known(); known != 1 {
		t.Errorf("%d nodes are known after the close", known)
	}
}

func TestReplacesEndsCarryingOnOnlyIfTheRewriteStands(t *testing.T) {
	for name, c := range map[string]struct {
		paths         []string
		outcome, want error
		holds         string
	}{
		"another path": {[]string{"other"}, nil, nil, "Xew\n+"},
		"its path":     {[]string{"f"}, nil, unix.ESTALE, "new\n+"},
		"rolled back":  {[]string{"f"}, unix.EIO, nil, "Xld\n+"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			appender, writer := b.open(os.O_WRONLY|os.O_APPEND), b.open(os.O_WRONLY)
			err := b.tree.Pause(false, func(p *tree.Paused) error {
				p.Replaces(c.paths...)
				return setBytes(p, tree.CarryOn, "new\n", c.outcome)
			})
			if !errors.Is(err, c.outcome) {
				t.Fatal(err)
			}
			b.writes(writer, "X", c.want)
			b.writes(appender, "+", nil)
			b.holds("f", c.holds)
		})
	}
}

func TestCallsByNameOutlastRewrites(t *testing.T) {
	b := newBench(t)
	done := make(chan error)
	for range 200 {
		go func() { done <- errors.Join(b.fs.Chmod("f", 0o600), b.fs.Chtimes("f", time.Now(), time.Now())) }()
		b.replace("new\n")
		b.must(<-done)
	}
}
