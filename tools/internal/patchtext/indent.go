package patchtext

import (
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/text"
)

// maxDepths bounds the indentations of a hunk that are compared, each with each.
const maxDepths = 64

// indents maps the patch's indentation to the file's.
type indents map[string]string

// indentsOf compares lines of a patch with those that they matched. Where they disagree the first wins.
func indentsOf(lines []Line, matched []text.Line) (actual indents, consistent bool) {
	actual, consistent = indents{}, true
	for i, line := range lines {
		if isBlank(line.Text) {
			continue
		}
		given, found := indentOf(strings.TrimPrefix(line.Text, text.BOM)), indentOf(strings.TrimPrefix(matched[i].Text, text.BOM))
		if earlier, ok := actual[given]; !ok {
			actual[given] = found
		} else if earlier != found {
			consistent = false
		}
	}
	return actual, consistent
}

// apply replaces the longest start of each line that it knows.
func (actual indents) apply(lines []string) {
	for i, line := range lines {
		for n := len(indentOf(line)); n >= 0 && !isBlank(line); n-- {
			if indent, ok := actual[line[:n]]; ok {
				lines[i] = indent + line[n:]
				break
			}
		}
	}
}

// firstIndent returns the indentation of the first line that is not blank.
func firstIndent(lines []string) string {
	if first := slices.IndexFunc(lines, func(line string) bool { return !isBlank(line) }); first >= 0 {
		return indentOf(lines[first])
	}
	return ""
}

// reindent mends added lines that share a mistake of indentation with the lines that they replace.
func reindent(added []string, removed []Line, was []text.Line) {
	model := slices.IndexFunc(removed, func(l Line) bool { return !isBlank(l.Text) })
	if model >= 0 && firstIndent(added) == indentOf(removed[model].Text) {
		actual, _ := indentsOf(removed, was)
		actual.apply(added)
	}
}

// indentsAround returns the mistake of indentation that a whole hunk makes, for lines that replace none.
// Context that is one space short has only lost its mark, and context that
// nests otherwise than the file has slipped. Neither says anything of added lines.
func (s *splicer) indentsAround(p placement) indents {
	actual, consistent := indentsOf(p.hunk.old(), s.lines[p.at:])
	if len(actual) > maxDepths {
		return nil
	}
	for given, found := range actual {
		consistent = consistent && found != " "+given
		for deeper, itsFound := range actual {
			consistent = consistent && (len(deeper) <= len(given) || len(itsFound) > len(found))
		}
	}
	if !consistent {
		return nil
	}
	return actual
}
