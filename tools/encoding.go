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

// The rule for text that is not UTF-8: an edit that would lose some of it, or mix two encodings, is refused.
// Where the caller has said that it means to, or the encoding changes whole, the note says what happened.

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

// mixing refuses an edit that would leave two encodings in one file. If the caller means to, it returns a note.
// exact says that the caller gave the very bytes, and not a text.
func (a encodingArgs) mixing(p fileview.Place, before, after []byte, exact bool) (note string, err error) {
	charset := a.stated.Of(before)
	was, is := text.Count(before), text.Count(after)
	if charset.Converts() && charset.Mark != "" || is.Stray == 0 || is.Wide == 0 {
		return "", nil
	}
	intoUTF8 := was.Stray == 0 && was.Wide > 0
	intoOther := was.Stray > 0 && is.Wide > was.Wide && !charset.Converts()
	mostlyUTF8 := was.Wide > was.Stray // as a log is that has one damaged line
	switch {
	case intoUTF8 && charset.Converts():
		return "", toolerr.Invalid.New("%q is UTF-8, and new text in %s would mix two encodings", p, charset).
			Hintf("nothing was written: leave encoding out, or replace the file whole with write_file")
	case intoUTF8:
		return "the file was UTF-8, but the new text is not, so it now mixes two encodings", nil
	case !intoOther:
		return "", nil
	case exact || mostlyUTF8 || a.stated.Name == "utf-8":
		return "the file has bytes that are not UTF-8, and the new text was written as UTF-8, so it mixes two encodings: " +
			"if that is not meant, take the edit back, and " + text.EncodingHint, nil
	}
	return "", toolerr.Invalid.New("%q is not UTF-8, and new text in UTF-8 would mix two encodings", p).
		Hintf(`nothing was written: %s. To mix them all the same, give "utf-8"`, text.EncodingHint)
}

// replacement returns the bytes with which content replaces a whole file, and a note if that changes its encoding.
func (a encodingArgs) replacement(p fileview.Place, before []byte, content string) (after []byte, note string, err error) {
	standIns := strings.Count(content, text.Replacement) > bytes.Count(before, []byte(text.Replacement))
	marked := text.Detect(before)
	legacy := !marked.Wide() && !utf8.Valid(before) && !text.IsBinary(before)
	if a.Encoding != "" {
		charset := a.stated
		if unmarkedUTF16 := marked == text.Plain && bytes.IndexByte(before, 0) >= 0; unmarkedUTF16 {
			charset.Mark = ""
		}
		if charset.Mark != "" {
			content = strings.TrimPrefix(content, text.BOM)
		}
		after, err = charset.File(content)
		if standIns && legacy {
			note = "the file was not UTF-8, and U+FFFD now stands where it had letters: if that is not meant, take the edit back, " +
				"read the file again, and " + text.EncodingHint
		} else if standIns {
			note = standInNote
		}
		return after, note, err
	}
	after = []byte(content)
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
