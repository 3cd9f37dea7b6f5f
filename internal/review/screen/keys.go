package screen

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
)

const help = `Moving
  j k, arrows      next or previous file; in the diff, scroll
  space b          a page down or up
  g G              first, last
  tab, enter       between the files and the diff
  n p              next or previous hunk
  /                filter the files by path; in the diff, find the next match
  s                only what changed since your last round, or all again

Deciding: on the file, or in the diff on the marked hunk
  a                accept: it lands in the workspace
  r                reject: it stays in the overlay
  d                discard: it is dropped, after a checkpoint
  u                undecided again: it stays in the overlay
  A                accept the undecided in the list, but no sensitive or ignored

Talking back: the agent gets comments and rejections as feedback
  m                comment on the file, or in the diff on a line
  M x              reply to the comment, or close it
  e                touch the file up in $EDITOR
  O W              settle its conflict for the overlay, or for the workspace

Finishing
  c                see a summary, then commit; there, B names a branch instead
  R                reload, if the agent has gone on working
  q                quit, and land nothing. Decisions and comments are kept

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
	case m.prompt != noPrompt:
		return m.typeKey(key, msg.Text)
	case m.screen == onQuit && (key == "y" || key == "q"):
		return tea.Quit
	case m.screen > onDiff:
		return m.pressOnText(key)
	default:
		return m.pressOnChanges(key)
	}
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
		m.options.Prefer = "overlay"
		return m.summarize()
	case summary && key == "w":
		m.options.Prefer = "workspace"
		return m.summarize()
	case summary && key == "B":
		m.prompt = forBranch
	case summary && key == "R":
		m.beginSummary()
	default:
		m.screen = m.behind
	}
	return nil
}

// ready reports whether the plan on the summary can be carried out.
func (m *model) ready() bool {
	return m.plan != nil && m.plan.Ready()
}

// beginSummary reloads, which leads to a new plan.
func (m *model) beginSummary() {
	m.plans++
	m.plan, m.options.Prefer, m.wantsReload = nil, "", true
}

func (m *model) pressOnChanges(key string) tea.Cmd {
	switch key {
	case "q":
		if !m.list.Forgetful || !m.tookPart {
			return tea.Quit
		}
		m.open(onQuit)
	case "?":
		m.open(onHelp)
	case "c":
		m.open(onSummary)
		m.beginSummary()
	case "R":
		m.wantsReload = true
	case "/":
		m.prompt = map[screen]prompt{onFiles: forFilter, onDiff: forSearch}[m.screen]
	case "s":
		return m.toggleSince()
	case "m":
		m.beginComment()
	case "M":
		m.beginReply()
	case "x":
		return m.closeComment()
	case "e":
		return m.edit()
	case "O":
		return m.settle("overlay")
	case "W":
		return m.settle("workspace")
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
		m.decide(map[string]checklist.Verdict{"a": checklist.Accepted, "r": checklist.Rejected, "d": checklist.Discarded}[key])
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

func (m *model) decide(v checklist.Verdict) {
	e := m.current()
	if e == nil {
		return
	}
	m.notice = e.Objection(v)
	if e.stale && (v == checklist.Accepted || v == checklist.Discarded) {
		m.notice = "This has changed since the review began. R reloads."
	}
	if m.notice != "" {
		return
	}
	switch {
	case m.screen == onDiff && e.Kind == checklist.File && m.patchOf(e) == nil && e.err == nil:
		m.notice = "The diff is still loading."
	case m.screen == onDiff && m.byHunk(e):
		e.Hunks[m.hunk] = v
		m.decided(e)
		m.goToHunk(1)
	default:
		e.Decide(v)
		m.decided(e)
		m.choose(m.cursor + 1)
	}
}

// decided has an entry's verdict saved.
func (m *model) decided(e *entry) {
	e.unsaved, m.unsaved, m.tookPart = true, append(m.unsaved, e), true
}

func (m *model) acceptAll() {
	held := 0
	for _, e := range m.shown {
		switch {
		case e.Verdict() != checklist.Undecided || e.Kind == checklist.Reverted:
		case e.Class() > display.Conflicts || e.stale:
			held++
		default:
			e.Decide(checklist.Accepted)
			m.decided(e)
		}
	}
	if held > 0 {
		m.notice = "Left " + display.Count(held, "row") + " undecided: sensitive and ignored ones are accepted one by one."
	}
}

func (m *model) applyFilter() {
	filter := strings.ToLower(m.filter)
	m.shown = slices.DeleteFunc(m.inScope(), func(e *entry) bool { return !strings.Contains(strings.ToLower(e.Name), filter) })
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
