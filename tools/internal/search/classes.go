package search

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// In RE2, \w, \d, \s and \b know only ASCII. Here they are Unicode's, as in ripgrep and Python.
// Each list starts and ends with a named class, so that a dash beside it makes no range.
const (
	wordMembers  = `\pL\x{200c}\x{200d}\pM\p{Nd}\p{Nl}\p{Pc}`
	spaceMembers = `\p{Zs}\t-\r\x{85}\pZ`
	digitMembers = `\p{Nd}`
)

func isWord(r rune) bool {
	if r < utf8.RuneSelf {
		return syntax.IsWordChar(r)
	}
	return r == 0x200c || r == 0x200d || unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc)
}

// widen spells out the Perl classes of a valid pattern.
func widen(pattern string) string {
	var out strings.Builder
	for inBrackets := false; pattern != ""; {
		token := nextToken(pattern, inBrackets)
		pattern = pattern[len(token):]
		switch {
		case token[0] == '[' && !inBrackets:
			inBrackets = true
		case token == "]":
			inBrackets = false
		case len(token) == 2 && token[0] == '\\':
			token = perlClass(token, inBrackets)
		}
		out.WriteString(token)
	}
	return out.String()
}

// nextToken returns the start of a pattern: an escape, quoted text, a POSIX class, an opening bracket, or a byte.
func nextToken(pattern string, inBrackets bool) string {
	through := func(end string) string {
		if at := strings.Index(pattern[2:], end); at >= 0 {
			return pattern[:2+at+len(end)]
		}
		return pattern
	}
	switch {
	case strings.HasPrefix(pattern, `\Q`):
		return through(`\E`)
	case pattern[0] == '\\':
		return pattern[:2]
	case inBrackets && strings.HasPrefix(pattern, "[:") && strings.Contains(pattern[2:], ":]"):
		return through(":]")
	case !inBrackets && pattern[0] == '[':
		// A bracket that would close an empty set is a member.
		rest := strings.TrimPrefix(strings.TrimPrefix(pattern[1:], "^"), "]")
		return pattern[:len(pattern)-len(rest)]
	}
	return pattern[:1]
}

func perlClass(escape string, inBrackets bool) string {
	lower := strings.ToLower(escape)
	members := map[string]string{`\w`: wordMembers, `\s`: spaceMembers, `\d`: digitMembers}[lower]
	switch negated := lower != escape; {
	case members == "":
		return escape
	case negated && inBrackets:
		return allBut(members)
	case negated:
		return "(?-i:[^" + members + "])"
	case inBrackets:
		return members
	}
	return "(?-i:[" + members + "])"
}

// allBut lists the other characters, since brackets do not nest. No text holds a surrogate, \p{Cs}.
func allBut(members string) string {
	others, _ := syntax.Parse("[^"+members+"]", syntax.Perl) // they are constants
	var list strings.Builder
	for pair := range slices.Chunk(others.Rune, 2) {
		fmt.Fprintf(&list, `\x{%x}-\x{%x}`, pair[0], pair[1])
	}
	return `\p{Cs}` + list.String() + `\p{Cs}`
}

// bothSpellings lets a pattern's text match whether an accent is part of its letter or, as from a Mac, follows it.
func bothSpellings(tree *syntax.Regexp) *syntax.Regexp {
	for i, sub := range tree.Sub {
		tree.Sub[i] = bothSpellings(sub)
	}
	if tree.Op != syntax.OpLiteral {
		return tree
	}
	either := &syntax.Regexp{Op: syntax.OpAlternate, Sub: []*syntax.Regexp{tree}}
	for _, form := range []norm.Form{norm.NFC, norm.NFD} {
		if other := []rune(form.String(string(tree.Rune))); !slices.Equal(other, tree.Rune) {
			either.Sub = append(either.Sub, &syntax.Regexp{Op: syntax.OpLiteral, Flags: tree.Flags, Rune: other})
		}
	}
	if len(either.Sub) == 1 {
		return tree
	}
	return either
}

// seeksLetters reports whether a pattern asks for letters beyond ASCII, which it would miss in another encoding.
func seeksLetters(tree *syntax.Regexp) bool {
	// The long s and the Kelvin sign come with s and k.
	foreign := func(r rune) bool { return r >= utf8.RuneSelf && r != 'ſ' && r != '\u212a' && r != utf8.RuneError }
	switch tree.Op {
	case syntax.OpLiteral:
		return slices.ContainsFunc(tree.Rune, foreign)
	case syntax.OpCharClass:
		letters := false
		for pair := range slices.Chunk(tree.Rune, 2) {
			if pair[0] <= utf8.RuneError && utf8.RuneError <= pair[1] {
				return false // it takes a stray byte too
			}
			letters = letters || foreign(pair[1]) && unicode.IsLetter(pair[1])
		}
		return letters
	}
	return slices.ContainsFunc(tree.Sub, seeksLetters)
}
