package main

import (
	"encoding/json"
	"fmt"
	"os"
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
