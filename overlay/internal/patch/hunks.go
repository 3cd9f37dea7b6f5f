package patch

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/rogpeppe/go-internal/diff"
)

// hunks returns a unified diff without its header.
func hunks(old, now []byte) []byte {
	text := diff.Diff("", old, "", now)
	if at := bytes.Index(text, []byte("\n@@ ")); at >= 0 {
		return text[at+1:]
	}
	return nil
}

// Apply returns the old text with those hunks applied that pick takes, and
// the number of hunks. They are the ones that Write gives, counted from zero.
func Apply(old, now []byte, pick func(hunk int) bool) (text []byte, count int) {
	before, after := slices.Collect(bytes.Lines(old)), slices.Collect(bytes.Lines(now))
	text, done := []byte{}, 0
	for line := range bytes.Lines(hunks(old, now)) {
		var oldStart, oldLines, newStart, newLines int
		if line[0] != '@' {
			continue
		}
		_, _ = fmt.Sscanf(string(line), "@@ -%d,%d +%d,%d", &oldStart, &oldLines, &newStart, &newLines)
		// An empty range is named by the line before it.
		oldStart, newStart = oldStart-min(oldLines, 1), newStart-min(newLines, 1)
		if pick(count) {
			text = append(text, bytes.Join(before[done:oldStart], nil)...)
			text = append(text, bytes.Join(after[newStart:newStart+newLines], nil)...)
			done = oldStart + oldLines
		}
		count++
	}
	return append(text, bytes.Join(before[done:], nil)...), count
}
