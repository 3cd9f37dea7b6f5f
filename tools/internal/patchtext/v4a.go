package patchtext

import (
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/text"
)

// directive splits a V4A line such as "*** Update File: a.txt".
func directive(line string) (name, argument string, ok bool) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(line), "*** ")
	name, argument, _ = strings.Cut(rest, ":")
	name = strings.ToLower(strings.TrimRight(name, " *`\"'"))
	known := []string{"begin patch", "end patch", "add file", "create file", "update file", "delete file", "move to", "end of file"}
	return name, bareName(argument), ok && slices.Contains(known, name)
}

// bareName drops what models put around a path: closing stars, and quotes.
func bareName(s string) string {
	s = strings.TrimSpace(strings.TrimSuffix(s, " ***"))
	if len(s) > 2 && (s[0] == '`' || s[0] == '"') && strings.IndexByte(s[1:], s[0]) == len(s)-2 {
		return s[1 : len(s)-1]
	}
	return s
}

func (p *parser) v4a() ([]File, error) {
	var files []File
	var padded []int // files that are made under the spelling whose authors pad their lines
	begun := false   // and not yet ended
	for inside := true; !p.done(); {
		name, path, ok := directive(p.peek(0))
		f := File{Format: V4A, Names: []string{path}, Step: len(files)}
		var err error
		switch {
		case !ok && (!inside || isBlank(p.peek(0)) || isFence(p.peek(0))), name == "end of file":
			p.at++
			continue
		case name == "begin patch", name == "end patch":
			begun = name == "begin patch"
			inside = begun
			p.at++
			continue
		case !ok, name == "move to":
			return nil, p.fail("expected Add File, Update File, Delete File or End Patch after ***, not %.80q", p.peek(0))
		case path == "":
			return nil, p.fail("the file has no name")
		case name == "update file":
			err = p.v4aUpdate(&f)
		case name == "delete file":
			// Some models list the lines that go.
			for f.Action, p.at = Delete, p.at+1; strings.HasPrefix(p.peek(0), "-"); {
				p.at++
			}
		default:
			if err = p.v4aAdd(&f); name == "create file" {
				padded = append(padded, len(files))
			}
		}
		if err != nil {
			return nil, err
		}
		files, inside = append(files, f), true
	}
	if begun {
		return nil, p.fail("*** End Patch is missing, so the patch may have been cut short").Hintf("send the whole patch, with *** End Patch as its last line")
	}
	unpadNewFiles(files, padded)
	return files, nil
}

// unpadNewFiles drops a space after each + of a new file. There is no text to
// check that against, so it needs more evidence: the spelling Create File, or
// the same habit in every hunk that removes lines.
func unpadNewFiles(files []File, spelledCreate []int) {
	padded, plain := false, false
	for _, f := range files {
		for _, h := range f.Hunks {
			if h.has('-') {
				padded, plain = padded || h.looksPadded(), plain || !h.looksPadded()
			}
		}
	}
	for i, f := range files {
		_, spelled := slices.BinarySearch(spelledCreate, i)
		if f.Action == Create && (spelled || padded && !plain) && f.Hunks[0].looksPadded() {
			f.Hunks[0], _ = f.Hunks[0].unpadded("+")
		}
	}
}

// v4aEnd returns the line at which the body at the cursor ends.
func (p *parser) v4aEnd() int {
	for end := p.at; end < len(p.lines); end++ {
		line := p.lines[end].Text
		if strings.HasPrefix(line, "@@") || strings.HasPrefix(line, "*** ") {
			return end
		}
		// An indented directive is one, unless context follows: then it is context too.
		if name, _, ok := directive(line); ok && !p.quotesDirective(end, name) {
			return end
		}
	}
	return len(p.lines)
}

// quotesDirective reports whether an indented directive is context, in a file that itself holds a patch.
func (p *parser) quotesDirective(at int, name string) bool {
	if at+1 == len(p.lines) || name == "begin patch" {
		return name == "begin patch"
	}
	if name != "end patch" {
		next := p.lines[at+1].Text
		_, _, another := directive(next)
		return strings.HasPrefix(next, " ") && !another
	}
	for _, line := range p.lines[at+1:] {
		if name, _, ok := directive(line.Text); ok {
			return name != "begin patch"
		}
	}
	return false
}

func (p *parser) v4aAdd(f *File) error {
	for p.at++; strings.HasPrefix(p.peek(0), "@@"); {
		p.at++
	}
	var h Hunk
	end := p.v4aEnd()
	lines := p.lines[p.at:end]
	if fence := slices.IndexFunc(lines, func(l text.Line) bool { return isFence(l.Text) }); fence >= 0 && end == len(p.lines) {
		lines = lines[:fence]
	}
	for _, line := range lines {
		if !isBlank(line.Text) && line.Text[0] != '+' && !strings.HasPrefix(line.Text, `\ `) {
			return p.fail("each line of the new file %q must start with +", f.Names[0])
		}
		p.at++
	}
	h.body(lines)
	for len(h.Lines) > 0 && h.Lines[len(h.Lines)-1].Op == ' ' {
		h.Lines = h.Lines[:len(h.Lines)-1]
	}
	for i := range h.Lines {
		h.Lines[i].Op = '+' // an empty line whose + was forgotten
	}
	f.Action, f.Hunks, p.at = Create, []Hunk{h}, end
	return nil
}

func (p *parser) v4aUpdate(f *File) error {
	header := p.at
	for f.Action, p.at = Update, p.at+1; !p.done() && p.peek(0) == ""; {
		p.at++
	}
	if name, to, _ := directive(p.peek(0)); name == "move to" {
		if to == "" {
			return p.fail("Move to has no name")
		}
		f.Action, f.From, f.Names, p.at = Move, f.Names[0], []string{to}, p.at+1
	}
	if p.atFileHeader() { // borrowed from unified diffs
		p.at += 2
	}
	for start := -1; p.at > start; {
		var h Hunk
		for start = p.at; strings.HasPrefix(p.peek(0), "@@"); p.at++ {
			h.header(p.peek(0))
		}
		end := p.v4aEnd()
		h.body(p.lines[p.at:end])
		if p.at = end; !p.done() && len(h.Lines) > 0 { // the patch goes on, so this is no closing remark
			h = h.withTail()
		}
		if name, _, _ := directive(p.peek(0)); name == "end of file" {
			h.AtEnd, p.at = true, p.at+1
		}
		if len(h.Lines) > 0 {
			f.Hunks = append(f.Hunks, h)
		}
	}
	if f.Action == Update && !slices.ContainsFunc(f.Hunks, Hunk.changes) {
		p.at = header
		return p.fail("the update of %q adds and removes nothing", f.Names[0])
	}
	return nil
}
