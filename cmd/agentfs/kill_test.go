package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

func TestAKilledDaemonLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	b := e2e.New(t, map[string]string{"log": "0\n", "saved": "0\n"})
	keepsWorkspace(t, b)
	for round, after := range []int{1, 30, 7, 120} {
		mnt, pid := b.Mount(), b.Status().PID
		// Each number goes outside the mount only once all its calls have returned.
		acks := fmt.Sprint(b.Dir, "/acks", round)
		writer := b.Command("bash", "-ec", fmt.Sprintf(`cd %s; for ((i = %d001; ; i++)); do
			echo $i >> log; mkdir d$i; echo $i > d$i/f; echo $i > tmp; mv tmp saved; echo $i >> %s; done`, mnt, round+1, acks))
		if err := writer.Start(); err != nil {
			t.Fatal(err)
		}
		testkit.Soon(t, "the writer is under way", func() bool {
			text, _ := os.ReadFile(acks)
			return len(strings.Fields(string(text))) >= after
		})
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		_ = writer.Wait() // the kill ends it
		b.Mount()
		b.Sh(mnt, `for i in $(cat ../acks*); do read n < d$i/f; test $n = $i; done
			test $(cat saved) -ge $i; test -z "$(cat ../acks* | grep -vxFf log)"; test -z "$(uniq -d log)"`)
		b.Run("unmount")
	}
}

func TestTheViewCatchesUpAfterInotifyOverflows(t *testing.T) {
	t.Parallel()
	var queue int
	if _, err := fmt.Sscan(testkit.Read(t, "/proc/sys/fs/inotify/max_queued_events"), &queue); err != nil || queue > 1<<20 {
		testkit.Skip(t, "inotify's queue is too long to fill")
	}
	b := e2e.New(t, map[string]string{"0": "", "1": "", "edited": "old", "gone": "old", "d/f": "old"})
	mnt, pid := b.Mount(), b.Status().PID
	const survey = "grep -r . | sort; cat new 2>/dev/null || true"
	b.Sh(mnt, survey+"\n"+survey)
	signal := func(signal syscall.Signal) {
		if err := syscall.Kill(pid, signal); err != nil {
			t.Fatal(err)
		}
	}
	signal(syscall.SIGSTOP)
	defer signal(syscall.SIGCONT)
	// The kernel folds an event into an equal one before it, so two files take turns.
	for i := range queue + 5000 {
		if err := os.Chmod(fmt.Sprint(b.Workspace, "/", i%2), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	b.Sh(b.Workspace, "echo new | tee edited new; rm -r gone d; mkdir d; echo new > d/g")
	signal(syscall.SIGCONT)
	for _, later := range []string{"", "echo later > d/g"} {
		want := b.Sh(b.Workspace, later+"\n"+survey)
		testkit.Soon(t, "the view shows "+want, func() bool { return b.Sh(mnt, survey) == want })
		b.Sh(mnt, survey)
	}
}
