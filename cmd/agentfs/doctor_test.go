package main

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"github.com/agentfs-go/agentfs/internal/doctor"
	"github.com/agentfs-go/agentfs/internal/e2e"
	"github.com/agentfs-go/agentfs/internal/testkit"
)

// faults returns the text of doctor's faults, and checks that each has a fix and that the exit status agrees.
func (b runBox) faults() (text string) {
	b.t.Helper()
	var report struct{ Checks []doctor.Finding }
	r := b.Try("doctor", "--json")
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil || len(report.Checks) == 0 {
		b.t.Fatalf("%+v: %v", r, err)
	}
	for _, f := range report.Checks {
		if f.Verdict != doctor.OK && f.Fix == "" {
			b.t.Errorf("no fix: %+v", f)
		}
		if f.Verdict == doctor.Fault {
			text += f.Check + ": " + f.Detail + ": " + f.Fix + "\n"
		}
	}
	if (text != "") != (r.Code == 1) {
		b.t.Errorf("exited %d with the faults %q", r.Code, text)
	}
	return text
}

func TestDoctorFindsFaultsInState(t *testing.T) {
	b := newRunBox(t, nil)
	expect := func(want string) {
		t.Helper()
		if got := b.faults(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("got the faults %q, want %q", got, want)
		}
	}
	expect("")
	b.Sh(b.Dir, "test ! -e state")
	b.Env = append(b.Env, "AGENTFS_STATE_DIR="+b.Workspace+"/state")
	expect("inside the workspace")
	b.Env = b.Env[:len(b.Env)-1]
	b.prints("echo x > f", "")
	expect("")
	pid := b.Status().PID
	_ = syscall.Kill(pid, syscall.SIGKILL)
	testkit.Soon(t, "the daemon dies", func() bool { return len(b.Processes()) == 0 })
	expect("dead mount")
	b.Run("stop")
	expect("")
	b.Config("[sandbox]\nnet = 1\n")
	expect("config.toml:2")
	b.Sh(b.Dir, `for f in state/*/overlays/default/journal; do printf 'not a journal at all' | dd of=$f conv=notrunc status=none; done`)
	expect("overlay default")
}

// The machine's faults are staged in namespaces of the test's own.
func TestDoctorAndRunGiveTheSameFix(t *testing.T) {
	testkit.Need(t, "unshare")
	for _, c := range []struct{ fault, fix string }{
		{"mount -t tmpfs none $D/mnt; touch $D/mnt/null; mount --bind /dev/null $D/mnt/null; mount -t tmpfs none /dev; touch /dev/null; mount --bind $D/mnt/null /dev/null", "--device /dev/fuse"},
		{"echo 0 > /proc/sys/user/max_user_namespaces", "user.max_user_namespaces"},
	} {
		b := newRunBox(t, nil)
		r := b.Finish(b.Command("unshare", "-Urm", "bash", "-ec", c.fault+"; set +e; agentfs doctor; echo $?; agentfs run echo ran; echo $?; agentfs stop > /dev/null"))
		if !strings.Contains(r.Stdout, c.fix) || !strings.Contains(r.Stderr, c.fix) || !strings.HasSuffix(r.Stdout, "\n1\n125\n") {
			t.Errorf("%s: %+v", c.fault, r)
		}
	}
}

func TestDoctorPrintsAProfileForThisBinary(t *testing.T) {
	if out := e2e.New(t, nil).Run("doctor", "--apparmor"); !strings.Contains(out, `profile agentfs "`+e2e.Binary()+`"`) || !strings.Contains(out, "userns,") {
		t.Error(out)
	}
}
