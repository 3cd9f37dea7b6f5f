package screen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/review"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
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

	// These are set on a line's first row.
	place   place
	changed bool
	comment int // the id of the comment that begins here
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
	note := func(text string, styles ...string) {
		m.addLine("", []checklist.Piece{{Text: display.Escape(text)}}, styles...)
	}
	comments := m.commentsOn(e)
	addComments := func(hunks []review.Hunk) {
		for _, c := range comments {
			if !m.isShownIn(hunks, c) {
				m.addComment(c, true)
			}
		}
	}
	switch e.Kind {
	case checklist.Git:
		addComments(nil)
		for _, line := range e.Git {
			note(line)
		}
		return
	case checklist.Folder:
		note(fmt.Sprintf("Ignored by git in %s/: %s", e.Name, display.Summary(e.Changes)), bold)
		addComments(nil)
		for i, change := range e.Changes {
			if i == maxFolded {
				note(fmt.Sprintf("... and %d more", len(e.Changes)-i), faint)
				break
			}
			note(fmt.Sprintf("%s %s", letter(change), change.Raw()), faint)
		}
		return
	}

	change := e.Changes[0]
	if e.Kind == checklist.Reverted {
		note(e.Name+", no longer a change", bold)
	} else if change.Kind == ctl.Renamed {
		note(fmt.Sprintf("%s, renamed from %s", e.Name, change.RawFrom()), bold)
	} else {
		note(e.Name+", "+change.Kind, bold)
	}
	if change.Type == "symlink" {
		note("A symbolic link. Its lines are where it leads.", yellow)
	}
	for _, warning := range []struct {
		applies     bool
		text, color string
	}{
		{e.stale, "CHANGED since the review began. R reloads.", red},
		{change.Conflict, "CONFLICT: " + change.ConflictWhy + ". O or W settles it.", red},
		{change.Blocked != "", "BLOCKED: " + change.Blocked, red},
		{change.Sensitive, "SENSITIVE: it can run code on your machine, or widen access.", yellow},
	} {
		if warning.applies {
			note(warning.text, bold, warning.color)
		}
	}
	p := m.patchOf(e)
	switch {
	case p != nil:
		for _, text := range p.Notes {
			note(text, yellow)
		}
		if len(p.Notes)+len(p.Hunks) == 0 {
			note("No lines differ.", faint)
		}
		addComments(p.Hunks)
		m.addHunks(p.Hunks, comments)
	case e.err != nil:
		note(e.err.Error(), red)
	default:
		note("Loading...", faint)
	}
}

// placesOf returns the place of each line of a hunk. A line that is only in an earlier round has none.
func (m *model) placesOf(h review.Hunk) []place {
	places, old, now := make([]place, len(h.Lines)), h.Old, h.New
	for i, line := range h.Lines {
		switch line[0] {
		case '-':
			if m.changed == nil {
				places[i] = place{old, true}
			}
			old++
		case ' ':
			places[i] = place{line: now}
			old, now = old+1, now+1
		case '+':
			places[i] = place{line: now}
			now++
		}
	}
	return places
}

func endsAt(c ctl.Comment, p place) bool {
	return !c.Lost && c.Line > 0 && p == place{c.EndLine, c.Old}
}

func (m *model) isShownIn(hunks []review.Hunk, c ctl.Comment) bool {
	return slices.ContainsFunc(hunks, func(h review.Hunk) bool {
		return slices.ContainsFunc(m.placesOf(h), func(p place) bool { return endsAt(c, p) })
	})
}

func (m *model) addHunks(hunks []review.Hunk, comments []ctl.Comment) {
	colors := map[byte]string{'+': green, '-': red, '\\': faint}
	for _, h := range hunks {
		m.laid.starts = append(m.laid.starts, len(m.laid.rows))
		m.addLine("", []checklist.Piece{{Text: display.Escape(h.Header)}}, cyan)
		lines, places := make([]string, len(h.Lines)), m.placesOf(h)
		for i, line := range h.Lines {
			lines[i] = strings.ReplaceAll(display.EscapeText(line), "\t", "    ")
		}
		for i, pieces := range checklist.MarkHunk(lines) {
			first := len(m.laid.rows)
			m.addLine(lines[i][:1], pieces, colors[lines[i][0]])
			m.laid.rows[first].place, m.laid.rows[first].changed = places[i], lines[i][0] != ' '
			for _, c := range comments {
				if endsAt(c, places[i]) {
					m.addComment(c, false)
				}
			}
		}
	}
}

// addLine wraps a line. It never cuts one: what is past the edge would land unseen.
func (m *model) addLine(sign string, pieces []checklist.Piece, styles ...string) {
	laid := &m.laid
	next := row{styled: m.paint(sign, styles...), hunk: len(laid.starts) - 1}
	for _, p := range pieces {
		next.text += p.Text
	}
	used := len(sign)
	for _, p := range pieces {
		style := styles
		if p.Changed {
			style = append([]string{reverse}, styles...)
		}
		start := 0
		for i, r := range p.Text {
			width := 1
			if r > '~' {
				width = ansi.StringWidth(string(r))
			}
			if used+width > laid.width && used > len(sign) {
				next.styled += m.paint(p.Text[start:i], style...)
				laid.rows = append(laid.rows, next)
				next = row{styled: strings.Repeat(" ", len(sign)), hunk: next.hunk}
				start, used = i, len(sign)
			}
			used += width
		}
		next.styled += m.paint(p.Text[start:], style...)
	}
	laid.rows = append(laid.rows, next)
}

func letter(change ctl.Change) string { return strings.ToUpper(change.Kind[:1]) }
