package jail

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// usualDevices are those of the host's /dev that every jail has.
var usualDevices = [...]string{"null", "zero", "full", "random", "urandom", "tty"}

// RuntimeDir is the jail's XDG_RUNTIME_DIR.
func RuntimeDir() string { return fmt.Sprint("/run/user/", os.Geteuid()) }

func (t *tree) mountPrivate(dir string) error {
	switch dir {
	case "/dev":
		return t.mountDev()
	case "/proc":
		return t.mountProc()
	case "/run":
		return t.mountRun()
	}
	return t.mountNew("tmpfs", dir, writable, "mode=1777")
}

func (t *tree) mountDev() error {
	if err := t.mountNew("tmpfs", "/dev", writable, "mode=755"); err != nil {
		return err
	}
	for _, name := range usualDevices {
		// A device on a read-only mount can be written, but its mode cannot be changed.
		if err := t.bind("/dev/"+name, "/dev/"+name, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_RDONLY); err != nil {
			return err
		}
	}
	return errors.Join(
		t.mountNew("devpts", "/dev/pts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "mode=620", "ptmxmode=666"),
		unix.Mkdirat(t.root, "dev/shm", 0o1777),
		t.symlink("pts/ptmx", "/dev/ptmx"),
		t.symlink("/proc/self/fd", "/dev/fd"),
		t.symlink("/proc/self/fd/0", "/dev/stdin"),
		t.symlink("/proc/self/fd/1", "/dev/stdout"),
		t.symlink("/proc/self/fd/2", "/dev/stderr"))
}

func (t *tree) mountRun() error {
	if err := t.mountNew("tmpfs", "/run", writable, "mode=755"); err != nil {
		return err
	}
	// NixOS and Guix keep the whole system behind these links.
	for _, link := range []string{"/run/current-system", "/run/opengl-driver"} {
		if to, err := os.Readlink(link); err == nil {
			if err := t.symlink(to, link); err != nil {
				return err
			}
		}
	}
	return errors.Join(
		unix.Mkdirat(t.root, "run/lock", 0o1777),
		unix.Mkdirat(t.root, "run/user", 0o755),
		unix.Mkdirat(t.root, "."+RuntimeDir(), 0o700))
}

// mountProc leaves an ordinary user's /proc whole: the kernel lets a nested
// sandbox mount its own only if nothing covers a part of this one.
func (t *tree) mountProc() error {
	if err := t.mountNew("proc", "/proc", writable|unix.MOUNT_ATTR_NOEXEC); err != nil || os.Geteuid() != 0 {
		return err
	}
	// Root owns the kernel's settings, and needs no capability to change them.
	// In a namespace of its own it could also mount the host's cgroups, writable.
	if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0); err != nil {
		return err
	}
	entries, err := os.ReadDir(fmt.Sprintf("/proc/self/fd/%d/proc", t.root))
	for _, entry := range entries {
		if name := entry.Name(); err == nil && entry.Type() != os.ModeSymlink && name != "1" {
			err = t.freeze("/proc/" + name)
		}
	}
	return err
}

// freeze makes a path in the jail read-only.
func (t *tree) freeze(path string) error {
	mount, err := cloneMount(t.root, "."+path, readOnly)
	if err == nil {
		defer unix.Close(mount)
		err = unix.MoveMount(mount, "", t.root, "."+path, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	return mountError(path, err)
}
