package eventlog

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
)

func open(t *testing.T) *Log {
	l := Open(t.TempDir() + "/log")
	t.Cleanup(l.Close)
	return l
}

func lines(events []ctl.Event) (out []string) {
	for _, e := range events {
		out = append(out, fmt.Sprint(e.Op, " ", e.Path, " ", e.Count))
	}
	return out
}

func TestRepeatsFoldButOrderIsKept(t *testing.T) {
	l := open(t)
	for pid := range 3 {
		l.Add(ctl.Event{Kind: ctl.EventDenied, Op: "read", Path: "s", PID: pid, Process: "cat"})
		l.Flush()
	}
	for _, op := range []string{"create", "write", "delete", "create", "commit", "write", "write"} {
		if op == "commit" {
			l.Add(ctl.Event{Kind: ctl.EventCommit, Op: op})
		} else {
			l.Add(ctl.Event{Kind: ctl.EventChange, Op: op, Path: "a"})
		}
	}
	want := []string{"read s 3", "create a 0", "delete a 0", "create a 0", "commit  0", "write a 2"}
	if got := lines(l.Read("", time.Time{})); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFloodIsBoundedAndSparesOtherKinds(t *testing.T) {
	l := open(t)
	l.Add(ctl.Event{Kind: ctl.EventDenied, Op: "read", Path: "s"})
	const flood = 5000
	for i := range flood {
		l.Add(ctl.Event{Kind: ctl.EventChange, Op: "write", Path: fmt.Sprint(i), Detail: strings.Repeat("x", 2*maxDetail)})
	}
	events := l.Read("", time.Time{})
	if events[0].Path != "s" || events[len(events)-1].Path != fmt.Sprint(flood-1) {
		t.Errorf("the log runs from %q to %q", events[0].Path, events[len(events)-1].Path)
	}
	var size int64
	files, _ := os.ReadDir(l.dir)
	for _, file := range files {
		info, _ := file.Info()
		size += info.Size()
	}
	if size > 2*maxFileBytes+8*maxDetail {
		t.Errorf("the log takes %d bytes", size)
	}
}

func TestATornLineCostsOnlyItself(t *testing.T) {
	l := open(t)
	l.Add(ctl.Event{Kind: ctl.EventCommit, Op: "torn"})
	l.Flush()
	if err := os.Truncate(l.file(ctl.EventCommit), 20); err != nil {
		t.Fatal(err)
	}
	l.Add(ctl.Event{Kind: ctl.EventCommit, Op: "whole"})
	if got := lines(l.Read(ctl.EventCommit, time.Time{})); !slices.Equal(got, []string{"whole  0"}) {
		t.Errorf("got %q", got)
	}
}

func TestAFollowerThatStopsReadingIsCutOff(t *testing.T) {
	l := open(t)
	_, later, stop := l.Follow("", time.Time{})
	defer stop()
	for range followerBacklog + 1 {
		l.Add(ctl.Event{Kind: ctl.EventCommit})
		l.Flush()
	}
	batches := 0
	for range later {
		batches++
	}
	if batches != followerBacklog {
		t.Errorf("got %d batches before the cut", batches)
	}
}
