package match

import "strings"

// buckets is how many groups a List sorts its patterns into, by their last byte.
const buckets = 32

// List is a sequence of patterns. The zero value is empty.
type List struct {
	patterns []Pattern
	// A path is tried only against the patterns that end as it does, and
	// those that end in a wildcard. Both hold rising indexes into patterns.
	byLastByte [buckets][]int32
	openEnded  []int32
}

// Add appends a pattern.
func (l *List) Add(p Pattern) {
	group := &l.openEnded
	if c, ok := p.lastByte(); ok {
		group = &l.byLastByte[c%buckets]
	}
	*group = append(*group, int32(len(l.patterns)))
	l.patterns = append(l.patterns, p)
}

// Len returns the number of patterns.
func (l *List) Len() int { return len(l.patterns) }

// Last returns the index of the last pattern that matches the path itself, or
// -1, and whether that pattern selects the path: a negated one does not.
func (l *List) Last(path string, dir bool) (index int, selected bool) {
	return l.last(path, path[strings.LastIndexByte(path, '/')+1:], dir)
}

func (l *List) last(path, base string, dir bool) (index int, selected bool) {
	if base == "" {
		return -1, false
	}
	index = l.lastOf(l.byLastByte[base[len(base)-1]%buckets], -1, path, base, dir)
	index = l.lastOf(l.openEnded, index, path, base, dir)
	return index, index >= 0 && !l.patterns[index].Negated
}

func (l *List) lastOf(group []int32, best int, path, base string, dir bool) int {
	for i := len(group) - 1; i >= 0 && int(group[i]) > best; i-- {
		if l.patterns[group[i]].matches(path, base, dir) {
			return int(group[i])
		}
	}
	return best
}

// Covering returns the index of the pattern that selects the path or one of
// its parents, or -1. As in git, nothing below a selected folder can be taken
// out again. Parents that end before the offset from are not considered.
func (l *List) Covering(path string, dir bool, from int) int {
	if len(l.patterns) == 0 {
		return -1
	}
	for start := from; start < len(path); {
		end := start
		for end < len(path) && path[end] != '/' {
			end++
		}
		if index, selected := l.last(path[:end], path[start:end], dir || end < len(path)); selected {
			return index
		}
		start = end + 1
	}
	return -1
}
