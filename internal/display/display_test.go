package display

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"plain größe 日本 \ufffd":   "plain größe 日本 \ufffd",
		"a\nb\tc\r":               `a\nb\tc\r`,
		"\x1b]0;title\a\x7f":      `\x1b]0;title\x07\x7f`,
		"caf\xe9\x9b":             `caf\xe9\x9b`,
		"\u009b \u202e \u2028 ok": `\u009b \u202e \u2028 ok`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
	if got := EscapeText("a\tb\r\n"); got != "a\tb\\r\n" {
		t.Errorf("EscapeText gave %q", got)
	}
}

func TestARenameIsShortened(t *testing.T) {
	for want, ends := range map[string][2]string{
		"a => b":           {"a", "b"},
		"d/{a => b}":       {"d/a", "d/b"},
		"d/{a => b/c}/e/f": {"d/a/e/f", "d/b/c/e/f"},
		"d/f => f":         {"d/f", "f"},
	} {
		if got := moved(ends[0], ends[1]); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFullDiskGetsAHint(t *testing.T) {
	if hint := AsError(&os.PathError{Op: "write", Path: "journal", Err: syscall.ENOSPC}).Hint; !strings.Contains(hint, "make room") {
		t.Errorf("the hint is %q", hint)
	}
}
