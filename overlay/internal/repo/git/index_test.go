package git

import (
	"os"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.WithScratchHome(m)) }

func TestEveryFormOfAnIndexReadsAlike(t *testing.T) {
	testkit.Need(t, "git")
	for _, format := range []string{"sha1", "sha256"} {
		dir := testkit.Dir(t)
		read := func(script string) *Index {
			t.Helper()
			tracked := testkit.Sh(t, dir, script+"; git ls-files")
			index, err := ReadIndex(At(dir + "/.git").Read)
			if got := strings.Join(index.Paths(), "\n"); err != nil || got != tracked {
				t.Fatalf("after %q: got %q and %v, want %q", script, got, err, tracked)
			}
			return index
		}
		first := read("git init -q --object-format=" + format + `; git config splitIndex.maxPercentChange 100
			touch $(seq 100 599); git add .; git update-index --split-index`)
		split := read("git rm -qf 1* 2* 407; echo x > 555; echo x > new; git add .; touch later; git add -N later")
		if split.Sum() == first.Sum() || strings.Join(split.intended, " ") != "later" {
			t.Fatalf("the changes do not show: %q are to be added", split.intended)
		}
		for _, script := range []string{"touch 3*; git status > /dev/null", "git update-index --no-split-index", "git update-index --index-version 4"} {
			if read(script).Sum() != split.Sum() {
				t.Fatalf("%q changed the digest", script)
			}
		}
	}
}
