package display

import (
	"fmt"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
)

// Where says which lines a comment is on, as in "main.go:3-5".
func Where(path string, line, endLine int) string {
	switch {
	case line == 0:
		return path
	case endLine <= line:
		return fmt.Sprintf("%s:%d", path, line)
	}
	return fmt.Sprintf("%s:%d-%d", path, line, endLine)
}

// CommentNotes returns what there is to say about a comment besides its place.
func CommentNotes(c ctl.Comment) (notes []string) {
	lost := "lost: the file no longer has these lines"
	if len(c.Lines) == 0 {
		lost = "lost: its file is gone"
	}
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{c.Closed, "closed"},
		{c.New, "new"},
		{c.Old && c.Line > 0, "in the version before the change"},
		{c.Withheld, "the agent may not read its lines"},
		{c.Lost, lost},
	} {
		if note.applies {
			notes = append(notes, note.text)
		}
	}
	return notes
}

// Comments prints comments with their lines and replies. Each line of a text is marked with its writer, so that a
// reply cannot pass for the owner's.
func (p *Page) Comments(comments []ctl.Comment) {
	for i, c := range comments {
		if i > 0 {
			p.Line("")
		}
		path := p.path(c.Raw())
		if c.Root != p.Root {
			path = Escape(InRoot(c.Root, c.Raw()))
		}
		title := p.paint(bold, fmt.Sprintf("#%d %s", c.ID, Where(path, c.Line, c.EndLine)))
		if notes := CommentNotes(c); len(notes) > 0 {
			title += " " + p.paint(yellow, "("+strings.Join(notes, "; ")+")")
		}
		p.Line("%s", title)
		for _, line := range c.Lines {
			p.Line("  %s", p.paint(faint, "| "+EscapeText(strings.ReplaceAll(line, "\n", `\n`))))
		}
		p.said("owner", c.Text)
		for _, reply := range c.Replies {
			p.said(reply.By, reply.Text)
		}
	}
}

func (p *Page) said(by, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		p.Line("  %s %s", p.paint(cyan, Escape(by)+":"), EscapeText(line))
	}
}

// Settled prints what became of a conflict.
func (p *Page) Settled(r *ctl.Result) {
	for _, note := range r.Notes {
		p.Line("%s", Escape(note))
	}
	for _, change := range r.Changes {
		p.Line("Settled %s in the overlay.", p.path(change.Raw()))
	}
	p.wayBack(r)
}

// TouchedUp prints which of the owner's edits were taken into the overlay.
func (p *Page) TouchedUp(r *ctl.Result) {
	for _, change := range r.Changes {
		p.Line("Took your edits to %s into the overlay.", p.path(change.Raw()))
	}
	for _, path := range r.Merged {
		p.Line("Merged them with what the agent has since written in %s.", p.path(path))
	}
	if len(r.Changes) > 0 {
		p.wayBack(r)
	}
}
