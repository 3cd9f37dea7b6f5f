package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// A shownCommand is a line of a page that starts with "$ ", and the output below it.
type shownCommand struct{ line, output string }

func shownCommands(t *testing.T, page string) (commands []shownCommand) {
	t.Helper()
	for _, rest := range strings.Split(testkit.Read(t, page), "```console")[1:] {
		block, _, _ := strings.Cut(rest, "```\n")
		for _, step := range strings.Split(block, "\n$ ")[1:] {
			line, output, _ := strings.Cut(step, "\n")
			commands = append(commands, shownCommand{line, strings.TrimRight(output, "\n")})
		}
	}
	if len(commands) == 0 {
		t.Fatalf("%s shows no command", page)
	}
	return commands
}

// shows reports whether the page shows this output. There, "..." stands for any part of a line.
func (c shownCommand) shows(output string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(c.output), `\.\.\.`, ".+")
	return regexp.MustCompile("^" + pattern + "$").MatchString(strings.TrimRight(output, "\n"))
}

// replay types a page's commands as its reader would. A command may fail only if the page then shows its status.
func replay(t *testing.T, box *e2e.Box, page string) {
	t.Helper()
	commands := shownCommands(t, page)
	dir, status := box.Workspace, 0
	for i, command := range commands {
		cmd := box.Command("bash", "-c", fmt.Sprintf("exec 2>&1; umask 022; (exit %d); %s", status, command.line))
		cmd.Dir = dir
		result := box.Finish(cmd)
		if !command.shows(result.Stdout) {
			t.Fatalf("%s printed:\n%s\nand %s says:\n%s", command.line, result.Stdout, page, command.output)
		}
		status = result.Code
		showsStatus := i+1 < len(commands) && commands[i+1].line == "echo $?"
		if status != 0 && !showsStatus {
			t.Fatalf("%s exited %d, and %s does not say so", command.line, status, page)
		}
		if folder, isCd := strings.CutPrefix(command.line, "cd "); isCd {
			dir = filepath.Join(dir, folder)
		}
	}
}

func TestTutorial(t *testing.T) {
	testkit.NeedFUSE(t)
	testkit.Need(t, "git")
	device, err := os.OpenFile("/dev/net/tun", os.O_RDWR, 0) // without it, start prints a warning
	if err != nil {
		testkit.Skip(t, err.Error())
	}
	device.Close()
	replay(t, e2e.New(t, nil), "../../docs/tutorial.md")
}

func TestTutorialOnConflicts(t *testing.T) {
	testkit.NeedFUSE(t)
	testkit.Need(t, "git")
	replay(t, e2e.New(t, nil), "../../docs/tutorial-conflict.md")
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	top, _ := filepath.Glob("../../*.md")
	link, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`[^\w\n #-]`)
	for _, page := range append(pages, top...) {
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

func TestManualIndexHasEveryPage(t *testing.T) {
	index := testkit.Read(t, "../../docs/README.md")
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range pages {
		if name := filepath.Base(page); name != "README.md" && !strings.Contains(index, "]("+name+")") {
			t.Errorf("docs/README.md does not link to %s", name)
		}
	}
}

// productSource returns all the Go code but the tests.
func productSource(t *testing.T) string {
	t.Helper()
	var source strings.Builder
	for _, top := range []string{"cmd", "ctl", "fs", "internal", "overlay", "policy", "tools"} {
		testkit.Must(t, filepath.WalkDir("../../"+top, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				source.WriteString(testkit.Read(t, path))
			}
			return err
		}))
	}
	return source.String()
}

func TestManualQuotesMessagesThatTheCodeHas(t *testing.T) {
	source := productSource(t)
	placeholder := regexp.MustCompile(`\b(DIR|FILE|NAME|N)\b|\.\.\.`)
	rows := regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(testkit.Read(t, "../../docs/troubleshooting.md"), -1)
	if len(rows) == 0 {
		t.Fatal("docs/troubleshooting.md quotes no message")
	}
	for _, row := range rows {
		words := placeholder.Split(row[1], -1)
		for i := range words {
			words[i] = regexp.QuoteMeta(words[i])
		}
		if !regexp.MustCompile(strings.Join(words, `%[a-z]`)).MatchString(source) {
			t.Errorf("docs/troubleshooting.md quotes %q, which the code does not say", row[1])
		}
	}
}
