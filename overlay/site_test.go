package overlay_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/spf13/afero"
)

// A site is a workspace and its state. The workspace must stay untouched.
type site struct {
	*testing.T
	ws, state string
}

func newSite(t *testing.T) *site {
	t.Helper()
	dir := testkit.Dir(t)
	s := &site{t, dir + "/ws", dir + "/state"}
	testkit.Put(t, s.ws, map[string]string{"a": "a\n", "b": "b\n", "d/c": "c\n", "d/e": "e\n"})
	before := testkit.ExactTree(t, s.ws)
	t.Cleanup(func() { testkit.SameTree(t, "the workspace", testkit.ExactTree(t, dir+"/ws"), before) })
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) try(name string) (*overlay.Overlay, error) {
	o, err := overlay.Open(overlay.Options{Workspace: s.ws, StateDir: s.state, Name: name})
	if err == nil {
		s.Cleanup(func() { _ = o.Close() })
	}
	return o, err
}

func (s *site) open(name string) *overlay.Overlay {
	s.Helper()
	o, err := s.try(name)
	s.must(err)
	return o
}

// with opens an overlay for some work, and then checks the invariants of what is stored.
func (s *site) with(name string, work func(*overlay.Overlay)) {
	s.Helper()
	o := s.open(name)
	work(o)
	s.must(errors.Join(o.Close(), overlay.Verify(s.state, name)))
}

// put writes files, given as names and contents in turn.
func (s *site) put(o *overlay.Overlay, files ...string) {
	s.Helper()
	for file := range slices.Chunk(files, 2) {
		s.must(afero.WriteFile(o.Fs(0), file[0], []byte(file[1]), 0o644))
	}
}

func (s *site) wantFile(o *overlay.Overlay, name, want string) {
	s.Helper()
	if got, err := afero.ReadFile(o.Fs(0), name); err != nil || string(got) != want {
		s.Fatalf("%s holds %.40q, want %.40q; %v", name, got, want, err)
	}
}

// view maps each path of the view to its mode and content.
func (s *site) view(o *overlay.Overlay) map[string]string {
	s.Helper()
	view, found := o.Fs(0), map[string]string{}
	s.must(afero.Walk(view, ".", func(path string, info fs.FileInfo, err error) error {
		var body []byte
		switch {
		case err != nil || path == ".":
			return err
		case info.Mode().IsRegular():
			body, err = afero.ReadFile(view, path)
		case info.Mode()&fs.ModeSymlink != 0:
			var target string
			target, err = view.(afero.LinkReader).ReadlinkIfPossible(path)
			body = []byte(target)
		}
		found[path] = fmt.Sprintf("%v %q", info.Mode(), body)
		return err
	}))
	return found
}

// stored is the path of one of an overlay's own files.
func (s *site) stored(name, file string) string {
	return filepath.Join(s.state, "overlays", name, file)
}

// contents maps the path of each stored content to its bytes.
func (s *site) contents() map[string]string {
	paths, _ := filepath.Glob(s.state + "/contents/*/*")
	found := map[string]string{}
	for _, path := range paths {
		if data, err := os.ReadFile(path); err == nil {
			found[path] = string(data)
		}
	}
	return found
}

// kept lists the stored contents in order.
func (s *site) kept() string {
	var texts []string
	for _, text := range s.contents() {
		texts = append(texts, strings.TrimSpace(text))
	}
	slices.Sort(texts)
	return strings.Join(texts, " ")
}

func (s *site) wantKept(want string) {
	s.Helper()
	if got := s.kept(); got != want {
		s.Fatalf("the store holds %q, want %q", got, want)
	}
}

// lose deletes the stored content with this text.
func (s *site) lose(text string) {
	s.Helper()
	for path, held := range s.contents() {
		if held == text {
			s.must(os.Remove(path))
			return
		}
	}
	s.Fatalf("no stored content is %q", text)
}

func (s *site) rewrite(path string, change func([]byte) []byte) {
	s.Helper()
	s.must(os.WriteFile(path, change([]byte(testkit.Read(s, path))), 0o600))
}

// killed returns a site whose state is what a kill at this moment would leave.
// Preconditions: the test runs under synctest, whose clock keeps the upkeep from running meanwhile.
func (s *site) killed() *site {
	s.Helper()
	after := &site{s.T, s.ws, testkit.Dir(s) + "/state"}
	s.must(os.CopyFS(after.state, os.DirFS(s.state)))
	return after
}

// churn grows the journal until it is due for compaction.
func (s *site) churn(o *overlay.Overlay) {
	s.Helper()
	one, other := strings.Repeat("x", 255), strings.Repeat("y", 255)
	s.must(o.Fs(0).(afero.Linker).SymlinkIfPossible(strings.Repeat("t", 4000), one))
	for range 300 {
		s.must(o.Fs(0).Rename(one, other))
		one, other = other, one
	}
	s.must(o.Fs(0).Remove(one))
}
