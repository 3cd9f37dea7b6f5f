package search

import "math/bits"

const (
	window  = 4 // bytes of each needle that the first test looks at
	buckets = 8 // one for each bit of a byte
)

// finder seeks many needles at once. Each goes into a bucket, and a table for
// each byte of the window gives the buckets that allow that byte there. Split
// by half-bytes, the tables fit a vector shuffle, as in Hyperscan's "Teddy".
type finder struct {
	nibbles [window][2][16]byte // by the low and by the high half of a byte
	bytes   [window][256]byte
	buckets [buckets][]placed
}

type placed struct {
	needle
	offset int // of the window
}

func newFinder(needles, oddities []needle) *finder {
	f := new(finder)
	shared := buckets
	if len(oddities) > 0 {
		shared-- // with a bucket to themselves they raise no false alarms in ASCII
	}
	for i, n := range needles {
		f.add(n, i*shared/len(needles))
	}
	for _, n := range oddities {
		f.add(n, shared)
	}
	return f
}

func (f *finder) add(n needle, bucket int) {
	offset, _ := n.rarest()
	f.buckets[bucket] = append(f.buckets[bucket], placed{n, offset})
	for i := range window {
		for b := range 256 {
			if offset+i >= len(n) || n[offset+i].has(byte(b)) {
				f.bytes[i][b] |= 1 << bucket
				f.nibbles[i][0][b&15] |= 1 << bucket
				f.nibbles[i][1][b>>4] |= 1 << bucket
			}
		}
	}
}

// find returns a position inside a needle, in the first line of data that holds one, or -1.
func (f *finder) find(data []byte) int {
	for at := 0; at < len(data); at++ {
		at += f.skip(data[at:])
		if at < len(data) && f.confirm(data, at) {
			return at
		}
	}
	return -1
}

// skipBytewise returns how many leading bytes of data start no needle's window.
func (f *finder) skipBytewise(data []byte) int {
	at := 0
	for ; at+window <= len(data); at++ {
		w := data[at : at+window]
		if f.bytes[0][w[0]]&f.bytes[1][w[1]]&f.bytes[2][w[2]]&f.bytes[3][w[3]] != 0 {
			break
		}
	}
	return at
}

func (f *finder) confirm(data []byte, at int) bool {
	candidates := byte(0xff)
	for i, b := range data[at:min(at+window, len(data))] {
		candidates &= f.bytes[i][b]
	}
	for ; candidates != 0; candidates &= candidates - 1 {
		for _, n := range f.buckets[bits.TrailingZeros8(candidates)] {
			if at >= n.offset && n.starts(data[at-n.offset:]) {
				return true
			}
		}
	}
	return false
}

func (n needle) starts(data []byte) bool {
	if len(data) < len(n) {
		return false
	}
	for i := range n {
		if !n[i].has(data[i]) {
			return false
		}
	}
	return true
}
