package tools_test

import (
	"strings"
	"testing"
)

const (
	cp1252   = "title=Gr\xf6\xdfe \x80\r\nn=1\r\n"
	asUTF8   = "title=Größe €\r\nn=1\r\n"
	shiftJIS = "\x95\x5c\x8e\xa6\n" // 表示, whose second byte is a backslash
)

func TestOtherEncodings(t *testing.T) {
	const mixes = `"code": "invalid", "error": "~would mix two encodings"`
	const gitHeader = "diff --git a/f b/f\nindex 1234567..89abcde 100644\n--- a/f\n+++ b/f\n"
	legacy := files{"f": cp1252}
	call := func(more ...any) object {
		arguments := object{"file_path": "f"}
		for i := 0; i < len(more); i += 2 {
			arguments[more[i].(string)] = more[i+1]
		}
		return arguments
	}
	stated := func(more ...any) object { return call(append(more, "encoding", "cp1252")...) }
	run(t, "read_file", []step{
		{"read unstated", legacy, call(), `"lossy": true, "note": "~give encoding"`, nil},
		{"read stated", legacy, stated(), `"content": "title=Größe €\r\nn=1\r\n", "lossy": null`, nil},
		{"read Shift JIS", files{"f": shiftJIS}, call("encoding", "Shift_JIS"), `"content": "表示\n"`, nil},
		{"read unmarked UTF-16", files{"f": utf16LE("é\n")[2:]}, call("encoding", "utf-16-le"), `"content": "é\n"`, nil},
		{"the mark outranks", files{"f": utf16LE("é")}, stated(), `"content": "é", "encoding": "utf-16le"`, nil},
		{"Python's spelling", files{"f": "\xa4"}, call("encoding", "iso8859_15"), `"content": "€"`, nil},
		{"unknown", legacy, call("encoding", "ansi"), `"code": "invalid", "hint": "~windows-1252"`, nil},
	})
	run(t, "write_file", []step{
		{"stand-ins", legacy, call("content", "Gr\ufffd\ufffde"), `"code": "invalid", "error": "~would be lost"`, nil},
		{"stand-ins on purpose", legacy, call("content", "\ufffd", "encoding", "utf-8"), `"note": "~U+FFFD now stands"`, files{"f": "\ufffd"}},
		{"stand-ins in a copy", nil, call("content", "\ufffd"), `"note": "~U+FFFD"`, files{"f": "\ufffd"}},
		{"round trip", legacy, stated("content", asUTF8+"é"), `"diff": "~+é"`, files{"f": cp1252 + "\xe9"}},
		{"lacking", legacy, stated("content", "a\n語"), `"code": "invalid", "error": "~U+8A9E '語', which line 2"`, nil},
		{"conversion", legacy, call("content", asUTF8), `"note": "~was not UTF-8"`, files{"f": asUTF8}},
		{"mark lost", files{"f": utf16LE("a")}, call("content", "b"), `"note": "~was utf-16le"`, files{"f": "b"}},
		{"mark kept", files{"f": utf16LE("a")}, call("content", "b", "encoding", "utf-16le"), ``, files{"f": utf16LE("b")}},
		{"append mixes", legacy, call("content", "é", "mode", "append"), mixes, nil},
		{"append mixes on purpose", legacy, call("content", "é", "mode", "append", "encoding", "utf-8"), `"note": "~mixes"`, files{"f": cp1252 + "é"}},
		{"append to a damaged log", files{"f": "é\xffé"}, call("content", "é", "mode", "append"), `"note": "~mixes"`, files{"f": "é\xfféé"}},
		{"append ASCII", legacy, call("content", "a", "mode", "append"), `"note": null`, files{"f": cp1252 + "a"}},
		{"append stated", legacy, stated("content", "é\n", "mode", "append"), `"note": null`, files{"f": cp1252 + "\xe9\r\n"}},
	})
	edit := func(from, to string) files { return files{"f": strings.Replace(cp1252, from, to, 1)} }
	run(t, "update_file", []step{
		{"edit stated", legacy, stated("old_string", "Größe", "new_string", "Maße"), `"note": null`, edit("Gr\xf6", "Ma")},
		{"edit misses", legacy, call("old_string", "Größe", "new_string", "x"), `"code": "no_match", "hint": "~not UTF-8"`, nil},
		{"edit mixes", legacy, call("old_string", "n=1", "new_string", "é"), mixes, nil},
		{"wrongly stated", files{"f": "é a"}, stated("old_string", "a", "new_string", "à"), mixes, nil},
		{"not valid", files{"f": "a\x81"}, call("old_string", "a", "new_string", "b", "encoding", "shift_jis"), `"code": "binary"`, nil},
		{"half a character", files{"f": shiftJIS}, call("old_string", `\`, "new_string", "/", "dry_run", true), `"note": "~half"`, nil},
	})
	run(t, "apply_patch", []step{
		{"patch stated", legacy, stated("patch", "@@\n title=Größe €\n-n=1\n+é\n"), `"note": null`, edit("n=1", "\xe9")},
		{"patch mixes", legacy, call("patch", "@@\n-n=1\n+é\n"), mixes, nil},
		{"git's patch mixes", legacy, call("patch", gitHeader+"@@ -2 +2 @@\n-n=1\r\n+é\r\n"), `"note": "~mixes"`, edit("n=1", "é")},
		{"patch misses", legacy, call("patch", "@@\n-title=Größe €\n+x\n"), `"code": "no_match", "hint": "~not UTF-8"`, nil},
	})
	both := files{"f": cp1252, "g": asUTF8}
	run(t, "grep", []step{
		{"grep unstated", both, object{"pattern": "größe"}, `"total_matches": 1, "note": "~[\"f\"]"`, nil},
		{"grep for words", both, object{"pattern": `=\w{5} `}, `"total_matches": 1, "note": "~[\"f\"]"`, nil},
		{"grep for ASCII", both, object{"pattern": "task|n=[^a]"}, `"total_matches": 2, "note": null`, nil},
		{"grep stated", both, object{"pattern": "größe", "encoding": "cp1252"}, `"total_matches": 2, "note": null`, nil},
	})
	run(t, "list_dir", []step{
		{"a name", files{"caf\xe9": ""}, `{}`, `"lossy": true`, nil},
		{"a name that only looks so", files{"\ufffd": "", `\ufffd`: ""}, `{}`, `"lossy": null`, nil},
	})
}
