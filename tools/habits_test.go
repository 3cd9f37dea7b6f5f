package tools_test

import (
	"fmt"
	"testing"
)

func TestWindowsPaths(t *testing.T) {
	write := func(name string) object { return object{"file_path": name, "content": "x"} }
	run(t, "write_file", []step{
		{"backslash", files{"src/": ""}, write(`src\new.txt`), `"code": "invalid", "hint": "~\"src/new.txt\""`, nil},
		{"in a folder's name", nil, write(`a\b/c`), `"code": "invalid"`, nil},
		{"drive", nil, write(`C:/work/a`), `"code": "outside", "error": "~drive"`, nil},
		{"meant", nil, write(`./a\b`), ``, files{`a\b`: "x"}},
		{"there already", files{`a\b/c`: ""}, write(`a\b/d`), ``, files{`a\b/d`: "x"}},
	})
	const quoted = "diff --git \"a/a\\\\b\" \"b/a\\\\b\"\nnew file mode 100644\n--- /dev/null\n+++ \"b/a\\\\b\"\n@@ -0,0 +1 @@\n+x\n"
	run(t, "apply_patch", []step{
		{"added", nil, object{"patch": "*** Add File: src\\a\n+x\n"}, `"code": "invalid", "error": "~backslash"`, nil},
		{"quoted by git", nil, object{"patch": quoted}, ``, files{`a\b`: "x\n"}},
		{"file_path is not git's", nil, object{"patch": quoted, "file_path": "/away/f"}, `"code": "outside"`, nil},
	})
}

func TestOtherKindsOfDiffAreNamed(t *testing.T) {
	refused := func(cause, patch string) step {
		return step{cause, files{"f": "a\n"}, object{"patch": patch}, `"code": "invalid", "error": "~` + cause + `"`, nil}
	}
	run(t, "apply_patch", []step{
		refused("coloured", "\x1b[1m--- a/f\x1b[m\n\x1b[1m+++ b/f\x1b[m\n\x1b[36m@@ -1 +1 @@\x1b[m\n\x1b[31m-a\x1b[m\n"),
		refused("context diff", "*** a/f\n--- b/f\n***************\n*** 1 ****\n! a\n--- 1 ----\n! b\n"),
		refused("coloured", "\x1b[36m1c1\x1b[0m\n\x1b[31m< a\x1b[0m\n---\n\x1b[32m> b\x1b[0m\n"),
		refused("normal diff", "1c1\n< a\n---\n> b\n"),
		{"escapes as content", files{"f": "a\n"}, object{"patch": "--- a/f\n+++ b/f\n@@\n-a\n+\x1b[1m--- b\n"}, ``, files{"f": "\x1b[1m--- b\n"}},
	})
}

func TestPerlClassesKnowUnicode(t *testing.T) {
	var steps []step
	for pattern, count := range map[string]int{
		`^\w+$`: 2, `^gr\w+e$`: 1, `\bgröße\b`: 1, `\bgr\b`: 0, `\Bö`: 1, `gr\W`: 0, `gr[\W]`: 0, `^[^\W\d]+$`: 1, `^[\w-.]{5}$`: 1,
		`^\d$`: 1, `a\sb`: 1, `a\Sb`: 0, `\Q\w\E`: 1, `\\w`: 1, `^[]\w]+$`: 2, `^[[:alpha:]\w]+$`: 2,
	} {
		start := files{"f": "größe\n٣\na\u00a0b\n\\w\n"}
		steps = append(steps, step{pattern, start, object{"pattern": pattern}, fmt.Sprint(`"total_matches": `, count), nil})
	}
	run(t, "grep", steps)
}

func TestAccentsFromAMac(t *testing.T) {
	everywhere(t, files{"mac": "Cafe\u0301\n", "typed": "caf\u00e9\n"}, func(b *bench) {
		b.want("grep", object{"pattern": "^caf\u00e9$"}, `"total_matches": 2`)
		b.want("grep", object{"pattern": "cafe\u0301", "literal": true}, `"total_matches": 2`)
		b.want("update_file", object{"file_path": "mac", "old_string": "\u00e9", "new_string": ""}, `"code": "no_match", "hint": "~NFD"`)
	})
}

func TestNamesFromOtherToolsets(t *testing.T) {
	everywhere(t, files{"a.py": "x", "b.go": "x"}, func(b *bench) {
		b.want("grep", `{"pattern": "x", "glob_pattern": "*.py"}`, `"matches": [{"file": "a.py"}]`)
		b.want("manage_path", `{"operation": "move", "path": "a.py", "destination_path": "c.py"}`, `"new_path": "c.py"`)
		b.want("manage_path", `{"operation": "copy", "path": "c.py", "destination_path": "d", "new_path": "e"}`, `"code": "invalid"`)
	})
}

func TestMakingAFileExecutable(t *testing.T) {
	everywhere(t, nil, func(b *bench) {
		b.want("write_file", `{"file_path": "run", "content": "#!/bin/sh\n", "executable": true}`, ``)
		b.want("file_info", `{"path": "run"}`, `"mode": "0755"`)
		for _, change := range [][2]string{{`"-x"`, "0644"}, {`600`, "0600"}, {`"+x"`, "0700"}, {`"0755"`, "0755"}} {
			b.want("manage_path", `{"operation": "chmod", "path": "run", "mode": `+change[0]+`}`, ``)
			b.want("file_info", `{"path": "run"}`, `"mode": "`+change[1]+`"`)
		}
		for _, wrong := range []string{`"4755"`, `493`, `"7"`, `null`} {
			b.want("manage_path", `{"operation": "chmod", "path": "run", "mode": `+wrong+`}`, `"code": "invalid"`)
		}
	})
}

func TestChangesSinceListsWhatItsDiffShows(t *testing.T) {
	b := inOverlay(t, files{"old": "1\n"})
	b.want("write_file", `{"file_path": "setup", "content": "1\n"}`, ``)
	b.want("checkpoint", `{"label": "base"}`, ``)
	b.want("write_file", `{"file_path": "fix", "content": "1\n"}`, ``)
	b.want("manage_path", `{"operation": "delete", "path": "old"}`, ``)
	const listed = `"changes": [{"path": "fix", "kind": "added"}, {"path": "old", "kind": "deleted"}]`
	b.want("changes", `{"since": "base"}`, listed+`, "diff": "~b/fix"`)
	b.want("changes", `{"since": "base", "diff": false}`, listed+`, "diff": ""`)
	b.want("manage_path", `{"operation": "create_dir", "path": "empty"}`, ``)
	b.want("changes", `{}`, `"omitted": [{"path": "empty", "why": "~empty folder"}]`)
}
