package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/policy"
)

func agentOf(b *e2e.Box, flags ...string) *ctl.Client {
	return &ctl.Client{Socket: b.Status(flags...).AgentSocket}
}

// tryTool returns a tool's result, and whether it succeeded.
func tryTool(t *testing.T, agent *ctl.Client, name string, arguments map[string]any) (string, bool) {
	t.Helper()
	body, _ := json.Marshal(arguments)
	result, err := agent.CallTool(t.Context(), name, body)
	var outcome struct{ Success bool }
	if err != nil || json.Unmarshal(result, &outcome) != nil {
		t.Fatalf("%s %s: %s, %v", name, body, result, err)
	}
	return string(result), outcome.Success
}

func TestACallMadeAfterASaveSeesTheNewRules(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"a": "", "b": ""})
	agent := agentOf(b)
	for i := range 40 {
		hidden := []string{"a", "b"}[i%2]
		testkit.Put(t, b.Workspace, map[string]string{policy.WorkspaceFile: fmt.Sprintf("blacklist = [%q]", hidden)})
		for _, name := range []string{"a", "b"} {
			if _, read := tryTool(t, agent, "read_file", map[string]any{"file_path": name}); read == (name == hidden) {
				t.Fatalf("save %d hid %s, and reading %s gave %t", i, hidden, name, read)
			}
		}
	}
}

func TestTheMiddleOfASaveIsNotAnEmptyPolicy(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"a": "", policy.WorkspaceFile: `blacklist = ["a"]`})
	agent := agentOf(b)
	saving, err := os.Create(b.Workspace + "/" + policy.WorkspaceFile)
	if err != nil {
		t.Fatal(err)
	}
	if _, read := tryTool(t, agent, "read_file", map[string]any{"file_path": "a"}); read {
		t.Error("the file showed while the editor had not yet written")
	}
	saving.Close()
	if _, read := tryTool(t, agent, "read_file", map[string]any{"file_path": "a"}); !read {
		t.Error("the file is hidden by a policy that was saved empty")
	}
}

// A trial's workspace has these files, each with its own name as a mark in it.
var trialFiles = []string{"a.txt", "b.key", "d/a.txt", "d/c.csv", "d/e/b.key", "d/e/f.txt", "g/c.csv", "g/h/a.txt"}

func markOf(name string) string { return "<" + name + ">" }

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomRules(r *rand.Rand) string {
	pattern := func() string {
		return pick(r, "*.key", "*.csv", "d/", "/d/e/", "g/h/", "/a.txt", "d/**/*.txt", "g/*", "e/", "f.txt", "n/")
	}
	var text strings.Builder
	if r.IntN(2) == 0 {
		fmt.Fprintf(&text, "blacklist = [%q]\n", pattern())
	}
	for range 1 + r.IntN(3) {
		fmt.Fprintf(&text, "[[rule]]\npaths = [%q]\nallow = [%s]\n", pattern(),
			pick(r, ``, `"read"`, `"write"`, `"read", "write"`, `"read", "delete"`, `"write", "delete"`, `"read", "write", "delete"`))
	}
	return text.String()
}

// act is one operation, as a shell does it and as a tool does.
type act struct {
	tool      string
	arguments map[string]any
	shell     func(view string) (string, error)
}

func randomAct(r *rand.Rand, step int) act {
	file := func() string {
		return pick(r, pick(r, trialFiles...), pick(r, "", "d/", "d/e/", "g/", "n/")+pick(r, "x.txt", "x.key", "c.csv"))
	}
	from, to, text := file(), file(), fmt.Sprintln("step", step)
	write := func(flag int) func(string) (string, error) {
		return func(view string) (string, error) {
			if _, err := os.Stat(path.Dir(view + to)); err != nil {
				return "", errSkipped
			}
			f, err := os.OpenFile(view+to, os.O_WRONLY|os.O_CREATE|flag, 0o644)
			if err == nil {
				defer f.Close()
				_, err = f.WriteString(text)
			}
			return "", err
		}
	}
	switch r.IntN(6) {
	case 0:
		return act{"write_file", map[string]any{"file_path": to, "content": text}, write(os.O_TRUNC)}
	case 1:
		return act{"write_file", map[string]any{"file_path": to, "content": text, "mode": "append"}, write(os.O_APPEND)}
	case 2:
		return act{"manage_path", map[string]any{"operation": "delete", "path": from}, func(view string) (string, error) {
			if _, err := os.Lstat(view + from); err != nil {
				return "", errSkipped
			}
			return "", os.Remove(view + from)
		}}
	case 3:
		from, to = pick(r, "d", "d/e", "g", "g/h", "n"), pick(r, "n", "e", "d", "g/e", "d/h")
		fallthrough
	case 4:
		return act{"manage_path", map[string]any{"operation": "move", "path": from, "new_path": to}, func(view string) (string, error) {
			_, taken := os.Lstat(view + to)
			if _, err := os.Stat(path.Dir(view + to)); err != nil || taken == nil {
				return "", errSkipped
			}
			return "", os.Rename(view+from, view+to)
		}}
	}
	return act{"read_file", map[string]any{"file_path": from}, func(view string) (string, error) {
		data, err := os.ReadFile(view + from)
		return string(data), err
	}}
}

// errSkipped marks an operation in which a tool does more than the system call: it makes
// parents, will not overwrite, and finds deleting nothing a success.
var errSkipped = errors.New("not comparable")

// For random rules and random operations, a shell on one overlay and the tools on another get
// the same answers, and no protected byte is read, changed or landed.
func TestPolicyHoldsForShellAndToolsAlike(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { policyTrial(t, rand.New(rand.NewPCG(seed, 4))) })
	}
}

func policyTrial(t *testing.T, r *rand.Rand) {
	text := randomRules(r)
	t.Log(text)
	source, err := policy.Parse(policy.WorkspaceFile, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	rules := policy.New(source)
	files := map[string]string{policy.WorkspaceFile: text}
	for _, name := range trialFiles {
		files[name] = markOf(name)
	}
	may := func(name string, right policy.Rights) bool {
		allow, _ := rules.Rights(name, false)
		return !rules.Hidden(name, false) && allow&right != 0
	}
	b := e2e.New(t, files)
	before := testkit.ExactTree(t, b.Workspace)
	view, twin, agent := b.Mount()+"/", agentOf(b, "-n", "twin"), agentOf(b)

	var seen []string
	for step := range 80 {
		a := randomAct(r, step)
		read, err := a.shell(view)
		if errors.Is(err, errSkipped) {
			continue
		}
		result, succeeded := tryTool(t, twin, a.tool, a.arguments)
		if succeeded != (err == nil) {
			t.Fatalf("%s %v: the shell got %v, and the tool %s", a.tool, a.arguments, err, result)
		}
		seen = append(seen, read, result)
	}
	if shell, tools := b.Changed(), b.Changed("-n", "twin"); !maps.Equal(shell, tools) {
		t.Errorf("the shell changed %v, and the tools %v", shell, tools)
	}

	// Then every other way to a file, through both routes on one overlay.
	b.Sh(view, "mkdir out; set +e; i=0; for f in "+strings.Join(trialFiles, " ")+`; do i=$((i+1))
		ln $f out/hard$i; ln -s ../$f out/soft$i; cp $f out/copy$i; echo more >> out/hard$i; echo more >> out/soft$i
	done; true`)
	for _, name := range trialFiles {
		result, _ := tryTool(t, agent, "manage_path", map[string]any{"operation": "copy", "path": name, "new_path": "out/" + name})
		seen = append(seen, result)
		result, _ = tryTool(t, agent, "update_file", map[string]any{"file_path": name, "old_string": ">", "new_string": ">!"})
		seen = append(seen, result)
	}
	found, _ := tryTool(t, agent, "grep", map[string]any{"pattern": "<"})
	changes, _ := tryTool(t, agent, "changes", map[string]any{})
	diff, err := agent.Diff(t.Context(), ctl.DiffRequest{Ignored: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	seen = append(seen, found, changes, diff.Patch, b.Sh(view, "grep -Rs . . || true"))
	testkit.SameTree(t, "the workspace", testkit.ExactTree(t, b.Workspace), before)

	b.Run("commit", "--ignored", "--sensitive")
	seen = append(seen, b.Sh(view, "grep -Rs . . || true"))
	everything := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(strings.Join(seen, "\n"))
	landed := testkit.Tree(t, b.Workspace)
	for _, name := range trialFiles {
		if !may(name, policy.Read) && strings.Contains(everything, markOf(name)) {
			t.Errorf("%s was read", name)
		}
		intact := func(entry string) bool { return strings.HasSuffix(entry, fmt.Sprintf("%q", markOf(name))) }
		_, stays := landed[name]
		switch {
		case rules.Hidden(name, false) && !intact(landed[name]):
			t.Errorf("the hidden %s is now %s", name, landed[name])
		case !may(name, policy.Write) && stays && !intact(landed[name]) && !may(name, policy.Delete):
			t.Errorf("%s is now %s", name, landed[name])
		case !may(name, policy.Write|policy.Delete) && !slices.ContainsFunc(slices.Collect(maps.Values(landed)), intact):
			t.Errorf("%s is gone", name)
		}
	}
	for name, entry := range landed {
		if _, old := files[name]; !old && !strings.HasPrefix(entry, "d") && rules.Hidden(name, false) {
			t.Errorf("%s landed under a blacklisted name", name)
		}
	}
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	examples := strings.Split(testkit.Read(t, "../../docs/policy.md"), "```toml\n")[1:]
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, example := range examples {
		example, _, _ = strings.Cut(example, "```")
		b.Config(example)
		b.Run("policy", "check")
	}
}
