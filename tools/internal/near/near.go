// Package near finds what a caller may have meant: similar names and similar lines.
package near

import (
	"cmp"
	"slices"
	"strings"
)

// maxCompared bounds the work on a long line: its start says enough.
const maxCompared = 400

// Similarity is 1 for equal strings and 0 for strings with nothing in common.
// It is the Dice coefficient of their byte pairs, so it takes linear time.
func Similarity(a, b string) float64 {
	if a == b {
		return 1
	}
	a, b = a[:min(len(a), maxCompared)], b[:min(len(b), maxCompared)]
	var pairs [1024]int16
	for i := range len(a) + 1 {
		pairs[pair(a, i)]++
	}
	shared := 0
	for i := range len(b) + 1 {
		if p := pair(b, i); pairs[p] > 0 {
			pairs[p]--
			shared++
		}
	}
	return min(0.99, 2*float64(shared)/float64(len(a)+len(b)+2))
}

// pair hashes the two bytes around position i. The ends count as zero bytes.
func pair(s string, i int) uint32 {
	var both uint32
	if i > 0 {
		both = uint32(s[i-1]) << 8
	}
	if i < len(s) {
		both |= uint32(s[i])
	}
	return both * 2654435761 >> 22
}

// Names returns up to three of names that resemble want, best first.
func Names(want string, names []string) []string {
	type scored struct {
		name  string
		score float64
	}
	var found []scored
	want = strings.ToLower(want)
	for _, name := range names {
		if score := Similarity(want, strings.ToLower(name)); score >= 0.5 {
			found = append(found, scored{name, score})
		}
	}
	slices.SortFunc(found, func(a, b scored) int {
		return cmp.Or(cmp.Compare(b.score, a.score), strings.Compare(a.name, b.name))
	})
	var best []string
	for _, s := range found[:min(len(found), 3)] {
		best = append(best, s.name)
	}
	return best
}
