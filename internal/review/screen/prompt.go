package screen

import (
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/agentfs-go/agentfs/internal/display"
)

// prompt is the text that keys go to.
type prompt int

const (
	noPrompt prompt = iota
	forFilter
	forSearch
	forComment
	forBranch
	forMessage
)

// field returns the prompt's label and its text.
func (m *model) field() (label string, text *string) {
	switch m.prompt {
	case forSearch:
		return "find", &m.search
	case forComment:
		return m.draftLabel(), &m.draft.text
	case forBranch:
		return "branch (empty for the workspace)", &m.options.Branch
	case forMessage:
		return "commit message", &m.options.Message
	}
	return "filter", &m.filter
}

// promptLine keeps the end of a long text in sight.
func (m *model) promptLine() string {
	label, text := m.field()
	line := " " + label + ": " + display.Escape(*text) + "_"
	if over := ansi.StringWidth(line) - m.width; over > 0 {
		return ansi.TruncateLeft(line, over+1, "…")
	}
	return line
}

func (m *model) typeKey(key, typed string) tea.Cmd {
	_, text := m.field()
	was := m.prompt
	switch key {
	case "enter":
		m.prompt = noPrompt
	case "esc":
		m.prompt, *text = noPrompt, ""
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(*text)
		*text = (*text)[:len(*text)-size]
	case "ctrl+u":
		*text = ""
	case "ctrl+j":
		*text += "\n"
	case "up", "down", "shift+up", "shift+down":
		if was == forComment {
			m.moveDraft(key)
		}
	default:
		*text += strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(typed)
	}
	switch entered := key == "enter"; {
	case was == forFilter:
		m.applyFilter()
	case was == forSearch && entered:
		m.find()
	case was == forComment && entered:
		return m.sendComment()
	case was == forBranch && entered && *text != "":
		m.prompt = forMessage
	case was >= forBranch && m.prompt == noPrompt:
		return m.summarize()
	}
	return nil
}
