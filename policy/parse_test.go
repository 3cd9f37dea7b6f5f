package policy_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/policy"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"\ufeff" + sample,
		strings.ReplaceAll(sample, "\n", "\r\n"),
		strings.ReplaceAll(sample, `"`, "'"),
		strings.ReplaceAll(strings.TrimSpace(sample), "\n", " \t# why\n"),
	} {
		p := build(t, text)
		wantHidden(t, p, map[string]bool{"a.pem": true, "main.go": false})
		if got := p.Why("LICENSE", false, write).String(); got != `rule "LICENSE" (0.toml:6)` {
			t.Errorf("%q: %s", text, got)
		}
	}
}

func TestPathsAsPeopleTypeThem(t *testing.T) {
	wantHidden(t, build(t, `blacklist = ["./top", "./a/./b//", "dir/.", "padded  ", "#draft#", '\{a,b}', "{{name}}"]`), map[string]bool{
		"top": true, "x/top": false, "a/b/c": true, "a/b": false, "x/dir/f": true, "padded": true, "#draft#": true, "{a,b}": true, "{{name}}": true,
	})
	for _, everything := range []string{".", "./", "/", "**"} {
		wantHidden(t, build(t, `blacklist = ["`+everything+`"]`), map[string]bool{"a": true, "a/b": true, "/": false, ".git/HEAD": false})
	}
}

func TestFaultsNameCauseAndLine(t *testing.T) {
	for text, want := range map[string]string{
		`blaklist = ["a"]`:                `f:1: unknown key "blaklist"; the keys allowed here are: blacklist, rule`,
		`Blacklist = ["a"]`:               `f:1: unknown key "Blacklist"`,
		`reveal = [".env"]`:               `f:1: unknown key "reveal"`,
		"\n[sandbox]\nnet = 'host'":       `f:2: unknown key "sandbox"`,
		`blacklist = "a"`:                 `f:1: "blacklist" takes a list of strings`,
		"blacklist = [\n1]":               `f:2: "blacklist" takes a list of strings`,
		"blacklist = [['a']]":             `f:1: "blacklist" takes a list of strings`,
		"[[blacklist]]":                   `f:1: "blacklist" takes a list of strings`,
		"blacklist = []\nblacklist = []":  "f:2: not valid TOML",
		"\nblacklist = [":                 "f:2: not valid TOML",
		"blacklist = [“a”]":               "straight quotes",
		"blacklist = []\r[[rule]]\r":      "CR alone",
		"```toml\nblacklist = []\n```":    "Markdown fence",
		`blacklist = ["conf\prod"]`:       "separate folders with /",
		`blacklist = ["conf\test"]`:       "separate folders with /",
		`blacklist = ['conf\prod']`:       "separate folders with /",
		"blacklist = ['caf\xe9']":         "UTF-8",
		"\xff\xfeb\x00l\x00":              "UTF-16",
		"blacklist = ['a',\n'']":          `f:2: pattern "" cannot work`,
		`blacklist = ["*.{pem,key}"]`:     "braces are not expanded",
		`blacklist = ["../a"]`:            `it holds ".."`,
		`blacklist = ["~/a"]`:             `it starts with "~/"`,
		`blacklist = [" a"]`:              "starts with a space",
		`blacklist = ["a[bc"]`:            "never closed",
		"[rule]\npaths = ['a']":           `f:1: "rule" takes a list of tables; write it like this: [[rule]]`,
		"[[rule]]\nallow = []":            "f:1: this rule has no paths",
		"[[rule]]\npaths = ['a']":         "f:1: this rule does not say what it allows",
		"[[rule]]\ndeny = ['write']":      `f:2: unknown key "rule.deny"; the keys allowed here are: paths, allow, ask`,
		"[[rule]]\nallow = ['rw']":        `f:2: unknown right "rw"`,
		"[[rule]]\nblacklist = ['a']":     "move blacklist above the first [table]",
		strings.Repeat("# long\n", 40000): "larger than 256 KiB",
		"[[rule]]\npaths = ['a']\nallow = ['read']\nask = ['read']": "f:4: read is in both allow and ask",
		"blacklist = " + strings.Repeat("[", 200000):                "f:1: ",
	} {
		_, err := policy.Parse("f", []byte(text))
		if fault, ok := errors.AsType[*policy.Error](err); !ok || !strings.Contains(fault.Error()+"; "+fault.Hint(), want) {
			t.Errorf("%.60q: got %#v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample, "docs/a")
	f.Add(`rule = [{paths = ['**/[!a-c]?/.git/*'], ask = ["read"]}]`, "x/dd/.git/HEAD")
	f.Fuzz(func(t *testing.T, text, path string) {
		s, err := policy.Parse("f", []byte(text))
		if err != nil {
			return
		}
		p := policy.New(s)
		allow, ask := p.Rights(path, false)
		if allow&ask != 0 || allow&write == 0 && p.Why(path, false, write).Line == 0 || p.Hidden(path, false) && p.Why(path, false, 0).Line == 0 {
			t.Fatalf("allow %v, ask %v, or a denial without a line", allow, ask)
		}
	})
}
