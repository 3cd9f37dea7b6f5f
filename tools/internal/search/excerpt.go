package search

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"
)

// A line of more than maxLine bytes is clipped to that many, most of them before the match's end.
const (
	maxLine    = 1000
	afterMatch = 300
)

// Excerpt is a matching line and its neighbours, without their endings.
type Excerpt struct {
	Number  int      `json:"line_number"`
	Line    string   `json:"line_content"`
	Before  []string `json:"context_before"`
	After   []string `json:"context_after"`
	Clipped bool     `json:"clipped,omitempty"`
	Lossy   bool     `json:"lossy,omitempty"`
}

// Excerpts returns the lines that Count remembered, with so many lines on each side.
func (s *Scanner) Excerpts(context int) ([]Excerpt, error) {
	var source io.Reader = bytes.NewReader(s.whole)
	if s.whole == nil {
		var err error
		if source, err = s.rewind(); err != nil {
			return nil, err
		}
	}
	if s.lines == nil {
		s.lines = bufio.NewReaderSize(nil, 16<<10)
	}
	s.lines.Reset(source)
	lines := lineReader{reader: s.lines, ring: make([]clip, context+1)}
	var excerpts []Excerpt
	for ends := s.ends; len(ends) > 0 || len(excerpts) > 0 && lines.number < excerpts[len(excerpts)-1].Number+context; {
		focus := int64(-1)
		if len(ends) > 0 {
			focus = ends[0]
		}
		line, isMatch, err := lines.next(focus)
		if err == nil && lines.number%4096 == 0 {
			err = s.ctx.Err()
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		for i := len(excerpts) - 1; i >= 0 && excerpts[i].Number+context >= lines.number; i-- {
			excerpts[i].After = append(excerpts[i].After, excerpts[i].show(line))
		}
		if isMatch {
			e := Excerpt{Number: lines.number, Before: []string{}, After: []string{}}
			for n := max(1, e.Number-context); n < e.Number; n++ {
				e.Before = append(e.Before, e.show(&lines.ring[n%len(lines.ring)]))
			}
			e.Line = e.show(line)
			excerpts, ends = append(excerpts, e), ends[1:]
		}
	}
	return excerpts, nil
}

// clip is at most maxLine bytes of a line.
type clip struct {
	text            []byte
	cutHead, cutEnd bool
}

// show returns a line as text, and notes in e what is amiss with it.
func (e *Excerpt) show(c *clip) string {
	b, head, end := c.text, "", ""
	if c.cutHead {
		for head = "…"; len(b) > 0 && len(c.text)-len(b) < utf8.UTFMax && !utf8.RuneStart(b[0]); {
			b = b[1:]
		}
	}
	if c.cutEnd {
		end = "…"
		for i := max(0, len(b)-utf8.UTFMax); i < len(b); i++ {
			if !utf8.FullRune(b[i:]) {
				b = b[:i]
			}
		}
	}
	e.Clipped, e.Lossy = e.Clipped || c.cutHead || c.cutEnd, e.Lossy || !utf8.Valid(b)
	return head + string(b) + end
}

// lineReader reads lines of any length, and keeps clips of the last few.
type lineReader struct {
	reader *bufio.Reader
	ring   []clip // by line number
	number int
	offset int64
	around []byte // scratch: the bytes around the focus
}

// next reads a line. If the offset focus lies in it, the clip is taken around that.
func (r *lineReader) next(focus int64) (c *clip, focused bool, err error) {
	start, from := r.offset, max(r.offset, focus+afterMatch-maxLine)
	c = &r.ring[(r.number+1)%len(r.ring)]
	c.text, r.around = c.text[:0], r.around[:0]
	var last [2]byte
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		piece, err = r.reader.ReadSlice('\n')
		c.text = append(c.text, piece[:min(len(piece), maxLine-len(c.text))]...)
		if skip := max(from-r.offset, 0); skip < int64(len(piece)) {
			r.around = append(r.around, piece[skip:min(len(piece), int(skip)+maxLine-len(r.around))]...)
		}
		for _, b := range piece[max(len(piece)-2, 0):] {
			last = [2]byte{last[1], b}
		}
		r.offset += int64(len(piece))
	}
	if err != nil && (err != io.EOF || r.offset == start) {
		return nil, false, err
	}
	r.number++
	end := r.offset
	if last[1] == '\n' {
		end--
	}
	focused = focus >= 0 && focus <= end
	if last == [2]byte{'\r', '\n'} {
		end--
	}
	if c.cutHead = focused && end-start > maxLine && from > start; c.cutHead {
		c.text, start = append(c.text[:0], r.around...), from
	}
	c.text, c.cutEnd = c.text[:min(int64(len(c.text)), end-start)], end-start > maxLine
	return c, focused, nil
}
