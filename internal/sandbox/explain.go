package sandbox

import (
	"context"
	_ "embed" // for the AppArmor profile
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
)

// LacksLandlock names what is not protected where [jail.ScopesSockets] is false.
const LacksLandlock = "this kernel lacks Landlock's scopes (Linux 6.12), so under --net host the command can reach the host's abstract sockets, such as X11's"

// ContainerFlags are what a container needs for both FUSE and the sandbox.
const ContainerFlags = "--device /dev/fuse --cap-add SYS_ADMIN --security-opt apparmor=unconfined --security-opt seccomp=unconfined --security-opt systempaths=unconfined"

//go:embed agentfs.apparmor
var appArmorProfile string

// AppArmorProfile returns a profile that lets the program at this path make user namespaces.
func AppArmorProfile(program string) string {
	var literal strings.Builder
	for _, c := range []byte(program) {
		if strings.IndexByte(`\"*?[]{}^@`, c) >= 0 {
			literal.WriteByte('\\')
		}
		literal.WriteByte(c)
	}
	return strings.Replace(appArmorProfile, "/usr/{,local/}bin/agentfs", literal.String(), 1)
}

// Probe builds an empty sandbox. Its error is the one, with the same hint, that a run would give.
func Probe(ctx context.Context) error { return explain(jail.Probe(ctx)) }

// ProbeOn builds a sandbox that shows a mounted view.
func ProbeOn(ctx context.Context, view string) error {
	return explain(jail.Probe(ctx, jail.Bind{Source: view, Target: view, Kind: jail.View}))
}

// explain adds the fix to a [*jail.BuildError], and leaves any other error alone.
func explain(err error) error {
	unbuilt, ok := errors.AsType[*jail.BuildError](err)
	if !ok {
		return err
	}
	return problem.Failed.New(fixFor(unbuilt.Errno, os.Geteuid(), os.DirFS("/")), "cannot build the sandbox: %v", err)
}

// NotFoundHint says why the sandbox may lack a program.
func NotFoundHint(name string) string {
	switch path, err := exec.LookPath(name); {
	case strings.ContainsAny(name, " \t") && err != nil:
		return "give each word on its own, or use a shell: agentfs run -- sh -c 'COMMAND'"
	case err != nil:
		return "install it, or give its path; the sandbox knows no aliases or functions of your shell"
	default:
		return "outside, it is " + path + ": that, or what it needs, is hidden, deleted in the overlay, or in /tmp or /run"
	}
}

// fixFor reads the likely cause of a failure from the system's settings.
func fixFor(errno unix.Errno, uid int, system fs.FS) string {
	is := func(setting, value string) bool {
		text, _ := fs.ReadFile(system, "proc/sys/"+setting)
		return strings.TrimSpace(string(text)) == value
	}
	has := func(path string) bool {
		_, err := fs.Stat(system, path)
		return err == nil
	}
	refused := errno == unix.EPERM || errno == unix.EACCES
	switch {
	case errno == unix.ENOSPC && is("user/max_user_namespaces", "0"):
		return "user namespaces are turned off: sudo sysctl -w user.max_user_namespaces=15000"
	case errno == unix.ENOSPC:
		return "a limit on namespaces or mounts is reached: see `sysctl user fs.mount-max`"
	case (refused || errno == unix.ENOSYS) && (has(".dockerenv") || has("run/.containerenv")):
		return "start this container with: " + ContainerFlags
	case refused && uid != 0 && is("kernel/apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor restricts user namespaces. Allow them for this binary alone:\n" +
			"agentfs doctor --apparmor | sudo tee /etc/apparmor.d/agentfs && sudo apparmor_parser -r /etc/apparmor.d/agentfs"
	case refused && uid != 0 && is("kernel/unprivileged_userns_clone", "0"):
		return "user namespaces are for root only here: sudo sysctl -w kernel.unprivileged_userns_clone=1"
	case refused:
		return "a chroot, a seccomp filter or a security module forbids user namespaces here. A container needs: " + ContainerFlags
	case errno == unix.ENOSYS || errno == unix.EINVAL:
		return "the sandbox needs Linux 5.12 or later, with user namespaces and seccomp"
	}
	return "`agentfs doctor` checks what the sandbox needs"
}
