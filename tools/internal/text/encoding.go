// Package text reads and edits text as people save it: with or without a byte
// order mark, in UTF-16, with CRLF, and with bytes that are not UTF-8.
package text

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// Encoding is what the first bytes of a file say about the rest.
type Encoding string

// The encodings. Plain is UTF-8 or any superset of ASCII, with no mark.
const (
	Plain   Encoding = ""
	UTF8BOM Encoding = "utf-8-bom"
	UTF16LE Encoding = "utf-16le"
	UTF16BE Encoding = "utf-16be"
)

// BOM is the byte order mark in UTF-8.
const BOM = "\ufeff"

// HeadSize is how much of a file Detect and IsBinary look at.
const HeadSize = 8000

// Detect returns the encoding of a file that starts with head.
func Detect(head []byte) Encoding {
	for _, e := range [...]Encoding{UTF8BOM, UTF16LE, UTF16BE} {
		if hasPrefix(head, e.Mark()) {
			return e
		}
	}
	return Plain
}

func hasPrefix(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}

// Mark returns the bytes that a file in this encoding starts with.
func (e Encoding) Mark() string {
	switch e {
	case UTF8BOM:
		return BOM
	case UTF16LE:
		return "\xff\xfe"
	case UTF16BE:
		return "\xfe\xff"
	}
	return ""
}

// Wide reports whether the encoding is UTF-16.
func (e Encoding) Wide() bool { return e == UTF16LE || e == UTF16BE }

func (e Encoding) codec() encoding.Encoding {
	if e == UTF16BE {
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
}

// Decode returns the text of a whole file, in the encoding that its mark announces.
func Decode(data []byte) string { return Detect(data).Charset().Decode(data) }

// signatures start formats whose first bytes may pass for text.
var signatures = [...]string{
	"%PDF-", "\x89PNG", "\xff\xd8\xff", "GIF87a", "GIF89a", "PK\x03\x04", "\x7fELF", "\x1f\x8b",
	"\xfd7zXZ", "7z\xbc\xaf", "\x28\xb5\x2f\xfd", "Rar!\x1a", "\xca\xfe\xba\xbe", "\xcf\xfa\xed\xfe",
}

// IsBinary reports whether a file that starts with head is not text: it has a
// known signature, a NUL, or many control bytes.
func IsBinary(head []byte) bool {
	head = head[:min(len(head), HeadSize)]
	if Detect(head).Wide() {
		head = []byte(Decode(head))
	}
	for _, signature := range &signatures {
		if len(head) > 0 && head[0] == signature[0] && hasPrefix(head, signature) {
			return true
		}
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return true
	}
	// A search pays for this loop in every file, so it takes a small sample.
	sample, controls := head[:min(len(head), 256)], 0
	for _, b := range sample {
		if b < ' ' && (b < '\a' || b > '\r') && b != 0x1b {
			controls++
		}
	}
	return controls > 2 && controls*10 > len(sample)
}
