package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/tools"
)

// asProgram gives this process the box's environment, so a test that calls it cannot be parallel.
func asProgram(t *testing.T, b *e2e.Box) {
	for _, variable := range b.Env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func openShared(t *testing.T, b *e2e.Box) (*overlay.Overlay, func(tool, arguments string) tools.Result) {
	t.Helper()
	o, err := overlay.Open(overlay.Options{Workspace: b.Workspace})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { o.Close() })
	set := tools.New(o.Fs(0), tools.Options{})
	return o, func(tool, arguments string) tools.Result { return set.Call(t.Context(), tool, []byte(arguments)) }
}

func TestAProgramAndTheCommandsTakeTurnsAtOneOverlay(t *testing.T) {
	const asks = "[[rule]]\npaths = [\"asked\"]\nallow = [\"read\"]\nask = [\"write\"]"
	b := e2e.New(t, map[string]string{"hidden": "x", ".agentfs.toml": asks})
	asProgram(t, b)
	b.Run("--blacklist", "hidden", "tool", "write_file", `{"file_path": "first", "content": "1"}`)

	o, call := openShared(t, b) // the idle daemon gives way
	if got := call("changes", "{}"); !strings.Contains(string(got.JSON), `"first"`) {
		t.Errorf("the program is not shown the command's change: %s", got.JSON)
	}
	if got := call("read_file", `{"file_path": "hidden"}`); got.Code != "not_found" {
		t.Errorf("the overlay's --blacklist does not hold: %s", got.JSON)
	}
	call("write_file", `{"file_path": "second", "content": "2"}`)
	call("write_file", `{"file_path": "asked", "content": "3"}`)
	if said := b.Exits(1, "status").Stderr; !strings.Contains(said, "Go library") {
		t.Errorf("meanwhile a command says %q", said)
	}
	said := b.Exits(1, "stop").Stderr + b.Run("list")
	if !strings.Contains(said, "Go library") || !strings.Contains(said, "held") {
		t.Errorf("meanwhile stop and list say %q", said)
	}
	if err := errors.Join(o.Fork("fork"), o.Close()); err != nil {
		t.Fatal(err)
	}

	b.Exits(1, "-n", "fork", "tool", "read_file", `{"file_path": "hidden"}`)
	if log := b.Run("log", "--denied"); !strings.Contains(log, "asked") {
		t.Errorf("the log lacks the program's denial: %q", log)
	}
	b.Run("approve", "1")
	o, call = openShared(t, b)
	if got := call("write_file", `{"file_path": "asked", "content": "3"}`); !got.Success {
		t.Errorf("the approval does not hold: %s", got.JSON)
	}
	o.Close()
	b.Run("commit")
	if got := b.Sh(b.Workspace, "cat first second asked"); got != "123" {
		t.Errorf("the commit landed %q", got)
	}
}

func TestAProgramsCheckpointCoversTheOtherRoots(t *testing.T) {
	b := e2e.New(t, nil)
	asProgram(t, b)
	testkit.Put(t, b.Dir, map[string]string{"notes/": ""})
	b.Config("[[root]]\npath = \"" + b.Dir + "/notes\"")
	writeByTool(b, "/notes/before", "1")
	o, call := openShared(t, b)
	call("checkpoint", `{"label": "programs"}`)
	o.Close()

	writeByTool(b, "/notes/after", "2")
	b.Run("restore", "programs")
	if got := b.Changed("--root", "notes"); len(got) != 1 || got["before"] != "added" {
		t.Errorf("after the restore the root has %v", got)
	}
}

func TestConnectStartsTheDaemonThatTheCommandsUse(t *testing.T) {
	b := e2e.New(t, nil)
	asProgram(t, b)
	client, err := ctl.Connect(b.Workspace, "other")
	if err != nil {
		t.Fatal(err)
	}
	_, held, err := client.Serve(t.Context(), ctl.ServeRequest{As: "program"})
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	if _, err := client.CallTool(t.Context(), "write_file", []byte(`{"file_path": "a", "content": "1"}`)); err != nil {
		t.Fatal(err)
	}
	if got := b.Changed("-n", "other"); got["a"] != "added" {
		t.Errorf("the owner sees %v", got)
	}
	_, err = overlay.Open(overlay.Options{Workspace: b.Workspace, Name: "other"})
	if !errors.Is(err, overlay.ErrBusy) || !strings.Contains(err.Error(), "program") {
		t.Errorf("opening it meanwhile gave %v", err)
	}
}

func TestConnectSaysWhyThereIsNoDaemon(t *testing.T) {
	b := e2e.New(t, map[string]string{".agentfs.toml": "blaklist = []"})
	asProgram(t, b)
	codeFor := func(dir string) string {
		client, err := ctl.Connect(dir, "")
		if err == nil {
			_, err = client.Info(t.Context())
		}
		refusal, ok := errors.AsType[*ctl.Error](err)
		if !ok {
			t.Fatalf("got %v", err)
		}
		return refusal.Code
	}
	if missing, broken := codeFor(b.Dir+"/missing"), codeFor(b.Workspace); missing != "invalid" || broken != "policy" {
		t.Errorf("a missing workspace gave %s, and a wrong policy file %s", missing, broken)
	}
	t.Setenv("PATH", b.Mnt)
	if got := codeFor(b.Workspace); got != ctl.CodeNoDaemon {
		t.Errorf("with no agentfs on PATH: %s", got)
	}
}
