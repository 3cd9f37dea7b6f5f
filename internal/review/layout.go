package review

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
)

// Select Graphic Rendition parameters. Colours are the terminal's own, so that they suit its theme.
const (
	bold    = "1"
	faint   = "2"
	reverse = "7"
	red     = "31"
	green   = "32"
	yellow  = "33"
	cyan    = "36"
)

// maxFolded is how many names of an ignored folder are listed.
const maxFolded = 500

// paint styles text. Without colours, bold, faint and reverse remain.
func (m *model) paint(text string, styles ...string) string {
	var kept []string
	for _, style := range styles {
		if style != "" && (m.color || len(style) == 1) {
			kept = append(kept, style)
		}
	}
	if kept == nil || text == "" {
		return text
	}
	return "\x1b[" + strings.Join(kept, ";") + "m" + text + "\x1b[m"
}

// layout is an entry's diff, broken into rows of one width.
type layout struct {
	entry  *entry
	width  int
	rows   []row
	starts []int // each hunk's first row
}

type row struct {
	styled string
	text   string // the whole line, on its first row
	hunk   int    // -1 before the first
}

func (m *model) layout() *layout {
	e, width := m.current(), m.diffWidth()-gutterWidth
	if m.laid.entry != e || m.laid.width != width {
		m.laid = layout{entry: e, width: width}
		if e != nil {
			m.describe(e)
		}
	}
	return &m.laid
}

func (m *model) describe(e *entry) {
	note := func(text string, styles ...string) { m.addLine("", []piece{{text: display.Escape(text)}}, styles...) }
	switch e.kind {
	case gitEntry:
		for _, line := range e.git {
			note(line)
		}
		return
	case folderEntry:
		note(fmt.Sprintf("%s/ is ignored by git: %s", e.name, display.Summary(e.changes)), bold)
		for i, change := range e.changes {
			if i == maxFolded {
				note(fmt.Sprintf("... and %d more", len(e.changes)-i), faint)
				break
			}
			note(fmt.Sprintf("%s %s", letter(change), change.Raw()), faint)
		}
		return
	}

	change := e.changes[0]
	if change.Kind == ctl.Renamed {
		note(fmt.Sprintf("%s, renamed from %s", e.name, change.RawFrom()), bold)
	} else {
		note(e.name+", "+change.Kind, bold)
	}
	if change.Type == "symlink" {
		note("A symbolic link. Its lines are where it leads.", yellow)
	}
	for _, warning := range []struct {
		applies     bool
		text, color string
	}{
		{e.stale, "CHANGED since the review began. R reloads.", red},
		{change.Conflict, "CONFLICT: " + change.ConflictWhy, red},
		{change.Blocked != "", "BLOCKED: " + change.Blocked, red},
		{change.Sensitive, "SENSITIVE: it can run code on your machine, or widen access.", yellow},
	} {
		if warning.applies {
			note(warning.text, bold, warning.color)
		}
	}
	if e.err != nil {
		note(e.err.Error(), red)
	} else if e.patch == nil {
		note("Loading...", faint)
	} else {
		for _, text := range e.patch.notes {
			note(text, yellow)
		}
		if len(e.patch.notes)+len(e.patch.hunks) == 0 {
			note("No lines differ.", faint)
		}
		m.addHunks(e.patch.hunks)
	}
}

func (m *model) addHunks(hunks []hunk) {
	colors := map[byte]string{'+': green, '-': red, '\\': faint}
	for _, h := range hunks {
		m.laid.starts = append(m.laid.starts, len(m.laid.rows))
		m.addLine("", []piece{{text: display.Escape(h.header)}}, cyan)
		lines := make([]string, len(h.lines))
		for i, line := range h.lines {
			lines[i] = strings.ReplaceAll(display.EscapeText(line), "\t", "    ")
		}
		for i, pieces := range markHunk(lines) {
			m.addLine(lines[i][:1], pieces, colors[lines[i][0]])
		}
	}
}

// addLine wraps a line. It never cuts one: what is past the edge would land unseen.
func (m *model) addLine(sign string, pieces []piece, styles ...string) {
	laid := &m.laid
	next := row{styled: m.paint(sign, styles...), hunk: len(laid.starts) - 1}
	for _, p := range pieces {
		next.text += p.text
	}
	used := len(sign)
	for _, p := range pieces {
		style := styles
		if p.changed {
			style = append([]string{reverse}, styles...)
		}
		start := 0
		for i, r := range p.text {
			width := 1
			if r > '~' {
				width = ansi.StringWidth(string(r))
			}
			if used+width > laid.width && used > len(sign) {
				next.styled += m.paint(p.text[start:i], style...)
				laid.rows = append(laid.rows, next)
				next = row{styled: strings.Repeat(" ", len(sign)), hunk: next.hunk}
				start, used = i, len(sign)
			}
			used += width
		}
		next.styled += m.paint(p.text[start:], style...)
	}
	laid.rows = append(laid.rows, next)
}

func letter(change ctl.Change) string { return strings.ToUpper(change.Kind[:1]) }
