package text

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// Enough to check an edit by, without echoing a whole file to its author.
const (
	maxDiffLines = 60
	maxDiffWidth = 240
)

const (
	maxCompared  = 20_000 // lines
	contextLines = 3
	hunkHeader   = "@@ -%d,%d +%d,%d @@"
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
	oldText, newText := Decode(before), Decode(after)
	// Comparing starts just before the first difference, and stops when there is more than enough to show.
	same := 0
	for same < min(len(oldText), len(newText)) && oldText[same] == newText[same] {
		same++
	}
	start := same
	for range contextLines + 1 {
		start = max(strings.LastIndexByte(oldText[:start], '\n'), 0)
	}
	start += min(start, 1)
	skipped := strings.Count(oldText[:start], "\n")
	oldText, newText = oldText[start:], newText[start:]
	oldPart, newPart := oldText[:skipLines(oldText, maxCompared)], newText[:skipLines(newText, maxCompared)]
	_, whole, _ := strings.Cut(string(diff.Diff(oldName, []byte(oldPart), newName, []byte(newPart))), "\n")
	cut := false
	if oldText[len(oldPart):] != newText[len(newPart):] {
		// The parts end at different places, which shows as a last hunk that is no change.
		if last := strings.LastIndex(whole, "\n@@"); last > strings.Index(whole, "\n@@") {
			whole = whole[:last+1]
		}
		cut = true
	}
	var short strings.Builder
	for n, line := range strings.Split(strings.TrimSuffix(whole, "\n"), "\n") {
		if n == maxDiffLines {
			cut = true
			break
		}
		var oldAt, oldCount, newAt, newCount int
		if _, err := fmt.Sscanf(line, hunkHeader, &oldAt, &oldCount, &newAt, &newCount); err == nil {
			line = fmt.Sprintf(hunkHeader, oldAt+skipped, oldCount, newAt+skipped, newCount)
		}
		short.WriteString(Clip(line, maxDiffWidth) + "\n")
	}
	if cut {
		short.WriteString(Truncated + "\n")
	}
	return short.String()
}
