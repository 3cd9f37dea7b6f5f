package checklist

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func bracket(pieces []Piece) (text string) {
	for _, p := range pieces {
		if p.Changed {
			p.Text = "[" + p.Text + "]"
		}
		text += p.Text
	}
	return text
}

func TestChangedWordsAreMarked(t *testing.T) {
	for _, c := range [][2]string{
		{"timeout := [30] * time.[Second]", "timeout := [5] * time.[Minute]"},
		{"call(a)", "call(a[, größe])"},
		{"nothing here", "is_the_same"},
	} {
		plain := strings.NewReplacer("[", "", "]", "")
		removed, added := markWords(plain.Replace(c[0]), plain.Replace(c[1]))
		if got := [2]string{bracket(removed), bracket(added)}; got != c {
			t.Errorf("got %q, want %q", got, c)
		}
	}
}

func TestMarkingLosesNoText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOf(rapid.StringMatching(`[-+ ][ab é.(]{0,12}`)).Draw(t, "lines")
		for i, pieces := range MarkHunk(lines) {
			if got := strings.NewReplacer("[", "", "]", "").Replace(bracket(pieces)); got != lines[i][1:] {
				t.Fatalf("%q became %q", lines[i], got)
			}
		}
	})
}
