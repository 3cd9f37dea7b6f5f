package search

import (
	"bytes"
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/agentfs-go/agentfs/tools/internal/text"
)

// agree compares the lines that a scanner finds with those that package regexp does.
func agree(t *testing.T, pattern, content string, caseSensitive bool, bufferSize int) {
	p, err := Compile(pattern, false, caseSensitive)
	if err != nil || text.Detect([]byte(content)) != text.Plain {
		return
	}
	if !norm.NFD.IsNormalString(pattern) || !norm.NFC.IsNormalString(pattern) { // it has two spellings
		return
	}
	if !caseSensitive {
		pattern = "(?i)" + pattern
	}
	reference, err := regexp.Compile(widen(text.Show(pattern)))
	if err != nil {
		return
	}
	if strings.Contains(strings.ToLower(pattern), `\b`) { // which in package regexp knows only ASCII
		content = strings.Map(func(r rune) rune { return min(r, '~') }, content)
	}
	var want []int
	for i, line := range text.Split(content) {
		if p.keepCR {
			line.Text += strings.TrimSuffix(line.End, "\n")
		}
		if reference.MatchString(line.Text) {
			want = append(want, i+1)
		}
	}
	if len(want) > 0 && utf8.ValidString(content) && !p.MayMatch(NewSieve([]byte(content))) {
		t.Fatalf("%q matches lines %v, but their sieve says that it cannot", pattern, want)
	}
	s := p.NewScanner(context.Background())
	s.buffer = s.buffer[:bufferSize]
	if _, _, err := s.Load(strings.NewReader(content)); err != nil {
		t.Fatal(err)
	}
	count, err := s.Count(text.Charset{}, len(content))
	if err != nil {
		t.Fatal(err)
	}
	excerpts, err := s.Excerpts(1)
	var got []int
	for _, e := range excerpts {
		got = append(got, e.Number)
	}
	if err != nil || count != len(want) || !slices.Equal(got, want) {
		t.Fatalf("%q with a buffer of %d: counted %d, lines %v, want %v (%v)", pattern, bufferSize, count, got, want, err)
	}
}

func FuzzScanner(f *testing.F) {
	const content = "func main() {\r\n\tta\u017f\u212a := 12 // TODO: Straße\n\n\xff\xfe привет Мир\r\r\nfoo far bar_baz, and a line that is longer than a vector\nlast\r"
	for i, pattern := range []string{
		"task", "", "^$", `\{$`, `\r$`, `\bbar\b`, `\Bar`, "foo|far|мир", `f(oo|ar)\s+\w+`, `[a-k]{2}`, `\d+ //`, "STRAẞE", `\x{fffd}`, `.\s`,
		`(a|b)?c*last.$`, `[^\x00-\x7f]`, `(?s)t.*R`, `(?m)^\tta`, `x{0}y|(?-i:TODO)`, `[ſx]k`, `\pL{6}\z`, `[^\x00-\x{10ffff}]`,
	} {
		f.Add(pattern, content, i%2 == 1, uint8(i*7))
		f.Add(pattern, content, i%2 == 0, uint8(255))
		f.Add(pattern, strings.ToValidUTF8(content, ""), false, uint8(255))
	}
	f.Fuzz(func(t *testing.T, pattern, content string, caseSensitive bool, buffer uint8) {
		agree(t, pattern, content, caseSensitive, 8+int(buffer))
	})
}

func TestASieveRulesOutWhatItsTextLacks(t *testing.T) {
	sieve := NewSieve([]byte("The Kettle is on.\nПривет, ta\u017f\u212a\n"))
	for pattern, want := range map[string]bool{
		"kettle": true, "KETTLE|samovar": true, `k.ttle`: true, "ПРИВЕТ": true, "task": true, `\w+`: true,
		"teapot": false, "teapot|boiler": false, `func \w+Timeout\(`: false, "日本語": false,
	} {
		p, err := Compile(pattern, false, false)
		if err != nil || p.MayMatch(sieve) != want {
			t.Errorf("%q may match: want %v (%v)", pattern, want, err)
		}
	}
}

func TestASieveMustHaveAllThatAPatternRequires(t *testing.T) {
	sieve := NewSieve([]byte("func boil(kettle) {}\n"))
	for pattern, want := range map[string]bool{
		`func \w+\(kettle`: true, `boil.*(kettle|samovar)`: true,
		`func \w+Timeout\(`: false, `kettle.*teapot`: false, `teapot.*kettle`: false, `func.*(teapot|samovar)`: false,
	} {
		p, err := Compile(pattern, false, false)
		if err != nil || p.MayMatch(sieve) != want {
			t.Errorf("%q may match: want %v (%v)", pattern, want, err)
		}
	}
}

func TestForgettingStatesKeepsTheAnswer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	content := make([]byte, 60_000)
	for i := range content {
		content[i] = "aaaaaaaaaabbbbbbbbbb\n"[random.IntN(21)]
	}
	agree(t, "a[ab]{14}$", string(content), true, bufferSize)
}

func TestVectorsAgreeWithBytes(t *testing.T) {
	p, err := Compile("needle|pin", false, false)
	if err != nil {
		t.Fatal(err)
	}
	for size := 3; size < 110; size++ {
		for at := 0; at+3 <= size; at++ {
			data := bytes.Repeat([]byte("\xe9"), size)
			copy(data[at:], "pIn")
			if found, plain := p.finder.find(data), p.finder.skipBytewise(data); found != at || plain != at {
				t.Fatalf("at %d of %d: found at %d, and bytewise at %d", at, size, found, plain)
			}
		}
	}
}

func TestUsualPatternsGetNeedles(t *testing.T) {
	for pattern, want := range map[string]bool{
		"task": true, `func\s+\w+Handler\(`: true, "TODO|FIXME|XXX": true, `\d{4}-\d\d`: true, "привет": true, `^import .*"os"`: true,
		`\w+`: false, "a*": false, "TODO|.": false,
	} {
		if p, err := Compile(pattern, false, false); err != nil || (p.finder != nil) != want {
			t.Errorf("%q: needles should be %v (%v)", pattern, want, err)
		}
	}
}
