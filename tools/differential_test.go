package tools_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

type dice struct{ *rand.Rand }

func seeded(seed int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), 0))} }

func (d dice) pick(options ...string) string { return options[d.IntN(len(options))] }

// some joins up to n picks.
func (d dice) some(n int, options ...string) string {
	var s strings.Builder
	for range d.IntN(n + 1) {
		s.WriteString(d.pick(options...))
	}
	return s.String()
}

// put adds a file to a tree, unless it would clash with a folder or lie below a file.
func (tree files) put(name, content string) {
	for other := range tree {
		if strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
			return
		}
	}
	tree[name] = content
}

// output runs a program in dir. Status 1 is how searches say that they found nothing.
func output(t testing.TB, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, testkit.Env(t.TempDir())
	out, err := cmd.Output()
	if err != nil && cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("%q: %v", command, err)
	}
	return string(out)
}

func TestGrepAgreesWithRipgrep(t *testing.T) {
	testkit.Need(t, "rg")
	d, tree := seeded(1), files{}
	for i := range 40 {
		content := d.some(300, "foo", "Bar", "ask", "ASK", "été", "Σίσυφος", "x", "42", "7", " ", " ", "\t", "(", ".", "_", "\n", "\n")
		tree[fmt.Sprintf("d%d/f%d", i%5, i)] = d.pick("", "", "\ufeff") + strings.ReplaceAll(content, "\n", d.pick("\n", "\r\n"))
	}
	workspace := realFolder(t, tree)
	b, found := onFolder(t, workspace), 0
	for range 150 {
		atoms := []string{"foo", "bar", "sk", "É", "σ", "x+", "[0-9]{2}", "[a-f]", "(foo|ask|42)", "(x|_)?", ".", ".*", `\(`, `\.`, " ", "[^ o]", `\p{Greek}`}
		pattern := d.pick("", "", "^") + d.pick(atoms...) + d.some(3, atoms...) + d.pick("", "", "$", "|7_", "|ask.*foo")
		sensitive := d.IntN(2) == 0
		flag := map[bool]string{true: "-s", false: "-i"}[sensitive]
		var want []string
		for line := range strings.Lines(output(t, workspace, "rg", flag, "--crlf", "-n", "--sort=path", "-e", pattern, ".")) {
			want = append(want, strings.TrimRight(line[2:], "\r\n"))
		}
		var result struct {
			Matches []struct {
				File    string
				Line    int    `json:"line_number"`
				Content string `json:"line_content"`
			}
		}
		b.must(json.Unmarshal(b.raw("grep", object{"pattern": pattern, "case_sensitive": sensitive, "max_matches": 1e5, "max_per_file": 1e5}).JSON, &result))
		var got []string
		for _, m := range result.Matches {
			got = append(got, fmt.Sprintf("%s:%d:%s", m.File, m.Line, m.Content))
		}
		if found += len(got); !slices.Equal(got, want) {
			t.Fatalf("%s %q: %d lines, and ripgrep has %d", flag, pattern, len(got), len(want))
		}
	}
	if found < 1000 {
		t.Errorf("only %d lines were compared", found)
	}
}

func TestIgnoringAgreesWithGit(t *testing.T) {
	testkit.Slow(t)
	testkit.Need(t, "git")
	for seed := range 40 {
		d, tree := seeded(seed), files{}
		rules := func() (s string) {
			for range 1 + d.IntN(4) {
				s += d.pick("", "", "!") + d.pick("", "/", "**/", "a/", "*/") + d.pick("a", "b", "*.o", "x*", "[xy].c", "*", "b/**") + d.pick("", "", "/") + d.pick("\n", "\r\n")
			}
			return s
		}
		for range 30 {
			tree.put(d.some(3, "a/", "b/", "c/")+d.pick("x.c", "y.c", "x.o", "z", "a"), "")
		}
		for range 4 {
			tree.put(d.some(2, "a/", "b/")+".gitignore", rules())
		}
		workspace := realFolder(t, tree)
		output(t, workspace, "git", "init", "-q")
		testkit.Put(t, workspace, files{".git/info/exclude": rules()})
		want := strings.Fields(output(t, workspace, "git", "ls-files", "--others", "--exclude-standard"))
		slices.Sort(want)
		listed, _ := json.Marshal(append([]string{}, want...))
		onFolder(t, workspace).want("glob", `{"pattern": "**"}`, `"files": `+string(listed))
	}
}

func (d dice) content() string {
	switch d.IntN(10) {
	case 0:
		return link + d.pick("a", "d", "../none")
	case 1:
		return "\x00" + d.some(900, "\x01", "\xff", "abc", "\n", "0123456789")
	}
	lines := d.some(30, "a\n", "a\n", "b\n", "\n", " \n", "-- x\n", "++ y\n", "@@\n", "```\n", "\\ z\n", "c\r\n", "\xe9\n", "\xe8\n", "*** End Patch\n", "a longer line, for renames\n")
	return d.pick("", "", "", "\ufeff") + lines + d.pick("", "", "end", "end\r")
}

func (d dice) name() string {
	return d.some(2, "a/", "b/", "d/", "with space/") + d.pick("a", "b", "d", "f.txt", "é", "tab\t", `q"uote`, "x y")
}

func (d dice) mutate(before files) files {
	after := files{}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		content := before[name]
		if other := d.content(); d.IntN(2) == 0 && !strings.HasPrefix(content, link) && !strings.HasPrefix(other, link) {
			from := d.IntN(len(content) + 1)
			content = content[:from] + other[:min(len(other), d.IntN(12))] + content[min(len(content), from+d.IntN(12)):]
		} else if d.IntN(5) == 0 {
			content = other
		}
		if d.IntN(4) == 0 {
			after.put(d.name(), content)
		}
		if d.IntN(4) != 0 {
			after.put(name, content)
		}
	}
	after.put(d.name(), d.content())
	return after
}

// rawJSON quotes s for JSON, and leaves bytes that are not UTF-8 as they are.
func rawJSON(s string) string {
	out := []byte{'"'}
	for _, c := range []byte(s) {
		if c < ' ' || c == '"' || c == '\\' {
			out = fmt.Appendf(out, `\u%04x`, c)
		} else {
			out = append(out, c)
		}
	}
	return string(out) + `"`
}

func TestGitDiffsApply(t *testing.T) {
	testkit.Slow(t)
	testkit.Need(t, "git")
	repository := testkit.Dir(t)
	output(t, repository, "git", "init", "-q", "--bare")
	for seed := range 60 {
		d, before := seeded(seed), files{}
		for range 8 {
			before.put(d.name(), d.content())
		}
		after := d.mutate(before)
		from, to := realFolder(t, before), realFolder(t, after)
		executable := slices.Sorted(maps.Keys(after))[0]
		if !strings.HasPrefix(after[executable], link) {
			(&bench{TB: t}).must(os.Chmod(to+"/"+executable, 0o755))
		}
		options := d.pick("-U3", "-U3", "-U0", "-U1 --no-prefix") + d.pick(" -M", " -C -C", " --no-renames", " -B -M")
		patch := output(t, repository, "sh", "-c", `tree() { rm -f index; git --work-tree="$1" add -A && git write-tree; }
			git diff --binary `+options+` $(tree "$0") $(tree "$1")`, from, to)
		t.Run(fmt.Sprint(seed, options), func(t *testing.T) {
			for _, backend := range backends[1:] {
				b := backend.open(t, before)
				if result := b.raw("apply_patch", `{"fuzzy_threshold": 0, "patch": `+rawJSON(patch)+`}`); !result.Success {
					t.Fatalf("%s: %s\n%s", backend.name, result.JSON, patch)
				}
				testkit.SameTree(t, backend.name, quoted(b.tree()), quoted(maps.Clone(after)))
				if !strings.HasPrefix(after[executable], link) && b.mode(executable) != 0o755 {
					t.Errorf("%q is not executable", executable)
				}
			}
		})
	}
}
