package tools_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/tools"
)

func TestPaths(t *testing.T) {
	plain := files{"d/f": "in"}
	linked := files{"d/f": "in", "d/e/g": "", "rel": link + "d", "abs": link + "$WS/d", "deep": link + "d/e", "back": link + "../ws/d",
		"out": link + "../beside", "loop": link + "loop", "chain": link + "out/note"}
	read := func(start files, path, result string) step {
		return step{path[:min(len(path), 20)], start, fmt.Sprintf(`{"file_path": "%s"}`, path), result, nil}
	}
	in, out := `"content": "in", "path": "d/f"`, `"code": "outside"`
	run(t, "read_file", []step{
		read(plain, "./d//f", in), read(plain, "none/../d/f", in), read(plain, "$WS/d/f", in), read(plain, "../ws/d/f", in),
		read(plain, "../beside/note", out), read(plain, "$WS/../beside/note", out), read(plain, "$WS-old/d/f", out),
		read(plain, "/d/f", out), read(plain, "..", out),
		read(plain, `d/f\u0000`, `"code": "invalid"`), read(plain, strings.Repeat("n", 256), `"code": "invalid"`),
		read(linked, "rel/f", in), read(linked, "abs/f", in), read(linked, "deep/../f", in), read(linked, "back/f", in),
		read(linked, "out/note", out), read(linked, "chain", out), read(linked, "loop", `"code": "invalid"`),
		read(linked, "none/../out/note", out),
	})
}

func TestStrictPaths(t *testing.T) {
	everywhere(t, files{"d/f": "", "a..b": ""}, func(b *bench) {
		b.options.Roots = []tools.Root{{Slug: "lib", Fs: inMemory(b, files{"x": ""}).fs}}
		for _, path := range []string{"$WS/d/f", "d/../d/f"} {
			b.options.StrictPaths = false
			b.want("read_file", `{"file_path": "`+path+`"}`, ``)
			b.options.StrictPaths = true
			b.want("read_file", `{"file_path": "`+path+`"}`, `"code": "outside", "hint": "write \"d/f\""`)
		}
		b.want("read_file", `{"file_path": "a..b"}`, ``)
		b.want("read_file", `{"file_path": "/lib/x"}`, ``)
	})
}

func TestOtherRoots(t *testing.T) {
	for _, backend := range backends {
		t.Run(backend.name, func(t *testing.T) {
			b, lib := backend.open(t, files{"a": "one\n"}), backend.open(t, files{"src/b": "two\n"})
			b.options.Paths = append(b.options.Paths, "/mnt/view")
			b.options.Roots = []tools.Root{{Slug: "lib", Paths: []string{"/opt/lib"}, Fs: lib.fs}}
			b.want("read_file", `{"file_path": "/mnt/view/a"}`, `"path": "a"`)
			b.want("read_file", `{"file_path": "/opt/lib/src/b"}`, `"path": "/lib/src/b"`)
			b.want("read_file", `{"file_path": "/lib/../x"}`, `"code": "outside", "hint": "~/lib"`)
			b.want("grep", `{"pattern": "two", "path": "/lib"}`, `"matches": [{"file": "/lib/src/b"}]`)
			b.want("manage_path", `{"operation": "delete", "path": "/lib", "recursive": true}`, `"code": "invalid"`)
			b.want("apply_patch", object{"patch": "*** Update File: /lib/src/b\n-two\n+2\n*** Update File: a\n-none\n+1\n"}, `"code": "no_match"`)
			result := b.raw("manage_path", `{"operation": "move", "path": "/lib/src", "new_path": "got"}`)
			if fmt.Sprint(result.Changed) != "[/lib/src got]" {
				t.Errorf("changed %v: %s", result.Changed, result.JSON)
			}
			testkit.SameTree(t, "the workspace", b.tree(), files{"a": "one\n", "got/b": "two\n"})
			testkit.SameTree(t, "the root", lib.tree(), files{})
		})
	}
}

func TestArguments(t *testing.T) {
	b := inMemory(t, files{"f": "a\n"})
	for arguments, message := range map[string]string{
		`{"file_path": "f", "start": 1}`:          `"hint": "~did you mean start_line?"`,
		`{"File_Path": "f"}`:                      `"error": "~unknown argument"`,
		``:                                        `"error": "file_path is required"`,
		`{"file_path": null}`:                     `"error": "file_path is required"`,
		`{"file_path": ["f"]}`:                    `"error": "~must be a string"`,
		`{"file_path": "f", "start_line": 0}`:     `"error": "~at least 1"`,
		`{"file_path": "f", "start_line": 1.5}`:   `"error": "~a whole number"`,
		`{"file_path": "f", "start_line": "two"}`: `"error": "~a whole number"`,
		`["f"]`:                 `"error": "~not a JSON object"`,
		`{"file_path": "f"} {}`: `"error": "~not a JSON object"`,
	} {
		b.want("read_file", arguments, `"code": "invalid", `+message)
	}
	b.want("read_file", `{"file_path": "f", "start_line": 1.0, "end_line": null}`, `"content": "a\n"`)
	b.want("write_file", `{"file_path": "f", "content": "", "mode": "add"}`, `"code": "invalid", "error": "~one of overwrite, append"`)
	b.want("readfile", `{}`, `"code": "invalid", "hint": "~did you mean read_file?"`)
	b.want("checkpoint", `{}`, `"code": "unavailable"`)

	listed := func() bool { return strings.Contains(fmt.Sprint(tools.New(b.fs, b.options).List()), "{glob ") }
	before := listed()
	b.options.Disable = []string{"glob"}
	if b.want("glob", `{"pattern": "*"}`, `"code": "unavailable"`); !before || listed() {
		t.Error("disabling glob should take it off the list")
	}
}

func TestLimits(t *testing.T) {
	long := strings.Repeat("a", 30)
	for _, c := range []struct {
		limits    tools.Limits
		tool      string
		arguments object
	}{
		{tools.Limits{RequestBytes: 10}, "read_file", object{"file_path": "f"}},
		{tools.Limits{WriteBytes: 10}, "write_file", object{"file_path": "f", "content": long}},
		{tools.Limits{EditBytes: 10}, "update_file", object{"file_path": "f", "old_string": long, "new_string": ""}},
		{tools.Limits{EditBytes: 10}, "apply_patch", object{"file_path": "f", "patch": "@@\n+b\n"}},
		{tools.Limits{PatchBytes: 5}, "apply_patch", object{"file_path": "f", "patch": "@@\n+b\n"}},
		{tools.Limits{PatternBytes: 10}, "grep", object{"pattern": long}},
		{tools.Limits{PatternBytes: 10}, "glob", object{"pattern": long}},
	} {
		b := inMemory(t, files{"f": long})
		b.options.Limits = c.limits
		b.want(c.tool, c.arguments, `"code": "too_large"`)
		b.options.Limits = tools.Limits{}
		b.want(c.tool, c.arguments, ``)
	}
}

// watched is an Fs that calls a function before each open.
type watched struct {
	afero.Fs
	opening func(name string) error
}

func (w watched) Open(name string) (afero.File, error) { return w.OpenFile(name, os.O_RDONLY, 0) }

func (w watched) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	if err := w.opening(name); err != nil {
		return nil, err
	}
	return w.Fs.OpenFile(name, flag, perm)
}

func TestCancellingEndsASearch(t *testing.T) {
	start := files{}
	for i := range 2000 {
		start[fmt.Sprint("f", i)] = "x"
	}
	ctx, cancel := context.WithCancel(t.Context())
	opens := make(chan string, 3000)
	set := tools.New(watched{inMemory(t, start).fs, func(name string) error {
		if opens <- name; len(opens) > 10 {
			cancel()
		}
		return nil
	}}, tools.Options{})
	if result := set.Call(ctx, "grep", []byte(`{"pattern": "x"}`)); result.Code != "unavailable" || len(opens) > 1000 {
		t.Errorf("after %d opens: %s", len(opens), result.JSON)
	}
}

func TestAPanicIsAResult(t *testing.T) {
	b := inMemory(t, files{"f": ""})
	b.fs = watched{b.fs, func(string) error { panic("broken Fs") }}
	b.want("read_file", `{"file_path": "f"}`, `"code": "internal"`)
	b.want("grep", `{"pattern": "x"}`, `"code": "internal"`)
}

func TestAFailedWriteIsUndoneWithoutTransactions(t *testing.T) {
	start := files{"edit": "a\n", "drop": "b\n", "move": "c\n"}
	for _, b := range []*bench{inMemory(t, start), inFolder(t, start)} {
		patch := object{"patch": "*** Update File: edit\n-a\n+A\n*** Delete File: drop\n*** Update File: move\n*** Move to: n/moved\n*** Add File: m/last\n+z\n"}
		sound := b.fs
		b.fs = watched{sound, func(name string) error {
			if name == "m/last" {
				return syscall.ENOSPC
			}
			return nil
		}}
		b.want("apply_patch", patch, `"code": "too_large"`)
		b.fs = sound
		testkit.SameTree(t, "after the failure", b.tree(), start)
		b.want("apply_patch", patch, ``)
		testkit.SameTree(t, "after the patch", b.tree(), files{"edit": "A\n", "n/moved": "c\n", "m/last": "z\n"})
	}
}

func TestDirIsConfinedByItself(t *testing.T) {
	workspace := realFolder(t, files{"out": link + "../beside"})
	b := onFolder(t, workspace)
	for _, name := range []string{"out/note", "../beside/note"} {
		testkit.Read(t, workspace, name)
		if _, err := b.fs.Open(name); err == nil {
			t.Errorf("opened %s", name)
		}
	}
	b.must(syscall.Mkfifo(workspace+"/pipe", 0o644))
	b.want("read_file", `{"file_path": "pipe"}`, `"code": "invalid"`)
	b.want("grep", `{"pattern": "yours"}`, `"matches": [], "skipped": [{"reason": "outside"}, {"file": "pipe"}]`)
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	workspace := realFolder(t, nil)
	b := onFolder(t, workspace)
	file, err := os.Create(workspace + "/big")
	b.must(err)
	for _, part := range []string{"first\n", strings.Repeat("q", 24<<20), "needle", strings.Repeat("q", 8<<20), "\nlast\n"} {
		_, err = io.WriteString(file, part)
		b.must(err)
	}
	b.must(file.Close())
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b.want("read_file", `{"file_path": "big", "start_line": 2, "end_line": 3}`, `"total_lines": 3, "truncated": true, "next_line": 3`)
	b.want("grep", `{"pattern": "ne+dle", "context_lines": 1}`, `"truncated": true,
		"matches": [{"line_number": 2, "line_content": "~qneedleq", "clipped": true, "context_before": ["first"], "context_after": ["last"]}]`)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 10<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}

func TestWhatAShellWouldExpandMakesNoFolder(t *testing.T) {
	write := func(name string) object { return object{"file_path": name, "content": "x"} }
	run(t, "write_file", []step{
		{"home", nil, write("~/n"), `"code": "outside", "error": "~not expanded"`, nil},
		{"variable", nil, write("$HOME/n"), `"code": "outside"`, nil},
		{"URL", nil, write("file:///n"), `"code": "outside"`, nil},
		{"on purpose", nil, write("./~/n"), ``, files{"~/n": "x"}},
		{"it is there", files{"~/a": ""}, write("~/n"), ``, files{"~/n": "x"}},
	})
}
