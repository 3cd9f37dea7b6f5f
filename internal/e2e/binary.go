// Package e2e tests the real agentfs binary, as a user would run it. A test package calls [Main]
// from TestMain, and then gives each test a [Box] of its own, or runs [Scripts].
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// binary is the path of the program under test. Main sets it before any test runs.
var binary string

// Binary returns the path of the program under test.
func Binary() string { return binary }

// Main builds the program, with the race detector if the tests have it, and runs the tests.
// AGENTFS_TEST_BINARY names a program, called agentfs, to test in its place.
func Main(m *testing.M) int { return WithBinary(m.Run) }

// WithBinary is Main for a TestMain that has more to set up.
func WithBinary(run func() int) int {
	if binary = os.Getenv("AGENTFS_TEST_BINARY"); binary != "" {
		return run()
	}
	dir, err := os.MkdirTemp("", "afs-bin")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		binary = filepath.Join(dir, "agentfs")
		err = build()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot build agentfs:", err)
		return 1
	}
	return run()
}

func build() error {
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", fmt.Sprint("-race=", race), "-o", binary, "github.com/agentfs-go/agentfs/cmd/agentfs")
	cmd.Stderr = os.Stderr
	if !race {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	return cmd.Run()
}
