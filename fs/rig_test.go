package fs_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/fs"
	"github.com/agentfs-go/agentfs/internal/testkit"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

// mountTimeout cuts a mount that a test has hung, so that whatever waits on it fails.
const mountTimeout = 3 * time.Minute

func TestMain(m *testing.M) {
	unix.Umask(0o022)
	os.Exit(testkit.WithScratchHome(m))
}

// A rig is a workspace, its overlay, and a mount of that served by this process.
type rig struct {
	testing.TB
	ws, mnt string
	options overlay.Options
	mount   fs.Options
	o       *overlay.Overlay
	server  *fs.Server
	// untouched is the workspace as the owner or a commit last left it.
	untouched map[string]string

	mu     sync.Mutex
	events []overlay.Event
}

// newRig runs a script in an empty workspace, and mounts the result.
func newRig(t testing.TB, script string, adjust ...func(*rig)) *rig {
	t.Helper()
	testkit.NeedFUSE(t)
	dir := testkit.Dir(t)
	r := &rig{TB: t, ws: dir + "/ws", mnt: dir + "/mnt"}
	testkit.Put(t, dir, map[string]string{"ws/": "", "mnt/": ""})
	r.options = overlay.Options{Workspace: r.ws, StateDir: dir + "/state", Name: "default", Events: func(event overlay.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, event)
	}}
	r.options.Policy = policy.New() // tests write anything into .agentfs.toml
	if script != "" {
		testkit.Sh(t, r.ws, script)
	}
	for _, adjust := range adjust {
		adjust(r)
	}
	r.untouched = testkit.ExactTree(t, r.ws)
	r.start()
	t.Cleanup(func() {
		r.stop()
		r.checkUntouched()
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) start() {
	r.Helper()
	var err error
	r.o, err = overlay.Open(r.options)
	r.must(err)
	server, err := fs.Mount(r.o, r.mnt, r.mount)
	r.must(err)
	r.server = server
	go func() {
		select {
		case <-server.Done():
		case <-time.After(mountTimeout):
			_ = server.Detach()
		}
	}()
	// os.Open polls a file without letting the scheduler run the server. The kernel asks only once, so let that be now.
	if fd, err := unix.Open(r.mnt, unix.O_TMPFILE|unix.O_RDWR, 0o600); err == nil {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		unix.Close(fd)
	}
}

// stop also checks the invariants of what is stored.
func (r *rig) stop() {
	r.Helper()
	if r.server == nil {
		return
	}
	err := errors.Join(r.server.Detach(), r.o.Close(), overlay.Verify(r.options.StateDir, r.options.Name))
	r.server = nil
	r.must(err)
}

func (r *rig) restart() {
	r.Helper()
	r.stop()
	r.start()
}

func (r *rig) checkUntouched() {
	r.Helper()
	testkit.SameTree(r, "the workspace", testkit.ExactTree(r, r.ws), r.untouched)
}

// agent runs a script in the view.
func (r *rig) agent(script string) string {
	r.Helper()
	return testkit.Sh(r, r.mnt, script)
}

// onPurpose runs something that is meant to change the workspace.
func (r *rig) onPurpose(change func()) {
	r.Helper()
	r.checkUntouched()
	change()
	r.untouched = testkit.ExactTree(r, r.ws)
}

// owner runs a script in the workspace.
func (r *rig) owner(script string) (out string) {
	r.Helper()
	r.onPurpose(func() { out = testkit.Sh(r, r.ws, script) })
	return out
}

func (r *rig) commit(options overlay.CommitOptions) (result *overlay.Result) {
	r.Helper()
	r.onPurpose(func() {
		var err error
		result, err = r.o.Commit(context.Background(), options)
		r.must(err)
	})
	return result
}

func (r *rig) changes() map[string]string {
	r.Helper()
	status, err := r.o.Status(context.Background())
	r.must(err)
	kinds := map[string]string{}
	for _, change := range status.Changes {
		kinds[change.Path] = change.Kind
	}
	return kinds
}

func (r *rig) path(name string) string { return filepath.Join(r.mnt, name) }

func (r *rig) want(what, got, want string) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %q, want %q", what, got, want)
	}
}
