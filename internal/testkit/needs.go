// Package testkit holds what the tests of several packages share: checks for
// outside programs, scratch trees, and commands run with a scratch HOME.
package testkit

import (
	"os"
	"os/exec"
	"testing"
)

// Skip skips the test and says why. Under CI=true it fails the test instead.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("cannot skip in CI: %s", why)
	}
	t.Skip(why)
}

// Slow skips the test under -short, which is for a quick look at all the logic, on any machine.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		Skip(t, "it is left out of -short")
	}
}

// Need skips the test unless every program is on PATH.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Skip(t, program+" is not installed")
		}
	}
}

// NeedFUSE skips the test unless this user can mount. No test mounts under -short.
func NeedFUSE(t testing.TB) {
	t.Helper()
	Slow(t)
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		Skip(t, "FUSE is not usable: "+err.Error())
	}
	device.Close()
	if os.Geteuid() != 0 {
		Need(t, "fusermount3")
	}
}
