package patchtext

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/tools/internal/near"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// maxWork bounds the lines compared in one file to a few seconds' worth, since other writers wait meanwhile.
const maxWork = 200_000_000

// index is a file's lines under one strictness.
type index struct {
	keys  []string
	where map[string][]int
}

// locator finds hunks in a file as it was before any of them.
type locator struct {
	ctx     context.Context
	lines   []text.Line
	indexes [anySpace + 1]*index
	removed []bool // by earlier hunks, so no later one may match there
	cursor  int    // where the last hunk ended
	drift   int    // how far the last hunk was from its line number
	work    int    // at most so many lines have been compared
}

// halted says why the search must end, if it must.
func (l *locator) halted() error {
	if l.work > maxWork {
		return toolerr.TooLarge.New("the file repeats itself too much to search it for so many hunks").
			Hintf("give the hunks their right line numbers, or split the patch")
	}
	return l.ctx.Err()
}

// isInPlace reports whether a hunk matches exactly where its number says, which needs no search.
func (l *locator) isInPlace(h Hunk, floor int) bool {
	old, at := h.old(), h.Start+l.drift
	if !h.Numbered || h.AtEnd || h.oldUnended || h.newUnended || at < floor || at+len(old) > len(l.lines) {
		return false
	}
	return !slices.Contains(l.removed[at:at+len(old)], true) &&
		slices.EqualFunc(old, l.lines[at:at+len(old)], func(a Line, b text.Line) bool { return exact.key(a.Text) == exact.key(b.Text) })
}

func (l *locator) index(s strictness) *index {
	if l.indexes[s] == nil {
		x := &index{keys: make([]string, len(l.lines)), where: map[string][]int{}}
		for i, line := range l.lines {
			x.keys[i] = s.key(line.Text)
			x.where[x.keys[i]] = append(x.where[x.keys[i]], i)
		}
		l.indexes[s] = x
	}
	return l.indexes[s]
}

// occurrences returns each line, from floor on, at which old starts.
func (l *locator) occurrences(old []Line, s strictness, floor int) []int {
	x, keys, rarest := l.index(s), make([]string, len(old)), 0
	for i, line := range old {
		if keys[i] = s.key(line.Text); len(x.where[keys[i]]) < len(x.where[keys[rarest]]) {
			rarest = i
		}
	}
	if l.work += len(x.where[keys[rarest]]) * len(old); l.work > maxWork {
		return nil
	}
	var found []int
	for n, at := range x.where[keys[rarest]] {
		if n%1024 == 0 && l.ctx.Err() != nil {
			return nil
		}
		start, end := at-rarest, at-rarest+len(old)
		if start >= floor && end <= len(l.lines) && slices.Equal(x.keys[start:end], keys) && !slices.Contains(l.removed[start:end], true) {
			found = append(found, start)
		}
	}
	return found
}

// placement is where a hunk goes, and in which reading.
type placement struct {
	attempt
	at     int
	others []int // further exact matches
}

func (l *locator) locate(h Hunk, format Format, threshold float64) (placement, error) {
	floor, err := l.anchor(h.Anchors, threshold)
	if err = cmp.Or(l.halted(), err); err != nil {
		return placement{}, err
	}
	if len(h.tail) > 0 && len(h.old()) > 0 {
		whole := attempt{hunk: h.withTail(), how: "exact"}
		if found := l.candidates(whole, floor); len(found) > 0 {
			return l.choose(whole, found)
		}
	}
	if len(h.old()) == 0 {
		at, err := l.insertionPoint(h, floor)
		return placement{attempt: attempt{hunk: h, how: "exact"}, at: at}, err
	}
	if l.isInPlace(h, floor) {
		return placement{attempt: attempt{hunk: h, how: "exact"}, at: h.Start + l.drift}, nil
	}
	all := attempts(h, format, threshold)
	for i, try := range all {
		found := l.candidates(try, floor)
		if len(found) == 1 && try.how == "dropped_context" {
			found = l.rivals(try, found[0], all[i+1:], floor)
		}
		if err := l.halted(); err != nil {
			return placement{}, err
		}
		if len(found) == 0 {
			continue
		}
		if i == 0 {
			return l.choose(try, found)
		}
		if len(found) > 1 {
			return placement{}, ambiguous("it matches nowhere exactly, and nearly at lines %v", found)
		}
		return placement{attempt: try, at: found[0]}, nil
	}
	return placement{}, l.notFound(h, floor)
}

// notFound says why a hunk fits nowhere. Its lines may well be in the file, but out of its reach.
func (l *locator) notFound(h Hunk, floor int) error {
	old := h.old()
	whole := *l
	whole.removed = make([]bool, len(l.lines))
	if found := whole.occurrences(old, exact, 0); len(found) > 0 {
		at := found[len(found)-1]
		err := toolerr.NoMatch.New("its lines are at line %d", at+1)
		switch {
		case at < floor:
			err.Message += fmt.Sprintf(", before its anchor at line %d", floor+1)
			return err.Hintf("after @@ name a line that comes before the hunk, or none")
		case slices.Contains(l.removed[at:at+len(old)], true):
			err.Message += ", where an earlier hunk changes them"
			return err.Hintf("join the hunks that overlap into one")
		case h.AtEnd:
			err.Message += ", which is not the end of the file"
			return err.Hintf("leave out *** End of File")
		}
	}
	var want []string
	for _, line := range old {
		want = append(want, line.Text)
	}
	err := toolerr.NoMatch.New("its context and removed lines were not found").
		Hintf("%s\nevery line without a + must be in the file", near.Lines(want, l.lines))
	if result := slices.DeleteFunc(slices.Clone(h.Lines), func(l Line) bool { return l.Op == '-' }); h.has('+') {
		if found := whole.occurrences(result, exact, 0); len(found) == 1 {
			err.Hint += fmt.Sprintf("\nwhat the hunk makes is at line %d already: was it applied before?", found[0]+1)
		}
	}
	return err
}

// rivals adds to a match the places where the hunk fits as well if other context is dropped instead.
func (l *locator) rivals(try attempt, at int, later []attempt, floor int) []int {
	found := []int{at}
	for _, other := range later {
		if len(other.hunk.Lines) < len(try.hunk.Lines) {
			continue
		}
		for _, rival := range l.candidates(other, floor) {
			if rival-other.hunk.Start != at-try.hunk.Start {
				found = append(found, rival)
			}
		}
	}
	return found
}

func ambiguous(format string, starts []int) error {
	return toolerr.Ambiguous.New(format, lineNumbers(starts)).Hintf("copy more context from the file, exactly as it is")
}

func lineNumbers(starts []int) []int {
	var numbers []int
	for _, start := range starts[:min(len(starts), 10)] {
		numbers = append(numbers, start+1)
	}
	return numbers
}

// candidates returns where a reading matches. Hunks without numbers come in the
// order of the file, so for them a match after the last hunk outranks one before it.
func (l *locator) candidates(try attempt, floor int) []int {
	h, old := try.hunk, try.hunk.old()
	var found []int
	if len(old) > 0 {
		found = l.occurrences(old, try.strictness, floor)
	} else {
		for at := floor; at <= len(l.lines); at++ {
			found = append(found, at)
		}
	}
	if try.whole != nil {
		found = l.withSimilarContext(found, *try.whole, len(old))
	}
	if h.AtEnd || h.oldUnended || h.newUnended {
		last := found[max(len(found)-1, 0):]
		if len(last) > 0 && !slices.ContainsFunc(l.lines[last[0]+len(old):], func(line text.Line) bool { return !isBlank(line.Text) }) {
			return last
		} else if h.AtEnd {
			return nil
		}
	}
	if ahead, _ := slices.BinarySearch(found, l.cursor); !h.Numbered && ahead < len(found) {
		return found[ahead:]
	}
	return found
}

// withSimilarContext keeps the starts, of size lines each, that the outer context of h resembles.
func (l *locator) withSimilarContext(starts []int, h Hunk, size int) []int {
	lead, trail := h.margins()
	keys := l.index(anySpace).keys
	resembles := func(context []Line, at int) bool {
		for i, line := range context {
			if l.ctx.Err() != nil || at < 0 || at+i >= len(keys) || near.Similarity(anySpace.key(line.Text), keys[at+i]) < similar {
				return false
			}
		}
		return true
	}
	return slices.DeleteFunc(starts, func(at int) bool {
		return !resembles(h.Lines[:lead], at-lead) || !resembles(h.Lines[len(h.Lines)-trail:], at+size)
	})
}

// choose picks among exact matches: the nearest to the hunk's line number, or without one the first.
func (l *locator) choose(try attempt, found []int) (placement, error) {
	if !try.hunk.Numbered {
		if try.hunk.loose && len(found) > 1 {
			return placement{}, ambiguous("it matches at lines %v, and its header is no whole range", found)
		}
		return placement{try, found[0], found[1:]}, nil
	}
	want := try.hunk.Start + l.drift
	i, _ := slices.BinarySearch(found, want)
	if i > 0 && i < len(found) && want-found[i-1] == found[i]-want {
		return placement{}, ambiguous("it matches at lines %v, equally far from its line number", found[i-1:i+1])
	}
	if i == len(found) || i > 0 && want-found[i-1] < found[i]-want {
		i--
	}
	return placement{attempt: try, at: found[i]}, nil
}
