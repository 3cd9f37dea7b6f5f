package screen

import "github.com/charmbracelet/x/ansi"

// Shown follows what is sent to a real terminal, as far as is needed to give that back to its shell.
type Shown struct {
	parser    *ansi.Parser
	alternate bool // the terminal is on its alternate screen
}

// NewShown returns a Shown for a terminal that is as a shell leaves it.
func NewShown() *Shown {
	s := &Shown{parser: ansi.NewParser()}
	s.parser.SetHandler(ansi.Handler{HandleCsi: func(command ansi.Cmd, params ansi.Params) {
		setsMode := command.Prefix() == '?' && (command.Final() == 'h' || command.Final() == 'l')
		params.ForEach(0, func(_, mode int, _ bool) {
			if setsMode && (mode == 47 || mode == 1047 || mode == 1049) {
				s.alternate = command.Final() == 'h'
			}
		})
	}})
	return s
}

// Follow takes what the terminal is sent.
func (s *Shown) Follow(output string) {
	for i := range len(output) {
		s.parser.Advance(output[i])
	}
}

// Leave returns what gives the terminal back. A program that still runs may have drawn below its cursor.
func (s *Shown) Leave(stillRuns bool) string {
	switch {
	case s.alternate:
		return Reset() + ansi.ResetModeAltScreenSaveCursor + Reset() // each screen has modes of its own
	case stillRuns:
		return Reset() + ansi.CursorPosition(1, maxSide) + "\r\n"
	}
	return Reset()
}
