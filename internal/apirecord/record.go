// Package apirecord holds programs to what a release promised: each line of a record must stay true.
package apirecord

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("record", false, "add what is new to the record of the API")

// Check compares the API as it is with its record. With -record it adds the new lines, but never removes one.
func Check(t *testing.T, path string, lines []string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil && !*update {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
	for _, line := range recorded {
		if !slices.Contains(lines, line) {
			t.Errorf("this was promised, and is gone or changed: %s", line)
		}
	}
	for _, line := range lines {
		if !slices.Contains(recorded, line) && !*update {
			t.Errorf("this is new; if it is to be promised for good, run the test with -record: %s", line)
		}
	}
	if *update {
		all := slices.Compact(slices.Sorted(slices.Values(append(recorded, lines...))))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
