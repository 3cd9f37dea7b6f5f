package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestATerminalGetsColoursAPagerAndNoControlCharacters(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	b.Run("tool", "write_file", `{"file_path": "a\u001b[2J", "content": "safe\u001b[1A\u202e\n"}`)
	if piped := b.Run("diff"); !strings.Contains(piped, "+safe\x1b[1A") {
		t.Errorf("a piped patch is not exact: %q", piped)
	}
	if listings := b.Run("status") + b.Run("log") + b.Run("diff", "--stat"); strings.Contains(listings, "\x1b") {
		t.Errorf("a listing holds an escape: %q", listings)
	}
	term := b.Terminal(100, 50, "PAGER='sed s/^/paged:/' agentfs diff; PAGER=no-such-pager agentfs status")
	term.Await(`paged:+safe\x1b[1A\u202e`, `added:     a\x1b[2J`, "exit 0")
	if styled := term.Styled(); !strings.Contains(styled, "\x1b[32m+safe") {
		t.Errorf("the added line is not green: %q", styled)
	}
}

func TestANameThatIsNotUTF8(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	b.Sh(b.Mount(), `echo 1 > $'caf\xe9'; echo 2 > $'caf\xe8'`)
	if status := b.Run("status", "--json"); !strings.Contains(status, `"path_base64":"Y2Fm6Q=="`) {
		t.Errorf("status is %s", status)
	}
	if patch := b.Run("diff", "caf\xe9"); !strings.Contains(patch, "+1") || strings.Contains(patch, "+2") {
		t.Errorf("the patch is %s", patch)
	}
	b.Run("commit", "caf\xe9")
	wantChanges(t, b, map[string]string{"caf\xe8": "added"})
}

func TestApprovePromptsOnATerminal(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{".agentfs.toml": "[[rule]]\npaths = ['*.sql']\nallow = ['read']\nask = ['write']"})
	write := func(name string) bool {
		return b.Try("tool", "write_file", fmt.Sprintf(`{"file_path": %q, "content": ""}`, name)).Code == 0
	}
	for _, name := range []string{"1.sql", "2.sql", "3.sql"} {
		write(name)
	}
	term := b.Terminal(120, 30, "agentfs approve")
	term.Await("Allow write 1.sql?")
	term.Press("y", "Enter", "n", "Enter", "Enter")
	term.Await("exit 0")
	if queue := b.Run("approve"); strings.Count(queue, "\n") != 2 || !strings.Contains(queue, "3.sql") || !write("1.sql") || write("2.sql") {
		t.Errorf("the answers were not heeded; the queue is %s", queue)
	}
}

func TestLogFollows(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	writeByTool(b, "earlier", "")
	follow := b.Command("agentfs", "log", "--follow")
	out, err := follow.StdoutPipe()
	if err != nil || follow.Start() != nil {
		t.Fatal("cannot start", err)
	}
	lines := bufio.NewScanner(out)
	for _, want := range []string{"write_file earlier", "write_file later"} {
		for !strings.Contains(lines.Text(), want) {
			if !lines.Scan() {
				t.Fatalf("the log ended before %q", want)
			}
		}
		writeByTool(b, "later", "")
	}
	b.Run("stop")
	if err := follow.Wait(); err != nil {
		t.Error(err)
	}
}

func TestAnInterruptedCommitSaysTrulyWhetherAllOrNothingLanded(t *testing.T) {
	t.Parallel()
	const files = 1500
	b := e2e.New(t, nil)
	b.Sh(b.Mount(), fmt.Sprintf("for i in {1..%d}; do echo $i > f$i; done", files))
	for delay := 10 * time.Millisecond; ; delay *= 2 {
		commit := b.Command("agentfs", "commit")
		if err := commit.Start(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(delay)
		_ = commit.Process.Signal(os.Interrupt)
		err := commit.Wait()
		if landed := len(testkit.Tree(t, b.Workspace)); err == nil && landed == files {
			return
		} else if err == nil || landed != 0 {
			t.Fatalf("commit ended with %v, and %d of %d files landed", err, landed, files)
		}
	}
}
