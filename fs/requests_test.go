package fs_test

import (
	"os"
	"testing"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

const (
	manyFiles = 1000
	fillMany  = "mkdir d{0..9}; for f in d{0..9}/f{00..99}; do echo text > $f; done; touch -d 2001-01-01 d*/*"
)

// requests counts what the kernel asks while a script runs, but for the forgetting that it does in its own time.
func (r *rig) requests(script string) (count int) {
	r.Helper()
	before := r.server.Requests()
	r.agent(script)
	for name, after := range r.server.Requests() {
		if name != "FORGET" && name != "BATCH_FORGET" {
			count += int(after - before[name])
		}
	}
	return count
}

func TestRepeatedWorkSendsNoRequestPerFile(t *testing.T) {
	testkit.Need(t, "git", "rg")
	r := newRig(t, fillMany+"; git init -q; git add .; git commit -qm all")
	for _, script := range []string{"git status", "rg -c text", "find . -size +1"} {
		first := r.requests(script + "; " + script)
		// What is left is git taking its lock.
		if again := r.requests(script); again > 10 {
			t.Errorf("%s sent %d requests when repeated, and %d at first", script, again, first)
		}
	}
}

func TestRequestsPerFile(t *testing.T) {
	testkit.Need(t, "tar", "rg")
	r := newRig(t, fillMany+"; tar cf ../all.tar .")
	// Of tar's, one is a question about the folder's attributes that Linux 6.18 asks and 7.3 does not.
	for _, work := range []struct {
		script string
		most   float64
	}{{"rg -c text", 1.3}, {"mkdir copy; tar xf ../all.tar -C copy", 9.2}, {"rm -r copy", 2.2}} {
		if each := float64(r.requests(work.script)) / manyFiles; each > work.most {
			t.Errorf("%s sent %.2f requests a file, want at most %.1f", work.script, each, work.most)
		}
	}
}

func TestOpensAreSentOnlyIfRootMightBeDeniedOne(t *testing.T) {
	for allow, denies := range map[string]bool{"'read', 'write'": false, "'read', 'delete'": true, "'write', 'delete'": true} {
		r := newRig(t, "echo text > f", withPolicy("[[rule]]\npaths = ['other']\nallow = ["+allow+"]"))
		r.agent("for i in {1..20}; do : < f; done")
		if opens := r.server.Requests()["OPEN"]; (opens >= 20) != (denies && os.Geteuid() == 0) {
			t.Errorf("allowing %s: %d opens", allow, opens)
		}
	}
}
