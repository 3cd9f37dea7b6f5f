package jail

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that brought what a jail uses.
const (
	landlockScopes      = 6 // Linux 6.12
	landlockResolveUnix = 9
)

// accessResolveUnix is LANDLOCK_ACCESS_FS_RESOLVE_UNIX.
const accessResolveUnix = 1 << 16

// confine takes from this thread, and so from the command, all that building the jail needed.
func confine(sockets []string) error {
	for _, step := range []struct {
		what string
		do   func() error
	}{
		// Init's other threads keep their capabilities and the host's root, so nothing may trace it or read its /proc.
		{"protecting init", func() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }},
		{"setting no_new_privs", func() error { return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) }},
		{"dropping capabilities", dropCapabilities},
		{"applying Landlock", func() error { return applyLandlock(sockets) }},
		{"applying seccomp", applySeccomp},
	} {
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return nil
}

// dropCapabilities empties the bounding set too, from which root would refill at exec.
func dropCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) && capability > 0 {
			break
		} else if err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

// landlockVersion returns 0 where there is no Landlock.
func landlockVersion() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// ScopesSockets reports whether the kernel can keep a jail that shares the
// host's network away from the host's abstract sockets.
func ScopesSockets() bool { return landlockVersion() >= landlockScopes }

// landlockGuardsPaths reports whether Landlock will refuse the host's sockets by path.
//
// Any rule about files makes Landlock forbid mounting, even in a nested user
// namespace, and an agent's own bubblewrap would not start. So only root gets
// such a rule, who cannot nest anyway: mapping uid 0 takes a capability.
func landlockGuardsPaths() bool { return os.Geteuid() == 0 && landlockVersion() >= landlockResolveUnix }

func applyLandlock(sockets []string) error {
	if !ScopesSockets() {
		return nil
	}
	attr := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL}
	var allowed map[string]uint64
	if landlockGuardsPaths() {
		// Moving a file between folders is refused unless it is both handled and allowed.
		attr.Handled_access_fs = accessResolveUnix | unix.LANDLOCK_ACCESS_FS_REFER
		allowed = map[string]uint64{"/": unix.LANDLOCK_ACCESS_FS_REFER, "/run": accessResolveUnix}
		for _, path := range sockets {
			allowed[path] = accessResolveUnix
		}
	}
	return restrictSelf(attr, func(ruleset uintptr) error {
		for path, access := range allowed {
			fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
			if err != nil {
				return err
			}
			err = addRule(ruleset, fd, access)
			_ = unix.Close(fd)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// restrictSelf puts this thread under a new Landlock ruleset, once fill has given that its rules.
func restrictSelf(attr unix.LandlockRulesetAttr, fill func(ruleset uintptr) error) error {
	const create = unix.SYS_LANDLOCK_CREATE_RULESET
	ruleset, _, errno := unix.Syscall(create, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	if err := fill(ruleset); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// addRule allows some access at and below an open file.
func addRule(ruleset uintptr, fd int, access uint64) error {
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
