// Package patchtext parses unified, git and V4A patches, and applies their hunks to text.
//
// It forgives what models get wrong about form: counts, line numbers, fences,
// white space. It does not forgive a removed line that is not in the file.
package patchtext

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// Action is what a patch does to a file.
type Action string

// The actions. Any but Delete may also change the content.
const (
	Create Action = "created"
	Update Action = "updated"
	Delete Action = "deleted"
	Move   Action = "moved"
	Copy   Action = "copied"
)

// Format is the dialect of a part of a patch.
type Format int

// The formats.
const (
	Unified Format = iota
	Git
	V4A
)

// File is the part of a patch that concerns one file.
type File struct {
	Format Format
	Action Action
	// Names are what the header may mean, likeliest first: the first that
	// exists is meant, or else the first. It is empty if there was no header.
	Names  []string
	From   string      // the source of a move or copy
	Mode   fs.FileMode // the new permission bits, or 0
	Link   bool        // the content is a symbolic link's target
	Quoted bool        // the name has a backslash, which the header escapes as git does
	Hunks  []Hunk
	Binary *Binary
	// Step numbers the commits of a series. Within one, a git diff's sources
	// are the files as they were before it, in whatever order it lists them.
	Step int

	oldID string // the start of the id of the git blob that it was made from
}

// Hunk is one run of changes, with its context.
type Hunk struct {
	Lines    []Line
	Anchors  []string // lines that come before it, outermost first
	Numbered bool     // it has a line number
	Start    int      // the number of lines that the header says come before it
	AtEnd    bool     // it ends where the file does

	// loose is set if its header points at a line in a way that cannot be read for sure.
	loose bool
	// Whether the old and the new text are marked as lacking a final newline.
	oldUnended, newUnended bool
	// tail follows the hunk and starts with no mark. It is context that lost its space, or a remark.
	tail []Line
}

// Line is one line of a hunk.
type Line struct {
	Op   byte // ' ', '-' or '+'
	Text string
	CR   bool // the patch has CRLF here, though not in its headers
}

const formatHint = "write a unified diff (--- a/file, +++ b/file, @@, then lines that start with a space, - or +), " +
	"or a V4A patch (*** Begin Patch, *** Update File: file, @@, the lines, *** End Patch)"

// parser is a cursor over the lines of a patch.
type parser struct {
	lines  []text.Line
	at     int
	fenced bool // a code fence was opened before the patch
	step   int
}

func (p *parser) done() bool { return p.at >= len(p.lines) }

// peek returns the line n after the cursor, or "".
func (p *parser) peek(n int) string {
	if p.at+n >= len(p.lines) {
		return ""
	}
	return p.lines[p.at+n].Text
}

func (p *parser) fail(format string, a ...any) *toolerr.Error {
	cause := toolerr.Invalid.New(format, a...)
	return toolerr.Invalid.New("line %d of the patch: %s", min(p.at+1, len(p.lines)), cause.Message).Hintf(formatHint)
}

// Parse detects the format of a patch and splits it by file.
func Parse(patch string) ([]File, error) {
	patch = text.Decode([]byte(patch)) // PowerShell saves what git diff prints as UTF-16
	p := &parser{lines: text.Split(patch)}
	if len(p.lines) == 1 && (strings.Contains(p.peek(0), "\r") || strings.Contains(patch, `\n`)) {
		return nil, toolerr.Invalid.New(`the patch is all one line: it has a lone CR, or a backslash and an n, where its lines should end`).
			Hintf("end each line with a real line break")
	}
	first := p.findStart()
	if err := p.refuseForeign(first); err != nil {
		return nil, err
	}
	if first < 0 {
		first = p.supplyHunkHeader()
	}
	if first < 0 {
		return nil, toolerr.Invalid.New("the patch has no file header and no hunk").Hintf(formatHint)
	}
	p.fenced = slices.ContainsFunc(p.lines[:first], func(line text.Line) bool { return isFence(strings.TrimSpace(line.Text)) })
	p.at = first
	p.normalize()
	parse := p.unified
	if _, _, ok := directive(p.peek(0)); ok && !p.wrapsUnified() {
		parse = p.v4a
	}
	files, err := parse()
	if err == nil && len(files) == 0 {
		err = toolerr.Invalid.New("the patch changes no file").Hintf(formatHint)
	}
	return files, err
}

func isFence(line string) bool {
	return strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~")
}

// isWrapping recognises what stands around hunks and is never meant as text:
// a fence, a heredoc's last word, a rule, an ellipsis, and what diff -r says between files.
func isWrapping(line string) bool {
	return isFence(line) || strings.HasPrefix(line, "***") || strings.HasPrefix(line, "Only in ") ||
		line != "" && (strings.Trim(line, ".…") == "" || strings.Trim(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "")
}

// wrapsUnified reports whether a unified diff stands between Begin Patch and End Patch.
func (p *parser) wrapsUnified() bool {
	inner := *p
	inner.at++
	return (inner.atFileHeader() || strings.HasPrefix(inner.peek(0), "diff --git ")) &&
		slices.ContainsFunc(p.lines[inner.at:], func(line text.Line) bool { return strings.HasPrefix(line.Text, "*** End Patch") })
}

// supplyHunkHeader puts @@ before a patch that is nothing but the lines of a hunk, and returns where, or -1.
func (p *parser) supplyHunkHeader() int {
	first := slices.IndexFunc(p.lines, func(line text.Line) bool { return hasOp(line.Text) })
	if first < 0 || slices.ContainsFunc(p.lines, func(line text.Line) bool {
		return line.Text != "" && !hasOp(line.Text) && !isFence(line.Text) || strings.HasPrefix(line.Text, "--- ") || strings.HasPrefix(line.Text, "+++ ")
	}) {
		return -1
	}
	// With no line to find it by, it could go anywhere.
	if !slices.ContainsFunc(p.lines, func(line text.Line) bool { return strings.HasPrefix(line.Text, "-") }) {
		return -1
	}
	p.lines = slices.Insert(p.lines, first, text.Line{Text: "@@", End: p.lines[first].End})
	return first
}

// findStart returns the first line of the patch proper, past prose, fences and
// heredoc wrappers. A header at the margin outranks an indented one, which may
// be quoted in a commit message.
func (p *parser) findStart() int {
	indented := -1
	for i, line := range p.lines {
		trimmed := strings.TrimLeft(line.Text, " \t")
		if _, _, ok := directive(trimmed); ok {
			return i
		}
		if strings.HasPrefix(trimmed, "diff --git ") || strings.HasPrefix(trimmed, "@@") ||
			strings.HasPrefix(trimmed, "--- ") && strings.HasPrefix(strings.TrimLeft(p.peek(i+1), " \t"), "+++ ") {
			if trimmed == line.Text {
				return i
			} else if indented < 0 {
				indented = i
			}
		}
	}
	return indented
}

// normalize undoes what happened to the patch as a whole: being indented, and being saved with CRLF.
func (p *parser) normalize() {
	lines := p.lines[p.at:]
	indent, crlf := indentOf(lines[0].Text), lines[0].End == "\r\n"
	for _, line := range lines {
		if !strings.HasPrefix(line.Text, indent) && strings.ContainsAny(line.Text[:min(len(line.Text), 1)], "+-@*") {
			indent = ""
		}
	}
	for i := range lines {
		line := &lines[i]
		if rest, ok := strings.CutPrefix(line.Text, indent); ok {
			line.Text = rest
		} else if isBlank(line.Text) {
			line.Text = ""
		}
		if rest, doubled := strings.CutSuffix(line.Text, "\r"); crlf && doubled {
			line.Text = rest
		} else if crlf {
			line.End = "\n"
		}
	}
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }
