package main

import (
	"bytes"
	"context"
	"encoding/json"
	"image"
	"image/png"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func smallPNG(t *testing.T) string {
	var out bytes.Buffer
	if err := png.Encode(&out, image.NewGray(image.Rect(0, 0, 6, 4))); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// installMCPClient returns the path of a script that drives a server with the official TypeScript client.
func installMCPClient(t *testing.T) string {
	testkit.Need(t, "node", "npm")
	dir := testkit.Dir(t)
	if err := os.CopyFS(dir, os.DirFS("testdata/mcpclient")); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	// With the user's own environment, which says where the registry is.
	install := exec.CommandContext(ctx, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--cache", dir+"/cache")
	install.Dir = dir
	if out, err := install.CombinedOutput(); err != nil {
		testkit.Skip(t, "npm install failed: "+string(out))
	}
	return dir + "/client.js"
}

func TestMCPWithTheTypeScriptClient(t *testing.T) {
	testkit.Slow(t)
	client := installMCPClient(t)
	b := e2e.New(t, map[string]string{"src/a.txt": "one\ntwo\n", "dot.png": smallPNG(t)})
	b.Config("[tools]\ndisable = [\"glob\"]\n")
	before := testkit.ExactTree(t, b.Workspace)
	calls := []struct{ call, want string }{
		{`"name": "checkpoint", "arguments": {"label": "start"}`, `"label":"start"`},
		{`"name": "update_file", "arguments": {"file_path": "src/a.txt", "old_string": "one", "new_string": "ONE"}`, "-one\n+ONE"},
		{`"name": "read_file", "arguments": {"file_path": "src/a.txt", "max_chars": 5}`, "]\nONE\nhint: for the rest, call again with start_line=2\n... (truncated)"},
		{`"name": "grep", "arguments": {"pattern": "absent"}`, "no matches\nskipped 1 file"},
		{`"name": "list_dir"`, "dot.png\nsrc/"},
		{`"name": "changes"`, "modified src/a.txt\ncheckpoint 1 start\ndiff --git"},
		{`"name": "read_file", "arguments": {"path": "src/a.txt"}`, `invalid: unknown argument "path"`},
		{`"name": "observe_images", "arguments": {"image_paths": ["dot.png"]}`, "dot.png: image/png, 6x4"},
	}
	var list []string
	for _, c := range calls {
		list = append(list, "{"+c.call+"}")
	}
	run := b.Finish(b.Command("node", client, "["+strings.Join(list, ",")+"]", e2e.Binary(), "mcp"))
	var got struct {
		Tools []struct {
			Name        string
			Annotations struct{ ReadOnlyHint, DestructiveHint bool }
		}
		Results []struct {
			IsError bool
			Content []struct {
				Text, MIMEType string
				Data           []byte
			}
		}
	}
	if err := json.Unmarshal([]byte(run.Stdout), &got); err != nil || len(got.Results) != len(calls) {
		t.Fatalf("%v: %+v", err, run)
	}
	if len(got.Tools) != 16 || strings.Contains(run.Stdout, `"name":"glob"`) {
		t.Errorf("the tools are %+v", got.Tools)
	}
	for _, tool := range got.Tools {
		if hints := tool.Annotations; tool.Name == "grep" && !hints.ReadOnlyHint || tool.Name == "write_file" && (hints.ReadOnlyHint || !hints.DestructiveHint) {
			t.Errorf("%s has the hints %+v", tool.Name, hints)
		}
	}
	for i, c := range calls {
		if r := got.Results[i]; !strings.Contains(r.Content[0].Text, c.want) || r.IsError != strings.HasPrefix(c.want, "invalid") {
			t.Errorf("%s gave %+v, want %q", c.call, r, c.want)
		}
	}
	if content := got.Results[len(calls)-1].Content; len(content) != 2 || content[1].MIMEType != "image/png" || string(content[1].Data) != smallPNG(t) {
		t.Errorf("the image came as %+v", content)
	}
	testkit.SameTree(t, "the workspace", testkit.ExactTree(t, b.Workspace), before)
}
