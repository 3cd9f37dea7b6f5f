package review

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/rogpeppe/go-internal/diff"
)

// A fingerprint has a hash of each line of a text, without the space around it: enough to follow lines, and no copy
// of the text.
type fingerprint []byte

const (
	hashSize = 6
	// deepest bounds how often a changed stretch is compared again by itself.
	deepest = 8
)

func fingerprintOf(text []byte) fingerprint {
	var f fingerprint
	hash := fnv.New64a()
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		hash.Reset()
		hash.Write(bytes.TrimSpace(line))
		f = append(f, binary.LittleEndian.AppendUint64(nil, hash.Sum64())[:hashSize]...)
	}
	return f
}

func (f fingerprint) key() string { return fmt.Sprintf("%.12x", sha256.Sum256(f)) }

func (f fingerprint) lines() int { return len(f) / hashSize }

// slice returns the lines from first to last, counted from 1.
func (f fingerprint) slice(first, last int) fingerprint { return f[(first-1)*hashSize : last*hashSize] }

func (f fingerprint) text() (text []byte) {
	for hash := range slices.Chunk(f, hashSize) {
		text = append(hex.AppendEncode(text, hash), '\n')
	}
	return text
}

// find returns the places at which some lines begin.
func (f fingerprint) find(lines fingerprint) (places []int) {
	for at := 0; at < len(f); at += hashSize {
		if bytes.HasPrefix(f[at:], lines) {
			places = append(places, at/hashSize+1)
		}
	}
	return places
}

// resembles reports whether half of another text's lines are found here.
func (f fingerprint) resembles(source fingerprint) bool {
	have, shared := map[string]int{}, 0
	for hash := range slices.Chunk(f, hashSize) {
		have[string(hash)]++
	}
	for hash := range slices.Chunk(source, hashSize) {
		if have[string(hash)] > 0 {
			have[string(hash)]--
			shared++
		}
	}
	return shared > 0 && 2*shared >= source.lines()
}

// A tracker says where the lines of one text are in a later one.
type tracker struct {
	then, now fingerprint
	// to has each line's place, from index 1. For a line that is gone, it is minus the place of what replaced it.
	to []int
}

func newTracker(then, now fingerprint) *tracker {
	t := &tracker{then, now, make([]int, then.lines()+1)}
	t.match(stretch{1, then.lines()}, stretch{1, now.lines()}, deepest)
	return t
}

// A stretch is some lines. It is empty if last is less than first.
type stretch struct{ first, last int }

func (s stretch) empty() bool { return s.last < s.first }

// match pairs the lines of two stretches. The diff anchors on lines that occur once, and within a changed stretch
// more of them do, so each is compared again.
func (t *tracker) match(then, now stretch, depth int) {
	if then.empty() || now.empty() || depth == 0 {
		for line := then.first; line <= then.last; line++ {
			t.to[line] = -now.first
		}
		return
	}
	patch := diff.Diff("", t.then.slice(then.first, then.last).text(), "", t.now.slice(now.first, now.last).text())
	hunks, _ := ParseHunks(string(patch))
	old, at := then.first, now.first
	same := func(until int) {
		for ; old < until; old, at = old+1, at+1 {
			t.to[old] = at
		}
	}
	for _, h := range hunks {
		same(then.first - 1 + h.Old)
		for lines := h.Lines; len(lines) > 0; {
			removed := leading(lines, '-')
			added := leading(lines[removed:], '+')
			if removed+added == 0 {
				same(old + 1)
			}
			t.match(stretch{old, old + removed - 1}, stretch{at, at + added - 1}, depth-1)
			old, at, lines = old+removed, at+added, lines[max(1, removed+added):]
		}
	}
	same(then.last + 1)
}

func leading(lines []string, sign byte) (count int) {
	for count < len(lines) && lines[count][0] == sign {
		count++
	}
	return count
}

// follow returns where some lines are now: what is left of them by the diff, or else the one place to which they
// have moved. If they are lost, it returns the line that has taken their place.
func (t *tracker) follow(was stretch) (now stretch, found bool) {
	for line := was.first; line <= was.last; line++ {
		if to := t.to[line]; to > 0 {
			if !found {
				now.first = to
			}
			now.last, found = to, true
		}
	}
	if found {
		return now, true
	}
	lines := t.then.slice(was.first, was.last)
	if places := t.now.find(lines); len(places) == 1 && len(t.then.find(lines)) == 1 {
		return stretch{places[0], places[0] + was.last - was.first}, true
	}
	near := min(-t.to[was.first], t.now.lines())
	return stretch{near, near}, false
}
