package tools

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// The rule for text that is not UTF-8: an edit that would lose some of it is refused, and one that
// mixes or changes encodings says so in its note.

// encodingArgs let the caller say what a file's bytes are.
type encodingArgs struct {
	Encoding string `arg:"encoding" doc:"The encoding of text that is not UTF-8, such as windows-1252 or shift_jis. It is never guessed."`

	stated text.Charset
}

// prepare is called by declare, once the arguments are decoded.
func (a *encodingArgs) prepare() (err error) {
	a.stated, err = text.Named(a.Encoding)
	return err
}

// rewrite runs change on the text of a file, and returns the result in the file's own encoding.
func (a encodingArgs) rewrite(p fileview.Place, content []byte, change func(string) (string, error)) ([]byte, error) {
	charset := a.stated.Of(content)
	before := charset.Decode(content)
	if charset.Converts() && len(content) > 0 {
		if again, err := charset.File(before); err != nil || !bytes.Equal(again, content) {
			return nil, toolerr.Binary.New("%q is not valid %s, so an edit would damage it", p, strings.ToUpper(charset.Name)).
				Hintf("check encoding; write_file can replace the file whole")
		}
	}
	after, err := change(before)
	if err != nil {
		return nil, a.explainMiss(content, err)
	}
	return charset.File(after)
}

// explainMiss adds to a failure to find some text that the file's encoding may be why.
func (a encodingArgs) explainMiss(content []byte, err error) error {
	miss := toolerr.From(err)
	switch {
	case miss.Code != toolerr.NoMatch || a.stated.Of(content).Converts():
		return err
	case utf8.Valid(content) && norm.NFC.IsNormal(content):
		return err
	case utf8.Valid(content):
		const hint = "the file has accents that follow their letters (Unicode NFD), and those match only when spelt so\n%s"
		return miss.Hintf(hint, miss.Hint)
	}
	return miss.Hintf("the file is not UTF-8, so its letters beyond ASCII do not match: %s\n%s", text.EncodingHint, miss.Hint)
}

// mixing returns the note for an edit that leaves two encodings in one file, or "".
func (a encodingArgs) mixing(before, after []byte) string {
	charset := a.stated.Of(before)
	if charset.Converts() && charset.Mark != "" || a.stated.Name == "utf-8" {
		return ""
	}
	was, is := text.Count(before), text.Count(after)
	switch {
	case is.Stray == 0 || is.Wide == 0:
	case was.Stray == 0 && was.Wide > 0:
		return "the file was UTF-8, but the new text was not written as UTF-8, so it now mixes two encodings"
	case is.Wide > was.Wide && was.Stray > 0 && !charset.Converts():
		return "the file is not UTF-8, but the new text was written as UTF-8, so it now mixes two encodings: " +
			"take the edit back, and " + text.EncodingHint
	}
	return ""
}

// replacement returns the bytes with which content replaces a whole file, and a note if that changes its encoding.
func (a encodingArgs) replacement(p fileview.Place, before []byte, content string) (after []byte, note string, err error) {
	if a.Encoding != "" {
		charset := a.stated
		if unmarkedUTF16 := text.Detect(before) == text.Plain && bytes.IndexByte(before, 0) >= 0; unmarkedUTF16 {
			charset.Mark = ""
		}
		if charset.Mark != "" {
			content = strings.TrimPrefix(content, text.BOM)
		}
		after, err = charset.File(content)
		return after, "", err
	}
	after = []byte(content)
	marked := text.Detect(before)
	legacy := !marked.Wide() && !utf8.Valid(before) && !text.IsBinary(before)
	standIns := strings.Count(content, text.Replacement) > bytes.Count(before, []byte(text.Replacement))
	switch {
	case legacy && standIns:
		return nil, "", toolerr.Invalid.New("%q is not UTF-8, and content has U+FFFD in place of its letters, which would be lost", p).
			Hintf(`nothing was written. In both read_file and write_file, %s; or edit it with update_file. `+
				`To write U+FFFD all the same, give "utf-8"`, text.EncodingHint)
	case legacy && utf8.Valid(after):
		note = "the file was not UTF-8, and now is: to keep its encoding, " + text.EncodingHint
	case marked != text.Plain && text.Detect(after) != marked:
		note = fmt.Sprintf("the file was %s, and is now UTF-8 with no byte order mark: to keep it so, give encoding %[1]q", marked)
	case standIns:
		note = standInNote
	}
	return after, note, nil
}

const standInNote = "the text holds U+FFFD: if it was read from a file that is not UTF-8, read that again and " + text.EncodingHint
