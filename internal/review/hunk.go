package review

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Hunk is one hunk of a unified diff.
type Hunk struct {
	Header string
	// Old and New are the numbers of its first line on each side. An empty side has the number of the next line.
	Old, New int
	// Lines each begin with their sign.
	Lines []string
}

// ParseHunks returns the hunks of a patch, and its other lines.
func ParseHunks(patch string) (hunks []Hunk, headers []string) {
	inHeader := true
	for line := range strings.Lines(patch) {
		switch line = strings.TrimSuffix(line, "\n"); {
		case line == "":
		case strings.HasPrefix(line, "@@ "):
			hunks, inHeader = append(hunks, newHunk(line)), false
		case inHeader || strings.HasPrefix(line, "diff "):
			headers, inHeader = append(headers, line), true
		default:
			last := &hunks[len(hunks)-1]
			last.Lines = append(last.Lines, line)
		}
	}
	return hunks, headers
}

func newHunk(header string) Hunk {
	h := Hunk{Header: header}
	var oldCount, newCount int
	_, _ = fmt.Sscanf(header, "@@ -%d,%d +%d,%d", &h.Old, &oldCount, &h.New, &newCount) // agentfs wrote it
	if oldCount == 0 {
		h.Old++
	}
	if newCount == 0 {
		h.New++
	}
	return h
}

// Span returns the first and the last line of the new side that the hunk changes. For a removal, both are the line
// that follows it.
func (h Hunk) Span() (first, last int) {
	at := h.New
	for _, line := range h.Lines {
		if first == 0 && line[0] != ' ' {
			first = at
		}
		if line[0] == '+' {
			last = at
		}
		if line[0] == '+' || line[0] == ' ' {
			at++
		}
	}
	return first, max(first, last)
}

// ID names a hunk for as long as the new side stays the same, even if other hunks land.
func (h Hunk) ID() string {
	hash := sha256.New()
	for _, line := range h.Lines {
		if line[0] != ' ' {
			fmt.Fprintln(hash, line)
		}
	}
	first, _ := h.Span()
	return fmt.Sprintf("%d-%.8x", first, hash.Sum(nil))
}
