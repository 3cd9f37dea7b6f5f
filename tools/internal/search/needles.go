package search

import (
	"cmp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxNeedles = 64
	maxLength  = 24
	maxSets    = 8
	// Above this chance of a hit at each byte, running the automaton on every line is faster.
	maxCost = 0.1
)

// byteSet is the bytes that may stand at one position.
type byteSet [4]uint64

func (s *byteSet) add(b byte)      { s[b>>6] |= 1 << (b & 63) }
func (s *byteSet) has(b byte) bool { return s[b>>6]>>(b&63)&1 != 0 }

// position is one step of a needle, with a guess at how often a byte of source code fits it.
type position struct {
	byteSet
	chance float64
}

func (p *position) allow(b byte) {
	if p.has(b) || b == '\n' {
		return
	}
	p.add(b)
	switch {
	case b == ' ':
		p.chance += 0.12
	case strings.IndexByte("etrnaiso\t", b) >= 0:
		p.chance += 0.05
	case strings.IndexByte("cldupfm,0.()/_x", b) >= 0, b >= 0xc0:
		p.chance += 0.02
	default:
		p.chance += 0.006
	}
}

type needle []position

// rarest returns where the needle's least likely stretch of window bytes starts, and its chance.
func (n needle) rarest() (offset int, chance float64) {
	chance = 1
	for i := range max(len(n)-window, 0) + 1 {
		if c := n[i:min(i+window, len(n))].chance(); c < chance {
			offset, chance = i, c
		}
	}
	return offset, chance
}

func (n needle) chance() float64 {
	chance := 1.0
	for _, p := range n {
		chance *= min(p.chance, 1)
	}
	return chance
}

// cost weighs false alarms: one that passes the whole needle sends a line through the automaton.
func cost(needles []needle) float64 {
	total := 0.0
	for _, n := range needles {
		_, chance := n.rarest()
		total += chance/5 + n.chance()
	}
	return total
}

// derive returns sets of needles, the best first, or nil if there are no useful ones.
// Each matching line holds a needle of every set, or else one of the oddities.
func derive(tree *syntax.Regexp) (sets [][]needle, oddities []needle) {
	var d deriver
	if sets = d.required(tree); len(sets) == 0 || cost(sets[0]) > maxCost || len(d.oddities) > maxNeedles {
		return nil, nil
	}
	for _, r := range d.oddities {
		oddities = append(oddities, d.oneOf([]rune{r}))
	}
	return sets, oddities
}

type deriver struct {
	// oddities are characters that are longer in UTF-8 than the others allowed
	// in their place, such as the Kelvin sign for k. Needles leave them out, and
	// each is sought by itself.
	oddities []rune
}

// required returns sets of needles, the best first, such that every match holds a needle of each, or else an oddity.
func (d *deriver) required(re *syntax.Regexp) [][]needle {
	prefixes, _ := d.prefixes(re)
	sets := [][]needle{prefixes}
	switch re.Op {
	case syntax.OpCapture, syntax.OpPlus:
		sets = append(sets, d.required(re.Sub[0])...)
	case syntax.OpConcat:
		for i, sub := range re.Sub[:min(len(re.Sub), maxNeedles)] {
			sets = append(sets, d.required(sub)...)
			prefixes, _ := d.sequence(re.Sub[i:])
			sets = append(sets, prefixes)
		}
	case syntax.OpAlternate:
		sets = append(sets, d.bestOfEach(re.Sub))
	}
	sets = slices.DeleteFunc(sets, func(set []needle) bool { return len(set) == 0 })
	slices.SortStableFunc(sets, func(a, b []needle) int { return cmp.Compare(cost(a), cost(b)) })
	return sets[:min(len(sets), maxSets)]
}

// bestOfEach returns one set that serves for all of some alternatives, or nil.
func (d *deriver) bestOfEach(alternatives []*syntax.Regexp) (all []needle) {
	for _, alternative := range alternatives {
		sets := d.required(alternative)
		if len(sets) == 0 || len(all)+len(sets[0]) > maxNeedles {
			return nil
		}
		all = append(all, sets[0]...)
	}
	return all
}

// prefixes returns needles such that every match starts with one. If whole, every match is one.
func (d *deriver) prefixes(re *syntax.Regexp) (needles []needle, whole bool) {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText,
		syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return []needle{nil}, true
	case syntax.OpLiteral:
		return d.literal(re)
	case syntax.OpCharClass:
		if runes := members(re.Rune); runes != nil {
			return []needle{d.oneOf(runes)}, true
		}
	case syntax.OpCapture:
		return d.prefixes(re.Sub[0])
	case syntax.OpPlus:
		needles, _ = d.prefixes(re.Sub[0])
		return needles, false
	case syntax.OpQuest:
		return d.either([]*syntax.Regexp{re.Sub[0], {Op: syntax.OpEmptyMatch}})
	case syntax.OpAlternate:
		return d.either(re.Sub)
	case syntax.OpConcat:
		return d.sequence(re.Sub)
	}
	return []needle{nil}, false
}

func (d *deriver) either(subs []*syntax.Regexp) (needles []needle, whole bool) {
	whole = true
	for _, sub := range subs {
		some, all := d.prefixes(sub)
		if needles, whole = append(needles, some...), whole && all; len(needles) > maxNeedles {
			return []needle{nil}, false
		}
	}
	return needles, whole
}

func (d *deriver) sequence(subs []*syntax.Regexp) (needles []needle, whole bool) {
	needles = []needle{nil}
	for i, sub := range subs {
		tails, whole := d.prefixes(sub)
		if len(needles)*len(tails) > maxNeedles || len(needles[0]) > maxLength || i > maxLength {
			return needles, false
		}
		var joined []needle
		for _, head := range needles {
			for _, tail := range tails {
				joined = append(joined, slices.Concat(head, tail))
			}
		}
		if needles = joined; !whole {
			return needles, false
		}
	}
	return needles, true
}

func (d *deriver) literal(re *syntax.Regexp) (needles []needle, whole bool) {
	var n needle
	for _, r := range re.Rune {
		if !spelledAsIs(r) || len(n) > maxLength {
			return []needle{n}, false
		}
		forms := []rune{r}
		for f := unicode.SimpleFold(r); f != r && re.Flags&syntax.FoldCase != 0; f = unicode.SimpleFold(f) {
			forms = append(forms, f)
		}
		n = append(n, d.oneOf(forms)...)
	}
	return []needle{n}, true
}

// spelledAsIs reports whether only its own UTF-8 matches r. U+FFFD also matches any stray byte.
func spelledAsIs(r rune) bool { return r != utf8.RuneError && utf8.ValidRune(r) }

// members lists a small class, given as pairs of bounds, or returns nil.
func members(ranges []rune) []rune {
	var runes []rune
	wide := 0
	for pair := range slices.Chunk(ranges, 2) {
		for r := pair[0]; r <= pair[1]; r++ {
			if r >= utf8.RuneSelf {
				wide++
			}
			if runes = append(runes, r); wide > 8 || !spelledAsIs(r) {
				return nil
			}
		}
	}
	return runes
}

// oneOf returns a needle for the shortest of runes, and notes the others as oddities.
func (d *deriver) oneOf(runes []rune) needle {
	n := make(needle, utf8.RuneLen(slices.Min(runes)))
	for _, r := range runes {
		if utf8.RuneLen(r) == len(n) {
			for i, b := range []byte(string(r)) {
				n[i].allow(b)
			}
		} else if !slices.Contains(d.oddities, r) {
			d.oddities = append(d.oddities, r)
		}
	}
	return n
}
