package checklist

import (
	"strings"
	"unicode"
)

// maxWordPairs bounds the table that compares two lines word by word.
const maxWordPairs = 1 << 14

// Piece is a stretch of a line that is changed or not.
type Piece struct {
	Text    string
	Changed bool
}

// words splits a line into runs of letters and digits, runs of spaces, and single other characters.
func words(line string) (all []string) {
	class := func(r rune) int {
		switch {
		case unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_':
			return 1
		case r == ' ':
			return 2
		}
		return 0
	}
	all = make([]string, 0, len(line)/2+1)
	start, last := 0, 0
	for i, r := range line {
		if i > 0 && (class(r) != last || last == 0) {
			all, start = append(all, line[start:i]), i
		}
		last = class(r)
	}
	return append(all, line[start:])
}

// sharedWords returns the length of a start that two lines share, and that ends with a word in both.
// That is quicker to find than the words are.
func sharedWords(a, b string) int {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	lastSpace := max(0, strings.LastIndexByte(a[:same], ' '))
	return len(strings.TrimRight(a[:lastSpace], " "))
}

// markWords compares a removed line with the one that replaces it. Lines with little in common
// get no marks, which would only be noise.
func markWords(before, after string) (removed, added []Piece) {
	start, end := sharedWords(before, after), 0
	a, b := words(before[start:]), words(after[start:])
	plain := func() ([]Piece, []Piece) { return []Piece{{Text: before}}, []Piece{{Text: after}} }
	// Most edits leave both ends alone, and only the middle needs the table.
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		start, a, b = start+len(a[0]), a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		end, a, b = end+len(a[len(a)-1]), a[:len(a)-1], b[:len(b)-1]
	}
	if len(a)*len(b) > maxWordPairs {
		return plain()
	}
	// common[i][j] is the most bytes that a[i:] and b[j:] have in common, in order.
	common := make([][]int, len(a)+1)
	for i := len(a); i >= 0; i-- {
		common[i] = make([]int, len(b)+1)
		for j := len(b) - 1; j >= 0 && i < len(a); j-- {
			common[i][j] = max(common[i+1][j], common[i][j+1])
			if a[i] == b[j] {
				common[i][j] = max(common[i][j], common[i+1][j+1]+len(a[i]))
			}
		}
	}
	if 3*(start+common[0][0]+end) < min(len(before), len(after)) {
		return plain()
	}
	removed, added = extend(nil, before[:start], false), extend(nil, after[:start], false)
	for i, j := 0, 0; i < len(a) || j < len(b); {
		switch {
		case i < len(a) && j < len(b) && a[i] == b[j] && common[i][j] == common[i+1][j+1]+len(a[i]):
			removed, added = extend(removed, a[i], false), extend(added, b[j], false)
			i, j = i+1, j+1
		case j == len(b) || i < len(a) && common[i+1][j] >= common[i][j+1]:
			removed = extend(removed, a[i], true)
			i++
		default:
			added = extend(added, b[j], true)
			j++
		}
	}
	return extend(removed, before[len(before)-end:], false), extend(added, after[len(after)-end:], false)
}

func extend(pieces []Piece, text string, changed bool) []Piece {
	if text == "" {
		return pieces
	}
	if n := len(pieces); n > 0 && pieces[n-1].Changed == changed {
		pieces[n-1].Text += text
		return pieces
	}
	return append(pieces, Piece{text, changed})
}

// MarkHunk splits each line of a hunk, without its sign, into pieces. A run of removed lines is
// compared line by line with the run of added ones that follows it.
func MarkHunk(lines []string) [][]Piece {
	marked := make([][]Piece, len(lines))
	run := func(from int, sign byte) int {
		for from < len(lines) && lines[from][0] == sign {
			from++
		}
		return from
	}
	for i := 0; i < len(lines); {
		added := run(i, '-')
		end := run(added, '+')
		for k := 0; i+k < added && added+k < end; k++ {
			marked[i+k], marked[added+k] = markWords(lines[i+k][1:], lines[added+k][1:])
		}
		i = max(end, i+1)
	}
	for i, line := range lines {
		if marked[i] == nil {
			marked[i] = []Piece{{Text: line[1:]}}
		}
	}
	return marked
}
