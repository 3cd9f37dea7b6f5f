// Package screen follows what a program draws on a terminal that nobody may be looking at, so that
// the picture can be drawn again on a real one. The emulation is charmbracelet/x/vt's.
package screen

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

const (
	// maxSide bounds the memory of a screen, whatever size a terminal claims.
	maxSide = 1000
	// scrollback is how many lines above the screen are drawn again too.
	scrollback = 200
	// maxKeyboardModes is as deep as kitty's own stack.
	maxKeyboardModes = 8
)

// inputModes change what a terminal sends: cursor and keypad keys, mouse, focus, paste and changes of theme.
var inputModes = [...]ansi.DECMode{1, 9, 66, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2031, 2048}

// Screen is not safe for concurrent use.
type Screen struct {
	emulator *vt.Emulator
	answer   func([]byte)

	// What the emulator does not keep, or does not tell.
	modes         map[ansi.DECMode]bool
	keyboard      []int // the stack of kitty's keyboard protocol
	otherKeys     int   // xterm's modifyOtherKeys
	top, bottom   int   // of the scrolling region; 0 for the edge
	columns, rows int
}

// New returns an empty screen. answer is called, from another goroutine, with what a terminal
// would send back when the program asks it something. It must not block.
func New(columns, rows int, answer func([]byte)) *Screen {
	s := &Screen{answer: answer, modes: map[ansi.DECMode]bool{}, columns: side(columns), rows: side(rows)}
	s.clear()
	return s
}

func side(cells int) int { return min(max(cells, 1), maxSide) }

func (s *Screen) clear() {
	emulator := vt.NewEmulator(s.columns, s.rows)
	s.emulator = emulator
	emulator.SetScrollbackSize(scrollback)
	emulator.SetCallbacks(vt.Callbacks{
		EnableMode:  func(mode ansi.Mode) { s.setMode(mode, true) },
		DisableMode: func(mode ansi.Mode) { s.setMode(mode, false) },
	})
	s.watch(ansi.Command('>', 0, 'u'), func(flags, _ int) {
		s.keyboard = append(s.keyboard[max(0, len(s.keyboard)-maxKeyboardModes+1):], flags)
	})
	s.watch(ansi.Command('<', 0, 'u'), func(count, _ int) {
		s.keyboard = s.keyboard[:max(0, len(s.keyboard)-max(count, 1))]
	})
	s.watch(ansi.Command('>', 0, 'm'), func(resource, level int) {
		if resource == 4 {
			s.otherKeys = level
		}
	})
	s.watch('r', func(top, bottom int) { s.top, s.bottom = top, bottom })
	for _, repeats := range "@ILMPSTXZb" { // the emulator counts out their tabs, cells and lines one by one
		emulator.RegisterCsiHandler(int(repeats), func(params ansi.Params) bool {
			if count, _, given := params.Param(0, 1); given && count > maxSide {
				params[0] = maxSide
			}
			return false
		})
	}
	go func() {
		for buffer := make([]byte, 256); ; {
			n, err := emulator.Read(buffer)
			if err != nil {
				return
			}
			s.answer(slices.Clone(buffer[:n]))
		}
	}()
}

// watch notes a control sequence's first two numbers, and leaves it to the emulator too.
func (s *Screen) watch(sequence int, note func(first, second int)) {
	s.emulator.RegisterCsiHandler(sequence, func(params ansi.Params) bool {
		first, _, _ := params.Param(0, 0)
		second, _, _ := params.Param(1, 0)
		note(first, second)
		return false
	})
}

func (s *Screen) setMode(mode ansi.Mode, on bool) {
	if number, ok := mode.(ansi.DECMode); ok && slices.Contains(inputModes[:], number) {
		s.modes[number] = on
	}
}

// survive keeps output that the emulator cannot take from ending the daemon. The picture so far is lost.
func (s *Screen) survive() {
	if recover() != nil {
		s.Close()
		s.clear()
	}
}

// Write takes the program's output.
func (s *Screen) Write(output []byte) {
	defer s.survive()
	_, _ = s.emulator.Write(output) // it fails only once it is closed
}

// Resize keeps the cursor's line in view, as a terminal does. The emulator would cut off the bottom.
func (s *Screen) Resize(columns, rows int) {
	defer s.survive()
	columns, rows = side(columns), side(rows)
	if columns == s.columns && rows == s.rows {
		return
	}
	cursor := s.emulator.CursorPosition()
	if surplus := cursor.Y + 1 - rows; surplus > 0 && !s.emulator.IsAltScreen() {
		scroll := "\x1b[r" + ansi.CursorPosition(1, s.rows) + strings.Repeat("\n", surplus)
		_, _ = io.WriteString(s.emulator, scroll+ansi.CursorPosition(cursor.X+1, rows))
	}
	s.columns, s.rows, s.top, s.bottom = columns, rows, 0, 0
	s.emulator.Resize(columns, rows)
}

// Text returns what the screen shows, without colours.
func (s *Screen) Text() string {
	text := strings.TrimRight(s.emulator.String(), "\n")
	if text == "" {
		return ""
	}
	return text + "\n"
}

// Redraw returns what makes a raw terminal of the same size show this screen, and send what the program expects.
// What that terminal showed before scrolls up, and is not erased.
func (s *Screen) Redraw() string {
	var out strings.Builder
	if s.emulator.IsAltScreen() {
		out.WriteString(ansi.SetModeAltScreenSaveCursor + ansi.CursorHomePosition)
	}
	out.WriteString(ansi.ResetStyle + "\r" + ansi.EraseScreenBelow)
	if !s.emulator.IsAltScreen() {
		for i := range s.emulator.ScrollbackLen() {
			out.WriteString(s.emulator.Scrollback().Line(i).Render() + ansi.ResetStyle + "\r\n")
		}
	}
	out.WriteString(strings.ReplaceAll(s.emulator.Render(), "\n", "\r\n") + ansi.ResetStyle)
	if s.top != 0 || s.bottom != 0 {
		out.WriteString(ansi.SetTopBottomMargins(s.top, s.bottom))
	}
	cursor := s.emulator.CursorPosition()
	out.WriteString(ansi.CursorPosition(cursor.X+1, cursor.Y+1))
	if s.emulator.CursorHidden() {
		out.WriteString(ansi.HideCursor)
	}
	for _, mode := range slices.Sorted(maps.Keys(s.modes)) {
		if s.modes[mode] {
			out.WriteString(ansi.SetMode(mode))
		}
	}
	for _, flags := range s.keyboard {
		fmt.Fprintf(&out, "\x1b[>%du", flags)
	}
	if s.otherKeys != 0 {
		fmt.Fprintf(&out, "\x1b[>4;%dm", s.otherKeys)
	}
	return out.String()
}

// Reset returns what takes a terminal out of the modes that a program may have set. The screen and the cursor stay.
func Reset() string {
	var out strings.Builder
	for _, mode := range inputModes {
		out.WriteString(ansi.ResetMode(mode))
	}
	fmt.Fprintf(&out, "\x1b[<%du", maxKeyboardModes)
	// CAN ends a sequence that was cut short. The rest: modifyOtherKeys, keypad, character set, held frames, wrapping.
	return "\x18" + out.String() + "\x1b[>4m\x1b>\x1b(B\x1b[?2026l\x1b[?7h" +
		ansi.SaveCursor + "\x1b[r" + ansi.RestoreCursor + ansi.ResetStyle + ansi.ShowCursor + "\x1b[0 q"
}

// Close ends the goroutine that answers. The screen can still be read.
func (s *Screen) Close() { _ = s.emulator.Close() }
