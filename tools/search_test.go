package tools_test

import (
	"strings"
	"testing"
)

var project = files{
	".gitignore": "*.log\nbuild/\n", ".git/config": "todo", ".hidden": "todo\n", "a.py": "# TODO\n", "run.log": "todo\n",
	"build/out.py": "todo\n", "src-old/z.py": "", "src/.gitignore": "!keep.log\n/gen.py\n", "src/b.py": "x\ntodo b\ny\n", "src/gen.py": "todo\n",
	"src/keep.log": "todo\n", "src/sub/gen.py": "todo\n", "src/sub/test_c.py": "",
}

// each spells a list of objects that have one field to check.
func each(field string, values ...string) string {
	for i, value := range values {
		values[i] = `{"` + field + `": "` + value + `"}`
	}
	return "[" + strings.Join(values, ",") + "]"
}

func TestListDir(t *testing.T) {
	list := func(arguments string, paths ...string) step {
		return step{arguments, project, arguments, `"truncated": false, "entries": ` + each("path", paths...), nil}
	}
	run(t, "list_dir", []step{
		list(`{"type_filter": "directories"}`, ".git", "build", "src", "src-old"),
		list(`{"path": "src", "type_filter": "files", "ignore_patterns": ["*.log", ".*"]}`, "src/b.py", "src/gen.py"),
		list(`{"pattern": "*.py"}`, "a.py"),
		list(`{"pattern": "gen.*", "recursive": true}`, "src/gen.py", "src/sub/gen.py"),
		list(`{"pattern": "src/*/*.py"}`, "src/sub/gen.py", "src/sub/test_c.py"),
		list(`{"pattern": "*.py", "max_depth": 2, "ignore_patterns": "build"}`, "a.py", "src-old/z.py", "src/b.py", "src/gen.py"),
		list(`{"pattern": "config", "recursive": true}`),
		list(`{"sandbox_root": "src", "path": "sub"}`, "src/sub/gen.py", "src/sub/test_c.py"),
		list(`{"sandbox_root": "$WS/src", "path": "src/sub"}`, "src/sub/gen.py", "src/sub/test_c.py"),
		{"fields", files{"d/": "", "f": "abc"}, `{}`, `"entries": [{"name": "d", "type": "dir", "size": 0}, {"name": "f", "type": "file", "size": 3}]`, nil},
		{"limit", project, `{"limit": 2, "recursive": true}`, `"truncated": true, "total": 17, "entries": ` + each("name", ".git", ".gitignore"), nil},
		{"a file", project, `{"path": "a.py"}`, `"code": "not_a_directory"`, nil},
		{"nothing", project, `{"path": "none"}`, `"code": "not_found"`, nil},
		{"out of the narrow root", project, `{"sandbox_root": "src", "path": ".."}`, `"code": "outside"`, nil},
		{"a wider root", project, `{"sandbox_root": ".."}`, `"code": "outside"`, nil},
		{"links are not entered", files{"l": link + "."}, `{"recursive": true}`, `"entries": [{"type": "symlink"}]`, nil},
	})
}

func TestGlob(t *testing.T) {
	find := func(arguments, paths string) step {
		return step{arguments, project, arguments, `"files": [` + paths + `]`, nil}
	}
	links := files{"d/f": "", "dir": link + "d", "in": link + "d/f", "out": link + "../beside/note", "door": link + "../beside"}
	run(t, "glob", []step{
		find(`{"pattern": "*.py"}`, `"a.py"`),
		find(`{"pattern": "**/*.py"}`, `"a.py", "src-old/z.py", "src/b.py", "src/sub/gen.py", "src/sub/test_c.py"`),
		find(`{"pattern": "./*.{py,log}", "path": "src"}`, `"src/b.py", "src/keep.log"`),
		find(`{"pattern": "{a.py,src/sub/g*}"}`, `"a.py", "src/sub/gen.py"`),
		find(`{"pattern": "$WS/src/*.py"}`, `"src/b.py"`),
		find(`{"pattern": "*/*.py", "respect_git_ignore": false}`, `"build/out.py", "src-old/z.py", "src/b.py", "src/gen.py"`),
		find(`{"pattern": "*", "path": "build"}`, `"build/out.py"`),
		find(`{"pattern": "**", "include_patterns": ["*_c.py", "*.log"]}`, `"src/keep.log", "src/sub/test_c.py"`),
		find(`{"pattern": "**/*.py", "exclude_patterns": ["src*"]}`, `"a.py"`),
		find(`{"pattern": "**/config"}`, ``),
		{"says why", project, `{"pattern": "build/*"}`, `"files": [], "hint": "~respect_git_ignore"`, nil},
		{"limit", project, `{"pattern": "**/*.py", "limit": 2}`, `"files": ["a.py", "src-old/z.py"], "truncated": true, "total": 5`, nil},
		{"up", project, `{"pattern": "../*"}`, `"code": "invalid"`, nil},
		{"absolute elsewhere", project, `{"pattern": "$WS-old/*"}`, `"code": "outside"`, nil},
		{"bad", project, `{"pattern": "[a"}`, `"code": "invalid", "error": "~[a"`, nil},
		{"too many braces", project, object{"pattern": strings.Repeat("{a,b}", 30)}, `"code": "too_large"`, nil},
		{"links", links, `{"pattern": "**"}`, `"files": ["d/f", "in"]`, nil},
		{"a linked folder by name", links, `{"pattern": "dir/*"}`, `"files": ["d/f"]`, nil},
		{"a linked folder outside", links, `{"pattern": "door/*"}`, `"code": "outside"`, nil},
	})
}

func TestGlobSaysWhyNothingMatched(t *testing.T) {
	b := inMemory(t, files{"app/[id]/page.ts": ""})
	b.want("glob", object{"pattern": "*.ts"}, `"files": [], "hint": "~**/"`)
	b.want("glob", object{"pattern": "app/[id]/*"}, `"files": [], "hint": "~bracket"`)
	b.want("glob", object{"pattern": `app/\[id]/*`}, `"files": ["app/[id]/page.ts"], "hint": null`)
	b.want("glob", object{"pattern": "**/*.go"}, `"files": [], "hint": null`)
}

func TestGrepSaysWhyNothingMatched(t *testing.T) {
	b := inMemory(t, files{"a.py": "one\n"})
	b.want("grep", object{"pattern": "one", "file_pattern": ".py"}, `"matches": [], "hint": "~no file matches file_pattern"`)
	b.want("grep", object{"pattern": `one\|two`}, `"matches": [], "hint": "~RE2"`)
	b.want("grep", object{"pattern": `one\|two`, "literal": true, "file_pattern": "*.py"}, `"matches": [], "hint": null`)
	b.want("grep", object{"pattern": "two", "path": "a.py", "file_pattern": "*.go"}, `"matches": [], "hint": null`)
}

func TestGrep(t *testing.T) {
	in := func(arguments string, paths ...string) step {
		return step{arguments, project, `{"pattern": "todo"` + arguments + `}`, `"matches": ` + each("file", paths...), nil}
	}
	line := func(name, content, pattern string, lines ...string) step {
		return step{name, files{"f": content}, object{"pattern": pattern}, `"matches": ` + each("line_content", lines...), nil}
	}
	bad := func(pattern, result string) step { return step{pattern, nil, object{"pattern": pattern}, result, nil} }
	run(t, "grep", []step{
		in(``, ".hidden", "a.py", "src/b.py", "src/keep.log", "src/sub/gen.py"),
		in(`, "case_sensitive": true, "file_pattern": "*.py"`, "src/b.py", "src/sub/gen.py"),
		in(`, "include": "src/*.py", "respect_git_ignore": false`, "src/b.py", "src/gen.py"),
		in(`, "file_pattern": ["*.py", "!sub"]`, "a.py", "src/b.py"),
		in(`, "path": "src", "file_pattern": "sub/**"`, "src/sub/gen.py"),
		in(`, "path": "run.log", "file_pattern": "*.py"`, "run.log"),
		line("$ before CRLF", "a;\r\nb; c\r\n", ";$", "a;"),
		line("CR on purpose", "a\r\nb\n", `\r$`, "a"),
		line("^ after a BOM", "\ufeffa\n", "^a", "a"),
		line("UTF-16", utf16LE("x\r\nÉté\r\n"), "^été$", "Été"),
		line("Latin-1", "cr\xe8me\n", "cr.me", `cr\ufffdme`),
		line("no final newline", "a\nb", "b$", "b"),
		line("empty lines", "a\n\nb\n", "^$", ""),
		line("Kelvin", "273 \u212aelvin\n", "kelvin", "273 \u212aelvin"),
		line("no match across lines", "a\nb\n", `a\s+b`),
		line("clipped between characters", strings.Repeat("語", 900)+"x"+strings.Repeat("語", 900), "x", "…"+strings.Repeat("語", 233)+"x"+strings.Repeat("語", 100)+"…"),
		{"literal", files{"f": "a.c(\nabc(\n"}, `{"pattern": "a.c(", "literal": true}`, `"total_matches": 1`, nil},
		{"context", files{"f": numbered(4)}, `{"pattern": "[13]", "context_lines": 2}`, `"matches": [
			{"line_number": 1, "context_before": [], "context_after": ["line 2", "line 3"]},
			{"line_number": 3, "context_before": ["line 1", "line 2"], "context_after": ["line 4"]}]`, nil},
		{"past the buffer", files{"f": numbered(40000)}, `{"pattern": "^line 39999$", "context_lines": 1}`, `"matches": [{"line_number": 39999, "context_after": ["line 40000"]}]`, nil},
		{"UTF-16 past the buffer", files{"f": "\xff\xfe" + strings.Repeat("a\x00\n\x00", 200000) + "b\x00"}, `{"pattern": "b"}`, `"matches": [{"line_number": 200001}]`, nil},
		{"caps", files{"a": numbered(3), "b": numbered(3), "c": numbered(3)}, `{"pattern": "line", "max_per_file": 2, "max_matches": 3}`,
			`"truncated": true, "total_matches": 9, "files_matched": 3, "matches": ` + each("file", "a", "a", "b"), nil},
		{"exactly at the cap", files{"a": numbered(3)}, `{"pattern": "line", "max_matches": 3}`, `"truncated": false`, nil},
		{"binary", files{"f": "x\x00"}, `{"pattern": "x"}`, `"matches": [], "skipped": [{"file": "f", "reason": "binary"}]`, nil},
		{"binary by name", files{"f": "x\x00"}, `{"pattern": "x", "path": "f"}`, `"total_matches": 1`, nil},
		{"links", files{"d/in": link + "../f", "d/out": link + "../../beside/note", "d/self": link + ".", "f": "yours"}, `{"pattern": "yours", "path": "d"}`,
			`"matches": [{"file": "d/in"}], "skipped": [{"file": "d/out", "reason": "outside"}]`, nil},
		{"a link out of the narrow root", files{"d/in": link + "../f", "f": "x"}, `{"pattern": "x", "sandbox_root": "d"}`, `"matches": [], "skipped": [{"reason": "outside"}]`, nil},
		{"nothing there", nil, `{"pattern": "x", "path": "none"}`, `"code": "not_found"`, nil},
		bad("[unclosed", `"code": "invalid", "error": "invalid pattern '[unclosed': missing closing ]: [unclosed"`),
		bad("a(?=b)", `"code": "invalid", "hint": "~lookahead"`),
		bad("(?<!a)b", `"code": "invalid", "hint": "~lookbehind"`),
		bad(`(a)\1`, `"code": "invalid", "hint": "~backreferences"`),
		bad(`a\nb`, `"code": "invalid", "error": "~line break"`),
		bad(strings.Repeat("a{999}", 30), `"code": "too_large"`),
	})
}

func TestGrepSkipsWhatIsOversized(t *testing.T) {
	everywhere(t, files{"big": "x x x", "small": "x"}, func(b *bench) {
		b.options.Limits.SearchBytes = 3
		b.want("grep", `{"pattern": "x"}`, `"total_matches": 1, "skipped": [{"file": "big", "reason": "too_large"}]`)
		b.want("grep", `{"pattern": "x", "path": "big"}`, `"total_matches": 1`)
	})
}
