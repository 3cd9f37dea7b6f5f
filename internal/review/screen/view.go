package screen

import (
	"cmp"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
)

const (
	// narrow is the width below which the files and the diff take turns.
	narrow = 80
	// gutterWidth is for the marker of the chosen hunk, and each hunk's verdict.
	gutterWidth = 3
)

func (m *model) bodyHeight() int { return max(m.height-2, 1) }

func (m *model) listWidth() int {
	if m.width < narrow {
		return m.width
	}
	return min(max(m.width*2/5, 32), 50)
}

func (m *model) diffWidth() int {
	if m.width < narrow {
		return m.width
	}
	return m.width - m.listWidth() - 1
}

// fit pads or cuts styled text to a width.
func fit(text string, width int) string {
	text = ansi.Truncate(text, max(width, 0), "…")
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

func (m *model) View() tea.View {
	lines := []string{m.paint(fit(m.title(), m.width), reverse)}
	for _, line := range m.body() {
		lines = append(lines, fit(line, m.width))
	}
	view := tea.NewView(strings.Join(append(lines, fit(m.footer(), m.width)), "\n"))
	view.AltScreen = true
	return view
}

func (m *model) title() string {
	counts := map[checklist.Verdict]int{}
	for _, e := range m.entries {
		counts[e.Verdict()]++
	}
	title := " agentfs review: " + m.list.Status.Overlay
	if m.width < narrow {
		title = " " + m.list.Status.Overlay
	}
	if m.changed != nil {
		title += fmt.Sprint(", since round ", m.round.Number)
	}
	for _, look := range verdictLooks {
		if counts[look.verdict] > 0 {
			title += fmt.Sprintf("  %d %s", counts[look.verdict], look.word)
		}
	}
	if n := len(m.list.Comments); n > 0 {
		title += "  " + display.Count(n, "comment")
	}
	return title
}

var verdictLooks = []struct {
	verdict           checklist.Verdict
	word, mark, color string
}{
	{checklist.Undecided, "undecided", " ", ""},
	{checklist.Accepted, "accepted", "✓", green},
	{checklist.Rejected, "rejected", "·", ""},
	{checklist.Discarded, "to discard", "✗", red},
	{checklist.Mixed, "in part", "±", yellow},
}

func (m *model) footer() string {
	switch {
	case m.prompt != noPrompt:
		return m.promptLine()
	case m.notice != "":
		return " " + m.paint(display.Escape(m.notice), bold)
	case m.screen == onQuit:
		return m.paint(" Quit and forget your decisions? y/n", bold)
	case m.screen == onSummary && m.ready():
		return m.paint(" y go ahead  B to a branch  esc back", bold)
	case m.screen > onDiff:
		return m.paint(" esc back", faint)
	case m.width < narrow:
		return m.paint(" ? help  a r d m  tab  c commit  q quit", faint)
	case m.screen == onDiff:
		return m.paint(" hunk: a accept  r reject  d discard  m comment  n next  c commit  ? help", faint)
	case m.filter != "":
		return m.paint(" filter: "+display.Escape(m.filter)+"  esc shows all  A accepts these  ? help", faint)
	}
	return m.paint(" a accept  r reject  d discard  m comment  tab hunks  c commit  ? help", faint)
}

// body returns exactly bodyHeight lines.
func (m *model) body() []string {
	lines := make([]string, m.bodyHeight())
	focus := m.screen
	switch m.screen {
	case onHelp:
		return m.text(lines, helpLines(m.width))
	case onSummary:
		return m.text(lines, m.summary())
	case onQuit:
		focus = m.behind
	}
	m.listTop = max(min(m.listTop, m.cursor), m.cursor-len(lines)+1)
	for i := range lines {
		switch {
		case m.width >= narrow:
			lines[i] = m.listLine(m.listTop+i, focus) + m.paint("│", faint) + m.diffLine(m.scroll+i, focus)
		case focus == onFiles:
			lines[i] = m.listLine(m.listTop+i, focus)
		default:
			lines[i] = m.diffLine(m.scroll+i, focus)
		}
	}
	return lines
}

// helpLines puts each key's meaning below it where the two do not fit side by side.
func helpLines(width int) (lines []string) {
	const indent = "    "
	for line := range strings.SplitSeq(help, "\n") {
		keys, meaning, isKey := strings.Cut(strings.TrimSpace(line), "  ")
		if !isKey || width >= narrow {
			lines = append(lines, line)
			continue
		}
		lines = append(lines, "  "+keys)
		for part := range strings.SplitSeq(ansi.Wrap(strings.TrimSpace(meaning), max(width-len(indent)-1, 1), ""), "\n") {
			lines = append(lines, indent+part)
		}
	}
	return lines
}

// text fills lines with the visible part of a text, wrapped.
func (m *model) text(lines, text []string) []string {
	var wrapped []string
	for _, line := range text {
		for part := range strings.SplitSeq(ansi.Wrap(line, max(m.width-1, 1), ""), "\n") {
			wrapped = append(wrapped, " "+part)
		}
	}
	m.textTop = max(0, min(m.textTop, len(wrapped)-len(lines)))
	copy(lines, wrapped[m.textTop:])
	return lines
}

func (m *model) mark(v checklist.Verdict) string {
	for _, look := range verdictLooks {
		if look.verdict == v {
			return m.paint(look.mark, bold, look.color)
		}
	}
	return " "
}

func (m *model) listLine(i int, focus screen) string {
	width := m.listWidth()
	if i == 0 && len(m.shown) == 0 {
		return fit(" Nothing to show.", width)
	} else if i >= len(m.shown) {
		return fit("", width)
	}
	e := m.shown[i]
	kind, name := " ", display.Escape(e.Name)
	tag := []string{display.Conflicts: "conflict", display.Sensitive: "sensitive", display.Blocked: "blocked", display.Ignored: "ignored"}[e.Class()]
	color := []string{display.Conflicts: red, display.Sensitive: yellow, display.Blocked: red, display.Ignored: faint}[e.Class()]
	switch e.Kind {
	case checklist.Git:
		color = cyan
	case checklist.Folder:
		name, tag = name+"/", fmt.Sprint(len(e.Changes), " ignored")
	case checklist.File:
		kind = letter(e.Changes[0])
		if e.Changes[0].Type == "dir" {
			name += "/"
		}
	}
	if n := len(m.commentsOn(e)); n > 0 {
		tag = strings.TrimSpace(fmt.Sprint(tag, " #", n))
	}
	if tag != "" {
		tag = " " + tag + " "
	}
	// Of a long path, the end says the most.
	room := width - len("> [ ] M ") - len(tag)
	if over := ansi.StringWidth(name) - room; over > 0 {
		name = ansi.TruncateLeft(name, over+1, "…")
	}
	pointer, emphasis := "  ", ""
	if i == m.cursor {
		if pointer, emphasis = "> ", bold; focus == onFiles {
			emphasis = reverse
		}
	}
	return fit(pointer+"["+m.mark(e.Verdict())+"] "+m.paint(kind+" "+fit(name, room)+tag, color, emphasis), width)
}

func (m *model) diffLine(i int, focus screen) string {
	laid := m.layout()
	if i >= len(laid.rows) {
		return ""
	}
	r, e := laid.rows[i], laid.entry
	bar, mark := " ", " "
	if m.prompt == forComment && m.draft.covers(r.place) {
		bar = m.paint("▶", bold, yellow)
	} else if r.hunk >= 0 && focus == onDiff && (r.hunk == m.hunk || !m.byHunk(e)) {
		bar = m.paint("┃", cyan)
	}
	if r.hunk >= 0 && m.byHunk(e) {
		mark = m.mark(e.Hunks[r.hunk])
	} else if r.hunk >= 0 {
		mark = m.mark(e.Verdict())
	}
	return bar + mark + " " + r.styled
}

// summary says what the plan will do.
func (m *model) summary() (lines []string) {
	p := m.plan
	if p == nil {
		return []string{m.paint("Checking...", faint)}
	}
	if m.differing > 0 {
		lines = append(lines, m.paint(m.differences(), bold, yellow), "")
	}
	if p.Err != nil {
		failure := display.AsError(p.Err)
		lines = append(lines, m.paint(display.Escape(failure.Message), bold, red))
		for _, conflict := range failure.Conflicts {
			lines = append(lines, "  "+display.Escape(conflict.Raw()+": "+conflict.Why))
		}
		if len(failure.Conflicts) > 0 {
			lines = append(lines, "o prefers the overlay, w the workspace. R checks again.")
		}
		lines = append(lines, "")
	}
	if p.Commit == nil && len(p.Dropping) == 0 {
		lines = append(lines, "Nothing is accepted or marked to discard.", "")
	}
	if p.Commit != nil && p.Commit.Prefer != "" {
		lines = append(lines, m.paint("In a conflict, the "+p.Commit.Prefer+" wins.", bold, yellow), "")
	}
	if p.GitStays {
		lines = append(lines, m.paint("The agent's git commits stay in the overlay: this lands files only.", yellow), "")
	} else if p.GitLands {
		lines = append(lines, "The agent's work in git lands too.", "")
	}
	if p.Preview != nil {
		for _, note := range p.Preview.Notes {
			lines = append(lines, display.Escape(note))
		}
		for _, path := range p.Preview.Merged {
			lines = append(lines, "Merges with your edits: "+display.Escape(path))
		}
	}
	if p.Staying > 0 {
		lines = append(lines, "Leave in the overlay: "+display.Count(p.Staying, "row"), "")
	}
	lines = append(lines, m.section("Discard", p.Dropping, checklist.Discarded)...)
	target := cmp.Or(m.list.Status.Root, m.list.Status.Workspace)
	if p.Commit != nil && p.Commit.Branch != "" {
		target = "the branch " + p.Commit.Branch
	}
	return append(lines, m.section("Commit to "+display.Escape(target), p.Landing, checklist.Accepted)...)
}

func (m *model) section(title string, entries []*checklist.Entry, v checklist.Verdict) []string {
	if len(entries) == 0 {
		return nil
	}
	lines := []string{m.paint(fmt.Sprintf("%s (%d):", title, len(entries)), bold)}
	for _, e := range entries {
		line := "  " + letter(e.Changes[0]) + " " + display.Escape(e.Name)
		if e.Kind == checklist.Folder {
			line = "    " + display.Escape(e.Name) + "/ (" + display.Count(len(e.Changes), "ignored change") + ")"
		} else if e.Verdict() == checklist.Mixed {
			line += fmt.Sprintf(" (%d of %d hunks)", len(e.HunksWith(v)), len(e.Hunks))
		}
		if e.Class() == display.Sensitive {
			line += m.paint(" (sensitive)", bold, yellow)
		}
		lines = append(lines, line)
	}
	return append(lines, "")
}
