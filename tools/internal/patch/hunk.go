package patch

import (
	"slices"
	"strconv"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/text"
)

// counts are the numbers of old and new lines that a hunk's header announces.
type counts struct{ old, new int }

// header reads a line that starts with @@ into h: line numbers, an anchor, or nothing.
func (h *Hunk) header(line string) (announced counts) {
	rest := strings.TrimSpace(strings.TrimPrefix(line, "@@"))
	if fields := strings.Fields(rest); len(fields) >= 2 && fields[0][0] == '-' && fields[1][0] == '+' {
		start, oldCount, ok := lineRange(fields[0][1:])
		_, newCount, _ := lineRange(fields[1][1:])
		if h.Numbered, h.Start = ok, start; oldCount > 0 {
			h.Start = max(start-1, 0)
		}
		return counts{oldCount, newCount}
	}
	if rest = strings.TrimSpace(strings.TrimSuffix(rest, "@@")); strings.Trim(rest, ".…@ ") != "" {
		h.Anchors = append(h.Anchors, rest)
	}
	return counts{}
}

func lineRange(s string) (start, count int, ok bool) {
	first, second, both := strings.Cut(s, ",")
	n, err := strconv.ParseUint(first, 10, 30)
	if count = 1; both {
		m, _ := strconv.ParseUint(second, 10, 30) // a count is only a hint
		count = int(m)
	}
	return int(n), count, err == nil
}

func hasOp(line string) bool { return line != "" && strings.IndexByte(" +-\\", line[0]) >= 0 }

// body fills h from its lines. A line with no mark is context that has lost its
// space, unless no change follows it: then it is whatever came after the patch.
func (h *Hunk) body(lines []text.Line) {
	end := len(lines)
	for i, line := range slices.Backward(lines) {
		if hasOp(line.Text) && line.Text[0] != ' ' {
			break
		} else if line.Text != "" && !hasOp(line.Text) {
			end = i
		}
	}
	for end > 0 && lines[end-1].Text == "" {
		end--
	}
	for _, line := range lines[:end] {
		l := Line{Op: ' ', Text: line.Text, CR: line.End == "\r\n"}
		if strings.HasPrefix(l.Text, `\ `) {
			h.markUnended()
			continue
		}
		if hasOp(l.Text) && l.Text[0] != '\\' {
			l.Op, l.Text = l.Text[0], l.Text[1:]
		}
		h.Lines = append(h.Lines, l)
	}
}

// markUnended notes "\ No newline at end of file" for the last line read.
func (h *Hunk) markUnended() {
	if len(h.Lines) == 0 {
		return
	}
	last := &h.Lines[len(h.Lines)-1]
	if last.CR { // with no LF after it, it is content
		last.Text, last.CR = last.Text+"\r", false
	}
	h.oldUnended, h.newUnended = h.oldUnended || last.Op != '+', h.newUnended || last.Op != '-'
}

func (h Hunk) has(op byte) bool {
	return slices.ContainsFunc(h.Lines, func(l Line) bool { return l.Op == op })
}

func (h Hunk) changes() bool { return h.has('+') || h.has('-') }

// MakesFile reports whether the hunk is that of a new file: @@ -0,0, and only added lines.
func (h Hunk) MakesFile() bool { return h.Numbered && h.Start == 0 && len(h.old()) == 0 }

// old returns the lines that the hunk expects in the file.
func (h Hunk) old() []Line {
	return slices.DeleteFunc(slices.Clone(h.Lines), func(l Line) bool { return l.Op == '+' })
}

// margins returns how many lines of context come before the first change and after the last.
func (h Hunk) margins() (lead, trail int) {
	for lead < len(h.Lines) && h.Lines[lead].Op == ' ' {
		lead++
	}
	for trail < len(h.Lines)-lead && h.Lines[len(h.Lines)-1-trail].Op == ' ' {
		trail++
	}
	return lead, trail
}

// unpadded returns the hunk without the first space of each line that has one
// of the given marks. It reports false unless each of them that is not empty has one.
func (h Hunk) unpadded(ops string) (Hunk, bool) {
	h.Lines = slices.Clone(h.Lines)
	for i, l := range h.Lines {
		if strings.IndexByte(ops, l.Op) >= 0 && l.Text != "" {
			if l.Text[0] != ' ' {
				return h, false
			}
			h.Lines[i].Text = l.Text[1:]
		}
	}
	return h, true
}

// looksPadded reports whether a space seems to have been put after each + and -:
// all have one, and some line has only one, which no style of indentation gives.
func (h Hunk) looksPadded() bool {
	bare, ok := h.unpadded("+-")
	return ok && slices.ContainsFunc(bare.Lines, func(l Line) bool { return l.Op != ' ' && l.Text != "" && l.Text[0] != ' ' })
}
