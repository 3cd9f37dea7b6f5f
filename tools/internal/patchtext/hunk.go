package patchtext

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
	if fields := strings.Fields(strings.ReplaceAll(rest, ", ", ",")); len(fields) >= 2 && fields[0][0] == '-' && fields[1][0] == '+' {
		start, oldCount, ok := lineRange(fields[0][1:])
		_, newCount, _ := lineRange(fields[1][1:])
		if h.Numbered, h.Start = ok, start; oldCount > 0 {
			h.Start = max(start-1, 0)
		}
		return counts{oldCount, newCount}
	}
	if isLooseRange(line) {
		h.loose = true
	} else if rest = strings.TrimSpace(strings.TrimSuffix(rest, "@@")); strings.Trim(rest, ".…@ ") != "" {
		h.Anchors = append(h.Anchors, indentOf(strings.TrimPrefix(line[len("@@"):], " "))+rest)
	}
	return counts{}
}

// isLooseRange recognises a header such as "@@ -3,4 @@" or "@@ lines 3-6 @@". It names no line of the file.
func isLooseRange(header string) bool {
	inner, _, closed := strings.Cut(strings.ToLower(header[len("@@"):]), "@@")
	inner = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(inner), "lines"), "line")
	return closed && strings.ContainsAny(inner, "0123456789") && strings.Trim(inner, "0123456789+-, ") == ""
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
// space, unless no change follows it: then it starts the tail.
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
		if strings.HasPrefix(line.Text, `\ `) {
			h.markUnended()
		} else {
			h.Lines = append(h.Lines, marked(line))
		}
	}
	tail := lines[end:]
	if n := slices.IndexFunc(tail, func(line text.Line) bool { return isWrapping(line.Text) }); n >= 0 {
		tail = tail[:n]
	}
	for len(tail) > 0 && isBlank(tail[len(tail)-1].Text) {
		tail = tail[:len(tail)-1]
	}
	for _, line := range tail {
		h.tail = append(h.tail, marked(line))
	}
}

func marked(line text.Line) Line {
	l := Line{Op: ' ', Text: line.Text, CR: line.End == "\r\n"}
	if hasOp(l.Text) && l.Text[0] != '\\' {
		l.Op, l.Text = l.Text[0], l.Text[1:]
	}
	return l
}

// withTail returns the hunk with its tail as context. A tail that is really
// new text without its + then fails to match, where dropping it would lose it unseen.
func (h Hunk) withTail() Hunk {
	h.Lines, h.tail = slices.Concat(h.Lines, h.tail), nil
	return h
}

// countsTail reports whether a header that announces so many new lines includes the tail in them.
func (h Hunk) countsTail(announced int) bool {
	for _, l := range h.Lines {
		if l.Op != '-' {
			announced--
		}
	}
	return len(h.tail) > 0 && h.tail[0].Text != "" && announced == len(h.tail)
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

// onlyRemovedArePadded reports whether the added lines have an even indentation
// as they stand, and the removed ones an odd one: a slip on one side, and no habit.
func (h Hunk) onlyRemovedArePadded() bool {
	return h.has('-') && h.has('+') && !slices.ContainsFunc(h.Lines, func(l Line) bool {
		odd := (len(l.Text)-len(strings.TrimLeft(l.Text, " ")))%2 == 1
		return l.Op != ' ' && !isBlank(l.Text) && odd != (l.Op == '-')
	})
}
