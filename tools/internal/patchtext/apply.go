package patchtext

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// Match says where and how a hunk was placed.
type Match struct {
	Line   int    `json:"line"`
	How    string `json:"match"`
	Others []int  `json:"also_at,omitempty"`
}

// splicer gathers what hunks do to a file's lines.
type splicer struct {
	locator
	added map[int][]text.Line // by the line that they go before
	ended bool                // whether the result ends in a newline
	// Git made the patch from this very content, so each byte of it is meant.
	verbatim bool
	uniform  bool // the file has one kind of line ending
}

// Apply returns content with the file's hunks applied. A byte order mark that
// the hunks do not mention stays. The threshold is that of apply_patch.
func (f *File) Apply(ctx context.Context, content string, threshold float64) (string, []Match, error) {
	s := &splicer{added: map[int][]text.Line{}, verbatim: isBlob(f.oldID, content)}
	marked := false
	if !s.verbatim {
		content, marked = strings.CutPrefix(content, text.BOM)
	}
	s.locator = locator{ctx: ctx, lines: text.Split(content)}
	if marked && content == "" && len(f.Hunks) > 0 && len(f.Hunks[0].old()) > 0 {
		s.lines = []text.Line{{}} // to git, the mark alone is a line
	}
	crlf, lf := strings.Count(content, "\r\n"), strings.Count(content, "\n")
	s.uniform = lf > 0 && (crlf == 0 || crlf == lf)
	s.removed = make([]bool, len(s.lines))
	s.ended = len(s.lines) == 0 || s.lines[len(s.lines)-1].End != ""
	withCR := slices.ContainsFunc(f.Hunks, func(h Hunk) bool { return slices.ContainsFunc(h.Lines, func(l Line) bool { return l.CR }) })
	matches, keepMark := []Match{}, marked
	for i, h := range f.Hunks {
		p, err := s.locate(h, f.Format, threshold)
		if err == nil {
			// A patch that has the file's own endings can mean the endings that it adds, too.
			err = s.splice(p, (withCR || s.verbatim) && s.sameEndings(p), f.Format)
		}
		if err != nil {
			return "", nil, toolerr.Within(fmt.Sprintf("hunk %d of %d", i+1, len(f.Hunks)), err)
		}
		if old := p.hunk.old(); !s.verbatim && p.at == 0 && len(old) > 0 && old[0].Op == '-' && strings.HasPrefix(old[0].Text, text.BOM) {
			keepMark = false
			s.dropUnbackedMark(marked)
		}
		matches = append(matches, Match{p.at + 1, p.how, lineNumbers(p.others)})
	}
	result := s.result()
	if keepMark {
		result = text.BOM + strings.TrimPrefix(result, text.BOM)
	}
	return result, matches, nil
}

// dropUnbackedMark keeps a patch that carries a mark on both sides from giving one to a file that has none.
func (s *splicer) dropUnbackedMark(marked bool) {
	if first := s.added[0]; !marked && len(first) > 0 {
		first[0].Text = strings.TrimPrefix(first[0].Text, text.BOM)
	}
}

func (s *splicer) sameEndings(p placement) bool {
	for i, line := range p.hunk.old() {
		if line.CR != (s.lines[p.at+i].End == "\r\n") {
			return false
		}
	}
	return true
}

func (s *splicer) splice(p placement, ownEndings bool, format Format) error {
	h, at := p.hunk, p.at
	around := s.indentsAround(p)
	for rest := h.Lines; len(rest) > 0; {
		n := slices.IndexFunc(rest, func(l Line) bool { return l.Op == ' ' })
		if n == 0 {
			rest, at = rest[1:], at+1
			continue
		} else if n < 0 {
			n = len(rest)
		}
		run := Hunk{Lines: rest[:n]}
		if err := s.replace(at, run, around, ownEndings); err != nil {
			return err
		}
		rest, at = rest[n:], at+len(run.old())
	}
	switch {
	case at < len(s.lines):
	case h.oldUnended != h.newUnended:
		s.ended = h.oldUnended
	case format == V4A && len(h.old()) == len(s.lines) && !h.has(' ') && h.has('-') && len(h.Lines) != 2*len(s.lines):
		// This is no edit of lines but a new text, and V4A ends each of those with a newline.
		s.ended = true
	}
	if s.cursor = at; h.Numbered {
		s.drift = p.at - h.Start
	}
	return nil
}

// replace carries out a run of removed and added lines that starts at a line of the file.
func (s *splicer) replace(at int, run Hunk, around indents, ownEndings bool) error {
	removed := run.old()
	was := s.lines[at : at+len(removed)]
	added := slices.DeleteFunc(slices.Clone(run.Lines), func(l Line) bool { return l.Op != '+' })
	for i := range was {
		s.removed[at+i] = true
	}
	if len(added) == 0 {
		return nil
	}
	texts := make([]string, len(added))
	for i, line := range added {
		texts[i] = line.Text
	}
	if len(removed) > 0 {
		reindent(texts, removed, was)
	} else if indent := firstIndent(texts); indent != "" && around[indent] != "" {
		around.apply(texts) // a line at the margin may be meant to stay there
	}
	if !s.verbatim {
		revived, err := text.Revive(strings.Join(texts, "\n"), text.Join(was))
		if err != nil {
			return err
		}
		texts = strings.Split(revived, "\n")
	}
	// A second kind of ending is a slip, unless some line changes in nothing else.
	if ownEndings && s.uniform && !s.verbatim {
		old := map[string]bool{}
		for _, l := range removed {
			old[l.Text] = l.CR
		}
		ownEndings = slices.ContainsFunc(added, func(l Line) bool {
			cr, same := old[l.Text]
			return same && cr != l.CR
		})
	}
	for i, line := range texts {
		end := "\n"
		switch {
		case ownEndings && added[i].CR:
			end = "\r\n"
		case !ownEndings && len(was) > 0:
			end = s.endingNear(at + min(i, len(was)-1))
		case !ownEndings:
			end = s.endingNear(at - 1)
		}
		s.added[at] = append(s.added[at], text.Line{Text: line, End: end})
	}
	return nil
}

// endingNear returns the ending of a line, or of the nearest that has one.
func (s *splicer) endingNear(at int) string {
	if at = max(at, 0); at >= len(s.lines) {
		return "\n"
	}
	return cmp.Or(s.lines[at].End, s.lines[max(at-1, 0)].End, "\n")
}

func (s *splicer) result() string {
	var lines []text.Line
	for at, line := range s.lines {
		if lines = append(lines, s.added[at]...); !s.removed[at] {
			lines = append(lines, text.Line{Text: line.Text, End: s.endingNear(at)})
		}
	}
	if lines = append(lines, s.added[len(s.lines)]...); len(lines) > 0 && !s.ended {
		lines[len(lines)-1].End = ""
	}
	return text.Join(lines)
}
