package fs_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

func warmed(r *rig) { r.mount.Warm = true }

func (r *rig) awaitWarm(files uint64) {
	r.Helper()
	testkit.Soon(r, "all is warm", func() bool { return r.server.Requests()["READ"] >= files })
}

func TestWarmingSparesTheFirstSearch(t *testing.T) {
	testkit.Need(t, "rg")
	r := newRig(t, fillMany+"; echo out > .gitignore; mkdir out; echo text > out/f; echo text > private", withPolicy("[[rule]]\npaths = ['private']\nallow = []"), warmed)
	r.awaitWarm(manyFiles + 1)
	before := r.server.Requests()["LOOKUP"]
	r.agent("rg -c text d?")
	after := r.server.Requests()
	if after["READ"] != manyFiles+1 || after["LOOKUP"]-before > 10 {
		t.Errorf("%d files were read, want the .gitignore and each plain file once; the search looked up %d names", after["READ"], after["LOOKUP"]-before)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.events) > 0 {
		t.Errorf("warming was logged: %v", r.events)
	}
}

func TestWarmingIsNoReadButReadingAWarmFileIs(t *testing.T) {
	for name, between := range map[string]func(*rig){
		"on one mount": func(*rig) {},
		"across a restart": func(r *rig) {
			r.must(r.server.Unmount())
			r.restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			// The deep folder is warmed in a later batch than the files above it.
			r := newRig(t, "for f in {unread,read,mapped}-{truncated,removed,moved}; do echo old > $f; done; mkdir -p d{0..39} d0/deep; echo x > d0/deep/last", warmed)
			r.awaitWarm(10)
			r.agent("cat read-*")
			for _, how := range []string{"truncated", "removed", "moved"} {
				file, err := os.Open(r.path("mapped-" + how))
				r.must(err)
				pages, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_POPULATE)
				r.must(err)
				r.must(unix.Munmap(pages))
				r.must(file.Close())
			}
			if reads := r.server.Requests()["READ"]; reads != 10 {
				t.Fatalf("the daemon saw %d reads, want the warmer's alone", reads)
			}
			r.mount.Warm = false
			between(r)
			r.owner("for f in *-*; do echo owner > $f; done")
			r.agent("for f in *-truncated; do echo agent > $f; done; for f in *-removed; do rm $f; echo agent > $f; done; for f in *-moved; do echo agent > new; mv new $f; done")
			status, err := r.o.Status(context.Background())
			r.must(err)
			for _, change := range status.Changes {
				if (change.Conflict == "") != strings.HasPrefix(change.Path, "unread") {
					t.Errorf("%s has the conflict %q", change.Path, change.Conflict)
				}
			}
			if len(status.Changes) != 9 {
				t.Errorf("there are %d changes, want 9", len(status.Changes))
			}
		})
	}
}

func TestWarmingPassesOverWhatIsDeniedMeanwhile(t *testing.T) {
	r := newRig(t, "mkdir -p many z/z; for f in many/{1..2000}; do echo text > $f; done; echo text > z/z/last", warmed)
	r.awaitWarm(1)
	withPolicy("[[rule]]\npaths = ['many/']\nallow = []")(r)
	r.o.SetPolicy(r.options.Policy)
	testkit.Soon(t, "the last file is warm", func() bool {
		file, err := unix.Open(r.path("z/z/last"), unix.O_RDONLY, 0)
		r.must(err)
		defer unix.Close(file)
		var cached unix.Cachestat_t
		err = unix.Cachestat(uint(file), &unix.CachestatRange{}, &cached, 0)
		if errors.Is(err, unix.ENOSYS) {
			testkit.Skip(t, "cachestat needs Linux 6.5")
		}
		return cached.Cache > 0
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.events) > 0 {
		t.Errorf("warming was logged: %v", r.events[0])
	}
}
