package search

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/tools/internal/text"
)

// bufferSize holds most files whole, and fits a core's own cache.
const bufferSize = 256 << 10

// Scanner searches one file after another, in constant memory and, for a file
// without matches, with no allocation. It is for one goroutine.
type Scanner struct {
	*Pattern
	ctx       context.Context
	automaton *automaton
	buffer    []byte
	lines     *bufio.Reader // for Excerpts

	file    io.ReadSeeker
	charset text.Charset
	source  io.Reader // the file's text, after what is in data
	data    []byte    // the part of buffer that is read but not yet searched
	offset  int64     // of data in the text
	ended   bool      // source has no more
	whole   []byte    // all the text, if it fitted the buffer

	// Misread is set by Count if the file is not UTF-8, and the pattern may have missed something for that.
	Misread bool

	count, keep int
	ends        []int64 // where in the text the first match of each kept line ends
}

// NewScanner returns a scanner that gives up when ctx ends.
func (p *Pattern) NewScanner(ctx context.Context) *Scanner {
	return &Scanner{Pattern: p, ctx: ctx, automaton: newAutomaton(ctx, p.program), buffer: make([]byte, bufferSize)}
}

// Load starts on a file. It returns its first bytes, and whether there may be more.
func (s *Scanner) Load(file io.ReadSeeker) (head []byte, more bool, err error) {
	s.file, s.source, s.data, s.offset, s.ended, s.whole = file, file, nil, 0, false, nil
	err = s.fill()
	return s.data, !s.ended, err
}

// fill moves data to the front of the buffer and reads until that is full.
func (s *Scanner) fill() error {
	n := copy(s.buffer, s.data)
	for n < len(s.buffer) && !s.ended {
		read, err := s.source.Read(s.buffer[n:])
		if n, s.ended = n+read, err == io.EOF; err != nil && !s.ended {
			return err
		}
	}
	s.data = s.buffer[:n]
	return nil
}

func (s *Scanner) consume(n int) {
	s.data, s.offset = s.data[n:], s.offset+int64(n)
}

// rewind returns the loaded file's text from its start.
func (s *Scanner) rewind() (io.Reader, error) {
	_, err := s.file.Seek(int64(len(s.charset.Mark)), io.SeekStart)
	return s.charset.Reader(s.file), err
}

// Count returns how many lines of the loaded file match, and remembers the first keep for Excerpts.
func (s *Scanner) Count(charset text.Charset, keep int) (count int, err error) {
	s.count, s.keep, s.ends = 0, keep, s.ends[:0]
	s.charset, s.Misread = charset, false
	s.data = s.data[min(len(charset.Mark), len(s.data)):]
	if charset.Converts() {
		s.data, s.ended = nil, false
		if s.source, err = s.rewind(); err == nil {
			err = s.fill()
		}
	}
	if s.ended {
		s.whole = s.data
	}
	for err == nil && !s.ended {
		if n := bytes.LastIndexByte(s.data, '\n') + 1; n > 0 {
			s.searchLines(s.data[:n])
			s.consume(n)
		} else {
			err = s.searchLongLine()
		}
		if err == nil {
			err = s.more()
		}
	}
	if err != nil {
		return 0, err
	}
	s.searchLines(s.data)
	return s.count, s.ctx.Err()
}

func (s *Scanner) more() error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	return s.fill()
}

// searchLines searches whole lines that start at s.offset.
func (s *Scanner) searchLines(data []byte) {
	s.Misread = s.Misread || s.seeksLetters && !utf8.Valid(data)
	for start := 0; start < len(data); {
		hit := start
		if s.finder != nil {
			found := s.finder.find(data[start:])
			if found < 0 {
				return
			}
			hit += found
			start += bytes.LastIndexByte(data[start:hit], '\n') + 1
		}
		end := len(data)
		if n := bytes.IndexByte(data[hit:], '\n'); n >= 0 {
			end = hit + n
		}
		line := data[start:end]
		if end < len(data) {
			line = s.withoutCR(line)
		}
		if outcome, n := s.automaton.feed(lineStart, line, true); outcome == matched {
			s.record(start + n)
		}
		start = end + 1
	}
}

func (s *Scanner) withoutCR(line []byte) []byte {
	if n := len(line) - 1; n >= 0 && line[n] == '\r' && !s.keepCR {
		return line[:n]
	}
	return line
}

// searchLongLine feeds the automaton a line that is longer than the buffer, and consumes it.
func (s *Scanner) searchLongLine() error {
	for at := lineStart; ; {
		part, _, found := bytes.Cut(s.data, []byte{'\n'})
		last, n := found || s.ended, len(part)
		if found || !s.ended {
			part = s.withoutCR(part) // if LF does not follow, it is fed with the next part
		}
		if at > 0 {
			if at, n = s.automaton.feed(at, part, last); at == matched {
				s.record(n)
			}
			s.Misread = s.Misread || s.seeksLetters && !utf8.Valid(part[:n])
		}
		if last {
			_, rest, _ := bytes.Cut(s.data, []byte{'\n'})
			s.consume(len(s.data) - len(rest))
			return nil
		}
		s.consume(n)
		if err := s.more(); err != nil {
			return err
		}
	}
}

func (s *Scanner) record(end int) {
	if s.count++; len(s.ends) < s.keep {
		s.ends = append(s.ends, s.offset+int64(end))
	}
}
