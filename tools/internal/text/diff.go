package text

import (
	"bytes"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// Enough to check an edit by, without echoing a whole file to its author.
const (
	maxDiffLines = 60
	maxDiffWidth = 240
)

// Truncated ends text that was cut.
const Truncated = "... (truncated)"

// ShortDiff returns the start of a unified diff between two versions of a file.
func ShortDiff(oldName, newName string, before, after []byte) string {
	if bytes.Equal(before, after) {
		return ""
	}
	if IsBinary(before) || IsBinary(after) {
		return "Binary files " + oldName + " and " + newName + " differ\n"
	}
	_, oldText := Decode(before)
	_, newText := Decode(after)
	_, whole, _ := strings.Cut(string(diff.Diff(oldName, []byte(oldText), newName, []byte(newText))), "\n")
	var short strings.Builder
	n := 0
	for line := range strings.Lines(whole) {
		if n++; n > maxDiffLines {
			return short.String() + Truncated + "\n"
		}
		short.WriteString(Clip(strings.TrimSuffix(line, "\n"), maxDiffWidth) + "\n")
	}
	return short.String()
}
