package text

import (
	"bytes"
	"testing"
)

func TestAFileSurvivesBeingReadAsLines(t *testing.T) {
	for _, saved := range []string{
		"", "a\r\nb\n\rc", BOM + "größe\n", "gr\xf6\xdfe\n", "\xff\xfea\x00\n\x00", "\xfe\xff\x00a",
	} {
		encoding, content := Detect([]byte(saved)), Decode([]byte(saved))
		if got := mustFile(t, encoding, Join(Split(content))); !bytes.Equal(got, []byte(saved)) {
			t.Errorf("%q came back as %q", saved, got)
		}
	}
}

func TestFindTakesOneLineEndingForAnotherUnlessExact(t *testing.T) {
	const saved = "one\r\ntwo\r\nthree\r\n"
	loose, _ := Find(saved, "two\nthree", 1, 9, false)
	exact, _ := Find(saved, "two\nthree", 1, 9, true)
	if len(loose) != 1 || loose[0] != (Span{Start: 5, End: 15, Line: 2}) || len(exact) > 0 {
		t.Errorf("got %v, and exactly %v", loose, exact)
	}
}

func mustFile(t *testing.T, e Encoding, s string) []byte {
	file, err := e.Charset().File(s)
	if err != nil {
		t.Fatal(err)
	}
	return file
}
