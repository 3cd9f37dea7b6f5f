package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// landlockTruncate is the first version of Landlock under which a file that may not be written cannot be emptied.
const landlockTruncate = 3

// Rights of Landlock.
const (
	mayRead = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	mayFill = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	mayAll  = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1
	// ofFiles are those that a rule about anything but a folder may have.
	ofFiles = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | mayFill
)

// confineBare is confine for a jail with no namespaces.
func confineBare(spec *Spec, network Net) error {
	if landlockVersion() < landlockTruncate {
		return errors.New("this kernel has no Landlock, or one from before Linux 6.2")
	}
	// Under no_new_privs, exec gives root no capability that it has dropped, whatever its bounding set.
	var none [2]unix.CapUserData
	if err := errors.Join(
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
	); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := restrictPaths(spec.rights()); err != nil {
		return fmt.Errorf("applying Landlock: %w", err)
	}
	if err := errors.Join(applySeccomp(), refuseSockets(network)); err != nil {
		return fmt.Errorf("applying seccomp: %w", err)
	}
	return nil
}

// rights returns what the command may do at and below each path.
func (s *Spec) rights() map[string]uint64 {
	closed := append(slices.Clone(s.Hide), "/dev", "/run", "/tmp")
	for _, b := range s.Binds {
		if b.Kind == View {
			closed = append(closed, b.Target)
		}
	}
	// Writing lets /dev/stderr be opened when it is a terminal. Reading would give away the owner's keystrokes.
	rights := map[string]uint64{"/dev/pts": mayFill}
	allow := func(top string, access uint64) {
		for _, path := range allBut(top, closed) {
			rights[path] |= access
		}
	}
	allow("/", mayRead)
	for _, name := range usualDevices {
		allow("/dev/"+name, mayRead|mayFill)
	}
	if settings, err := filepath.EvalSymlinks("/etc/resolv.conf"); err == nil {
		allow(settings, mayRead)
	}
	for _, b := range s.Binds {
		switch b.Kind {
		case View, Direct:
			allow(b.Source, mayAll)
		case Readable:
			allow(b.Source, mayRead)
		case Device:
			allow(b.Source, mayRead|mayFill)
		}
	}
	return rights
}

// allBut returns paths that cover all of top but the closed ones inside it. Landlock can only allow, so a folder on the
// way to a closed path gives way to its other entries.
func allBut(top string, closed []string) (paths []string) {
	inside := slices.DeleteFunc(slices.Clone(closed), func(path string) bool { return path == top || !within(top, path) })
	if info, err := os.Lstat(top); len(inside) == 0 || err != nil || !info.IsDir() {
		return []string{top}
	}
	entries, _ := os.ReadDir(top) // what cannot be listed stays closed
	for _, entry := range entries {
		if path := filepath.Join(top, entry.Name()); !slices.Contains(inside, path) {
			paths = append(paths, allBut(path, inside)...)
		}
	}
	return paths
}

func restrictPaths(rights map[string]uint64) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: mayAll}
	if ScopesSockets() {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	return restrictSelf(attr, func(ruleset uintptr) error {
		for path, access := range rights {
			allowBeneath(ruleset, path, access)
		}
		return nil
	})
}

// allowBeneath leaves closed a path that has gone, or takes no rule. It does not follow a link, which may lead to a closed one.
func allowBeneath(ruleset uintptr, path string, access uint64) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	if kind, _ := kindOf(fd); kind != unix.S_IFDIR {
		access &= ofFiles
	}
	_ = addRule(ruleset, fd, access)
}

// refuseSockets keeps the command from the owner socket, which knows a sandbox only by its user namespace, and from
// every other service. It leaves socketpair alone.
// Preconditions: applySeccomp has refused the calls of other architectures, and io_uring.
func refuseSockets(network Net) error {
	var f filter
	f.load(offsetNumber)
	if network == NetHost {
		f.refuseArgument(unix.SYS_SOCKET, offsetArg0, unix.EACCES, unix.AF_UNIX)
	} else {
		f.refuse(unix.EACCES, unix.SYS_SOCKET)
	}
	f.answer(unix.SECCOMP_RET_ALLOW)
	return f.install()
}
