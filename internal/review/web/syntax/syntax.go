// Package syntax tells the comments, strings, keywords and the like of a source file apart, in one pass and with no
// grammar. It only chooses colours, so a wrong guess does no harm.
//
// The usual library for this builds its tables when the program starts, which every command would pay for. This
// package builds nothing until it is asked.
package syntax

import (
	"bytes"
	"strings"
)

// Class is what a byte is a part of.
type Class byte

// The classes.
const (
	Plain Class = iota
	Comment
	String
	Constant
	Keyword
	Function
	Key // of a mapping, or a tag of markup
)

// String returns the class's name in the page's style sheet.
func (c Class) String() string { return [...]string{"", "c", "s", "n", "k", "f", "t"}[c] }

// Classes returns the class of each byte of a file, whose name says its language.
func Classes(name string, text []byte) []Class {
	s := &scanner{text: text, classes: make([]Class, len(text)), language: languageOf(name, text)}
	for s.language != nil && s.at < len(text) {
		class, length := s.next()
		for end := min(s.at+length, len(text)); s.at < end; s.at++ {
			s.classes[s.at] = class
		}
	}
	return s.classes
}

type scanner struct {
	*language
	text    []byte
	classes []Class
	at      int
	inTag   bool
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// isWord takes in all that is not ASCII, so that no span ends inside a character.
func isWord(b byte) bool {
	return b|0x20 >= 'a' && b|0x20 <= 'z' || isDigit(b) || b == '_' || b >= 0x80
}

func (s *scanner) before() byte {
	if s.at == 0 {
		return '\n'
	}
	return s.text[s.at-1]
}

// next returns the class and the length of the token at s.at.
func (s *scanner) next() (Class, int) {
	rest := s.text[s.at:]
	if s.family == markup && (rest[0] == '<' || rest[0] == '>') {
		s.inTag = rest[0] == '<' && !bytes.HasPrefix(rest, []byte("<!--"))
	}
	for _, span := range s.spans {
		if s.opens(span, rest) {
			if length := span.length(rest); length > 0 {
				return s.classOf(span, rest[length:]), length
			}
		}
	}
	length := 0
	isInnerDash := func(at int) bool { return rest[at] == '-' && at > 0 && s.family != code }
	for length < len(rest) && (isWord(rest[length]) || isInnerDash(length)) {
		length++
	}
	if length == 0 {
		return Plain, 1
	}
	return s.classOfWord(string(rest[:length]), rest[length:]), length
}

func (s *scanner) opens(span span, rest []byte) bool {
	switch {
	case rest[0] != span.open[0] || !bytes.HasPrefix(rest, []byte(span.open)):
		return false
	case span.class == Keyword:
		return s.before() == '\n'
	case span.most > 0:
		return !isWord(s.before()) && s.before() != '&' && s.before() != '<' // or it is a lifetime, or a prime
	case span.open == "#":
		return strings.IndexByte(" \t\n", s.before()) >= 0
	case s.family == markup:
		return s.inTag || span.class == Comment
	}
	// In a setting's plain value, this is an apostrophe.
	return span.open != "'" || s.family == code || !isWord(s.before())
}

func (s *scanner) classOf(span span, after []byte) Class {
	if s.family == settings && span.class == String && bytes.HasPrefix(after, []byte(":")) {
		return Key
	}
	return span.class
}

func (s *scanner) classOfWord(word string, after []byte) Class {
	assigned := bytes.HasPrefix(after, []byte(":")) || bytes.HasPrefix(after, []byte("=")) || bytes.HasPrefix(after, []byte(" ="))
	if s.caseless {
		word = strings.ToLower(word)
	}
	switch {
	case s.family == prose || s.family == markup && !s.inTag:
		return Plain
	case s.family == markup && (s.before() == '<' || s.before() == '/'):
		return Key
	case s.family == markup || isDigit(word[0]):
		return Constant
	case s.family == settings && assigned:
		return Key
	case s.before() != '.' && s.words[word] != Plain:
		return s.words[word]
	case bytes.HasPrefix(after, []byte("(")):
		return Function
	}
	return Plain
}

// A span is a comment or a string.
type span struct {
	class Class
	// With no close, it ends with its line.
	open, close string
	// A raw span has no escapes, and a long one may hold newlines.
	raw, long bool
	// most, if set, is its greatest length, as for a character's literal.
	most int
}

// length returns 0 for a span that is not closed where it must be.
func (p span) length(rest []byte) int {
	// A quote that is never closed is searched for again and again, so not far.
	const longestLine = 2000
	mustCloseInLine := p.close != "" && !p.long
	for at := len(p.open); at < len(rest); at++ {
		switch {
		case p.close != "" && rest[at] == p.close[0] && bytes.HasPrefix(rest[at:], []byte(p.close)):
			return at + len(p.close)
		case rest[at] == '\n' && p.close == "":
			return at
		case p.most > 0 && at > p.most, mustCloseInLine && (rest[at] == '\n' || at > longestLine):
			return 0
		case rest[at] == '\\' && !p.raw:
			at++
		}
	}
	if p.close == "" || p.long {
		return len(rest)
	}
	return 0
}
