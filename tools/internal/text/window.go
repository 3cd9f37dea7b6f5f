package text

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"
)

// Window is a writer that counts the lines of a text and keeps a part of it,
// in memory that does not grow with the text.
type Window struct {
	First, Last int // the lines to keep, from 1
	Skip        int // characters to leave out at the start of First
	MaxChars    int
	UTF16       bool // a character that takes two units of UTF-16 counts twice, as in JavaScript

	kept    []byte
	ends    int  // line endings seen
	partial bool // the text so far ends inside a line
	pending []byte
}

func (w *Window) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	rest, line := p, w.ends+1
	w.ends += bytes.Count(p, []byte{'\n'})
	w.partial = p[len(p)-1] != '\n'
	if w.ends+1 < w.First {
		return len(p), nil
	}
	// One character more than fits shows that there was a cut.
	room := (w.MaxChars + 1) * utf8.UTFMax
	for ; len(rest) > 0 && line <= w.Last && len(w.kept) < room; line++ {
		n := bytes.IndexByte(rest, '\n') + 1
		if n == 0 {
			n = len(rest)
		}
		if line >= w.First {
			w.kept = append(w.kept, w.skip(rest[:n])...)
		}
		rest = rest[n:]
	}
	return len(p), nil
}

// skip drops what is left of Skip from a piece of the first line, but never its ending.
func (w *Window) skip(piece []byte) []byte {
	if w.Skip == 0 {
		return piece
	}
	piece, w.pending = append(w.pending, piece...), nil
	for ; w.Skip > 0 && len(piece) > 0 && piece[0] != '\n'; w.Skip-- {
		if !utf8.FullRune(piece) {
			w.pending = piece
			return nil
		}
		_, size := utf8.DecodeRune(piece)
		piece = piece[size:]
	}
	if len(piece) > 0 {
		w.Skip = 0
	}
	return piece
}

// Lines returns the number of lines written.
func (w *Window) Lines() int {
	if w.partial {
		return w.ends + 1
	}
	return w.ends
}

// Text returns what was kept, and whether MaxChars cut it. The cut is at the
// end of a line, unless the first line alone is too long.
func (w *Window) Text() (kept string, cut bool) {
	kept = Head(string(w.kept), w.MaxChars)
	if w.UTF16 {
		kept = headUnits(kept, w.MaxChars)
	}
	if len(kept) == len(w.kept) {
		return kept, false
	}
	if end := bytes.LastIndexByte(w.kept[:len(kept)], '\n'); end >= 0 {
		kept = kept[:end+1]
	}
	return kept, true
}

// headUnits returns as much of s as fits in n units of UTF-16.
func headUnits(s string, n int) string {
	for i, r := range s {
		if n -= utf16.RuneLen(r); n < 0 {
			return s[:i]
		}
	}
	return s
}
