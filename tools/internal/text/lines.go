package text

import (
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// Replacement is what stands for a byte that is not UTF-8.
const Replacement = "\ufffd"

// Line is one line and its ending: LF, CRLF, or nothing at the end of a file.
type Line struct{ Text, End string }

// Split cuts s into lines. Only LF ends one.
func Split(s string) []Line {
	lines := make([]Line, 0, strings.Count(s, "\n")+1)
	for line := range strings.Lines(s) {
		n := len(line)
		if strings.HasSuffix(line, "\r\n") {
			n -= 2
		} else if strings.HasSuffix(line, "\n") {
			n--
		}
		lines = append(lines, Line{line[:n], line[n:]})
	}
	return lines
}

// Join is the reverse of Split.
func Join(lines []Line) string {
	var s strings.Builder
	for _, line := range lines {
		s.WriteString(line.Text)
		s.WriteString(line.End)
	}
	return s.String()
}

// Show returns s as a caller sees it: with one U+FFFD for each byte that is not UTF-8.
func Show(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return string([]rune(s))
}

// Head returns the first n characters of s.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for i := range s {
		if n--; n < 0 {
			return s[:i]
		}
	}
	return s
}

// Clip returns s, or its first n characters and an ellipsis.
func Clip(s string, n int) string {
	if head := Head(s, n); len(head) < len(s) {
		return head + "…"
	}
	return s
}

// Revive puts back the bytes that a caller saw as U+FFFD in the text it
// replaces, and copied into the replacement.
func Revive(replacement, replaced string) (string, error) {
	if utf8.ValidString(replaced) || !strings.Contains(replacement, Replacement) {
		return replacement, nil
	}
	var originals []string
	for i, r := range replaced {
		if r == utf8.RuneError {
			_, size := utf8.DecodeRuneInString(replaced[i:])
			originals = append(originals, replaced[i:i+size])
		}
	}
	parts := strings.Split(replacement, Replacement)
	if len(parts)-1 != len(originals) {
		return "", toolerr.Invalid.New("the new text holds U+FFFD, and it is unclear which of the file's non-UTF-8 bytes that stands for").
			Hintf("edit the text around those characters, and leave them out of the change")
	}
	for i, original := range originals {
		parts[i] += original
	}
	return strings.Join(parts, ""), nil
}
