package fs_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/testkit"
)

// private runs the test again as root of a user and a mount namespace of its
// own, where it can mount and set limits. It reports whether this is that run.
func private(t *testing.T) bool {
	t.Helper()
	testkit.NeedFUSE(t)
	const outer = "AGENTFS_TEST_OUTER_NAMESPACE"
	namespace, err := os.Readlink("/proc/self/ns/user")
	if err != nil {
		testkit.Skip(t, "there are no user namespaces")
	}
	if from := os.Getenv(outer); from != "" && from != namespace {
		return true
	}
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$", "-test.timeout=4m")
	cmd.Env = append(os.Environ(), outer+"="+namespace)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	switch {
	case cmd.ProcessState == nil:
		testkit.Skip(t, "cannot make a user namespace: "+err.Error())
	case err == nil && strings.Contains(string(out), "--- SKIP"):
		testkit.Skip(t, string(out))
	case err != nil || !strings.Contains(string(out), "--- PASS"):
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

// tmpfs mounts a new filesystem on a folder until the test ends.
// Preconditions: the test is private.
func (r *rig) tmpfs(dir, options string) {
	r.Helper()
	r.must(os.MkdirAll(dir, 0o755))
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=755,"+options); err != nil {
		testkit.Skip(r, "cannot mount in a user namespace: "+err.Error())
	}
	r.Cleanup(func() { r.must(unix.Unmount(dir, unix.MNT_DETACH)) })
}
