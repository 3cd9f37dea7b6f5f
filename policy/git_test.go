package policy_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/policy"
)

// randomPattern draws from pieces that often match the names in candidates.
func randomPattern(r *rand.Rand) string {
	pieces := []string{
		"a", "a", "b", "b", "ab", ".c", "*", "*", "*", "?", "[ab]", "[!a]", "[^b]", "[a-c]", "[c-a]", "[]a]", "[a-]", "[a/]",
		"[[:alpha:]]", "[[:space:][:punct:]]", "[[:no:]]", "[[:a]", `[\]]`, "[", "]", `\*`, `\ `, " ", `\`, "#", `\#`, "!", "-", "é", "B",
	}
	var names []string
	for range 1 + r.IntN(2)*r.IntN(4) {
		name := pieces[r.IntN(len(pieces))]
		for r.IntN(3) == 0 {
			name += pieces[r.IntN(len(pieces))]
		}
		if r.IntN(6) == 0 {
			name = "**"
		} else if strings.HasSuffix(name, "**") {
			// Some versions of git read "a**/b" as "a" and "**/b", against their own manual.
			name = strings.TrimRight(name, "*") + "*"
		}
		names = append(names, name)
	}
	sometimes := func(text string) string { return strings.Repeat(text, r.IntN(5)/4) }
	return sometimes("!") + sometimes("/") + strings.Join(names, "/") + sometimes("/")
}

// candidates returns the tree that patterns are tried on. A folder ends in a slash.
func candidates() (paths []string) {
	for _, dir := range []string{"", "a/", "a/b/", "a/b/a/", "ab/", "ab/a/"} {
		if dir != "" {
			paths = append(paths, dir)
		}
		for _, name := range []string{"a", "b", "ab", "ba.c", ".c", "*", "a ", "#", "]", "é", "-", "B"} {
			if !slices.Contains([]string{"a", "a/b", "a/b/a", "ab", "ab/a"}, dir+name) {
				paths = append(paths, dir+name)
			}
		}
	}
	return paths
}

// gitIgnores makes a repository of candidates and returns a function that asks
// git which of them some ignore files cover.
func gitIgnores(t *testing.T) func(files map[string]string) map[string]bool {
	testkit.Need(t, "git")
	dir, tree, asked := testkit.Dir(t), map[string]string{}, ""
	for _, path := range candidates() {
		tree[path] = ""
		asked += strings.TrimSuffix(path, "/") + "\x00"
	}
	testkit.Put(t, dir, tree)
	testkit.Sh(t, dir, "git init -q")
	return func(files map[string]string) map[string]bool {
		testkit.Put(t, dir, files)
		cmd := exec.Command("git", "check-ignore", "--no-index", "-z", "--stdin")
		cmd.Dir, cmd.Env, cmd.Stdin = dir, testkit.Env(dir), strings.NewReader(asked)
		out, err := cmd.Output()
		if err != nil && cmd.ProcessState.ExitCode() != 1 {
			t.Fatal(err)
		}
		ignored := map[string]bool{}
		for path := range bytes.SplitSeq(out, []byte{0}) {
			ignored[string(path)] = len(path) > 0
		}
		return ignored
	}
}

const ruleSets = 1500

func TestIgnoreAgreesWithGit(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	ask, r, matches := gitIgnores(t), rand.New(rand.NewPCG(1, 1)), 0
	for range ruleSets {
		files := map[string]string{".gitignore": "", "a/.gitignore": ""}
		var ignore *policy.Ignore
		for _, name := range slices.Sorted(maps.Keys(files)) {
			files[name] = []string{"", "\ufeff"}[r.IntN(2)]
			for range r.IntN(5) {
				files[name] += randomPattern(r) + []string{"\n", "\r\n"}[r.IntN(2)]
			}
			ignore = ignore.With(strings.TrimSuffix(strings.TrimSuffix(name, ".gitignore"), "/"), []byte(files[name]))
		}
		want, pruned := ask(files), map[string]bool{}
		for _, candidate := range candidates() {
			path, dir := split(candidate)
			got := pruned[path[:strings.LastIndex(path, "/")+1]] || ignore.Match(path, dir)
			if pruned[candidate] = got; got != want[path] {
				t.Fatalf("%q: ignored is %v, but git says %v, under %q", candidate, got, want[path], files)
			} else if got {
				matches++
			}
		}
	}
	if matches < 5*ruleSets {
		t.Fatalf("only %d matches: the patterns test too little", matches)
	}
}

func TestBlacklistAndRulesAgreeWithGit(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	ask, r := gitIgnores(t), rand.New(rand.NewPCG(2, 2))
	for range ruleSets {
		var patterns []string
		for count := 1 + r.IntN(5); len(patterns) < count; {
			// A policy refuses or mends what git lets match nothing, and has no comments.
			pattern := randomPattern(r)
			mended := strings.Contains(pattern, "/ ") || strings.HasPrefix(pattern, "!//") || pattern == "!/"
			if _, err := policy.Lists("flag", []string{pattern}, nil); err == nil && !mended && pattern[0] != '#' {
				patterns = append(patterns, pattern)
			}
		}
		list := "['" + strings.Join(patterns, "', '") + "']"
		p := build(t, fmt.Sprintf("blacklist = %s\n[[rule]]\npaths = %[1]s\nallow = []", list))
		want := ask(map[string]string{".gitignore": strings.Join(patterns, "\n")})
		for _, candidate := range candidates() {
			path, dir := split(candidate)
			if allow, _ := p.Rights(path, dir); p.Hidden(path, dir) != want[path] || (allow == none) != want[path] {
				t.Fatalf("%q: hidden is %v and rights are %v, but git says %v, under %s", candidate, p.Hidden(path, dir), allow, want[path], list)
			}
		}
	}
}
