package dotenv

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Mask returns a file's variables with placeholders for their values, but for empty ones and those that plain lists.
// Comments and lines that do not parse are left out, since old keys live there.
func Mask(content []byte, plain []string) []byte {
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content) // it replaces what it cannot decode
	if strings.Contains(string(content), "\x00") {
		return []byte("# agentfs cannot show this file, which is not text. Its owner can save it as UTF-8.\n")
	}
	var masked []byte
	var previous Entry
	for entry := range Entries(string(content)) {
		isKeyText := endsBase64(entry, previous)
		previous = entry
		if entry.Fault != "" || isKeyText {
			continue
		}
		value := Placeholder(entry.Name)
		// A quote that was never closed may have swallowed the variables after it.
		if entry.Value == "" || Lists(plain, entry.Name) && !spansEntries(entry.Written) {
			value = entry.Written
		}
		if entry.Exported {
			masked = append(masked, "export "...)
		}
		masked = fmt.Appendf(masked, "%s=%s\n", entry.Name, value)
	}
	return masked
}

// endsBase64 reports whether an entry may be the last line of a key that was pasted without quotes. With its
// padding, such a line reads as an empty variable.
func endsBase64(entry, previous Entry) bool {
	if strings.Trim(entry.Written, "=\"'") != "" || strings.Contains(entry.Name, "_") {
		return false
	}
	continues := previous.Line == entry.Line-1 && (previous.Fault != "" || strings.Contains(previous.Value, "-----BEGIN"))
	return continues || entry.Name != strings.ToUpper(entry.Name) || len(entry.Name) >= 20
}

func spansEntries(written string) bool {
	for _, line := range strings.Split(written, "\n")[1:] {
		if assignment.MatchString(strings.TrimSpace(line)) {
			return true
		}
	}
	return false
}
