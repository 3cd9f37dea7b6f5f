package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func readmeBlock(t *testing.T, language string) string {
	t.Helper()
	_, rest, found := strings.Cut(testkit.Read(t, "../../README.md"), "```"+language+"\n")
	block, _, _ := strings.Cut(rest, "```\n")
	if !found {
		t.Fatalf("the README has no %s block", language)
	}
	return block
}

func readmeProject(t *testing.T) *e2e.Box {
	testkit.NeedFUSE(t)
	testkit.Need(t, "git")
	box := e2e.New(t, map[string]string{"main.go": "package main\n\nconst port = 8000\n", "notes.txt": "notes\n"})
	box.Sh(box.Workspace, "git init -q; git add .; git commit -qm start; echo KEY=1 > .env")
	return box
}

func TestREADMETranscript(t *testing.T) {
	box := readmeProject(t)
	replay(t, box, "../../README.md")
	if got := box.Sh(box.Workspace, "git status --porcelain"); got != "M main.go\n?? .env" {
		t.Errorf("the workspace ends as %q", got)
	}
}

func TestREADMEFirstCommand(t *testing.T) {
	box := readmeProject(t)
	caches, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	command, _, _ := strings.Cut(readmeBlock(t, "sh"), "#")
	command = strings.Replace(command, "/path/to/project", box.Workspace, 1)
	clone, _ := filepath.Abs("../..")
	buildCache, moduleCache, _ := strings.Cut(strings.TrimSpace(string(caches)), "\n")
	box.Sh(clone, "export GOCACHE='"+buildCache+"' GOMODCACHE='"+moduleCache+"' GOFLAGS=-buildvcs=false\n"+
		"echo 'rm notes.txt' | "+command+"\n"+strings.Replace(command, "run -- bash", "stop", 1))
	testkit.SameTree(t, "the changes", box.Changed(), map[string]string{"notes.txt": "deleted"})
	if testkit.Read(t, box.Workspace, "notes.txt") != "notes\n" {
		t.Error("the workspace has changed")
	}
}

// The tutorials hold the rest of the README's first screen: the merge, the conflict and the hidden .env.
func TestTheAgentHasTheWholeProjectAndCannotChangeIt(t *testing.T) {
	box := readmeProject(t)
	testkit.Put(t, box.Workspace, map[string]string{
		".gitignore": "node_modules\n", "node_modules/left/index.js": "ignored\n", "notes.txt": "uncommitted\n",
	})
	testkit.Put(t, box.Home, map[string]string{".ssh/config": "private\n"})
	const reads = "pwd; cat notes.txt node_modules/left/index.js; cat ~/.ssh/config 2>/dev/null || echo hidden"
	seen := box.Workspace + "\nuncommitted\nignored\n"
	if got := box.Sh(box.Workspace, reads); got != seen+"private" {
		t.Errorf("the owner reads %q", got)
	}
	if got := box.Run("run", "--", "sh", "-ec", reads+"; rm -r .git notes.txt"); got != seen+"hidden\n" {
		t.Errorf("the agent reads %q", got)
	}
	if got := box.Sh(box.Workspace, "git log --format=%s; cat notes.txt"); got != "start\nuncommitted" {
		t.Errorf("the workspace ends as %q", got)
	}
}
