package search

import (
	"math/bits"
	"slices"
	"unicode/utf8"
)

// A gram is the last three bytes up to some place in a text, with ASCII letters in lower case. It starts afresh at each
// character beyond ASCII, so that such a character has grams of its own however short it is.
type gram uint32

const leadByte = 0xc0 // the least byte that starts a character of several bytes

// folded gives each byte as it enters a gram.
var folded = func() (table [256]byte) {
	for b := range table {
		table[b] = byte(b)
	}
	for b := byte('A'); b <= 'Z'; b++ {
		table[b] += 'a' - 'A'
	}
	return table
}()

func (g gram) then(b byte) gram {
	if b >= leadByte {
		return gram(b)
	}
	return (g<<8 | gram(folded[b])) & 0xffffff
}

// hash spreads grams over maxSieveBits places.
func (g gram) hash() uint32 { return uint32(g) * 0x9e3779b1 >> (32 - maxSieveShift) }

const (
	maxSieveShift = 19
	maxSieveBits  = 1 << maxSieveShift
	// maxFill is the share of a sieve's bits that may be set, and so the chance that it claims a gram that the text lacks.
	maxFill = 0.35
)

// Sieve tells which grams a text may have.
type Sieve struct {
	words []uint64 // a bit is set for each gram; the length is a power of two
	ascii bool
}

// NewSieve returns the sieve of a text.
func NewSieve(text []byte) *Sieve {
	size := min(maxSieveBits, max(64, 1<<bits.Len(uint(2*len(text)))))
	words, mask := make([]uint64, size/64), uint32(size-1)
	var g gram
	var allBytes byte
	for _, b := range text {
		g, allBytes = g.then(b), allBytes|b
		at := g.hash() & mask
		words[at/64] |= 1 << (at % 64)
	}
	for canHalve(words) {
		half := len(words) / 2
		for i, word := range words[half:] {
			words[i] |= word
		}
		words = words[:half]
	}
	return &Sieve{words: slices.Clone(words), ascii: allBytes < utf8.RuneSelf}
}

func canHalve(words []uint64) bool {
	half, set := len(words)/2, 0
	for i := range half {
		set += bits.OnesCount64(words[i] | words[half+i])
	}
	return half > 0 && float64(set) <= maxFill*float64(half*64)
}

// Bytes is the memory that the sieve's bits take.
func (s *Sieve) Bytes() int { return 8 * len(s.words) }

func (s *Sieve) hasAll(hashes []uint32) bool {
	for _, hash := range hashes {
		at := hash & uint32(len(s.words)*64-1)
		if s.words[at/64]>>(at%64)&1 == 0 {
			return false
		}
	}
	return true
}

// gramsOfSet holds the hashes of each needle of a set.
type gramsOfSet [][]uint32

func gramsOf(set []needle) (grams gramsOfSet) {
	for _, n := range set {
		grams = append(grams, n.grams())
	}
	return grams
}

func (s *Sieve) hasAny(set gramsOfSet) bool { return slices.ContainsFunc(set, s.hasAll) }

// MayMatch is false only if no line matches in the UTF-8 text that the sieve was made of.
func (p *Pattern) MayMatch(s *Sieve) bool {
	for _, set := range p.required {
		if !s.hasAny(set) {
			return !s.ascii && s.hasAny(p.oddities)
		}
	}
	return true
}

// grams returns the hashes of the grams that a text must have to hold the needle.
func (n needle) grams() (hashes []uint32) {
	var g gram
	known := 0 // how many of the gram's three bytes the needle settles
	for _, p := range n {
		b, settled := p.only()
		switch {
		case !settled:
			known = 0
		case b >= leadByte:
			known = 3
		default:
			known++
		}
		g = g.then(b)
		if known >= 3 {
			hashes = append(hashes, g.hash())
		}
	}
	return hashes
}

// only returns the set's one byte, if it has no other but for case.
func (s *byteSet) only() (b byte, settled bool) {
	for other := range 256 {
		if !s.has(byte(other)) {
			continue
		}
		if settled && folded[other] != b {
			return 0, false
		}
		b, settled = folded[other], true
	}
	return b, settled
}
