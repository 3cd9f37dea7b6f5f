// Package display writes what a daemon reports for people to read. Whatever came from a file name
// or a file goes through Escape, so that an agent cannot send commands to the owner's terminal.
package display

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape spells out control characters, marks that reorder text, and bytes that are not UTF-8.
func Escape(text string) string { return escape(text, "") }

// EscapeText is Escape for the content of files: it leaves tabs and newlines alone.
func EscapeText(text string) string { return escape(text, "\t\n") }

func escape(text, keep string) string {
	var out strings.Builder
	copied := 0
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		var spelt string
		switch {
		case r >= ' ' && r <= '~' || strings.ContainsRune(keep, r):
		case r == '\n' || r == '\t' || r == '\r':
			spelt = strings.Trim(fmt.Sprintf("%q", r), "'")
		case size == 1:
			spelt = fmt.Sprintf(`\x%02x`, text[i])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			spelt = fmt.Sprintf(`\u%04x`, r)
		}
		if spelt != "" {
			out.WriteString(text[copied:i])
			out.WriteString(spelt)
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// Count returns "1 file" or "2 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Some joins the first few names, escaped, and counts the rest.
func Some(names []string) string {
	const few = 10
	text := Escape(strings.Join(names[:min(len(names), few)], ", "))
	if len(names) > few {
		text += fmt.Sprintf(" and %d more", len(names)-few)
	}
	return text
}

// Bytes returns a size such as "512 B" or "1.5 MiB".
func Bytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for ; size >= 1024; size /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}
