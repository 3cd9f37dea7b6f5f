package patchtext

import (
	"context"
	"crypto/sha1"
	"fmt"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// FuzzParse checks that any patch is refused with a proper code, or else
// changes the number of lines by just what its hunks add and remove.
func FuzzParse(f *testing.F) {
	for _, patch := range []string{
		"```\n--- a/f\t2020\n+++ \"b/f\\303\"\n@@ -1,2 +1,2 @@ x\n a\n-b\n+c\n\\ No newline at end of file\n```\n",
		"*** Begin Patch\n*** Update File: f\n*** Move to: g\n@@ a\n- b\n+ c\n*** End of File\n*** Create File: n\n+ x\n*** Delete File: d\n*** End Patch\n",
		"diff --git a/f b/g\nold mode 100644\nnew mode 100755\nrename from f\nrename to g\n@@ -2,0 +3 @@\n+n\n@@\n z\n-a\n",
		"diff --git a/f b/f\nindex 0..1 100644\nGIT binary patch\ndelta 4\nLcmZQzWMT#Y01f~L\n\n",
	} {
		f.Add(patch, "a\r\nb\n\n c", uint8(2))
	}
	f.Fuzz(func(t *testing.T, patch, content string, tolerance uint8) {
		files, err := Parse(patch)
		if err != nil && toolerr.From(err).Code != toolerr.Invalid {
			t.Fatal(err)
		}
		for _, file := range files {
			if file.Binary != nil {
				_, err = file.Binary.Apply([]byte(content), 1<<16)
			}
			result, _, failure := file.Apply(context.Background(), content+"\n", float64(tolerance%3)/2)
			for _, err := range []error{err, failure} {
				if err != nil && toolerr.From(err).Code == toolerr.Internal {
					t.Fatal(err)
				}
			}
			want, unended := strings.Count(content, "\n")+1, false
			for _, h := range file.Hunks {
				for _, l := range h.Lines {
					want += map[byte]int{'+': 1, '-': -1}[l.Op]
				}
				unended = unended || h.newUnended
			}
			if got := strings.Count(result, "\n"); failure == nil && !unended && got != want {
				t.Fatalf("the result %q has %d lines, want %d", result, got, want)
			}
		}
	})
}

// FuzzRoundTrip checks that a true diff of any two texts turns one into the other.
func FuzzRoundTrip(f *testing.F) {
	f.Add("a\nb\r\n-- x\nc", "a\n++ y\nb\nc\n")
	f.Add("", "\n\n```\n")
	f.Add("\ufeffa\n\xe9\n", "b\n\ufeffa\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		if before == after {
			return
		}
		_, patch, _ := strings.Cut(string(diff.Diff("a/f", []byte(before), "b/f", []byte(after))), "\n")
		files, err := Parse(fmt.Sprintf("diff --git a/f b/f\nindex %x..0\n%s", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(before), before)), patch))
		if err != nil || len(files) != 1 {
			t.Fatalf("%d files, %v, from\n%s", len(files), err, patch)
		}
		if got, _, err := files[0].Apply(context.Background(), before, 0); err != nil || got != after {
			t.Fatalf("got %q, %v, from\n%s", got, err, patch)
		}
	})
}
