package near

import (
	"fmt"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/text"
)

const (
	maxComparisons = 400_000 // keeps a hint for a huge file under a second
	maxProbes      = 6       // lines of the wanted text that place it
	maxShown       = 12
)

// Lines describes the part of a file that most resembles want, as a hint.
func Lines(want []string, file []text.Line) string {
	if len(file) == 0 {
		return "the file is empty"
	} else if len(file) == 1 && len(want) > 1 && strings.Contains(file[0].Text, "\r") {
		return `the file's lines end in a lone CR, so it counts as one line: use update_file, with \r in its strings`
	}
	var probes []int
	for i, line := range want {
		if strings.TrimSpace(line) != "" && len(probes) < maxProbes {
			probes = append(probes, i)
		}
	}
	best, bestScore := 0, 0.0
	for start := range min(len(file), maxComparisons/max(len(probes), 1)) {
		score := 0.0
		for _, i := range probes {
			if start+i < len(file) {
				score += Similarity(strings.TrimSpace(want[i]), strings.TrimSpace(file[start+i].Text))
			}
		}
		if score > bestScore {
			best, bestScore = start, score
		}
	}
	if bestScore <= 0.3*float64(len(probes)) {
		return "nothing in the file is close: read it again"
	}
	return describe(want, file[best:min(len(file), best+len(want))], best+1)
}

// describe shows the closest lines, which start at line number first, and their first difference from want.
func describe(want []string, closest []text.Line, first int) string {
	differs := 0
	for differs < len(closest) && fits(closest[differs].Text, want, differs) {
		differs++
	}
	var hint strings.Builder
	hint.WriteString("the closest lines are:")
	from := max(0, min(differs-maxShown/2, len(closest)-maxShown))
	for i := from; i < min(len(closest), from+maxShown); i++ {
		fmt.Fprintf(&hint, "\n%d: %s", first+i, text.Clip(closest[i].Text, 200))
	}
	if differs < len(closest) {
		fmt.Fprintf(&hint, "\nline %d is %q, not %q", first+differs, text.Clip(closest[differs].Text, 200), text.Clip(want[differs], 200))
	}
	return hint.String()
}

// fits reports whether a line agrees with line i of want, which may start and end inside a line.
func fits(line string, want []string, i int) bool {
	switch last := len(want) - 1; {
	case last == 0:
		return strings.Contains(line, want[i])
	case i == 0:
		return strings.HasSuffix(line, want[i])
	case i == last:
		return strings.HasPrefix(line, want[i])
	}
	return line == want[i]
}
