package review

import (
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/agentfs-go/agentfs/internal/display"
)

const help = `Moving
  j k, arrows      next or previous file; in the diff, scroll
  space b          a page down or up
  g G              first, last
  tab, enter       between the files and the diff
  n p              next or previous hunk
  /                filter the files by path; in the diff, find the next match

Deciding: on the file, or in the diff on the marked hunk
  a                accept: it lands in the workspace
  r                reject: it stays in the overlay
  d                discard: it is dropped, after a checkpoint
  u                undecided again: it stays in the overlay
  A                accept the undecided in the list, but no sensitive or ignored

Finishing
  c                see a summary, then commit
  R                reload, if the agent has gone on working
  q                quit, and change nothing

The agent's git commits land only along with every ordinary file, all or none of the sensitive ones, and no ignored one.`

// step turns a key into a move of so many rows.
func (m *model) step(key string) int {
	const far = 1 << 30
	page := max(m.bodyHeight()-2, 1)
	switch key {
	case "j", "down":
		return 1
	case "k", "up":
		return -1
	case "space", "pgdown", "ctrl+d", "ctrl+f":
		return page
	case "b", "pgup", "ctrl+u", "ctrl+b":
		return -page
	case "G", "end":
		return far
	case "g", "home":
		return -far
	}
	return 0
}

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	key := msg.String()
	switch {
	case key == "ctrl+c":
		return tea.Quit
	case key == "ctrl+z":
		return tea.Suspend
	case m.typing:
		m.typeKey(key, msg.Text)
	case m.screen == onQuit && (key == "y" || key == "q"):
		return tea.Quit
	case m.screen > onDiff:
		return m.pressOnText(key)
	default:
		return m.pressOnChanges(key)
	}
	return nil
}

func (m *model) open(s screen) { m.behind, m.screen, m.textTop = m.screen, s, 0 }

func (m *model) pressOnText(key string) tea.Cmd {
	summary := m.screen == onSummary
	switch {
	case m.step(key) != 0 && m.screen != onQuit:
		m.textTop += m.step(key) // View keeps it in range
	case summary && (key == "y" || key == "enter"):
		if m.accepted = m.ready(); m.accepted {
			return tea.Quit
		}
	case summary && m.plan == nil && key != "esc":
	case summary && key == "o":
		return m.summarize("overlay")
	case summary && key == "w":
		return m.summarize("workspace")
	case summary && key == "R":
		m.plan = nil
		return m.reload()
	default:
		m.screen = m.behind
	}
	return nil
}

// ready reports whether the plan on the summary can be carried out.
func (m *model) ready() bool {
	return m.plan != nil && !m.checking && m.plan.err == nil && (m.plan.Commit != nil || len(m.plan.dropping) > 0)
}

func (m *model) pressOnChanges(key string) tea.Cmd {
	switch key {
	case "q":
		if !slices.ContainsFunc(m.entries, func(e *entry) bool { return e.verdict() != undecided }) {
			return tea.Quit
		}
		m.open(onQuit)
	case "?":
		m.open(onHelp)
	case "c":
		m.open(onSummary)
		m.plan = nil
		return m.reload()
	case "R":
		return m.reload()
	case "/":
		m.typing = true
	case "tab", "enter":
		m.screen = onFiles + onDiff - m.screen
	case "l", "right":
		m.screen = onDiff
	case "h", "left":
		m.screen = onFiles
	case "esc":
		if m.screen == onFiles {
			m.filter = ""
			m.applyFilter()
		}
		m.screen = onFiles
	case "n", "]":
		m.goToHunk(1)
	case "p", "[":
		m.goToHunk(-1)
	case "a", "r", "d", "u":
		m.decide(map[string]verdict{"a": accepted, "r": rejected, "d": discarded}[key])
	case "A":
		m.acceptAll()
	default:
		m.move(m.step(key))
	}
	return nil
}

func (m *model) move(rows int) {
	if rows == 0 {
		return
	}
	if m.screen == onFiles {
		m.choose(m.cursor + rows)
		return
	}
	laid := m.layout()
	m.scroll = max(0, min(m.scroll+rows, len(laid.rows)-m.bodyHeight()))
	// The marked hunk is always one that can be seen.
	if len(laid.rows) > 0 {
		bottom := min(m.scroll+m.bodyHeight(), len(laid.rows)) - 1
		m.hunk = max(0, laid.rows[m.scroll].hunk, min(m.hunk, laid.rows[bottom].hunk))
	}
}

func (m *model) choose(i int) {
	m.cursor, m.scroll, m.hunk, m.found = max(0, min(i, len(m.shown)-1)), 0, 0, 0
}

// goToHunk moves by one hunk, and past a file's last or first to the next file.
func (m *model) goToHunk(by int) {
	laid := m.layout()
	if m.screen == onFiles {
		m.screen, by = onDiff, 0
	}
	to := m.hunk + by
	if to < 0 || to >= len(laid.starts) {
		if next := m.cursor + by; next >= 0 && next < len(m.shown) {
			m.choose(next)
		}
		return
	}
	if m.hunk, m.scroll = to, 0; to > 0 {
		m.scroll = max(0, min(laid.starts[to], len(laid.rows)-m.bodyHeight()))
	}
}

func (m *model) decide(v verdict) {
	e := m.current()
	if e == nil {
		return
	}
	if m.notice = e.objection(v); m.notice != "" {
		return
	}
	switch {
	case m.screen == onDiff && e.kind == fileEntry && e.patch == nil && e.err == nil:
		m.notice = "The diff is still loading."
	case m.screen == onDiff && len(e.hunks) > 0:
		e.hunks[m.hunk] = v
		m.goToHunk(1)
	default:
		e.decide(v)
		m.choose(m.cursor + 1)
	}
}

func (m *model) acceptAll() {
	held := 0
	for _, e := range m.shown {
		switch {
		case e.verdict() != undecided:
		case e.class() > display.Conflicts || e.stale:
			held++
		default:
			e.decide(accepted)
		}
	}
	if held > 0 {
		m.notice = "Left " + display.Count(held, "row") + " undecided: sensitive and ignored ones are accepted one by one."
	}
}

func (m *model) typeKey(key, text string) {
	field := &m.filter
	if m.screen == onDiff {
		field = &m.search
	}
	switch key {
	case "enter":
		m.typing = false
	case "esc":
		m.typing, *field = false, ""
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(*field)
		*field = (*field)[:len(*field)-size]
	case "ctrl+u":
		*field = ""
	default:
		*field += text
	}
	if m.screen == onFiles {
		m.applyFilter()
	} else if key == "enter" {
		m.find()
	}
}

func (m *model) applyFilter() {
	filter := strings.ToLower(m.filter)
	m.shown = slices.DeleteFunc(slices.Clone(m.entries), func(e *entry) bool { return !strings.Contains(strings.ToLower(e.name), filter) })
	m.choose(0)
}

// find scrolls to the next line that holds the search, and goes round at the end.
func (m *model) find() {
	rows, search := m.layout().rows, strings.ToLower(m.search)
	for i := range rows {
		at := (max(m.found, m.scroll) + 1 + i) % len(rows)
		if search != "" && strings.Contains(strings.ToLower(rows[at].text), search) {
			m.found, m.hunk = at, max(rows[at].hunk, 0)
			m.scroll = max(0, min(at, len(rows)-m.bodyHeight()))
			return
		}
	}
	m.notice = "Not found in this file: " + m.search
}
