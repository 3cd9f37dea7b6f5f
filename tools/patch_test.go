package tools_test

import (
	"strings"
	"testing"
)

// hunks is a step that patches the file f. An outcome that starts with a quote is the result of a refusal.
func hunks(header string, threshold float64) func(name, before, body, outcome string) step {
	return func(name, before, body, outcome string) step {
		s := step{name, files{"f": before}, object{"patch": header + body, "fuzzy_threshold": threshold}, ``, files{"f": outcome}}
		if strings.HasPrefix(outcome, `"`) {
			s.result, s.changes = outcome, nil
		}
		return s
	}
}

const (
	unifiedHeader = "--- a/f\n+++ b/f\n"
	v4aHeader     = "*** Update File: f\n"
	noMatch       = `"code": "no_match"`
	ambiguous     = `"code": "ambiguous"`
	invalid       = `"code": "invalid"`
	noNewline     = "\\ No newline at end of file\n"
)

func TestUnifiedHunks(t *testing.T) {
	h := hunks(unifiedHeader, 0)
	run(t, "apply_patch", []step{
		h("counts too small", "a\nb\nc\n", "@@ -1 +1 @@\n-a\n+A\n b\n-c\n+C\n", "A\nb\nC\n"),
		h("counts too large", "a\nb\n", "@@ -1,9 +1,9 @@\n-a\n+A\n", "A\nb\n"),
		h("wrong line", "a\nb\n", "@@ -70 +70 @@\n-b\n+B\n", "a\nB\n"),
		h("no numbers", "a\nb\n", "@@ ... @@\n-b\n+B\n", "a\nB\n"),
		h("half a range", "a\nb\n", "@@ -2,1 @@\n-b\n+B\n", "a\nB\n"),
		h("a range in words", "a\nb\n", "@@ Lines 1-2 @@\n-b\n+B\n", "a\nB\n"),
		h("half a range, and equals", "x\n1\nx\n", "@@ -3,1 @@\n-x\n+y\n", ambiguous),
		h("half a range, and no context", "a\nb\n", "@@ -1,0 @@\n+n\n", ambiguous),
		h("half a range in an empty file", "", "@@ +1 @@\n+n\n", "n\n"),
		h("spaces in a range", "x\n1\nx\n", "@@ -3, 1 +3, 1 @@\n-x\n+y\n", "x\n1\ny\n"),
		h("overlap", "a\nb\n", "@@\n-a\n+A\n@@\n a\n-b\n+B\n", noMatch+`, "error": "~an earlier hunk"`),
		h("applied before", "A\nb\n", "@@\n-a\n+A\n b\n", noMatch+`, "hint": "~applied before"`),
		h("the nearest of equals", "x\n1\nx\n2\n3\nx\n", "@@ -5 +5 @@\n-x\n+y\n", "x\n1\nx\n2\n3\ny\n"),
		h("equally near", "x\n1\nx\n", "@@ -2 +2 @@\n-x\n+y\n", ambiguous),
		h("out of order", "a\nb\n", "@@ -2 +2 @@\n-b\n+B\n@@ -1 +1 @@\n-a\n+A\n", "A\nB\n"),
		h("shared context", "a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c\n+C\n", "A\nb\nC\n"),
		h("one line removed twice", "a\n", "@@\n-a\n+A\n@@\n-a\n+B\n", noMatch),
		h("insert at the top", "a\n", "@@ -0,0 +1 @@\n+top\n", "top\na\n"),
		h("insert past the end", "a\n", "@@ -5,0 +6 @@\n+x\n", noMatch),
		h("context lost its space", "a\n\nb\nc\n", "@@\n a\n\nb\n-c\n+C\n", "a\n\nb\nC\n"),
		h("prose after", "a\n", "@@\n-a\n+A\n\nThat should do it.\n", "A\n"),
		h("last context lost its space", "x\n1\nx\n2\n", "@@\n-x\n+y\n2\n", "x\n1\ny\n2\n"),
		h("a counted line lost its +", "a\n", "@@ -1 +1,3 @@\n a\n+b\nc\n", noMatch),
		h("a heredoc's end is not counted", "a\n", "@@ -1 +1,3 @@\n a\n+b\nEOF\n", "a\nb\n"),
		h("like headers, before a hunk", "-- x\nm\nn\n", "@@ -1 +1 @@\n--- x\n+++ y\n@@ -3 +3 @@\n-n\n+N\n", "++ y\nm\nN\n"),
		h("context with CR, new lines without", "a\r\nb\r\n", "@@\n a\r\n-b\r\n+B\n+c\n", "a\r\nB\r\nc\r\n"),
		h("a new line with CR and no context", "a\nb\n", "@@ -1,0 +2 @@\n+n\r\n", "a\nn\nb\n"),
		h("a mail's signature", "a\n", "@@ -1 +1 @@\n-a\n+A\n-- \n2.39.2\n", "A\n"),
		h("lines like headers", "-- a\nb\n", "@@ -1,2 +1,2 @@\n--- a\n+++ a\n b\n", "++ a\nb\n"),
		h("adds the newline", "a", "@@ -1 +1 @@\n-a\n"+noNewline+"+a\n", "a\n"),
		h("drops the newline", "a\n", "@@ -1 +1 @@\n-a\n+a\n"+noNewline, "a"),
		h("keeps its lack", "a\r\nb", "@@\n b\n+c\n", "a\r\nb\r\nc"),
		h("CRLF", "a\r\nb\nc\r\n", "@@\n-a\n+A\n b\n+n\n c\n", "A\r\nb\nn\nc\r\n"),
		h("endings on purpose", "a\r\nb\r\n", "@@\n-a\r\n+a\n b\r\n", "a\nb\r\n"),
		h("BOM", "\ufeffa\n", "@@\n+top\n-a\n", "\ufefftop\n"),
		h("BOM on both sides", "\ufeffa\n", "@@\n-\ufeffa\n+\ufeffb\n", "\ufeffb\n"),
		h("BOM in the patch only", "a\n", "@@\n-\ufeffa\n+\ufeffb\n", "b\n"),
		h("UTF-16", utf16LE("é\r\nb\r\n"), "@@\n é\n-b\n+ü\n", utf16LE("é\r\nü\r\n")),
		h("Latin-1", "\xe9t\xe9\nn\xb0 1\n", "@@\n \ufffdt\ufffd\n-n\ufffd 1\n+n\ufffd 2\n", "\xe9t\xe9\nn\xb0 2\n"),
		h("white space counts", "a \n", "@@\n-a\n+b\n", `"code": "no_match", "hint": "~1: a "`),
		h("binary", "a\n\x00", "@@\n-a\n+b\n", `"code": "binary"`),
		h("no hunk", "a\n", "-a\n+b\n", invalid),
		h("no change", "a\n", "@@\n a\n", invalid),
	})
}

func TestV4AHunks(t *testing.T) {
	h := hunks(v4aHeader, 0.5)
	run(t, "apply_patch", []step{
		h("in order", "x\nm\nx\n", "@@\n-m\n+M\n@@\n-x\n+y\n*** End Patch", "x\nM\ny\n"),
		h("context as a signpost", "x\nm\nx\n", "@@\n m\n@@\n-x\n+y\n", "x\nm\ny\n"),
		h("stacked anchors", "a\n f\n  x\nb\n g\n  x\n f\n  x\n", "@@ b\n@@  f\n-  x\n+  y\n", "a\n f\n  x\nb\n g\n  x\n f\n  y\n"),
		h("one anchor twice", "a\n1\n2\n", "@@ a\n-1\n+I\n@@ a\n-2\n+II\n", "a\nI\nII\n"),
		h("part of a line as anchor", "def f2():\n x\ndef f(a):\n x\n", "@@ def f\n- x\n+ y\n", "def f2():\n x\ndef f(a):\n y\n"),
		h("an anchor's indentation counts", "a:\n  b:\nb:\n", "@@ b:\n+  n: 1\n", "a:\n  b:\nb:\n  n: 1\n"),
		h("so does an indented one's", "b:\na:\n  b:\n", "@@   b:\n+    n: 1\n", "b:\na:\n  b:\n    n: 1\n"),
		h("an inner anchor may lack it", "a:\n  b:\nb:\n", "@@ a:\n@@ b:\n+    n: 1\n", "a:\n  b:\n    n: 1\nb:\n"),
		h("last context lost its space", "x\n1\nx\n2\n", "-x\n+y\n2\n*** End Patch\n", "x\n1\ny\n2\n"),
		h("the last line lost its +", "a\n", " a\n+b\nc\n*** End Patch\n", noMatch),
		h("an ellipsis between hunks", "a\nb\n", "-a\n+A\n...\n@@\n-b\n+B\n", "A\nB\n"),
		h("the last newline as context", "a\nb\n", " a\n-b\n+B\n \n", "a\nB\n"),
		h("but not before the end", "a\nb\n", "-a\n+A\n \n", noMatch),
		h("a slip is no padding", "if a:\n    b()\n", "-     b()\n+    c()\n", "if a:\n    c()\n"),
		h("missing anchor", "a\n", "@@ none\n-a\n+b\n", noMatch),
		h("adds after its anchor", "a\nb\n", "@@ a\n+n\n", "a\nn\nb\n"),
		h("appends", "a\r\nb", "@@\n+n\n", "a\r\nb\r\nn"),
		h("End of File", "x\nx\n", "-x\n+y\n*** End of File\n*** End Patch\n", "x\ny\n"),
		h("not the end", "x\nz\n", "-x\n+y\n*** End of File\n", noMatch+`, "hint": "~End of File"`),
		h("before its anchor", "x\nz\n", "@@ z\n-x\n+y\n", noMatch+`, "error": "~before its anchor at line 2"`),
		h("a line in words, and no context", "a\nb\n", "@@ line 1 @@\n+n\n", ambiguous),
		h("a number as anchor", "1\nx\n2\nx\n", "@@ 2\n-x\n+y\n", "1\nx\n2\ny\n"),
		h("the last line, unended", "a\nb", "-b\n+c\n+d\n", "a\nc\nd"),
		h("the only line, unended", "1.2", "-1.2\n+1.3\n", "1.3"),
		h("a whole new text", "old", "-old\n+a\n+b\n", "a\nb\n"),
		h("padded", "if a:\n    b()\n", " if a:\n-     b()\n+     c()\n+ d()\n", "if a:\n    c()\nd()\n"),
		h("a real space is no padding", " * a\n", "- * a\n+ * b\n", " * b\n"),
		h("a patch as context", "*** Delete File: g\na\nb\n", " *** Delete File: g\n a\n-b\n+B\n", "*** Delete File: g\na\nB\n"),
		h("empty", "a\n", "*** End Patch\n", invalid),
		h("unknown directive", "a\n", "-a\n+b\n*** Rename File: g\n", invalid),
	})
}

func TestTolerance(t *testing.T) {
	some, loose := hunks(v4aHeader, 0.5), hunks(v4aHeader, 0.8)
	const config = "[server]\nhost = example\nport = 80\ndebug = false\n"
	run(t, "apply_patch", []step{
		some("context bytes stay", "\t“a” – b \nx\n", "   \"a\" - b\n-x\n+y\n", "\t“a” – b \ny\n"),
		some("indentation is mended", "\tif a {\n\t\tb\n", "-    if a {\n-        b\n+    if c {\n+        d\n", "\tif c {\n\t\td\n"),
		some("lost indentation", "def f():\n    a\n", "-a\n+if b:\n+    a\n", "def f():\n    if b:\n        a\n"),
		some("an insertion's indentation is mended", "if a:\n\tb\n", " if a:\n     b\n+    c\n+d\n", "if a:\n\tb\n\tc\nd\n"),
		some("so is its depth", "  if a:\n    b\n", " if a:\n   b\n+  c\n", "  if a:\n    b\n    c\n"),
		some("but not at the margin", "    b\n", " b\n+def g():\n", "    b\ndef g():\n"),
		some("nor by context that lost its space", "   * b\n", "   * b\n+  c\n", "   * b\n  c\n"),
		some("nor by context that disagrees", "\ta\n\t\tb\n", "   a\n   b\n+  c\n", "\ta\n\t\tb\n  c\n"),
		some("nor by context that is partly right", "  a\n  if b:\n", "     a\n   if b:\n+    c\n", "  a\n  if b:\n    c\n"),
		some("nor by context of another shape", "\ta\n\tif b:\n", "     a\n   if b:\n+    c\n", "\ta\n\tif b:\n    c\n"),
		some("exact outranks near", "a \na\n", "-a\n+b\n", "a \nb\n"),
		some("near must be unique", "a \na\t\n", "-a\n+b\n", ambiguous),
		some("inner white space", "a  b\n", "-a b\n+c\n", noMatch),
		some("context must be there", config, " host = examples\n-port = 80\n+port = 81\n", noMatch),
		loose("similar context", config, " host = examples\n+x\n", strings.Replace(config, "port", "x\nport", 1)),
		loose("dropped context", config, " invented\n-port = 80\n+port = 81\n also\n", strings.Replace(config, "80", "81", 1)),
		loose("dropping leaves two", "a\nx\nb\nx\n", " invented\n-x\n+y\n", ambiguous),
		loose("each side points elsewhere", "aa\nx\n1\nx\nzz\n", " aa\n-x\n+y\n zz\n", ambiguous),
		loose("nothing left to place it", config, " invented\n+x\n", noMatch),
		loose("inner context stays exact", config, "-[server]\n host = examples\n-port = 80\n", noMatch),
		hunks(v4aHeader, 1)("a removed line is never similar", config, " host = example\n-port = 8\n+port = 81\n debug = false\n", noMatch),
	})
}

func TestARepetitiveFileCannotHoldUpOtherWriters(t *testing.T) {
	b := inMemory(t, files{"f": strings.Repeat("x\n", 100_000)})
	body := strings.Repeat(" x\n", 3000) + "+y\n"
	b.want("apply_patch", object{"patch": unifiedHeader + "@@\n" + body}, `"code": "too_large", "hint": "~line numbers"`)
	b.want("apply_patch", object{"patch": unifiedHeader + "@@ -7,3000 +7,3001 @@\n" + body}, `"files": [{"matches": [{"line": 7}]}]`)
}

func TestPatchFiles(t *testing.T) {
	ab := files{"a": "1\n", "b": "2\n"}
	p := func(name string, start files, patch, result string, changes files) step {
		return step{name, start, object{"patch": patch}, result, changes}
	}
	const edit = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+I\n"
	const deleteEmpty = "diff --git a/e b/e\ndeleted file mode 100644\nindex e69de29..0000000\n"
	edited := files{"a": "I\n"}
	rename := func(from, to string) string {
		return "diff --git a/" + from + " b/" + to + "\nrename from " + from + "\nrename to " + to + "\n"
	}
	run(t, "apply_patch", []step{
		p("result", ab, edit, `"diff": "~+I", "files": [{"file": "a", "action": "updated", "hunks": 1, "matches": [{"line": 1, "match": "exact"}]}]`, edited),
		p("fenced", ab, "Here:\n```diff\n"+edit+"```\n- it changes 1\n", ``, edited),
		p("heredoc", ab, "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: a\n-1\n+I\n*** End Patch\nEOF\n", ``, edited),
		p("indented", ab, "\n   "+strings.ReplaceAll(edit, "\n", "\n   "), ``, edited),
		p("saved on Windows", ab, "\ufeff"+strings.ReplaceAll(edit, "\n", "\r\n"), ``, edited),
		p("closed on its last line", ab, "```\n*** Begin Patch\n*** Update File: a\n-1\n+I\n*** End Patch```", ``, edited),
		p("decorated names", ab, "*** Add File: n ***\n+n\n*** Add File: `m`\n+m\n*** Delete File: \"a\"\n", ``, files{"a": gone, "n": "n\n", "m": "m\n"}),
		{"a prefix before an absolute path", ab, `{"patch": "--- a$WS/a\n+++ b$WS/a\n@@\n-1\n+I\n--- /dev/null\n+++ b$WS/n\n@@\n+n\n"}`, ``, files{"a": "I\n", "n": "n\n"}},
		p("diff -u", ab, "--- a.orig\t2020-01-01 10:00:00\n+++ a\t2020-01-02 10:00:00\n@@ -1 +1 @@\n-1\n+I\n", ``, edited),
		p("diff -ruN", ab, "--- old/n\t1970-01-01 00:00:00.000000000 +0000\n+++ new/n\t2020-01-02\n@@ -0,0 +1 @@\n+n\n", ``, files{"n": "n\n"}),
		p("a folder named a", files{"a/x": "1\n", "x": "1\n"}, "--- a/x\n+++ a/x\n@@\n-1\n+2\n", ``, files{"a/x": "2\n"}),
		p("counts that swallow a header", ab, "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-1\n+I\n--- a/b\n+++ b/b\n@@\n-2\n+II\n", ``, files{"a": "I\n", "b": "II\n"}),
		p("delete an empty file", files{"e": ""}, deleteEmpty, ``, files{"e": gone}),
		p("delete a file that is empty no more", files{"e": "code\n"}, deleteEmpty, noMatch, nil),
		p("create", nil, "--- /dev/null\n+++ b/d/n\n@@ -0,0 +1 @@\n+n\n", `"files": [{"action": "created"}]`, files{"d/n": "n\n"}),
		p("create, with an empty line", nil, "--- /dev/null\n+++ b/n\n@@ -0,0 +1,3 @@\n+a\n\n+b\n", ``, files{"n": "a\n\nb\n"}),
		p("create, and a line lacks its +", nil, "--- /dev/null\n+++ b/n\n@@ -0,0 +1,2 @@\n+a\nb\n", invalid, nil),
		p("create, with bare text", nil, "--- /dev/null\n+++ b/n\ntext\n", invalid, nil),
		p("a prefix in diff --git only", files{"d/a": "1\n", "a": "1\n"}, "diff --git a/d/a b/d/a\n--- d/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n"+
			"diff --git a/d/n b/d/n\n--- /dev/null\n+++ d/n\n@@ -0,0 +1 @@\n+n\n", ``, files{"d/a": gone, "d/n": "n\n"}),
		p("b/dev/null", ab, "--- a/a\n+++ b/dev/null\n@@ -1 +0,0 @@\n-1\n", ``, files{"a": gone}),
		p("times after spaces", ab, "--- a   2020-01-01 10:00:00 +0100\n+++ a 2020-01-02 10:00:00\n@@ -1 +1 @@\n-1\n+I\n", ``, edited),
		p("a diff inside Begin Patch", ab, "*** Begin Patch\n"+edit+"*** End Patch\n", ``, edited),
		p("two formats", ab, edit+"*** Delete File: b\n", `"code": "invalid", "hint": "~one format"`, nil),
		p("a gap before Move to", ab, "*** Update File: a\n\n*** Move to: m\n", ``, files{"a": gone, "m": "1\n"}),
		{"no header at all", ab, object{"patch": "-1\n+I\n", "file_path": "a"}, ``, edited},
		p("create over a file", ab, "--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+n\n", `"code": "exists"`, nil),
		p("delete", ab, "--- a/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n", `"files": [{"action": "deleted"}]`, files{"a": gone}),
		p("delete what has grown", files{"a": "1\nmore\n"}, "--- a/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n", noMatch, nil),
		p("swap", ab, rename("a", "b")+rename("b", "a"), ``, files{"a": "2\n", "b": "1\n"}),
		p("a file becomes a folder", ab, rename("a", "a/x"), ``, files{"a": gone, "a/x": "1\n"}),
		p("rename over a file", ab, rename("a", "b"), `"code": "exists"`, nil),
		p("no binary data", ab, "diff --git a/a b/a\nindex 1..2 100644\nBinary files a/a and b/a differ\n", `"code": "invalid", "hint": "~--binary"`, nil),
		p("through a new link", files{"l": link + "a"}, "diff --git a/n b/n\nnew file mode 120000\n--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+../beside\n"+noNewline+
			"diff --git a/n/x b/n/x\nnew file mode 100644\n", `"code": "not_a_directory"`, nil),
		p("through a link", files{"a": "1\n", "l": link + "a"}, "*** Update File: l\n-1\n+I\n", ``, edited),
		p("outside", ab, edit+"--- /dev/null\n+++ b/../beside/n\n@@\n+n\n", `"code": "outside"`, nil),
		p("add and move overwrite", files{"a": "1\n", "b": "2\n", "c": ""}, "*** Add File: c\n+C\n*** Update File: a\n*** Move to: b\n", ``, files{"a": gone, "b": "1\n", "c": "C\n"}),
		p("one file twice", ab, "*** Add File: n\n+1\n*** Update File: n\n*** Move to: m\n-1\n+2\n*** Delete File: a\n*** Add File: a\n", ``, files{"m": "2\n", "a": ""}),
		p("move onto itself", ab, "*** Update File: a\n*** Move to: ./a\n-1\n+I\n", ``, edited),
		p("deleted before", ab, "*** Delete File: a\n*** Update File: a\n-1\n+2\n", `"code": "not_found"`, nil),
		p("delete a folder", files{"d/x": ""}, "*** Delete File: d\n", `"code": "is_a_directory"`, nil),
		p("add over a folder", files{"d/x": ""}, "*** Add File: d\n+x\n", `"code": "is_a_directory"`, nil),
		p("Create File is padded", nil, "*** Create File: n\n+ def f():\n+     pass\n", ``, files{"n": "def f():\n    pass\n"}),
		p("Add File is not", nil, "*** Add File: n\n+ a\n\n+ b\n\n*** End Patch", ``, files{"n": " a\n\n b\n"}),
		p("a new file without +", nil, "*** Add File: n\ntext\n*** End Patch", invalid, nil),
		p("a cut new file without +", nil, "*** Add File: n\ntext\n", invalid, nil),
		p("all or none", ab, "*** Add File: n\n+n\n*** Delete File: b\n*** Update File: a\n-none\n+x\n", `"code": "no_match", "error": "~\"a\": hunk 1 of 1"`, nil),
		p("cut short", ab, "*** Begin Patch\n*** Update File: a\n-1\n", `"code": "invalid", "error": "~End Patch"`, nil),
		p("lines end in CR", ab, strings.ReplaceAll(edit, "\n", "\r"), invalid+`, "error": "~all one line"`, nil),
		p("escaped twice", ab, strings.ReplaceAll(edit, "\n", `\n`), invalid+`, "error": "~all one line"`, nil),
		p("prose", ab, "change 1 to I", invalid, nil),
		p("no file", ab, "@@\n-1\n+I\n", `"code": "invalid", "hint": "~file_path"`, nil),
		{"file_path", ab, object{"patch": "@@\n-1\n+I\n", "file_path": "a"}, ``, edited},
		{"dry run", ab, object{"patch": edit, "dry_run": true}, `"diff": "~+I"`, nil},
		{"as expected", ab, object{"patch": edit, "expected_sha256": sum("1\n")}, `"files": [{"sha256": "` + sum("I\n") + `"}]`, edited},
		{"stale", ab, object{"patch": edit, "expected_sha256": sum("")}, `"code": "stale"`, nil},
	})
}

func TestAPathThatMayBeRelativeStaysSo(t *testing.T) {
	b := inMemory(t, files{"srv/x": ""})
	for workspace, name := range map[string]string{"/app": "app/n", "/srv/app": "srv/app/n"} {
		b.options.Paths = []string{workspace}
		b.want("apply_patch", object{"patch": "*** Add File: " + name + "\n+n\n"}, `"files": [{"file": "`+name+`"}]`)
	}
}
