package search

import "golang.org/x/sys/cpu"

// skip returns a number of leading bytes of data that start no needle's window.
func (f *finder) skip(data []byte) int {
	if cpu.X86.HasAVX2 && len(data) >= 32+window-1 {
		return skipAVX2(&f.nibbles, data)
	}
	return f.skipBytewise(data)
}

// skipAVX2 stops at the first candidate, or where fewer than 35 bytes are left.
//
//go:noescape
func skipAVX2(nibbles *[window][2][16]byte, data []byte) int
