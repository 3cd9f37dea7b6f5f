package testkit

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// commandTimeout ends a command that a dead mount would hang.
const commandTimeout = 2 * time.Minute

// Env returns an environment with the given HOME, in which git needs no configuration.
func Env(home string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid",
		"GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=maintenance.auto", "GIT_CONFIG_VALUE_0=false",
		"GIT_CONFIG_KEY_1=init.defaultBranch", "GIT_CONFIG_VALUE_1=main",
	}
}

// TrySh runs a script with bash -e in dir, with a scratch HOME, and returns its trimmed output.
func TrySh(t testing.TB, dir, script string) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	// The shell changes directory itself: a chdir between fork and exec
	// would deadlock on a mount that this process serves.
	cmd := exec.CommandContext(ctx, "bash", "-ec", "umask 022; cd \"$0\"\n"+script, dir)
	cmd.Env = Env(t.TempDir())
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// Sh is TrySh for a script that must succeed.
func Sh(t testing.TB, dir, script string) string {
	t.Helper()
	out, err := TrySh(t, dir, script)
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// Soon waits for a condition that another goroutine or process brings about.
func Soon(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// WithScratchHome runs a package's tests with a scratch HOME, for code that reads the owner's config
// or runs git in this process's environment.
func WithScratchHome(m *testing.M) int {
	home, err := os.MkdirTemp("", "afs-home")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home) //nolint:errcheck // it is scratch
	elsewhere := []string{
		"XDG_CONFIG_HOME=" + home + "/.config", "XDG_STATE_HOME=", "AGENTFS_STATE_DIR=", "AGENTFS_NAME=", "AGENTFS_SOCKET=",
	}
	for _, variable := range append(Env(home), elsewhere...) {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	return m.Run()
}
