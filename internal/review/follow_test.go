package review

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func linesOf(words string) fingerprint {
	return fingerprintOf([]byte(strings.Join(strings.Fields(words), "\n")))
}

func TestALineIsFollowedOrSaidToBeLost(t *testing.T) {
	for name, test := range map[string]struct {
		then, now string
		lines     stretch
		want      string
	}{
		"lines above":             {"a b c", "x y a b c", stretch{2, 2}, "{4 4} true"},
		"one of many alike":       {"a } b } c }", "x } a } B } c }", stretch{4, 4}, "{6 6} true"},
		"between two edits":       {"} a } b }", "} A } B }", stretch{3, 3}, "{3 3} true"},
		"alone in an edit":        {"} k a } b m", "} k A } B m", stretch{4, 4}, "{4 4} true"},
		"moved":                   {"a b c d e", "b c d e a", stretch{1, 1}, "{5 5} true"},
		"edited":                  {"a b c", "x a B c", stretch{2, 2}, "{3 3} false"},
		"deleted, with a twin":    {"a x b x c", "a b x c", stretch{2, 2}, "{2 2} false"},
		"a range that grows":      {"a b c d", "a b x y c d", stretch{2, 3}, "{2 5} true"},
		"a range that is trimmed": {"a b c d", "a c d", stretch{2, 3}, "{2 2} true"},
		"emptied":                 {"a b", "", stretch{2, 2}, "{0 0} false"},
	} {
		now, found := newTracker(linesOf(test.then), linesOf(test.now)).follow(test.lines)
		if got := fmt.Sprint(now, found); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestIndentAndLineEndsDoNotLoseALine(t *testing.T) {
	then, now := fingerprintOf([]byte("a\nb\n")), fingerprintOf([]byte("\ufeffa\r\nif x {\r\n\tb\r\n}"))
	if lines, found := newTracker(then, now).follow(stretch{1, 2}); !found || lines != (stretch{1, 3}) {
		t.Errorf("got %v, %v", lines, found)
	}
}

func TestAFollowedLineIsAlwaysTheSameText(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var then []string
		for range 1 + random.IntN(40) {
			then = append(then, fmt.Sprint(random.IntN(25)))
		}
		now := slices.Clone(then)
		for range random.IntN(8) {
			at := random.IntN(len(now) + 1)
			now = slices.Replace(now, at, min(at+random.IntN(3), len(now)), fmt.Sprint(random.IntN(40)))
		}
		tracker := newTracker(linesOf(strings.Join(then, " ")), linesOf(strings.Join(now, " ")))
		for i, text := range then {
			lines, found := tracker.follow(stretch{i + 1, i + 1})
			count := func(all []string) int { return strings.Count(" "+strings.Join(all, "  ")+" ", " "+text+" ") }
			if found && now[lines.first-1] != text || !found && count(then) == 1 && count(now) == 1 {
				t.Fatalf("seed %d: line %d of %v went to %v, %v in %v", seed, i+1, then, lines, found, now)
			}
		}
	}
}
