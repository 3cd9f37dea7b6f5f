package tools_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

func sum(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }

func TestReadFile(t *testing.T) {
	five, f := files{"a.py": numbered(5)}, `{"file_path": "f"}`
	run(t, "read_file", []step{
		{"whole", five, `{"file_path": "a.py"}`, `"total_lines": 5, "format": ".py", "truncated": false, "next_line": null, "sha256": "` + sum(numbered(5)) + `"`, nil},
		{"a range is no cut", five, `{"file_path": "a.py", "start_line": 2, "end_line": 3}`, `"content": "line 2\nline 3\n", "truncated": false, "next_line": 4`, nil},
		{"offset and limit", five, `{"file_path": "a.py", "offset": 4, "limit": 9}`, `"content": "line 5\n", "next_line": null`, nil},
		{"no end", five, `{"file_path": "a.py", "start_line": 5, "end_line": 1e30}`, `"content": "line 5\n"`, nil},
		{"past the end", five, `{"file_path": "a.py", "start_line": 9}`, `"code": "invalid", "error": "~has 5 lines"`, nil},
		{"backwards", five, `{"file_path": "a.py", "start_line": 3, "end_line": 2}`, `"code": "invalid"`, nil},
		{"two ranges", five, `{"file_path": "a.py", "start_line": 3, "offset": 2}`, `"code": "invalid"`, nil},
		{"2,000 lines", files{"f": numbered(2001)}, f, `"truncated": true, "next_line": 2001, "hint": "~start_line=2001"`, nil},
		{"exactly 2,000 lines", files{"f": numbered(2000)}, f, `"truncated": false`, nil},
		{"more when asked", files{"f": numbered(2500)}, `{"file_path": "f", "limit": 2400}`, `"truncated": false, "content": "~line 2400"`, nil},
		{"cut at a line", five, `{"file_path": "a.py", "max_chars": 16}`, `"content": "line 1\nline 2\n", "truncated": true, "next_line": 3`, nil},
		{"cut in a line", files{"f": "ééééé\nb"}, `{"file_path": "f", "max_chars": 2}`, `"content": "éé", "next_line": 2, "hint": "~start_column=3"`, nil},
		{"the rest of it", files{"f": "abéééc\nb"}, `{"file_path": "f", "start_column": 5}`, `"content": "éc\nb", "total_lines": 2`, nil},
		{"empty", files{"f": ""}, f, `"content": "", "total_lines": 0, "truncated": false`, nil},
		{"only LF ends a line", files{"f": "a\rb\fc\u2028d\r\ne"}, f, `"total_lines": 2, "content": "a\rb\fc\u2028d\r\ne"`, nil},
		{"BOM", files{"f": "\ufeffa\n"}, f, `"content": "a\n", "encoding": "utf-8-bom"`, nil},
		{"UTF-16", files{"f": utf16LE("aĊ\r\nb")}, f, `"content": "aĊ\r\nb", "total_lines": 2, "sha256": "` + sum(utf16LE("aĊ\r\nb")) + `"`, nil},
		{"UTF-16, big-endian", files{"f": "\xfe\xff\x00a\xd8\x3d\xde\x00"}, f, `"content": "a😀"`, nil},
		{"Latin-1", files{"f": "cr\xe8me"}, f, `"content": "cr\ufffdme", "lossy": true`, nil},
		{"colours are text", files{"f": "\x1b[1m\x1b[31mx\x1b[0m\x1b[0m"}, f, `"total_lines": 1`, nil},
		{"NUL", files{"f": "a\x00b"}, f, `"code": "binary"`, nil},
		{"signature", files{"f": "%PDF-1.4\n"}, f, `"code": "binary", "hint": "~read_pdf"`, nil},
		{"control bytes", files{"f": "\x01\x02\x03\x04abc"}, f, `"code": "binary"`, nil},
		{"folder", files{"f/": ""}, f, `"code": "is_a_directory"`, nil},
		{"below a file", five, `{"file_path": "a.py/x/y"}`, `"code": "not_a_directory"`, nil},
		{"near name", files{"src/Main.go": ""}, `{"file_path": "src/main.go"}`, `"code": "not_found", "hint": "~src/Main.go"`, nil},
		{"near folder", files{"source/a": ""}, `{"file_path": "sources/a"}`, `"code": "not_found", "hint": "~\"source\""`, nil},
	})
}

func TestWriteFile(t *testing.T) {
	old := files{"f": "old\n"}
	run(t, "write_file", []step{
		{"makes parents", nil, `{"file_path": "a/b/c", "content": "é"}`, `"bytes_written": 2, "created": true`, files{"a/b/c": "é"}},
		{"empty", old, `{"file_path": "f", "content": ""}`, `"bytes_written": 0, "diff": "~-old"`, files{"f": ""}},
		{"no overwrite", old, `{"file_path": "f", "content": "", "overwrite": false}`, `"code": "exists"`, nil},
		{"append", old, `{"file_path": "f", "content": "new\n", "mode": "append"}`, `"diff": "~+new", "sha256": "` + sum("old\nnew\n") + `"`, files{"f": "old\nnew\n"}},
		{"append to nothing", nil, `{"file_path": "d/f", "content": "x", "mode": "append"}`, `"created": true`, files{"d/f": "x"}},
		{"append to UTF-16 with CRLF", files{"f": utf16LE("a\r\n")}, `{"file_path": "f", "content": "b\n", "mode": "append"}`, `"bytes_written": 6`, files{"f": utf16LE("a\r\nb\r\n")}},
		{"append as expected", old, `{"file_path": "f", "content": "x", "mode": "append", "expected_sha256": "` + sum("old\n") + `"}`, ``, files{"f": "old\nx"}},
		{"stale", old, `{"file_path": "f", "content": "x", "expected_sha256": "` + sum("other") + `"}`, `"code": "stale"`, nil},
		{"stale as it is gone", nil, `{"file_path": "f", "content": "x", "expected_sha256": "` + sum("") + `"}`, `"code": "stale"`, nil},
		{"dry run", old, `{"file_path": "f", "content": "x\n", "dry_run": true}`, `"diff": "~+x", "dry_run": true`, nil},
		{"dry append", old, `{"file_path": "f", "content": "x\n", "mode": "append", "dry_run": true}`, `"diff": "~+x"`, nil},
		{"at the limit", nil, object{"file_path": "f", "content": strings.Repeat("x", 1<<20)}, ``, files{"f": strings.Repeat("x", 1<<20)}},
		{"over the limit", old, object{"file_path": "f", "content": strings.Repeat("x", 1<<20+1)}, `"code": "too_large"`, nil},
		{"onto a folder", files{"d/a": ""}, `{"file_path": "d", "content": ""}`, `"code": "is_a_directory"`, nil},
		{"named as a folder", nil, `{"file_path": "d/", "content": ""}`, `"code": "is_a_directory"`, nil},
		{"below a file", old, `{"file_path": "f/g", "content": ""}`, `"code": "not_a_directory"`, nil},
		{"through a link", files{"f": "", "l": link + "f"}, `{"file_path": "l", "content": "x"}`, `"path": "f"`, files{"f": "x"}},
		{"through a dangling link to outside", files{"l": link + "../beside/new"}, `{"file_path": "l", "content": "x"}`, `"code": "outside"`, nil},
		{"bytes that are not UTF-8", nil, "{\"file_path\": \"f\", \"content\": \"\\u00e9\xe9\\n\"}", ``, files{"f": "é\xe9\n"}},
	})
}

func TestUpdateFile(t *testing.T) {
	edit := func(name, before, old, replacement, after string) step {
		return step{name, files{"f": before}, object{"file_path": "f", "old_string": old, "new_string": replacement}, `"replacements": 1`, files{"f": after}}
	}
	thrice, x := files{"f": "x\nx\nx\n"}, `{"file_path": "f", "old_string": "x", "new_string": "y"`
	run(t, "update_file", []step{
		edit("LF matches CRLF", "a\r\nb\r\nc\r\n", "a\nb", "a\nn\nb", "a\r\nn\r\nb\r\nc\r\n"),
		edit("CRLF matches LF", "a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"),
		edit("a line is split", "a b\r\n", " ", "\n", "a\r\nb\r\n"),
		edit("the last line is split", "a\r\nb c", " ", "\n", "a\r\nb\r\nc"),
		edit("starts at an ending", "a\r\nb\r\n", "\nb", "", "a\r\n"),
		edit("mixed endings stay", "a\r\nb\nc\r\nd\n", "a\nb\nc\n", "n\na\nb\nc\n", "n\r\na\r\nb\nc\r\nd\n"),
		edit("endings on purpose", "a\r\nb\r\n", "\r\n", "\n", "a\nb\r\n"),
		edit("BOM", "\ufeffa\n", "a", "b", "\ufeffb\n"),
		edit("BOM copied along", "\ufeffa\n", "\ufeffa", "\ufeffb", "\ufeffb\n"),
		edit("UTF-16", utf16LE("é\r\nb"), "é\nb", "ü\nc", utf16LE("ü\r\nc")),
		edit("Latin-1 as it was shown", "cr\xe8me br\xfbl\xe9e\n", "cr\ufffdme br\ufffdl", "Cr\ufffdme Br\ufffdl", "Cr\xe8me Br\xfbl\xe9e\n"),
		edit("no pattern", "a.c abc", "a.c", "$0\\1", "$0\\1 abc"),
		{"unclear bytes", files{"f": "\xe8 \xe9"}, `{"file_path": "f", "old_string": "\ufffd \ufffd", "new_string": "\ufffd"}`, `"code": "invalid"`, nil},
		{"broken UTF-16", files{"f": utf16LE("x") + "\x00\xd8"}, x + `}`, `"code": "binary"`, nil},
		{"the first", thrice, `{"file_path": "f", "old_string": "x", "new_string": "y\ny"}`, `"other_matches": [3, 4]`, files{"f": "y\ny\nx\nx\n"}},
		{"all", thrice, x + `, "replace_all": true}`, `"replacements": 3`, files{"f": "y\ny\ny\n"}},
		{"in a range", thrice, x + `, "replace_all": true, "start_line": 2, "end_line": 2}`, `"replacements": 1`, files{"f": "x\ny\nx\n"}},
		{"out of range", files{"f": "x\na\n"}, x + `, "start_line": 2}`, `"code": "no_match", "hint": "~lines [1]"`, nil},
		{"unique", thrice, x + `, "unique": true}`, `"code": "ambiguous", "error": "~[1 2 3]"`, nil},
		{"overlapping", files{"f": "aaa"}, `{"file_path": "f", "old_string": "aa", "new_string": "", "unique": true}`, `"code": "ambiguous"`, nil},
		{"closest lines", files{"f": "a\n\twidth = 40\n"}, `{"file_path": "f", "old_string": "  width = 40", "new_string": ""}`, `"code": "no_match", "hint": "~2: \twidth = 40"`, nil},
		{"a space at the end", files{"f": "port = 80 \nlast\n"}, `{"file_path": "f", "old_string": "port = 80\nlast", "new_string": ""}`,
			`"code": "no_match", "hint": "~line 1 is \"port = 80 \""`, nil},
		{"lone CR", files{"f": "a\rb\r"}, `{"file_path": "f", "old_string": "a\nb", "new_string": ""}`, `"code": "no_match", "hint": "~lone CR"`, nil},
		{"empty", thrice, `{"file_path": "f", "old_string": "", "new_string": "y"}`, `"code": "invalid"`, nil},
		{"binary", files{"f": "x\x00"}, x + `}`, `"code": "binary"`, nil},
		{"stale", thrice, x + `, "expected_sha256": "00"}`, `"code": "stale"`, nil},
		{"dry run", thrice, x + `, "dry_run": true}`, `"diff": "~+y", "sha256": "` + sum("y\nx\nx\n") + `"`, nil},
		{"would grow too large", files{"f": strings.Repeat("x", 1e4)}, object{"file_path": "f", "old_string": "x", "new_string": strings.Repeat("y", 1e4), "replace_all": true}, `"code": "too_large"`, nil},
		{"the diff of a long file", files{"f": numbered(30000)}, `{"file_path": "f", "old_string": "line 9\n", "new_string": ""}`,
			`"diff": "~@@ -6,7 +6,6 @@\n line 6\n line 7\n line 8\n-line 9\n line 10\n line 11\n line 12\n... (truncated)"`,
			files{"f": strings.Replace(numbered(30000), "line 9\n", "", 1)}},
		{"a list", files{"a": "x", "b": "-", "c": "x x"}, `{"file_path": ["a", "b", "none", "c", "./c"], "old_string": "x", "new_string": "y"}`,
			`"code": "no_match", "replacements": 2, "files": [{"success": true}, {"file": "b", "code": "no_match"}, {"code": "not_found"}, {"replacements": 1}, {"replacements": 0}]`,
			files{"a": "y", "c": "y x"}},
		{"a list of one", files{"a": "x"}, `{"file_path": ["a"], "old_string": "x", "new_string": "y"}`, `"files": [{"file": "a", "success": true}]`, files{"a": "y"}},
	})
}

func TestManagePath(t *testing.T) {
	start := files{"a": "1", "b": "2", "d/x": "3", "d/e/y": "4", "empty/": ""}
	op := func(operation, path, more, result string, changes files) step {
		return step{operation + " " + path + more, start, fmt.Sprintf(`{"operation": %q, "path": %q %s}`, operation, path, more), result, changes}
	}
	run(t, "manage_path", []step{
		{"move a file to a folder's name", files{"f": "1"}, `{"operation": "move", "path": "f", "new_path": "d/"}`, `"code": "is_a_directory"`, nil},
		{"delete a file by a folder's name", files{"f": "1"}, `{"operation": "delete", "path": "f/", "recursive": true}`, `"code": "not_a_directory"`, nil},
		op("create_dir", "n/m", "", `"created": true`, files{"n/m/": ""}),
		op("create_dir", "d", "", `"created": false`, nil),
		op("create_dir", "a", "", `"code": "exists"`, nil),
		op("create_dir", "a/b", "", `"code": "not_a_directory"`, nil),
		op("delete", "a", "", `"deleted": true`, files{"a": gone}),
		op("delete", "none", "", `"deleted": false`, nil),
		op("delete", "empty", "", `"deleted": true`, files{"empty/": gone}),
		op("delete", "d", "", `"code": "not_empty"`, nil),
		op("delete", "d", `, "recursive": true`, ``, files{"d/x": gone, "d/e/y": gone}),
		op("delete", "d", `, "recursive": true, "dry_run": true`, `"deleted": true`, nil),
		op("delete", "a", `, "expected_sha256": "00"`, `"code": "stale"`, nil),
		op("delete", "d/..", `, "recursive": true`, `"code": "invalid"`, nil),
		op("delete", "", `, "recursive": true`, `"code": "invalid"`, nil),
		op("delete", "$WS", `, "recursive": true`, `"code": "invalid"`, nil),
		op("move", "a", "", `"code": "invalid"`, nil),
		op("move", "none", `, "new_path": "n/m"`, `"code": "not_found"`, nil),
		op("move", "a", `, "new_path": "n/m"`, ``, files{"a": gone, "n/m": "1"}),
		op("move", "a", `, "new_path": "b"`, `"code": "exists"`, nil),
		op("move", "a", `, "new_path": "b", "overwrite": true`, ``, files{"a": gone, "b": "1"}),
		op("move", "a", `, "new_path": "a", "overwrite": true`, `"code": "invalid"`, nil),
		op("move", "a", `, "new_path": "d", "overwrite": true`, `"code": "is_a_directory"`, nil),
		op("move", "a", `, "new_path": "../beside/a"`, `"code": "outside"`, nil),
		op("move", "d", `, "new_path": "n"`, ``, files{"d/x": gone, "d/e/y": gone, "n/x": "3", "n/e/y": "4"}),
		op("move", "d", `, "new_path": "d/e/n"`, `"code": "invalid"`, nil),
		op("move", "d/e", `, "new_path": "d", "overwrite": true`, `"code": "not_empty"`, nil),
		op("move", "d/e", `, "new_path": "empty", "overwrite": true`, ``, files{"d/e/y": gone, "empty/": gone, "empty/y": "4"}),
		op("copy", "a", `, "new_path": "b", "overwrite": true`, ``, files{"b": "1"}),
		op("copy", "d", `, "new_path": "n"`, `"code": "not_empty"`, nil),
		op("copy", "d", `, "new_path": "n", "recursive": true`, ``, files{"n/x": "3", "n/e/y": "4"}),
		op("copy", "d", `, "new_path": "n", "recursive": true, "dry_run": true`, ``, nil),
		op("copy", "d", `, "new_path": "d/n", "recursive": true`, `"code": "invalid"`, nil),
		{"delete a link", files{"l": link + "../beside"}, `{"operation": "delete", "path": "l/", "recursive": true}`, ``, files{"l": gone}},
		{"delete around a link", files{"d/l": link + "../../beside"}, `{"operation": "delete", "path": "d", "recursive": true}`, ``, files{"d/l": gone}},
		{"copy keeps links", files{"d/l": link + "../../beside/note"}, `{"operation": "copy", "path": "d", "new_path": "n", "recursive": true}`, ``, files{"n/l": link + "../../beside/note"}},
		{"copy from outside", files{"l": link + "../beside/note"}, `{"operation": "copy", "path": "l", "new_path": "n"}`, `"code": "outside"`, nil},
		{"move a link onto its file", files{"a": "1", "l": link + "a"}, `{"operation": "move", "path": "l", "new_path": "a", "overwrite": true}`, `"code": "invalid"`, nil},
	})
}

func TestModesAndTimesSurvive(t *testing.T) {
	everywhere(t, files{"run": "a\n"}, func(b *bench) {
		then := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
		b.must(b.fs.Chmod("run", 0o750))
		b.want("update_file", `{"file_path": "run", "old_string": "a", "new_string": "b"}`, ``)
		b.want("write_file", `{"file_path": "run", "content": "cc\n"}`, ``)
		b.want("apply_patch", object{"patch": "*** Update File: run\n*** Move to: moved\n-cc\n+d\n"}, ``)
		b.must(b.fs.Chtimes("moved", then, then))
		b.want("manage_path", `{"operation": "copy", "path": "moved", "new_path": "d/copy"}`, ``)
		b.want("file_info", `{"path": "./d/../d//copy"}`, `"exists": true, "path": "d/copy", "absolute_path": "$WS/d/copy", "type": "file",
			"size": 2, "mode": "0750", "modified": "2001-02-03T04:05:06Z", "rights": ["read", "write", "delete"]`)
		b.want("file_info", `{"path": "none/x"}`, `"exists": false, "path": "none/x", "size": null`)
		b.want("file_info", `{"path": ""}`, `"type": "dir", "path": "."`)
	})
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	everywhere(t, files{"f": numbered(16)}, func(b *bench) {
		var clients sync.WaitGroup
		for i := 1; i <= 16; i++ {
			clients.Go(func() {
				edit := b.raw("update_file", object{"file_path": "f", "old_string": fmt.Sprintf("line %d\n", i), "new_string": "done\n"})
				added := b.raw("write_file", object{"file_path": "f", "content": "done\n", "mode": "append"})
				if !edit.Success || !added.Success {
					b.Error(edit.Error, added.Error)
				}
			})
		}
		clients.Wait()
		if got := b.tree()["f"]; got != strings.Repeat("done\n", 32) {
			b.Errorf("edits were lost: %q", got)
		}
	})
}
