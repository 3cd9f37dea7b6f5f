package tools_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/tools"
)

// files maps names to contents. A name that ends in a slash is a folder, and
// a content that starts with link is a symbolic link.
type files map[string]string

const link = "link to "

// gone, as a content in an expected change, stands for no file.
const gone = "(gone)"

type object = map[string]any

// bench is a toolset and the files that it works on.
type bench struct {
	testing.TB
	fs      afero.Fs
	options tools.Options
}

type backend struct {
	name string
	open func(testing.TB, files) *bench
}

var backends = []backend{{"memory", inMemory}, {"folder", inFolder}, {"overlay", inOverlay}}

// everywhere runs a test on each kind of Fs that can hold its files.
func everywhere(t *testing.T, start files, test func(*bench)) {
	t.Helper()
	for _, backend := range backends {
		if backend.name != "memory" || !strings.Contains(fmt.Sprint(start), link) {
			t.Run(backend.name, func(t *testing.T) { test(backend.open(t, start)) })
		}
	}
}

func inMemory(t testing.TB, start files) *bench {
	b := &bench{TB: t, fs: afero.NewMemMapFs(), options: tools.Options{Paths: []string{"/home/ws"}}}
	for name, content := range start {
		if folder, ok := strings.CutSuffix(name, "/"); ok {
			b.must(b.fs.MkdirAll(folder, 0o755))
		} else {
			b.must(afero.WriteFile(b.fs, name, []byte(content), 0o644))
		}
	}
	return b
}

// realFolder makes a workspace, with a folder "beside" next to it.
func realFolder(t testing.TB, start files) string {
	base := testkit.Dir(t)
	testkit.Put(t, base, files{"ws/": "", "beside/note": "not yours\n"})
	testkit.Put(t, base+"/ws", start)
	for name, content := range start {
		if target, ok := strings.CutPrefix(content, link); ok {
			b := bench{TB: t}
			b.must(os.Remove(base + "/ws/" + name))
			b.must(os.Symlink(strings.ReplaceAll(target, "$WS", base+"/ws"), base+"/ws/"+name))
		}
	}
	untouched(t, base+"/beside")
	return base + "/ws"
}

func untouched(t testing.TB, dir string) {
	before := testkit.ExactTree(t, dir)
	t.Cleanup(func() { testkit.SameTree(t, dir, testkit.ExactTree(t, dir), before) })
}

func inFolder(t testing.TB, start files) *bench { return onFolder(t, realFolder(t, start)) }

func onFolder(t testing.TB, path string) *bench {
	dir, err := tools.OpenDir(path)
	b := &bench{TB: t, fs: dir}
	b.must(err)
	t.Cleanup(func() { dir.Close() })
	b.options.Paths = dir.Paths()
	return b
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// raw calls a tool. The arguments are JSON text, in which $WS is the workspace, or else a value to marshal.
func (b *bench) raw(tool string, arguments any) tools.Result {
	b.Helper()
	text, ok := arguments.(string)
	if ok {
		text = strings.ReplaceAll(text, "$WS", b.options.Paths[0])
	} else {
		encoded, err := json.Marshal(arguments)
		b.must(err)
		text = string(encoded)
	}
	return tools.New(b.fs, b.options).Call(b.Context(), tool, []byte(text))
}

// want calls a tool, and checks that the result has the fields of a JSON
// object. A string that starts with ~ need only be contained. Unless a code is
// wanted, the call must succeed.
func (b *bench) want(tool string, arguments any, fields string) object {
	b.Helper()
	result := b.raw(tool, arguments)
	var got, want object
	b.must(json.Unmarshal(result.JSON, &got))
	b.must(json.Unmarshal([]byte("{"+strings.ReplaceAll(fields, "$WS", b.options.Paths[0])+"}"), &want))
	if want["success"] = want["code"] == nil; !holds(got, want) || result.Success != got["success"] {
		b.Fatalf("%s %.300v\ngave %.1500s\nwant %s", tool, arguments, result.JSON, fields)
	}
	return got
}

func holds(got, want any) bool {
	switch want := want.(type) {
	case object:
		got, ok := got.(object)
		for key := range want {
			ok = ok && holds(got[key], want[key])
		}
		return ok
	case []any:
		got, ok := got.([]any)
		for i := range want {
			ok = ok && len(got) == len(want) && holds(got[i], want[i])
		}
		return ok && len(got) == len(want)
	case string:
		if part, ok := strings.CutPrefix(want, "~"); ok {
			return strings.Contains(fmt.Sprint(got), part)
		}
	}
	return reflect.DeepEqual(got, want)
}

// tree returns the files, links and empty folders of the Fs.
func (b *bench) tree() files {
	found := files{}
	b.must(afero.Walk(b.fs, ".", func(name string, info fs.FileInfo, err error) error {
		switch {
		case err != nil || name == ".":
		case info.IsDir():
			if empty, _ := afero.IsEmpty(b.fs, name); empty {
				found[name+"/"] = ""
			}
		case info.Mode()&fs.ModeSymlink != 0:
			found[name], err = b.fs.(afero.LinkReader).ReadlinkIfPossible(name)
			found[name] = link + found[name]
		default:
			var data []byte
			data, err = afero.ReadFile(b.fs, name)
			found[name] = string(data)
		}
		return err
	}))
	return found
}

func (b *bench) mode(name string) fs.FileMode {
	b.Helper()
	info, err := b.fs.Stat(name)
	b.must(err)
	return info.Mode().Perm()
}

// step is one call on fresh files: the fields of its result, and all that it changes.
type step struct {
	name      string
	start     files
	arguments any
	result    string
	changes   files
}

func run(t *testing.T, tool string, steps []step) {
	for _, s := range steps {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			everywhere(t, s.start, func(b *bench) {
				want := b.tree()
				maps.Copy(want, s.changes)
				maps.DeleteFunc(want, func(_, content string) bool { return content == gone })
				b.want(tool, s.arguments, s.result)
				testkit.SameTree(b, "the tree", quoted(b.tree()), quoted(want))
			})
		})
	}
}

func quoted(tree files) files {
	for name, content := range tree {
		tree[name] = fmt.Sprintf("%q", content)
	}
	return tree
}

func utf16LE(s string) string {
	out := "\xff\xfe"
	for _, r := range s {
		out += string([]byte{byte(r), byte(r >> 8)})
	}
	return out
}

func numbered(n int) string {
	var s strings.Builder
	for i := range n {
		fmt.Fprintf(&s, "line %d\n", i+1)
	}
	return s.String()
}
