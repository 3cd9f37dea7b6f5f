package text

import (
	"bytes"
	"cmp"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// EncodingHint says how to get at text that is not UTF-8.
const EncodingHint = `give encoding, such as "windows-1252", "shift_jis" or "utf-16le"`

// Charset is how a file's bytes stand for text: as its byte order mark says, or else as the caller does.
// Nothing is guessed. In the zero Charset, which nobody has stated, the bytes are the text.
type Charset struct {
	Name string
	Mark string // the bytes before the text

	codec encoding.Encoding // nil for UTF-8
}

// Charset returns the charset that a mark announces.
func (e Encoding) Charset() Charset {
	c := Charset{Name: string(e), Mark: e.Mark()}
	if e.Wide() {
		c.codec = e.codec()
	}
	return c
}

// Named returns the charset that a caller has stated, or the zero one for "".
func Named(name string) (Charset, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	// Python's spellings are the ones that models know.
	switch strings.NewReplacer("-", "", "_", "").Replace(name) {
	case "":
		return Charset{}, nil
	case "utf8":
		return Charset{Name: "utf-8"}, nil
	case "utf8bom", "utf8sig":
		return UTF8BOM.Charset(), nil
	case "utf16", "utf16le":
		return UTF16LE.Charset(), nil
	case "utf16be":
		return UTF16BE.Charset(), nil
	case "latin1":
		name = "iso-8859-1"
	case "cp932":
		name = "shift_jis"
	case "cp949":
		name = "euc-kr"
	case "macroman":
		name = "macintosh"
	}
	codec := cmp.Or(codecNamed(name), codecNamed(strings.ReplaceAll(name, "_", "-")))
	if codec == nil || codec == encoding.Replacement {
		return Charset{}, toolerr.Invalid.New("the encoding %q is not known", Clip(name, 80)).Hintf(EncodingHint)
	}
	return Charset{Name: name, codec: codec}, nil
}

func codecNamed(name string) encoding.Encoding {
	codec, _ := ianaindex.IANA.Encoding(name)
	if codec == nil {
		codec, _ = htmlindex.Get(name)
	}
	return codec
}

// Of returns the charset of a file that starts with head, if c is what the caller stated.
func (c Charset) Of(head []byte) Charset {
	if marked := Detect(head); marked != Plain {
		return marked.Charset()
	}
	if len(head) > 0 {
		c.Mark = ""
	}
	return c
}

// Converts reports whether the text differs from the bytes.
func (c Charset) Converts() bool { return c.codec != nil }

// Reader decodes r, which is positioned after the mark.
func (c Charset) Reader(r io.Reader) io.Reader {
	if c.codec == nil {
		return r
	}
	return c.codec.NewDecoder().Reader(r)
}

// Decode returns the text of a file, with U+FFFD for what cannot be converted.
func (c Charset) Decode(file []byte) string {
	file = bytes.TrimPrefix(file, []byte(c.Mark))
	if c.codec != nil {
		file, _ = c.codec.NewDecoder().Bytes(file) // it replaces, and does not fail
	}
	return string(file)
}

// Encode returns the bytes of s, with no mark. It fails if the charset lacks one of its characters.
func (c Charset) Encode(s string) ([]byte, error) {
	if c.codec == nil {
		return []byte(s), nil
	}
	if !utf8.ValidString(s) {
		return nil, toolerr.Invalid.New("the new text is not UTF-8, so it cannot be converted to %s", c.Name).
			Hintf("leave encoding out to write its bytes as they are")
	}
	encoded, err := c.codec.NewEncoder().Bytes([]byte(s))
	if err == nil {
		return encoded, nil
	}
	encoder := c.codec.NewEncoder()
	at := max(0, strings.IndexFunc(s, func(r rune) bool {
		_, err := encoder.String(string(r))
		return err != nil
	}))
	lacking, _ := utf8.DecodeRuneInString(s[at:])
	return nil, toolerr.Invalid.New("%s has no %#U, which line %d would hold", c.Name, lacking, strings.Count(s[:at], "\n")+1).
		Hintf(`leave that character out, or convert the file: read it with its encoding, and write it with "utf-8"`)
}

// File returns a whole file, mark included, that holds s.
func (c Charset) File(s string) ([]byte, error) {
	encoded, err := c.Encode(s)
	if c.Mark != "" {
		encoded = append([]byte(c.Mark), encoded...)
	}
	return encoded, err
}

// IsBinary is the function of that name, for a file in this charset.
func (c Charset) IsBinary(head []byte) bool {
	if c.codec != nil {
		head = []byte(c.Decode(head[:min(len(head), HeadSize)]))
	}
	return IsBinary(head)
}

// Legible returns a file as UTF-8, for a diff.
func (c Charset) Legible(file []byte) []byte {
	if c = c.Of(file); c.codec == nil {
		return file
	}
	return []byte(c.Decode(file))
}

// String names the charset in a message.
func (c Charset) String() string { return cmp.Or(c.Name, "utf-8") }

// Census counts what is not ASCII in some bytes.
type Census struct {
	Wide  int // characters in UTF-8
	Stray int // bytes that are not UTF-8
}

// Count takes the census of data.
func Count(data []byte) (c Census) {
	for i := 0; i < len(data); i++ {
		if data[i] < utf8.RuneSelf {
			continue
		}
		if _, size := utf8.DecodeRune(data[i:]); size > 1 {
			c.Wide++
			i += size - 1
		} else {
			c.Stray++
		}
	}
	return c
}

// WholeLines returns the start of a file without its last line, which may end inside a character.
func WholeLines(head []byte) []byte { return head[:bytes.LastIndexByte(head, '\n')+1] }
