package transcript

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// Excerpt keeps the beginning and the end of one stream, which is where a build says what went wrong.
type Excerpt struct {
	// Limit is how many bytes it keeps in all.
	Limit int

	head, tail []byte
	size       int64
}

// Add appends output.
func (e *Excerpt) Add(output []byte) {
	e.size += int64(len(output))
	room := min(e.Limit/2-len(e.head), len(output))
	e.head, e.tail = append(e.head, output[:room]...), append(e.tail, output[room:]...)
	if len(e.tail) > 2*e.Limit {
		e.tail = slices.Delete(e.tail, 0, len(e.tail)-e.Limit)
	}
}

// Text returns all of the stream or, if that is past the limit, its ends around a line that says how much is left out.
func (e *Excerpt) Text() (text []byte, truncated bool) {
	if e.size <= int64(e.Limit) {
		return slices.Concat(e.head, e.tail), false
	}
	const note = "\n[... %d bytes left out ...]\n"
	head, tail := e.head[:Whole(e.head)], e.tail[len(e.tail)-e.Limit/2+2*len(note):]
	for cut := 1; cut < utf8.UTFMax && !utf8.RuneStart(tail[0]); cut++ {
		tail = tail[1:]
	}
	return slices.Concat(head, fmt.Appendf(nil, note, e.size-int64(len(head)+len(tail))), tail), true
}

// Whole returns the length of text without a last character that has been cut short.
func Whole(text []byte) int {
	for start := len(text) - 1; start >= max(0, len(text)-utf8.UTFMax); start-- {
		if utf8.RuneStart(text[start]) && !utf8.FullRune(text[start:]) {
			return start
		}
	}
	return len(text)
}
