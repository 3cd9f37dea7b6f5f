// Package dotenv reads files of NAME=value lines, and shows them without their values.
package dotenv

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// Entry is a variable, or a line that sets none. No part of it but Value and Written quotes a value.
type Entry struct {
	Line        int
	Name, Value string
	// Written is the value as the file spells it, with its quotes.
	Written  string
	Exported bool
	// Fault says why the line is no entry.
	Fault string
}

var assignment = regexp.MustCompile(`^(export[ \t]+)?([A-Za-z_][A-Za-z0-9_]*)[ \t]*=`)

// Entries yields what is not blank or a comment. A quoted value may span lines. Nothing is expanded.
func Entries(text string) iter.Seq[Entry] {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
	return func(yield func(Entry) bool) {
		for rest, line := text, 1; rest != ""; {
			entry, after := readEntry(rest)
			entry.Line = line
			line, rest = line+strings.Count(rest[:len(rest)-len(after)], "\n"), after
			if entry.Name+entry.Fault != "" && !yield(entry) {
				return
			}
		}
	}
}

func readEntry(text string) (entry Entry, rest string) {
	line, rest, _ := strings.Cut(text, "\n")
	trimmed := strings.TrimLeft(line, " \t\u00a0\ufeff")
	if strings.TrimSpace(trimmed) == "" || trimmed[0] == '#' {
		return entry, rest
	}
	parts := assignment.FindStringSubmatch(trimmed)
	if parts == nil {
		return Entry{Fault: "this line does not set a variable"}, rest
	}
	entry = Entry{Name: parts[2], Exported: parts[1] != ""}
	value := trimmed[len(parts[0]):]
	quoted := strings.TrimLeft(value, " \t")
	if strings.IndexAny(quoted, "\"'`") != 0 {
		value, _, _ = strings.Cut(value, " #")
		value, _, _ = strings.Cut(value, "\t#")
		entry.Value = strings.TrimSpace(value)
		entry.Written = entry.Value
		return entry, rest
	}
	from := text[len(line)-len(quoted):]
	value, size := unquote(from)
	after, past, _ := strings.Cut(from[size:], "\n")
	if after = strings.TrimSpace(after); size == 0 || after != "" && after[0] != '#' {
		return Entry{Fault: "the quotes around this value do not match"}, rest
	}
	entry.Value, entry.Written = value, from[:size]
	return entry, past
}

// unquote reads a quoted string at the start of text. Double quotes know \n, \" and \\. size is 0 if it never ends.
func unquote(text string) (value string, size int) {
	var out strings.Builder
	for i := 1; i < len(text); i++ {
		c := text[i]
		if c == text[0] {
			return out.String(), i + 1
		}
		if c == '\\' && text[0] == '"' && i+1 < len(text) {
			if at := strings.IndexByte(`n"\$`, text[i+1]); at >= 0 {
				c, i = "\n\"\\$"[at], i+1
			}
		}
		out.WriteByte(c)
	}
	return "", 0
}

// Placeholder returns what stands for the value of a variable.
func Placeholder(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("agentfs-placeholder-%s-%x", name, sum[:4])
}

// Lists reports whether one of the patterns, each a name or PREFIX*, takes a name.
func Lists(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return name == pattern || wild && strings.HasPrefix(name, prefix)
	})
}
