package patchtext

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// git reads the header of one file in a git diff, and its binary data if it has any.
func (p *parser) git() (File, error) {
	f := File{Format: Git, Action: Update, Step: p.step}
	from, to := gitNames(strings.TrimPrefix(p.peek(0), "diff --git "))
	h := gitHeader{name: to, prefixed: from != to}
	f.Quoted = strings.HasSuffix(p.peek(0), `"`) && strings.Contains(to, `\`)
	for p.at++; ; p.at++ {
		key, value := gitField(p.peek(0))
		var err error
		switch key {
		case "new file mode":
			f.Action, err = Create, p.mode(&f, value, true)
		case "deleted file mode":
			f.Action, err = Delete, p.mode(&f, value, false)
		case "new mode":
			err = p.mode(&f, value, true)
		case "rename from":
			f.Action, f.From = Move, unquoted(value)
		case "copy from":
			f.Action, f.From = Copy, unquoted(value)
		case "rename to", "copy to":
			h.renamedTo = unquoted(value)
		case "index":
			ids, mode, _ := strings.Cut(value, " ")
			if f.oldID, _, _ = strings.Cut(ids, ".."); mode != "" {
				err = p.mode(&f, mode, false)
			}
		case "":
			err = p.gitContent(&f, h)
			return f, err
		}
		if err != nil {
			return f, err
		}
	}
}

// isBlob reports whether content has the git object id that starts with id.
func isBlob(id, content string) bool {
	if len(id) < 4 { // git abbreviates no further
		return false
	}
	blob := fmt.Appendf(nil, "blob %d\x00%s", len(content), content)
	return strings.HasPrefix(fmt.Sprintf("%x", sha1.Sum(blob)), id) || strings.HasPrefix(fmt.Sprintf("%x", sha256.Sum256(blob)), id)
}

// IsFromGit reports whether the header names a blob, as that of a patch does which a program made from real files.
func (f *File) IsFromGit() bool { return f.oldID != "" }

// NamesBlob reports whether the header names the content that the patch was made from.
func (f *File) NamesBlob() bool { return len(f.oldID) >= 4 && strings.Trim(f.oldID, "0") != "" }

// WasMadeFrom reports whether the blob that the header names has this content.
func (f *File) WasMadeFrom(content []byte) bool { return isBlob(f.oldID, string(content)) }

// gitHeader is what the lines before --- say about a file's names.
type gitHeader struct {
	name      string
	renamedTo string
	prefixed  bool // names start with a folder such as b/
}

func gitField(line string) (key, value string) {
	for _, key := range []string{
		"new file mode", "deleted file mode", "old mode", "new mode", "rename from", "rename to",
		"copy from", "copy to", "index", "similarity index", "dissimilarity index",
	} {
		if value, ok := strings.CutPrefix(line, key+" "); ok {
			return key, value
		}
	}
	return "", ""
}

// mode notes a file's type, and its permission bits if they are to be set.
func (p *parser) mode(f *File, octal string, set bool) error {
	mode, err := strconv.ParseUint(strings.TrimSpace(octal), 8, 32)
	switch {
	case err != nil && set:
		return p.fail("%.20q is not a file mode", octal)
	case mode>>12 == 0o16:
		return p.fail("a patch cannot change a submodule").Hintf("leave that file out of the patch, and use git for it")
	case mode>>12 == 0o12:
		f.Link = true
	case set:
		f.Mode = fs.FileMode(mode).Perm()
	}
	return nil
}

// gitContent settles the file's name, and reads up to its hunks.
func (p *parser) gitContent(f *File, h gitHeader) error {
	name := h.name
	if p.atFileHeader() {
		from, _ := headerName(p.peek(0)[4:])
		to, _ := headerName(p.peek(1)[4:])
		switch name, p.at = to, p.at+2; {
		case from == devNull:
			f.Action = Create
		case to == devNull:
			f.Action, name = Delete, from
		default:
			h.prefixed = from != to
		}
	}
	// Models leave the prefix out of --- and +++ that they wrote after diff --git.
	_, bare, _ := strings.Cut(h.name, "/")
	if _, rest, ok := strings.Cut(name, "/"); ok && h.prefixed && name[0] != '/' && name != bare {
		name = rest
	}
	if h.renamedTo != "" {
		name = h.renamedTo
	}
	if name == "" || name == devNull || (f.Action == Move || f.Action == Copy) && f.From == "" {
		return p.fail("the header does not name the file")
	}
	f.Names = []string{name}
	var err error
	if p.peek(0) == "GIT binary patch" {
		f.Binary, err = p.binary(f.oldID)
	} else if strings.HasPrefix(p.peek(0), "Binary files ") {
		if f.Action != Delete {
			return p.noBinaryData()
		}
		p.at++
	}
	return err
}

func (p *parser) noBinaryData() error {
	return p.fail("the patch says that a binary file differs, but not how").Hintf("make the patch with git diff --binary")
}

func unquoted(s string) string {
	if name, _, ok := cutQuoted(s); ok {
		return name
	}
	return s
}

// gitNames splits the two names after "diff --git". They may hold spaces, but
// where it matters they are equal but for prefixes of one length.
func gitNames(s string) (from, to string) {
	if from, rest, ok := cutQuoted(s); ok {
		return from, unquoted(strings.TrimPrefix(rest, " "))
	}
	if middle := len(s) / 2; len(s)%2 == 1 && s[middle] == ' ' {
		return s[:middle], s[middle+1:]
	}
	from, to, _ = strings.Cut(s, " ")
	return from, unquoted(to)
}
