package main

import (
	"os/exec"
	"path/filepath"
	"regexp"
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
	for _, step := range strings.Split("\n"+readmeBlock(t, "console"), "\n$ ")[1:] {
		command, want, _ := strings.Cut(step, "\n")
		if got := box.Sh(box.Workspace, "exec 2>&1; "+command); strings.TrimSpace(got) != strings.TrimSpace(want) {
			t.Fatalf("%s printed:\n%s\nand the README says:\n%s", command, got, want)
		}
	}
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

func TestManualLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	link, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`[^\w\n #-]`)
	for _, page := range append(pages, "../../README.md") {
		for _, match := range link.FindAllStringSubmatch(testkit.Read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			headings := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(testkit.Read(t, target)), ""), " ", "-")
			if match[2] != "" && !strings.Contains(headings, "#-"+match[2]+"\n") {
				t.Errorf("%s links to %s#%s, which is not there", page, match[1], match[2])
			}
		}
	}
}
