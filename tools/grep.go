package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/agentfs-go/agentfs/tools/internal/args"
	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/index"
	"github.com/agentfs-go/agentfs/tools/internal/search"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

const (
	maxSkipped = 100
	maxMisread = 10
)

func grepTool() declaration {
	return declare("grep", "Search inside files", readOnly, grep,
		"Find the lines that match a regular expression (RE2), in either case unless told otherwise. "+
			"It searches dotfiles, and leaves out .git, binary files and what git ignores.")
}

type grepArgs struct {
	Pattern string `arg:"pattern,required" doc:"A regular expression. A match lies within one line."`
	Literal bool   `arg:"literal" doc:"Take pattern as plain text."`
	scopeArgs
	FilePattern   args.OneOrMore `arg:"file_pattern" doc:"Search only files that match this glob, such as *.py. A leading ! leaves matches out instead."`
	Include       args.OneOrMore `arg:"include" doc:"Another name for file_pattern."`
	GlobPattern   args.OneOrMore `arg:"glob_pattern" doc:"Another name for file_pattern."`
	Context       int            `arg:"context_lines" min:"0" max:"1000" doc:"Lines to show before and after each match."`
	CaseSensitive bool           `arg:"case_sensitive" doc:"Tell upper case from lower."`
	GitIgnore     bool           `arg:"respect_git_ignore" default:"true" doc:"Leave out what git would ignore."`
	MaxPerFile    int            `arg:"max_per_file" default:"50" min:"1" doc:"The most matches to return from one file."`
	MaxMatches    int            `arg:"max_matches" default:"500" min:"1" doc:"The most matches to return in all."`
	encodingArgs
}

type grepResult struct {
	Matches      []grepMatch `json:"matches" doc:"Each has file, line_number, line_content, context_before and context_after; also clipped if a line was over 1,000 bytes, and lossy if one was not UTF-8."`
	TotalMatches int         `json:"total_matches" doc:"Matching lines, before the caps."`
	FilesMatched int         `json:"files_matched" doc:"Files with a match, before the caps."`
	Skipped      []skip      `json:"skipped" doc:"The first 100 files that were not searched. Each has file and reason: binary, too_large, unreadable or outside."`
	TotalSkipped int         `json:"total_skipped" doc:"Files that were not searched."`
	Note         string      `json:"note,omitempty" doc:"Names the files in which the pattern may have missed letters, as they are not UTF-8."`
	cut
}

type grepMatch struct {
	File string `json:"file"`
	search.Excerpt
}

type skip struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// searching is the state that the workers of one grep share.
type searching struct {
	grepArgs
	view             *fileview.View
	maxBytes         int64
	wanted, unwanted filter
	digests          *index.Search // nil if there are none to use

	matches *firsts[grepMatch]
	skipped *firsts[skip]
	misread *firsts[string]
	files   atomic.Int64
	// admitted is set once a file has passed the filters.
	admitted atomic.Bool
}

func grep(ctx context.Context, c *call, a grepArgs) (*grepResult, error) {
	if err := within("the pattern", len(a.Pattern), c.Limits.PatternBytes); err != nil {
		return nil, err.Hintf("search for a part of it")
	}
	pattern, err := search.Compile(a.Pattern, a.Literal, a.CaseSensitive)
	if err != nil {
		return nil, err
	}
	s := &searching{
		grepArgs: a, maxBytes: c.Limits.SearchBytes,
		matches: newFirsts(min(a.MaxMatches, maxResults/(2*a.Context+1)), func(m grepMatch) string { return m.File }),
		skipped: newFirsts(maxSkipped, func(s skip) string { return s.File }),
		misread: newFirsts(maxMisread, func(name string) string { return name }),
	}
	patterns, err := c.filter(slices.Concat(a.FilePattern.Items, a.Include.Items, a.GlobPattern.Items)...)
	if err != nil {
		return nil, err
	}
	for _, p := range patterns {
		if rest, negated := strings.CutPrefix(p, "!"); negated {
			s.unwanted = append(s.unwanted, rest)
		} else {
			s.wanted = append(s.wanted, p)
		}
	}
	var top fileview.Place
	if s.view, top, err = a.resolve(c.view); err != nil {
		return nil, err
	}
	ignored := false
	if top.IsDir() {
		if c.Index != nil && a.Encoding == "" {
			s.digests = c.Index.digests.Begin()
			defer s.digests.End()
		}
		walk := fileview.Walk{GitIgnore: a.GitIgnore, Visitor: func() func(fileview.Entry) bool {
			scanner := pattern.NewScanner(ctx)
			return func(e fileview.Entry) bool { return s.visit(scanner, e) }
		}}
		ignored, err = walk.Run(ctx, top)
	} else if err = top.NeedFile(); err == nil {
		s.admitted.Store(true)
		_, err = s.search(pattern.NewScanner(ctx), top, top.String(), true)
	}
	if err != nil {
		return nil, err
	}
	return s.result(ignored), nil
}

func (s *searching) visit(scanner *search.Scanner, e fileview.Entry) (enter bool) {
	if path.Base(e.Name) == ".git" || s.unwanted.matches(e) {
		return false
	}
	p, reason, err := e.Place, "", e.Err
	switch {
	case err != nil:
	case e.Type.IsDir():
		return true
	case !s.wanted.admits(e):
	case e.Type.IsRegular():
		s.admitted.Store(true)
		reason, err = s.sift(scanner, p, e.String())
	case e.Type&fs.ModeSymlink == 0:
		reason = "unreadable"
	default:
		if p, err = s.view.Follow(p); err == nil && !p.IsDir() {
			if err = p.NeedFile(); err == nil {
				reason, err = s.search(scanner, p, e.String(), false)
			}
		}
	}
	if err != nil {
		if reason = "unreadable"; toolerr.From(err).Code == toolerr.Outside {
			reason = "outside"
		}
	}
	if reason != "" {
		s.skipped.add(1, skip{e.String(), reason})
	}
	return false
}

// sift is search for a file that the walk came across, but that it leaves the file unread if its digest gives the answer.
func (s *searching) sift(scanner *search.Scanner, p fileview.Place, name string) (skipped string, err error) {
	var digest *index.Digest
	if s.digests != nil {
		digest = s.digests.Find(p)
	}
	switch {
	case digest == nil:
	case digest.Binary:
		return "binary", nil
	case digest.Sieve != nil && digest.Size <= s.maxBytes && !scanner.MayMatch(digest.Sieve):
		return "", nil
	}
	return s.search(scanner, p, name, false)
}

// search adds the matches in the file p under the given name, or says why it
// passed the file over, which it never does to one that the caller named.
func (s *searching) search(scanner *search.Scanner, p fileview.Place, name string, named bool) (skipped string, err error) {
	file, err := p.Peek()
	if named && errors.Is(err, fs.ErrPermission) {
		file, err = p.Open() // unlike coming across a file, this is an attempt, for the log and for approval
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	head, more, err := scanner.Load(file)
	if err != nil {
		return "", toolerr.At(name, err)
	}
	size := int64(len(head))
	if more {
		if info, err := file.Stat(); err == nil {
			size = info.Size()
		}
	}
	charset := s.stated.Of(head)
	if s.stated.Converts() && !named && isUTF8(head, more) {
		charset = text.Detect(head).Charset()
	}
	if !named && charset.IsBinary(head) {
		return "binary", nil
	} else if !named && size > s.maxBytes {
		return "too_large", nil
	}
	count, err := scanner.Count(charset, min(s.MaxPerFile, s.matches.limit))
	if scanner.Misread {
		s.misread.add(1, name)
	}
	if count == 0 || err != nil {
		return "", toolerr.At(name, err)
	}
	var matches []grepMatch
	if s.matches.wants(name) {
		excerpts, err := scanner.Excerpts(s.Context)
		if err != nil {
			return "", toolerr.At(name, err)
		}
		for _, excerpt := range excerpts {
			matches = append(matches, grepMatch{name, excerpt})
		}
	}
	s.files.Add(1)
	s.matches.add(count, matches...)
	return "", nil
}

// isUTF8 reports whether a file that starts with head is plainly UTF-8, as most are even in a folder that has others.
// UTF-16 and ISO 2022 can be valid UTF-8, but hold NULs or escapes.
func isUTF8(head []byte, more bool) bool {
	if more {
		head = text.WholeLines(head)
	}
	census := text.Count(head)
	return census.Stray == 0 && (census.Wide > 0 || !more) && !bytes.ContainsAny(head, "\x00\x1b")
}

func (s *searching) result(ignored bool) *grepResult {
	r := &grepResult{
		Matches: s.matches.sorted(), TotalMatches: s.matches.total, FilesMatched: int(s.files.Load()),
		Skipped: s.skipped.sorted(), TotalSkipped: s.skipped.total,
	}
	if s.misread.total > 0 {
		r.Note = fmt.Sprintf("letters beyond ASCII cannot match in files that are not UTF-8 (%d, such as %q): to search those, %s",
			s.misread.total, s.misread.sorted(), text.EncodingHint)
	}
	switch {
	case len(r.Matches) < r.TotalMatches:
		r.cut = cut{true, fmt.Sprintf("these are %d of %d matches: for the rest, raise max_matches and max_per_file, or narrow the search",
			len(r.Matches), r.TotalMatches)}
	case slices.ContainsFunc(r.Matches, func(m grepMatch) bool { return m.Clipped }):
		r.cut = cut{true, "long lines are clipped at …: read_file shows them whole"}
	case r.TotalMatches == 0:
		r.Rest = s.whyNone(ignored)
	}
	return r
}

// whyNone names what may have kept a search from matching, so that a slip does not pass for an answer.
func (s *searching) whyNone(ignored bool) string {
	var reasons []string
	if len(s.wanted) > 0 && !s.admitted.Load() {
		reasons = append(reasons, "no file matches file_pattern, which is a glob such as *.py, *.{js,ts} or src/**, with / between folders")
	}
	if !s.Literal && slices.ContainsFunc([]string{`\|`, `\<`}, func(escape string) bool { return strings.Contains(s.Pattern, escape) }) {
		reasons = append(reasons, `in RE2, \| and \< match those characters: write | for "or", and \b for the edge of a word`)
	}
	if ignored {
		reasons = append(reasons, ignoredHint)
	}
	return strings.Join(reasons, "; ")
}
