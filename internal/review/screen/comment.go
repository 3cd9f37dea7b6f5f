package screen

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/review/checklist"
)

// A place is a line of the agent's version or, if it is old, of the base. The zero place is the whole file.
type place struct {
	line int
	old  bool
}

// A draft is a comment that is being written. Its text stays if it cannot be sent.
type draft struct {
	entry       *entry
	first, last place
	replyTo     int
	text        string
}

func (d draft) covers(p place) bool {
	return p.line > 0 && p.old == d.first.old && p.line >= d.first.line && p.line <= d.last.line
}

func (m *model) draftLabel() string {
	d := m.draft
	switch {
	case d.replyTo != 0:
		return fmt.Sprint("reply to #", d.replyTo)
	case d.first.line == 0:
		return "comment on the file"
	}
	return "comment on " + display.Where("line", d.first.line, d.last.line) + " (↑↓, shift for more)"
}

// beginComment starts at the first changed line of the marked hunk that is in sight, or on the whole file.
func (m *model) beginComment() {
	e := m.current()
	if e == nil {
		return
	}
	m.prompt, m.draft = forComment, draft{entry: e, text: m.draft.text}
	rows := m.layout().rows
	for _, r := range rows[min(m.scroll, len(rows)):] {
		if m.screen != onDiff || r.hunk != m.hunk || !r.changed || r.place.line == 0 {
			continue
		}
		if m.draft.first.line == 0 || m.draft.first.old && !r.place.old {
			m.draft.first, m.draft.last = r.place, r.place
		}
	}
}

// moveDraft moves the draft by a line of the diff, or with shift, its last line.
func (m *model) moveDraft(key string) {
	rows, d := m.layout().rows, &m.draft
	extends, by := strings.HasPrefix(key, "shift+"), 1
	if strings.HasSuffix(key, "up") {
		by = -1
	}
	at := slices.IndexFunc(rows, func(r row) bool { return r.place == d.last })
	for at += by; d.first.line > 0 && at >= 0 && at < len(rows); at += by {
		next := rows[at].place
		canEndRange := next.old == d.first.old && next.line >= d.first.line
		if next.line == 0 || extends && !canEndRange {
			continue
		}
		d.last = next
		if !extends {
			d.first = next
		}
		m.scroll = max(min(m.scroll, at), at-m.bodyHeight()+1)
		return
	}
}

func (m *model) sendComment() tea.Cmd {
	d := m.draft
	request := ctl.CommentRequest{ReplyTo: d.replyTo, Text: d.text}
	if d.replyTo == 0 {
		request.Name, request.Root = ctl.NameOf(commentPath(d.entry)), m.list.Root
		request.Line, request.EndLine, request.Old = d.first.line, d.last.line, d.first.old
	}
	if d.entry.Kind == checklist.File {
		request.Stamp = d.entry.Stamp()
	}
	m.draft.text = ""
	return m.changeComments(func() error {
		_, err := m.client.Comment(m.ctx, request)
		return err
	}, func() { m.draft.text = d.text + m.draft.text })
}

// commentPath gives a comment on the work in git to the top folder.
func commentPath(e *entry) string {
	if e.Kind == checklist.Git {
		return "."
	}
	return e.Name
}

// changeComments runs a request, and then shows the comments as they are. failed may be nil.
func (m *model) changeComments(request func() error, failed func()) tea.Cmd {
	m.tookPart = true
	return ask(func() step {
		refused := request()
		list, err := m.client.Comments(m.ctx, false)
		return func() tea.Cmd {
			if err == nil {
				m.list.Comments, m.laid = list.Comments, layout{}
			}
			if refused != nil {
				m.notice = refused.Error()
			}
			if refused != nil && failed != nil {
				failed()
				m.notice += ". m has your text again."
			}
			return nil
		}
	})
}

func (m *model) commentsOn(e *entry) (comments []ctl.Comment) {
	for _, c := range m.list.Comments {
		if c.Root == m.list.Root && c.Raw() == commentPath(e) {
			comments = append(comments, c)
		}
	}
	return comments
}

// commentInSight returns the id of the marked hunk's first comment, or else of the file's. It says so if there is none.
func (m *model) commentInSight() (id int) {
	for _, r := range m.layout().rows {
		if r.comment != 0 && m.screen == onDiff && r.hunk == m.hunk {
			return r.comment
		}
		if id == 0 {
			id = r.comment
		}
	}
	if id == 0 {
		m.notice = "This has no comments."
	}
	return id
}

func (m *model) beginReply() {
	if id := m.commentInSight(); id != 0 {
		m.prompt, m.draft = forComment, draft{entry: m.current(), replyTo: id, text: m.draft.text}
	}
}

func (m *model) closeComment() tea.Cmd {
	id := m.commentInSight()
	if id == 0 {
		return nil
	}
	m.notice = fmt.Sprintf("Closed comment #%d.", id)
	return m.changeComments(func() error { return m.client.CloseComments(m.ctx, id) }, nil)
}

// addComment lays a comment out, with its lines if they are not the ones above it.
func (m *model) addComment(c ctl.Comment, quoted bool) {
	first := len(m.laid.rows)
	add := func(text string, styles ...string) {
		text = strings.ReplaceAll(display.EscapeText(text), "\t", "    ")
		m.addLine(">", []checklist.Piece{{Text: " " + text}}, styles...)
	}
	title := fmt.Sprint("#", c.ID)
	if c.Line > 0 {
		title += " on " + display.Where("line", c.Line, c.EndLine)
	}
	if notes := display.CommentNotes(c); len(notes) > 0 {
		title += " (" + strings.Join(notes, "; ") + ")"
	}
	add(title, bold, yellow)
	for _, line := range c.Lines {
		if quoted {
			add("| "+strings.ReplaceAll(line, "\n", `\n`), faint)
		}
	}
	for _, said := range append([]ctl.Reply{{By: "owner", Text: c.Text}}, c.Replies...) {
		for line := range strings.SplitSeq(said.Text, "\n") {
			add(said.By+": "+line, yellow)
		}
	}
	m.laid.rows[first].comment = c.ID
}
