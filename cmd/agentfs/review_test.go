package main

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func numberedLines(n int) string {
	var text strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&text, "line %d of the file\n", i)
	}
	return text.String()
}

func wantChanges(t *testing.T, b *e2e.Box, want map[string]string) {
	t.Helper()
	if got := b.Changed(); !maps.Equal(got, want) {
		t.Errorf("the changes are %v, want %v", got, want)
	}
}

func TestReviewByFileAndByHunk(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"b.txt": numberedLines(40), "old/x": "x\n"})
	b.Sh(b.Mount(), `echo 1 > a.txt; sed -i '2s/file/story/; 20s/file/poem/; 39s/file/song/' b.txt; echo 3 > c.txt; mkdir new; echo 4 > new/d; rm -r old`)
	term := b.Terminal(110, 30, "agentfs review")
	term.Await("5 undecided", "A a.txt", "+1")
	term.Press("a")
	term.Await("+line 2 of the story")
	if styled := term.Styled(); !regexp.MustCompile(`\x1b\[(\d+;)*7m(\x1b\[[\d;]*m)*story`).MatchString(styled) {
		t.Errorf("the changed word is not marked:\n%q", styled)
	}
	term.Press("Tab", "a", "r", "d", "Tab", "r", "d", "a", "c")
	term.Await("M b.txt (1 of 3 hunks)", "Discard (2):", "Commit to "+b.Workspace+" (3):", "y go ahead")
	term.Press("y")
	term.Await("exit 0")

	want := strings.Replace(numberedLines(40), "2 of the file", "2 of the story", 1)
	if got := b.Sh(b.Workspace, "ls; cat b.txt"); got+"\n" != "a.txt\nb.txt\n"+want {
		t.Errorf("the workspace holds %s", got)
	}
	if got := testkit.Read(t, b.Mnt, "b.txt"); got != strings.Replace(want, "20 of the file", "20 of the poem", 1) {
		t.Errorf("the view holds %s", got)
	}
	wantChanges(t, b, map[string]string{"b.txt": "modified", "c.txt": "added"})
}

func TestReviewLandsOnlyWhatWasShown(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	writeByTool(b, "a", "reviewed\n")
	writeByTool(b, "b", "listed\n")
	writeByTool(b, "c", "steady\n")
	term := b.Terminal(100, 24, "agentfs review")
	term.Await("+reviewed")
	writeByTool(b, "a", "slipped in\n")
	writeByTool(b, "b", "swapped\n")
	term.Press("a")
	term.Await("CHANGED since the review began")
	term.Press("j", "a", "c")
	term.Await("2 rows changed", "2 undecided  1 accepted", "y go ahead")
	writeByTool(b, "a", "still going\n")
	term.Press("y")
	term.Await("exit 0")
	wantChanges(t, b, map[string]string{"a": "added", "b": "added"})

	term = b.Terminal(100, 24, "agentfs review")
	term.Await("+still going")
	term.Press("a", "c")
	term.Await("y go ahead")
	writeByTool(b, "a", "at the last moment\n")
	term.Press("y")
	term.Await("exit 3")
	wantChanges(t, b, map[string]string{"a": "added", "b": "added"})
}

func TestReviewSetsApartWhatNeedsCare(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "git")
	b := e2e.New(t, map[string]string{".gitignore": "build/\n", "both": "1\n", "mine": "1\n"})
	b.Sh(b.Workspace, "git init -q; git add -A; git commit -qm start")
	b.Sh(b.Mount(), `echo 2 > mine; git commit -qam "Count to two"; echo agent > both; echo x > .envrc; mkdir build; touch build/{1..30}`)
	b.Sh(b.Workspace, "echo owner > both")
	term := b.Terminal(100, 24, "agentfs review")
	term.Await("git: 1 commit", "Count to two", "sensitive", "conflict", "30 ignored")
	term.Press("A")
	term.Await("Left 2 rows undecided")
	term.Press("c")
	term.Await("o prefers the overlay")
	term.Press("o")
	term.Await("the overlay wins", "work in git lands too", "y go ahead")
	term.Press("y")
	term.Await("exit 0")
	if got := b.Sh(b.Workspace, "ls -A; cat both; git log -1 --format=%s"); got != ".git\n.gitignore\nboth\nmine\nagent\nCount to two" {
		t.Errorf("the workspace holds %s", got)
	}
}

func TestReviewOnANarrowTerminalWithoutColour(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, nil)
	keepsWorkspace(t, b)
	b.Sh(b.Mount(), `touch file{1..2000}; { seq 100; printf '%0100d\033[2Jtail\n' 0; } > $'odd\e[31m'`)
	term := b.Terminal(40, 12, "NO_COLOR=1 agentfs review")
	term.Await("2001 undecided")
	term.Press("/", "o", "d", "Enter")
	if screen := term.Await(`odd\x1b[31m`); strings.Contains(screen, "file1") {
		t.Errorf("the filter let others through:\n%s", screen)
	}
	term.Press("Tab")
	term.Await("+1\n")
	term.Press("/", "t", "a", "i", "l", "Enter")
	term.Await(`\x1b[2Jt`, " ail") // wrapped, not cut
	if styled := term.Styled(); regexp.MustCompile(`\x1b\[(\d+;)*3[0-8]`).MatchString(styled) {
		t.Errorf("there are colours:\n%q", styled)
	}
	term.Resize(3, 2)
	term.Press("j", "k")
	term.Resize(100, 30)
	term.Press("?")
	term.Await("next or previous hunk")
	term.Press("x", "a", "q")
	term.Await("Nothing was committed", "are kept", "exit 0")
}

func TestReviewLandsARenamedFolderWithoutTheEditsInIt(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"old/kept": "1\n", "old/lost": "2\n"})
	b.Sh(b.Mount(), "mv old new; echo rejected >> new/kept; echo discarded >> new/lost")
	term := b.Terminal(100, 24, "agentfs review")
	term.Await("renamed from old")
	term.Press("a")
	term.Await("+rejected")
	term.Press("r")
	term.Await("+discarded")
	term.Press("d", "c")
	term.Await("y go ahead")
	term.Press("y")
	term.Await("exit 0")
	if got := b.Sh(b.Workspace, "ls; cat new/* ../mnt/new/*"); got != "new\n1\n2\n1\nrejected\n2" {
		t.Errorf("the workspace and then the view hold %q", got)
	}
}

func TestReviewOfManyChangesHasTheNextDiffsReady(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"c": numberedLines(40)})
	b.Sh(b.Mount(), `echo first > a; ln -s target b; sed -i '2s/file/story/; 39s/file/song/' c; mkdir d; touch d/{1..600}`)
	term := b.Terminal(100, 24, "agentfs review")
	term.Await("603 undecided", "+first")
	term.Press("j")
	term.Await("A symbolic link", "+target")

	// A daemon that is stopped answers nothing, so this diff must have come ahead.
	pid := b.Status().PID
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	resume := func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
	defer resume()
	term.Press("j")
	term.Await("+line 2 of the story")
	resume()
	term.Press("Tab", "r", "a", "c")
	term.Await("M c (1 of 2 hunks)", "y go ahead")
	term.Press("y")
	term.Await("exit 0")
	if got := b.Sh(b.Workspace, "ls; grep -v file c"); got != "c\nline 39 of the song" {
		t.Errorf("the workspace holds %s", got)
	}
}
