package main

import (
	"strings"
	"testing"

	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func wantIn(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("%q is not in:\n%s", part, got)
		}
	}
}

func TestTwoRoundsInTheTerminal(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "git")
	b := e2e.New(t, map[string]string{"a": "1\n", "b": numberedLines(40)})
	b.Sh(b.Workspace, "git init -q; git add -A; git commit -qm start")
	b.Sh(b.Mount(), `echo 2 > a; sed -i '2s/file/story/; 20s/file/poem/; 39s/file/song/' b`)

	term := b.Terminal(110, 40, "agentfs review")
	term.Await("2 undecided", "+2")
	term.Press("a")
	term.Await("+line 2 of the story")
	term.Press("Tab", "a", "m")
	term.Await("comment on line:20")
	term.Press("Down", "S-Down", "Why a poem?", "Enter")
	term.Await("#1 on line:21-22", "owner: Why a poem?")
	term.Press("n", "r", "q")
	term.Await("are kept", "exit 0")
	wantIn(t, b.Run("feedback"), "#1 b:21-22", "| line 21 of the file", "#2 b:39", "| +line 39 of the song", "rejected this hunk")

	b.Run("stop")
	b.Sh(b.Mount(), `sed -i 's/poem/file/; s/song/tale/; 1i top' b`)
	b.Run("feedback", "--reply", "1", "It is gone")
	term = b.Terminal(110, 40, `EDITOR='sed -i s/tale/saga/' agentfs review`)
	term.Await("1 undecided  1 accepted")
	term.Press("s")
	screen := term.Await("since round 1", "-line 39 of the song", "#1 on line:22-23", "agent: It is gone")
	if strings.Contains(screen, "M a") || strings.Contains(screen, "+line 2 of the story") {
		t.Errorf("the screen shows what the last round did:\n%s", screen)
	}
	term.Press("e")
	term.Await("Your edits are in the overlay", "+line 39 of the saga")
	term.Press("x", "a", "c")
	term.Await("y go ahead")
	term.Press("B", "fix", "Enter", "Tell a saga", "Enter")
	term.Await("Commit to the branch fix (2)", "y go ahead")
	term.Press("y")
	term.Await("exit 0")
	wantIn(t, b.Sh(b.Workspace, "git log -1 --format=%s fix; git show fix:b"), "Tell a saga", "39 of the saga")
	wantIn(t, b.Run("feedback"), "no open comments")
	if got := b.Sh(b.Workspace, "git status -s"); got != "" {
		t.Errorf("the workspace has changed: %s", got)
	}
}

func TestARejectedHunkIsStillFeedbackAfterTheOthersHaveGone(t *testing.T) {
	t.Parallel()
	for _, keys := range [][]string{{"a", "a", "r"}, {"d", "a", "r"}} {
		b := e2e.New(t, map[string]string{"b": numberedLines(40)})
		b.Sh(b.Mount(), `sed -i '2s/file/story/; 20s/file/poem/; 39s/file/song/' b`)
		term := b.Terminal(110, 40, "agentfs review")
		term.Await("+line 2 of the story")
		term.Press(append(append([]string{"Tab"}, keys...), "c")...)
		term.Await("y go ahead")
		term.Press("y")
		term.Await("exit 0")
		wantIn(t, b.Run("feedback"), "b:39", "| +line 39 of the song")
		wantIn(t, testkit.Read(t, b.Workspace, "b"), "20 of the poem", "39 of the file")
	}
}

func TestReviewSettlesAConflictAndEditsNoLink(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "git")
	b := e2e.New(t, map[string]string{"both": "1\n", ".env": "KEY=private\n"})
	b.Sh(b.Mount(), `echo agent > both; ln -s "`+b.Workspace+`/.env" link`)
	b.Sh(b.Workspace, "echo owner > both")
	term := b.Terminal(110, 24, `EDITOR='touch ../edited' agentfs review`)
	term.Await("CONFLICT")
	term.Press("O")
	term.Await("Settled for the overlay", "-owner")
	term.Press("j", "e")
	term.Await("is not a regular file")
	term.Press("k", "a", "c")
	term.Await("y go ahead")
	term.Press("y")
	term.Await("exit 0")
	if got := b.Sh(b.Workspace, "cat both; test ! -e ../edited"); got != "agent" {
		t.Errorf("the workspace holds %s", got)
	}
}

func TestAnAgentInTheSandboxWaitsForFeedbackAndCannotSpeakAsTheOwner(t *testing.T) {
	t.Parallel()
	testkit.NeedFUSE(t)
	b := e2e.New(t, map[string]string{"a": "1\n"})
	keepsWorkspace(t, b)
	b.Run("comment", "a:1", "Old news")
	b.Run("feedback")
	term := b.Terminal(100, 40, `agentfs run -- sh -c '
		agentfs comment a "I approve" || agentfs comments --close 1 || agentfs ui --no-open || echo waiting
		agentfs feedback --wait; agentfs feedback --reply 2 "Done"'`)
	if screen := term.Await("waiting"); strings.Contains(screen, "Old news") {
		t.Errorf("it did not wait:\n%s", screen)
	}
	b.Run("comment", "a:1", "Count to two")
	term.Await("owner: Count to two", "Replied to comment 2", "exit 0")
	if got := b.Run("comments"); strings.Contains(got, "I approve") || !strings.Contains(got, "agent: Done") {
		t.Errorf("the comments are:\n%s", got)
	}
}
