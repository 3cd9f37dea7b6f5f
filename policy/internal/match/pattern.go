// Package match matches paths against patterns as git does for .gitignore.
//
// Matching works on bytes and allocates nothing. A star backtracks only to the
// latest star, within a name and across names alike, so no pattern takes more
// than the product of its length and the path's.
package match

import (
	"errors"
	"strings"
)

// Pattern is one compiled line of an ignore file.
type Pattern struct {
	Negated  bool // it starts with "!"
	dirOnly  bool
	anchored bool // it is matched against the whole path, not the last name
	names    []name
}

// name matches one path component: a literal head, wildcards, a literal tail.
type name struct {
	head, tail string
	middle     []token
	anyDepth   bool // "**": stands for any number of components
}

// token is a star, or the set of bytes that one position takes.
type token struct {
	set     *byteSet // nil for a star or a literal
	literal byte
	star    bool
}

// Compile parses a pattern. Git lets one that fails here match nothing.
func Compile(text string) (Pattern, error) {
	var p Pattern
	text, p.Negated = strings.CutPrefix(trimSpaces(text), "!")
	text, p.dirOnly = strings.CutSuffix(text, "/")
	p.anchored = strings.Contains(text, "/")
	text = strings.TrimPrefix(text, "/")
	for more := true; more; {
		var tokens []token
		var err error
		if tokens, text, more, err = scanName(text); err != nil {
			return p, err
		}
		n := newName(tokens)
		n.anyDepth = n.anyDepth && p.anchored
		p.names = append(p.names, n)
	}
	if p.names[len(p.names)-1].anyDepth {
		// "a/**" is everything inside a, but not a itself.
		p.names = append(p.names, newName([]token{{star: true}}))
	}
	return p, nil
}

// trimSpaces drops the trailing spaces that no backslash protects.
func trimSpaces(text string) string {
	end := 0
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
			end = min(i+1, len(text))
		} else if text[i] != ' ' {
			end = i + 1
		}
	}
	return text[:end]
}

// scanName reads up to the first slash outside brackets, and says whether there was one.
func scanName(text string) (tokens []token, rest string, more bool, err error) {
	for text != "" {
		c := text[0]
		text = text[1:]
		switch c {
		case '*':
			tokens = append(tokens, token{star: true})
			continue
		case '?':
			tokens = append(tokens, token{set: &everyByte})
			continue
		case '[':
			var set *byteSet
			if set, text, err = scanBrackets(text); err != nil {
				return nil, "", false, err
			}
			tokens = append(tokens, token{set: set})
			continue
		case '\\':
			if text == "" {
				return nil, "", false, errors.New("it ends in a backslash")
			}
			c, text = text[0], text[1:]
		}
		if c == '/' {
			more = true
			break
		}
		tokens = append(tokens, token{literal: c})
	}
	if len(tokens) == 0 {
		return nil, "", false, errors.New("it has an empty name")
	}
	return tokens, text, more, nil
}

func newName(tokens []token) name {
	n := name{anyDepth: len(tokens) > 1}
	first, end := len(tokens), len(tokens) // the span of the wildcards
	literals := make([]byte, len(tokens))
	for i, t := range tokens {
		literals[i] = t.literal
		n.anyDepth = n.anyDepth && t.star
		if t.star || t.set != nil {
			first, end = min(first, i), i+1
		}
	}
	n.head, n.middle, n.tail = string(literals[:first]), tokens[first:end], string(literals[end:])
	return n
}

// Names reports whether one of the pattern's components is exactly this name.
func (p *Pattern) Names(literal string) bool {
	for _, n := range p.names {
		if len(n.middle) == 0 && n.head == literal {
			return true
		}
	}
	return false
}

// lastByte returns the byte in which every matching path ends, if there is one.
func (p *Pattern) lastByte() (byte, bool) {
	n := &p.names[len(p.names)-1]
	literal := n.tail
	if len(n.middle) == 0 {
		literal = n.head
	}
	if literal == "" {
		return 0, false
	}
	return literal[len(literal)-1], true
}

// matches reports whether the pattern takes this path, whose last component is base.
func (p *Pattern) matches(path, base string, dir bool) bool {
	if p.dirOnly && !dir || !p.names[len(p.names)-1].matches(base) {
		return false
	}
	if !p.anchored {
		return true
	}
	next, retry, retryPath := 0, -1, ""
	for path != "" {
		first, rest, _ := strings.Cut(path, "/")
		switch {
		case next < len(p.names) && p.names[next].anyDepth:
			next++
			retry, retryPath = next, path
		case next < len(p.names) && p.names[next].matches(first):
			next, path = next+1, rest
		case retry >= 0:
			_, retryPath, _ = strings.Cut(retryPath, "/")
			next, path = retry, retryPath
		default:
			return false
		}
	}
	return next == len(p.names)
}

func (n *name) matches(s string) bool {
	if len(n.middle) == 0 {
		return s == n.head
	}
	if len(s) < len(n.head)+len(n.tail) || !strings.HasSuffix(s, n.tail) || !strings.HasPrefix(s, n.head) {
		return false
	}
	s = s[len(n.head) : len(s)-len(n.tail)]
	next, retry, retryAt := 0, -1, 0
	for at := 0; at < len(s); {
		switch {
		case next < len(n.middle) && n.middle[next].star:
			if next++; next == len(n.middle) {
				return true
			}
			retry, retryAt = next, at
		case next < len(n.middle) && n.middle[next].takes(s[at]):
			next, at = next+1, at+1
		case retry >= 0:
			retryAt++
			next, at = retry, retryAt
		default:
			return false
		}
	}
	for next < len(n.middle) && n.middle[next].star {
		next++
	}
	return next == len(n.middle)
}

func (t token) takes(c byte) bool {
	if t.set != nil {
		return t.set.has(c)
	}
	return t.literal == c
}
