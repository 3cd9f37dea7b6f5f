package text

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Span is a range of bytes, and the line on which it starts.
type Span struct{ Start, End, Line int }

// MaxSpans bounds the memory that Find takes.
const MaxSpans = 1_000_000

// Find returns the first MaxSpans places where old occurs in s, between the
// lines first and last, without overlap. Line endings match each other, and
// U+FFFD matches a byte that is not UTF-8, unless exact is set. It also
// reports whether occurrences overlap.
func Find(s, old string, first, last int, exact bool) (spans []Span, overlap bool) {
	if old == "" {
		return nil, false
	}
	start := skipLines(s, first-1)
	s = s[start:]
	if last > 0 {
		s = s[:skipLines(s, last-first+1)]
	}
	shown, original := s, func(at int) int { return at }
	if !exact {
		shown, original = normalize(s)
		old, _ = normalize(old)
	}
	line, counted := first, 0
	for at := 0; ; at += len(old) {
		n := strings.Index(shown[at:], old)
		if n < 0 || len(spans) == MaxSpans {
			return spans, overlap
		}
		at += n
		line, counted = line+strings.Count(shown[counted:at], "\n"), at
		if len(spans) == 0 {
			overlap = strings.Contains(shown[at+1:min(len(shown), at+2*len(old)-1)], old)
		}
		spans = append(spans, Span{start + original(at), start + original(at+len(old)), line})
	}
}

// skipLines returns the offset after n lines of s.
func skipLines(s string, n int) (offset int) {
	for line := range strings.Lines(s) {
		if n--; n < 0 {
			break
		}
		offset += len(line)
	}
	return offset
}

// normalize returns s with LF for CRLF and U+FFFD for stray bytes, and a map from its offsets back to those of s.
func normalize(s string) (shown string, original func(int) int) {
	if !strings.Contains(s, "\r\n") && utf8.ValidString(s) {
		return s, func(at int) int { return at }
	}
	type shift struct{ shown, original int32 }
	shifts := []shift{{}}
	var out strings.Builder
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if strings.HasPrefix(s[i:], "\r\n") {
			r, size = '\n', 2
		}
		i += size
		if n, _ := out.WriteRune(r); n != size {
			shifts = append(shifts, shift{int32(out.Len()), int32(i)})
		}
	}
	return out.String(), func(at int) int {
		i, found := slices.BinarySearchFunc(shifts, at, func(s shift, at int) int { return cmp.Compare(int(s.shown), at) })
		if !found {
			i--
		}
		return int(shifts[i].original) + at - int(shifts[i].shown)
	}
}

// Fitter adapts replacements to spans of a text, which come in order.
type Fitter struct {
	Text string

	// The last line looked at, so that many spans in one huge line take linear time.
	lineEnd int
	ending  string
}

// Fit adapts a replacement to the span that it replaces. A line that was
// there keeps its ending, and a new one takes that of its neighbour.
func (f *Fitter) Fit(replacement string, span Span) (string, error) {
	replaced := f.Text[span.Start:span.End]
	replacement, err := Revive(replacement, replaced)
	if err != nil || !strings.Contains(replacement, "\n") {
		return replacement, err
	}
	old, lines := Split(replaced), Split(replacement)
	if last := &old[len(old)-1]; last.End == "" {
		last.End = f.endingAt(span.End)
	}
	endings := map[string][]string{}
	for _, line := range old {
		endings[line.Text] = append(endings[line.Text], line.End)
	}
	for i := range lines {
		if same := endings[lines[i].Text]; len(same) > 0 && lines[i].End != "" {
			lines[i].End, endings[lines[i].Text] = same[0], same[1:]
		} else if lines[i].End != "" {
			lines[i].End = old[min(i, len(old)-1)].End
		}
	}
	return Join(lines), nil
}

// endingAt returns the ending of the line that holds an offset, or else of the line before.
func (f *Fitter) endingAt(at int) string {
	if f.ending == "" || at > f.lineEnd {
		end := strings.IndexByte(f.Text[at:], '\n')
		if f.lineEnd = at + end; end < 0 {
			f.lineEnd, end = len(f.Text), strings.LastIndexByte(f.Text, '\n')
		} else {
			end += at
		}
		if f.ending = "\n"; end > 0 && f.Text[end-1] == '\r' {
			f.ending = "\r\n"
		}
	}
	return f.ending
}
