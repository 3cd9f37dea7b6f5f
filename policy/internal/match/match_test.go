package match

import "testing"

func TestNothingBelowASelectedFolderIsTakenOutAgain(t *testing.T) {
	var list List
	for _, text := range []string{"build/", "*.log", "!keep.log", "/docs/**/[a-c].md"} {
		pattern, err := Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		list.Add(pattern)
	}
	for path, want := range map[string]int{
		"src/build/a": 0, "build/keep.log": 0, "build": -1, "a.log": 1, "keep.log": -1,
		"docs/b.md": 3, "docs/x/y/c.md": 3, "docs/d.md": -1, "src/docs/b.md": -1,
	} {
		if got := list.Covering(path, false, 0); got != want {
			t.Errorf("the file %s is covered by pattern %d, want %d", path, got, want)
		}
	}
}
