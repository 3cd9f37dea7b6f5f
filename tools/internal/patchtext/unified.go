package patchtext

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

const devNull = "/dev/null"

func (p *parser) atFileHeader() bool {
	return strings.HasPrefix(p.peek(0), "--- ") && strings.HasPrefix(p.peek(1), "+++ ")
}

func (p *parser) unified() ([]File, error) {
	for _, line := range p.lines[p.at:] {
		if name, _, ok := directive(line.Text); ok && line.Text[0] == '*' && strings.HasSuffix(name, " file") && name != "end of file" {
			return nil, p.fail("a unified diff starts here, and %.80q follows in V4A", line.Text).Hintf("write the whole patch in one format")
		}
	}
	var files []File
	for !p.done() {
		var f File
		var err error
		switch line := p.peek(0); {
		case strings.HasPrefix(line, "diff --git "):
			f, err = p.git()
		case p.atFileHeader():
			f = p.plain()
		case strings.HasPrefix(line, "@@") && len(files) > 0:
			// After a fence or a remark, the same file goes on.
			f, files = files[len(files)-1], files[:len(files)-1]
		case strings.HasPrefix(line, "@@"):
			f.Action = Update
		case strings.HasPrefix(line, "Binary files ") && strings.HasSuffix(line, " differ"):
			err = p.noBinaryData()
		default:
			if startsCommit(line) {
				p.step++
			}
			p.at++
			continue
		}
		if err == nil {
			err = p.hunks(&f)
		}
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}

// startsCommit recognises the first line of a commit in the output of git format-patch or git log.
func startsCommit(line string) bool {
	word, rest, _ := strings.Cut(line, " ")
	return (word == "From" || word == "commit") && len(rest)-len(strings.TrimLeft(rest, "0123456789abcdef")) >= 40
}

// plain reads the --- and +++ lines of a diff that is not git's own.
func (p *parser) plain() File {
	from, fromAbsent := headerName(p.peek(0)[4:])
	to, toAbsent := headerName(p.peek(1)[4:])
	p.at, p.step = p.at+2, p.step+1
	f := File{Action: Update, Step: p.step}
	p.step++
	names := []string{to, from}
	if fromAbsent {
		f.Action = Create
	} else if toAbsent {
		f.Action = Delete
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == devNull || name == "" })
	var short []string
	for _, name := range names {
		if folder, rest, ok := strings.Cut(name, "/"); ok && folder != "" && (from != to || folder == "a" || folder == "b") {
			short = append(short, rest)
		}
	}
	fromFolder, _, _ := strings.Cut(from, "/")
	toFolder, _, _ := strings.Cut(to, "/")
	switch {
	case (fromFolder == "a" || from == devNull) && (toFolder == "b" || to == devNull),
		len(short) == 2 && short[0] == short[1] && fromFolder != toFolder:
		if f.Names = short; f.Action == Update {
			f.Names = append(short, names...)
		}
	case from == to:
		f.Names = append(names, short...)
	default:
		// As in "diff x.orig x". To shorten these would be to guess at another file.
		f.Names = names
	}
	return f
}

// headerName reads the name after --- or +++, and whether it stands for no file.
func headerName(s string) (name string, absent bool) {
	name, stamp, tabbed := strings.Cut(s, "\t")
	if !tabbed {
		name, stamp = cutStamp(s)
	}
	if quoted, _, ok := cutQuoted(s); ok {
		name = quoted
	} else {
		name = strings.TrimSpace(name)
	}
	if name == "a"+devNull || name == "b"+devNull {
		name = devNull
	}
	// diff -N dates a missing file at the epoch, in local time.
	return name, name == devNull || strings.HasPrefix(stamp, "1970-01-01 ") && strings.Contains(stamp, ":00.000000000") ||
		strings.HasPrefix(stamp, "1969-12-31 ")
}

// cutStamp splits off a header's time, where the tab before it has become spaces.
func cutStamp(s string) (name, stamp string) {
	for i := range max(len(s)-len(time.DateTime), 0) {
		if s[i] != ' ' {
			continue
		}
		if _, err := time.Parse(time.DateTime, s[i+1:][:len(time.DateTime)]); err == nil {
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}

// cutQuoted reads a name in git's quoting, which is C's.
func cutQuoted(s string) (name, rest string, ok bool) {
	rest, ok = strings.CutPrefix(s, `"`)
	var out []byte
	for ok && rest != "" && rest[0] != '"' {
		if rest[0] != '\\' {
			out, rest = append(out, rest[0]), rest[1:]
			continue
		}
		r, _, tail, err := strconv.UnquoteChar(rest, '"')
		out, rest, ok = append(out, byte(r)), tail, err == nil
	}
	if !ok || rest == "" {
		return "", s, false
	}
	return string(out), rest[1:], true
}

func (p *parser) hunks(f *File) error {
	for p.skipBlanksBeforeHunk(); strings.HasPrefix(p.peek(0), "@@"); p.skipBlanksBeforeHunk() {
		if strings.HasPrefix(p.peek(0), "@@@") {
			return p.fail("a combined diff of a merge cannot be applied")
		}
		var h Hunk
		var announced counts
		for ; strings.HasPrefix(p.peek(0), "@@"); p.at++ {
			announced = h.header(p.peek(0))
		}
		end := p.bodyEnd(announced, f.Format == Git)
		if h.body(p.lines[p.at:end]); h.countsTail(announced.new) {
			h = h.withTail()
		}
		for i, l := range h.Lines {
			if f.Action != Create || l.Op != ' ' {
				continue
			} else if l.Text != "" {
				return p.fail("each line of a new file must start with +, and %.80q does not", l.Text)
			}
			h.Lines[i].Op = '+' // an empty line whose + was forgotten
		}
		if len(h.Lines) > 0 {
			f.Hunks = append(f.Hunks, h)
		}
		p.at = end
	}
	if next := p.peek(0); f.Format == Unified && f.Action == Create && len(f.Hunks) == 0 &&
		!isBlank(next) && !isWrapping(next) && !p.atFileHeader() && !strings.HasPrefix(next, "diff -") {
		return p.fail("a new file's lines come after @@, and start with +")
	}
	if f.Format == Git && hasOp(p.peek(0)) && len(f.Hunks) == 0 && !isBlank(p.peek(0)) && p.peek(0) != "-- " && !p.atFileHeader() {
		return p.fail("a hunk must start with @@")
	}
	if !slices.ContainsFunc(f.Hunks, Hunk.changes) && f.Binary == nil &&
		(f.Action == Update && f.Mode == 0 || f.Format == Unified && strings.HasPrefix(p.peek(0), "+")) {
		return p.fail("expected a hunk that starts with @@ and adds or removes a line")
	}
	return nil
}

func (p *parser) skipBlanksBeforeHunk() {
	n := 0
	for p.at+n < len(p.lines) && p.peek(n) == "" {
		n++
	}
	if strings.HasPrefix(p.peek(n), "@@") {
		p.at += n
	}
}

// bodyEnd returns the line at which the hunk at the cursor ends. Its counts
// settle only what the lines cannot: whether "--- x" is a header or removes
// "-- x", and whether "-- " is the signature of a mail.
func (p *parser) bodyEnd(announced counts, git bool) int {
	scan := *p
	for left := announced; !scan.done(); scan.at++ {
		line := scan.peek(0)
		switch {
		case strings.HasPrefix(line, "@@"), strings.HasPrefix(line, "diff -"), startsCommit(line),
			strings.HasPrefix(line, "Index: "), strings.HasPrefix(line, "Binary files "), p.fenced && isFence(line):
			return scan.at
		case line == "-- " && left == counts{} && announced != counts{} && !hasOp(scan.peek(1)):
			return scan.at
		case scan.atFileHeader() && (left == counts{} && announced != counts{} || scan.startsFile(left, git)):
			return scan.at
		}
		if !strings.HasPrefix(line, "+") && !strings.HasPrefix(line, `\`) {
			left.old--
		}
		if !strings.HasPrefix(line, "-") && !strings.HasPrefix(line, `\`) {
			left.new--
		}
	}
	return scan.at
}

// startsFile judges --- and +++ lines where a hunk's counts do not end.
func (p *parser) startsFile(left counts, git bool) bool {
	if git && left.old > 0 && left.new > 0 && !strings.HasPrefix(p.peek(0), "--- a/") {
		return false
	}
	from, _ := headerName(p.peek(0)[4:])
	to, _ := headerName(p.peek(1)[4:])
	if left == (counts{1, 1}) && path.Base(from) != path.Base(to) && from != devNull && to != devNull {
		return false // they are just what the hunk lacks, and name no one file
	}
	return strings.HasPrefix(p.peek(2), "@@") || p.peek(1) == "+++ "+devNull
}
