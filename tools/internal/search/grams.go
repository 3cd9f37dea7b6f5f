package search

import (
	"math/bits"
	"slices"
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

// Sieve has a bit set for each gram of a text. Its length is a power of two.
type Sieve []uint64

// NewSieve returns the sieve of a text.
func NewSieve(text []byte) Sieve {
	size := min(maxSieveBits, max(64, 1<<bits.Len(uint(2*len(text)))))
	sieve, mask := make(Sieve, size/64), uint32(size-1)
	var g gram
	for _, b := range text {
		g = g.then(b)
		at := g.hash() & mask
		sieve[at/64] |= 1 << (at % 64)
	}
	for sieve.canHalve() {
		half := len(sieve) / 2
		for i, word := range sieve[half:] {
			sieve[i] |= word
		}
		sieve = sieve[:half]
	}
	return slices.Clone(sieve)
}

func (s Sieve) canHalve() bool {
	half, set := len(s)/2, 0
	for i := range half {
		set += bits.OnesCount64(s[i] | s[half+i])
	}
	return half > 0 && float64(set) <= maxFill*float64(half*64)
}

func (s Sieve) hasAll(hashes []uint32) bool {
	for _, hash := range hashes {
		at := hash & uint32(len(s)*64-1)
		if s[at/64]>>(at%64)&1 == 0 {
			return false
		}
	}
	return true
}

// MayMatch is false only if no line matches in the UTF-8 text that the sieve was made of.
func (p *Pattern) MayMatch(s Sieve) bool {
	return p.finder == nil || slices.ContainsFunc(p.grams, s.hasAll)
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
