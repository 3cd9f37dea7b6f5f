package transcript

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestStreamsStayApartAcrossTheLimit(t *testing.T) {
	var kept Transcript
	for range 3 * Limit / 1024 {
		kept.Add(bytes.Repeat([]byte("o"), 768), false)
		kept.Add(bytes.Repeat([]byte("e"), 256), true)
	}
	kept.Add([]byte("oo"), false)
	stdout, stderr, truncated := kept.Since(0)
	if !truncated || len(stdout)+len(stderr) != Limit || bytes.Contains(stdout, []byte("e")) || len(stderr) != Limit/4 {
		t.Errorf("got %d and %d bytes, truncated: %t", len(stdout), len(stderr), truncated)
	}
	for offset, want := range map[int64]string{kept.End() - 3: "oo|e", kept.End(): "|", kept.End() + 9: "|"} {
		if stdout, stderr, truncated := kept.Since(offset); string(stdout)+"|"+string(stderr) != want || truncated {
			t.Errorf("since %d: %q and %q", offset, stdout, stderr)
		}
	}
}

func TestAFileHoldsTheEndWithinALimit(t *testing.T) {
	path := t.TempDir() + "/out"
	written, err := Create(path)
	testkit.Must(t, err)
	defer written.Close()
	for range 1000 {
		written.Add([]byte(strings.Repeat("€", 1500)), false)
	}
	loaded, err := Load(path)
	testkit.Must(t, err)
	text, _, truncated := loaded.Since(0)
	info, _ := os.Stat(path)
	if loaded.End() != 4_500_000 || !truncated || !utf8.Valid(text) || len(text) < Limit-3 || info.Size() > 2*Limit {
		t.Errorf("%d bytes up to %d, in a file of %d", len(text), loaded.End(), info.Size())
	}
}

func TestAnExcerptIsAllOrBothEndsInWholeCharacters(t *testing.T) {
	for characters := 300; characters < 1200; characters += 11 {
		whole, excerpt := "<"+strings.Repeat("€", characters)+">", Excerpt{Limit: 1000}
		for piece := range slices.Chunk([]byte(whole), 7) {
			excerpt.Add(piece)
		}
		text, truncated := excerpt.Text()
		hasEnds := text[0] == '<' && text[len(text)-1] == '>' && bytes.Contains(text, []byte("left out"))
		if truncated != (len(whole) > 1000) || len(text) > 1000 || !utf8.Valid(text) || !hasEnds && string(text) != whole {
			t.Fatalf("of %d bytes: %q", len(whole), text)
		}
	}
}
