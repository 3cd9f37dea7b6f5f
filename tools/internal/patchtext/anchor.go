package patchtext

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agentfs-go/agentfs/tools/internal/near"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// insertionPoint places a hunk that only adds and has no context.
func (l *locator) insertionPoint(h Hunk, anchor int) (int, error) {
	switch {
	case h.Numbered && (h.Start+l.drift > len(l.lines) || h.Start+l.drift < 0):
		return 0, toolerr.NoMatch.New("it adds after line %d, and the file has %d lines", h.Start, len(l.lines)).Hintf("give it context lines")
	case h.Numbered:
		return h.Start + l.drift, nil
	case len(h.Anchors) > 0 && !h.AtEnd:
		return anchor + 1, nil
	case h.loose && !h.AtEnd && len(l.lines) > 0:
		return 0, toolerr.Ambiguous.New("it only adds, and its header does not say where").Hintf("give it context lines")
	}
	return len(l.lines), nil
}

// anchor returns the line of the last of some anchors, each found after the one before it, or 0 for none.
func (l *locator) anchor(anchors []string, threshold float64) (int, error) {
	if len(anchors) == 0 {
		return 0, nil
	}
	var missing string
	// An anchor may name a block that the last hunk was in too.
	for _, from := range []int{l.cursor, 0} {
		at := from - 1
		for depth, anchor := range anchors {
			if at, missing = l.findAnchor(anchor, depth > 0, at+1, threshold), anchor; at < 0 {
				break
			}
		}
		if at >= 0 {
			return at, nil
		}
	}
	return 0, toolerr.NoMatch.New("its anchor %.200q was not found", missing).Hintf("%s", near.Lines([]string{missing}, l.lines))
}

func (l *locator) findAnchor(anchor string, inner bool, from int, threshold float64) int {
	x, key := l.index(anySpace), anySpace.key(anchor)
	if whole := x.where[key]; len(whole) > 0 || threshold == 0 {
		i, _ := slices.BinarySearch(whole, from)
		if whole = whole[i:]; len(whole) == 0 {
			return -1
		} else if inner && indentOf(anchor) == "" { // it is inside a block, so its indentation was left out
			return whole[0]
		}
		l.work += len(whole)
		// Indentation tells a function from a method of the same name, and a key from a nested one.
		return whole[max(slices.IndexFunc(whole, func(at int) bool { return indentOf(l.lines[at].Text) == indentOf(anchor) }), 0)]
	}
	// Models name a function without its parameters. Being tolerant, this must be unique.
	found := -1
	l.work += len(x.keys) - from
	for at := from; at < len(x.keys); at++ {
		before, after, ok := strings.Cut(x.keys[at], key)
		if ok && !splitsWord(before, key) && !splitsWord(key, after) {
			if found >= 0 {
				return -1
			}
			found = at
		}
	}
	return found
}

func splitsWord(left, right string) bool {
	inWord := func(b byte) bool { return b == '_' || unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b)) }
	return left != "" && right != "" && inWord(left[len(left)-1]) && inWord(right[0])
}
