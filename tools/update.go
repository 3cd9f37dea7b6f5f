package tools

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/tools/internal/args"
	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/near"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

const (
	maxOtherLines = 50
	// maxHints is how many failures in a list are told what was perhaps meant. Each costs a look at a whole folder or file.
	maxHints = 20
)

func updateFileTool() declaration {
	return declare("update_file", "Replace text in a file", destructive, updateFile,
		"Replace the first occurrence of some exact text in a file, or all of them, or do so in several files. "+
			"Line endings, encoding and mode are kept, and LF in old_string matches CRLF.")
}

type updateArgs struct {
	Paths     args.OneOrMore `arg:"file_path,required" doc:"The file, or a list of files that are each edited by themselves."`
	Old       string         `arg:"old_string,required" doc:"The text to find, white space included. It is no pattern."`
	New       string         `arg:"new_string,required" doc:"The text to put in its place."`
	All       bool           `arg:"replace_all" doc:"Replace every occurrence."`
	Unique    bool           `arg:"unique" doc:"Fail with ambiguous if the text occurs more than once."`
	StartLine int            `arg:"start_line" default:"1" min:"1" doc:"Look from this line on."`
	EndLine   int            `arg:"end_line" min:"1" doc:"Look up to this line, inclusive."`
	encodingArgs
	editArgs

	terse bool // give no hints
}

type updateResult struct {
	updated
	Files []fileOutcome `json:"files,omitempty" doc:"For a list: each file's own result, with file and success."`
}

type updated struct {
	File         string `json:"file,omitempty" doc:"The file that was edited."`
	Replacements int    `json:"replacements" doc:"How many occurrences were replaced."`
	OtherLines   []int  `json:"other_matches,omitempty" doc:"The lines, as they are now, of the first 50 occurrences that were left alone."`
	Note         string `json:"note,omitempty" doc:"Something to check."`
	edited
}

type fileOutcome struct {
	outcome
	updated
}

func updateFile(ctx context.Context, c *call, a updateArgs) (*updateResult, error) {
	switch {
	case a.Old == "":
		return nil, toolerr.Invalid.New("old_string is empty").Hintf("to insert, put the neighbouring text in both strings; to append, use write_file")
	case a.Expected != "" && len(a.Paths.Items) > 1:
		return nil, toolerr.Invalid.New("expected_sha256 is for one file").Hintf("edit each file in a call of its own")
	case a.EndLine > 0 && a.EndLine < a.StartLine:
		return nil, checkRange(a.StartLine, a.EndLine)
	}
	if !a.Paths.List {
		one, err := a.update(ctx, c, a.Paths.Items[0], nil)
		if err != nil {
			return nil, err
		}
		return &updateResult{updated: one}, nil
	}
	r, done := &updateResult{}, map[string]bool{}
	r.DryRun = a.DryRun
	var failures []*toolerr.Error
	for _, name := range a.Paths.Items {
		a.terse = len(failures) >= maxHints
		one, err := a.update(ctx, c, name, done)
		if err != nil {
			one, failures = updated{File: name}, append(failures, toolerr.From(err))
		}
		r.Files, r.Replacements = append(r.Files, fileOutcome{outcomeOf(err), one}), r.Replacements+one.Replacements
	}
	if len(failures) > 0 {
		return r, failures[0].Code.New("%d of %d files were not edited; the first: %v", len(failures), len(r.Files), failures[0]).
			Hintf("files has each file's outcome: repeat the call for those that failed only")
	}
	return r, nil
}

// update edits one file, unless done shows that another of its names came first.
func (a updateArgs) update(ctx context.Context, c *call, name string, done map[string]bool) (r updated, err error) {
	var before, after []byte
	err = c.edit(ctx, a.DryRun, func(e *fileview.Edit) ([]string, error) {
		p, err := e.Resolve(name)
		if err != nil {
			return nil, err
		}
		if r.File = p.String(); done[r.File] {
			r.Note = "this file is in the list twice, and was edited once"
			return nil, nil
		}
		if p.Info == nil && a.terse {
			return nil, toolerr.NotFound.New("%q does not exist", p)
		}
		if before, err = p.ReadFile(c.Limits.EditBytes); err != nil {
			return nil, err
		}
		if err := a.check(p, before); err != nil {
			return nil, err
		}
		if a.stated.Of(before).IsBinary(before) {
			return nil, notText(p)
		}
		if after, err = a.rewrite(p, before, func(s string) (string, error) { return a.replace(&r, s, c.Limits.EditBytes) }); err != nil {
			return nil, err
		}
		if bytes.Equal(before, after) {
			r.Note = "nothing changed: new_string is what was there"
			return nil, mayWrite(p)
		}
		note, err := a.mixing(p, before, after, false)
		if err != nil {
			return nil, err
		}
		r.Note = cmp.Or(note, r.Note)
		return []string{r.File}, a.store(e, p, after)
	})
	if err == nil && !done[r.File] {
		r.edited = a.report(r.File, a.stated, before, after)
		if done != nil {
			done[r.File] = true
		}
	}
	return r, err
}

func (a updateArgs) replace(r *updated, s string, limit int64) (string, error) {
	if old, marked := strings.CutPrefix(a.Old, text.BOM); marked && !strings.Contains(s, text.BOM) {
		a.Old, a.New = old, strings.TrimPrefix(a.New, text.BOM) // the file's own mark is not part of its text
	}
	// Strings that differ in their endings alone can only be meant to change those.
	unix := func(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }
	exact := a.Old != a.New && unix(a.Old) == unix(a.New) || strings.HasSuffix(a.Old, "\r")
	spans, overlap := text.Find(s, a.Old, a.StartLine, a.EndLine, exact)
	if len(spans) == 0 {
		return "", a.noMatch(r.File, s, exact)
	}
	if a.Unique && (len(spans) > 1 || overlap) {
		return "", toolerr.Ambiguous.New("old_string occurs more than once in %q, at lines %v", r.File, linesOf(spans, 0)).
			Hintf("add neighbouring text to old_string, give start_line and end_line, or set replace_all without unique")
	}
	if !a.All {
		r.OtherLines = linesOf(spans[1:], strings.Count(a.New, "\n")-strings.Count(a.Old, "\n"))
		spans = spans[:1]
	}
	if r.Replacements = len(spans); len(spans) == text.MaxSpans {
		return "", toolerr.TooLarge.New("old_string occurs %d times or more", len(spans)).Hintf("go by ranges of lines, or use a shell command")
	}
	if err := within("the edited file", len(s)+len(spans)*(len(a.New)-len(a.Old)), limit); err != nil {
		return "", err.Hintf("replace fewer occurrences, or use a shell command")
	}
	var out strings.Builder
	at, fitter, splits := 0, text.Fitter{Text: s}, false
	for _, span := range spans {
		replacement, err := a.New, error(nil)
		if !exact {
			if replacement, err = fitter.Fit(a.New, span); err != nil {
				return "", err
			}
		}
		if last, size := utf8.DecodeLastRuneInString(s[:span.Start]); last == utf8.RuneError && size == 1 {
			splits = true
		}
		out.WriteString(s[at:span.Start])
		out.WriteString(replacement)
		at = span.End
	}
	out.WriteString(s[at:])
	if splits {
		r.Note = "a match follows a byte that is not UTF-8, and in an encoding such as Shift JIS may be half of a character: " +
			"to be sure, " + text.EncodingHint
	}
	return out.String(), nil
}

func linesOf(spans []text.Span, shift int) []int {
	var lines []int
	for _, span := range spans[:min(len(spans), maxOtherLines)] {
		lines = append(lines, span.Line+shift)
	}
	return lines
}

func (a updateArgs) noMatch(file, s string, exact bool) error {
	err := toolerr.NoMatch.New("old_string was not found in %q", file)
	if a.terse {
		return err
	}
	if spans, _ := text.Find(s, a.Old, 1, 0, exact); len(spans) > 0 {
		err.Message += " between start_line and end_line"
		return err.Hintf("it occurs at lines %v", linesOf(spans, 0))
	}
	var want []string
	for _, line := range text.Split(a.Old) {
		want = append(want, line.Text)
	}
	err.Hint = near.Lines(want, text.Split(s))
	if spans, _ := text.Find(s, a.New, 1, 0, false); len(spans) == 1 {
		err.Hint += fmt.Sprintf("\nnew_string is at line %d already: was this edit made before?", spans[0].Line)
	}
	return err
}
