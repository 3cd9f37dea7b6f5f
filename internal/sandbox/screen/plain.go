package screen

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Plain turns a terminal's output into lines of text, which can be searched, and shown without harm.
// A sequence may be split between calls. It is not safe for concurrent use.
type Plain struct {
	parser   *ansi.Parser
	text     strings.Builder
	midLine  bool
	returned bool // the cursor has gone back, or to another line, so the next text starts a line
}

// NewPlain returns a Plain at the start of a line.
func NewPlain() *Plain {
	p := &Plain{parser: ansi.NewParser()}
	p.parser.SetHandler(ansi.Handler{Print: p.print, Execute: p.control, HandleCsi: p.sequence})
	return p
}

// Text returns the text of some more output.
func (p *Plain) Text(output string) string {
	p.text.Reset()
	for i := range len(output) {
		p.parser.Advance(output[i])
	}
	return p.text.String()
}

func (p *Plain) print(r rune) {
	if isControl := r >= 0x7f && r <= 0x9f; isControl {
		return
	}
	if p.returned && p.midLine {
		p.text.WriteByte('\n')
	}
	p.text.WriteRune(r)
	p.midLine, p.returned = true, false
}

func (p *Plain) control(b byte) {
	switch b {
	case '\n':
		p.text.WriteByte('\n')
		p.midLine = false
	case '\r':
		p.returned = true
	case '\t':
		p.print('\t')
	}
}

// sequence keeps words and lines apart where a program moves the cursor in place of printing blanks.
func (p *Plain) sequence(command ansi.Cmd, params ansi.Params) {
	first, _, _ := params.Param(0, 1)
	switch {
	case command == 'C' || command == 'G' && first > 1:
		p.print(' ')
	case command < 0x80 && strings.ContainsRune("ABEFGHdf", rune(command)):
		p.returned = true
	}
}
