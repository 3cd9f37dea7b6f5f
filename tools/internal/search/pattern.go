// Package search finds the lines of a text that match an RE2 pattern.
//
// Package regexp alone is a hundred times slower than ripgrep, so only its
// parser is used. Byte sequences that every match must hold (needles) are
// derived from the pattern and sought with vector instructions. The lines they
// turn up go to an automaton that is built as it runs, and that keeps no more
// than its state, so a line may be of any length.
package search

import (
	"errors"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// maxProgram bounds the work for one character, which repeats such as (a{99}b){9} multiply.
const maxProgram = 20_000

// Pattern is a compiled pattern. It is immutable.
type Pattern struct {
	program *syntax.Prog
	finder  *finder // nil if the pattern has no needles worth seeking
	keepCR  bool    // the pattern asks for a carriage return, so CRLF's is part of the line

	// A text that matches has a needle of each required set, or else an oddity.
	required []gramsOfSet
	oddities gramsOfSet

	seeksLetters bool // it asks for letters beyond ASCII
}

// Compile reads an RE2 pattern, or plain text if literal is set.
func Compile(pattern string, literal, caseSensitive bool) (*Pattern, error) {
	flags := syntax.Perl
	if literal {
		flags |= syntax.Literal
	}
	if !caseSensitive {
		flags |= syntax.FoldCase
	}
	tree, err := syntax.Parse(text.Show(pattern), flags)
	if err != nil {
		return nil, explain(pattern, err)
	}
	if !literal {
		if tree, err = syntax.Parse(widen(text.Show(pattern)), flags); err != nil {
			return nil, explain(pattern, err)
		}
	}
	if spells(tree, '\n') {
		return nil, toolerr.Invalid.New("the pattern %q holds a line break, and a match lies within one line", text.Clip(pattern, 200)).
			Hintf("search for one of the lines, and use context_lines to see the others")
	}
	p := &Pattern{keepCR: spells(tree, '\r'), seeksLetters: seeksLetters(tree)}
	tree = bothSpellings(tree).Simplify()
	if p.program, err = syntax.Compile(tree); err != nil {
		return nil, explain(pattern, err)
	}
	if len(p.program.Inst) > maxProgram {
		return nil, toolerr.TooLarge.New("the pattern %q is too complex", text.Clip(pattern, 200)).Hintf("use smaller repeat counts")
	}
	if sets, oddities := derive(tree); sets != nil {
		p.finder, p.oddities = newFinder(sets[0], oddities), gramsOf(oddities)
		for _, set := range sets {
			p.required = append(p.required, gramsOf(set))
		}
	}
	return p, nil
}

// spells reports whether the pattern has r as a literal character.
func spells(tree *syntax.Regexp, r rune) bool {
	return tree.Op == syntax.OpLiteral && slices.Contains(tree.Rune, r) ||
		slices.ContainsFunc(tree.Sub, func(sub *syntax.Regexp) bool { return spells(sub, r) })
}

func explain(pattern string, err error) error {
	why, hint := err.Error(), "the syntax is RE2: escape special characters with a backslash, or set literal to search for plain text"
	if cause, ok := errors.AsType[*syntax.Error](err); ok {
		why = string(cause.Code) + ": " + text.Clip(cause.Expr, 80)
		starts := func(prefix string) bool { return strings.HasPrefix(cause.Expr, prefix) }
		if slices.ContainsFunc([]string{"(?=", "(?!", "(?<=", "(?<!"}, starts) {
			why = "lookaround is not supported"
			hint = "RE2 has no lookahead or lookbehind: match the surrounding text too, or search without the condition and filter the results"
		} else if cause.Code == syntax.ErrInvalidEscape && strings.ContainsAny(cause.Expr, "123456789") {
			hint = "RE2 has no backreferences: repeat the group's pattern instead"
		}
	}
	return toolerr.Invalid.New("invalid pattern '%s': %s", text.Clip(pattern, 200), why).Hintf("%s", hint)
}
