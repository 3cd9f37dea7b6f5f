package web

import (
	"bytes"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/review"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
	"github.com/agentfs-go/agentfs/internal/review/web/syntax"
)

// maxColoured is the length of the longest line that is split into spans. Longer ones are minified code.
const maxColoured = 1000

// A line is spans: by turns a class of the style sheet and a text, with newlines between them. One string costs the
// server and the browser much less than a list, and only the lines in sight are ever split.
type line string

func plainLine(text string) line { return line("\n" + display.EscapeText(text)) }

// A text is one side of a file, with the class of each byte.
type text struct {
	content string
	classes []syntax.Class
	starts  []int // of each line, and then the end
	hideCR  bool
}

func newText(name string, content []byte) *text {
	t := &text{content: string(content), classes: syntax.Classes(name, content), starts: []int{0}}
	for one := range bytes.Lines(content) {
		t.starts = append(t.starts, t.starts[len(t.starts)-1]+len(one))
	}
	return t
}

func endsAllWithCR(content []byte) bool {
	return bytes.Count(content, []byte("\n")) == bytes.Count(content, []byte("\r\n"))
}

// line returns a line by its number. The pieces, if any, say which of its words have changed.
func (t *text) line(number int, pieces []checklist.Piece) line {
	start := t.starts[number-1]
	content := strings.TrimSuffix(t.content[start:t.starts[number]], "\n")
	if t.hideCR {
		content = strings.TrimSuffix(content, "\r")
	}
	if len(content) > maxColoured {
		return plainLine(content)
	}
	if pieces == nil {
		pieces = []checklist.Piece{{Text: content}}
	}
	var spans strings.Builder
	spans.Grow(2 * len(content))
	at, classes := 0, t.classes[start:]
	for _, piece := range pieces {
		for end := min(at+len(piece.Text), len(content)); at < end; {
			from := at
			for at < end && classes[at] == classes[from] {
				at++
			}
			if from > 0 {
				spans.WriteByte('\n')
			}
			spans.WriteString(classes[from].String())
			if piece.Changed {
				spans.WriteString(" w")
			}
			spans.WriteByte('\n')
			spans.WriteString(display.EscapeText(content[from:at]))
		}
	}
	return line(spans.String())
}

// has reports whether there is a line with a number.
func (t *text) has(number int) bool { return number >= 1 && number < len(t.starts) }

func linesOf(name string, content []byte) []line {
	t := newText(name, content)
	t.hideCR = endsAllWithCR(content)
	lines := []line{}
	for number := 1; t.has(number); number++ {
		lines = append(lines, t.line(number, nil))
	}
	return lines
}

func hunkOf(h review.Hunk, before, after *text) hunk {
	shown := hunk{Header: display.Escape(h.Header), Old: h.Old, New: h.New, Lines: make([]line, 0, len(h.Lines))}
	signs, old, now := make([]byte, len(h.Lines)), h.Old, h.New
	for i, pieces := range checklist.MarkHunk(h.Lines) {
		signs[i] = h.Lines[i][0]
		side, number := after, now
		switch signs[i] {
		case '-':
			side, number = before, old
			old++
		case '+':
			now++
		case ' ':
			old, now = old+1, now+1
		default:
			signs[i], number = '\\', 0
		}
		if side.has(number) {
			shown.Lines = append(shown.Lines, side.line(number, pieces))
		} else {
			shown.Lines = append(shown.Lines, plainLine(h.Lines[i][1:]))
		}
	}
	shown.Signs = string(signs)
	return shown
}

// changedLines returns the numbers of the lines of a text that its base lacks.
func changedLines(base, text []byte) []int {
	changed := []int{}
	hunks, _ := review.ParseHunks(string(diff.Diff("", base, "", text)))
	for _, h := range hunks {
		number := h.New
		for _, one := range h.Lines {
			if one[0] == '+' {
				changed = append(changed, number)
			}
			if one[0] == '+' || one[0] == ' ' {
				number++
			}
		}
	}
	return changed
}
