package patchtext

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agentfs-go/agentfs/tools/internal/text"
)

const (
	// looseContext is the threshold from which outer context may differ or be dropped.
	looseContext = 0.8
	// similar is how alike an outer context line must be, by near.Similarity.
	similar = 0.7
)

// strictness is how two lines are compared.
type strictness int

const (
	exact         strictness = iota // but for a byte order mark
	trailingSpace                   // and white space at the end
	anySpace                        // and at the start, and Unicode punctuation
)

func (s strictness) key(line string) string {
	line = text.Show(strings.TrimPrefix(line, text.BOM))
	switch s {
	case trailingSpace:
		return strings.TrimRightFunc(line, unicode.IsSpace)
	case anySpace:
		return strings.TrimSpace(strings.Map(plainPunctuation, strings.ReplaceAll(line, "…", "...")))
	}
	return line
}

func plainPunctuation(r rune) rune {
	switch {
	case r <= unicode.MaxASCII:
	case r >= '‐' && r <= '―', r == '−':
		return '-'
	case r >= '‘' && r <= '‛':
		return '\''
	case r >= '“' && r <= '‟':
		return '"'
	case unicode.Is(unicode.Zs, r):
		return ' '
	}
	return r
}

// attempt is one way of reading a hunk.
type attempt struct {
	hunk       Hunk
	strictness strictness
	how        string
	whole      *Hunk // if set, hunk is this without its outer context, which must be similar
}

// attempts lists the readings of h that the threshold allows, strictest first.
func attempts(h Hunk, format Format, threshold float64) []attempt {
	all := []attempt{{h, exact, "exact", nil}}
	if threshold == 0 {
		return all
	}
	if format == V4A && !h.onlyRemovedArePadded() {
		for _, ops := range []string{"+-", "+- "} {
			if bare, ok := h.unpadded(ops); ok {
				all = append(all, attempt{bare, exact, "padded", nil})
			}
		}
	}
	all = append(all, attempt{h, trailingSpace, "whitespace", nil}, attempt{h, anySpace, "whitespace", nil})
	// Models take a file's last newline for an empty last line.
	if n := len(h.Lines) - 1; len(h.old()) > 1 && h.Lines[n].Op == ' ' && isBlank(h.Lines[n].Text) {
		short := h
		short.Lines, short.AtEnd = h.Lines[:n], true
		all = append(all, attempt{short, anySpace, "whitespace", nil})
	}
	if threshold < looseContext {
		return all
	}
	lead, trail := h.margins()
	without := func(before, after int) Hunk {
		cut := h
		before, after = min(before, lead), min(after, trail)
		cut.Lines, cut.Start, cut.AtEnd = h.Lines[before:len(h.Lines)-after], h.Start+before, h.AtEnd && after == 0
		return cut
	}
	all = append(all, attempt{without(lead, trail), anySpace, "similar_context", &h})
	drop := func(before, after int) {
		cut := without(before, after)
		if slices.ContainsFunc(cut.old(), func(l Line) bool { return !isBlank(l.Text) }) {
			all = append(all, attempt{cut, anySpace, "dropped_context", nil})
		}
	}
	for n := 1; n <= min(max(lead, trail), 8); n++ {
		drop(n, n-1)
		drop(n-1, n)
		drop(n, n)
	}
	drop(lead, 0)
	drop(0, trail)
	return all
}
