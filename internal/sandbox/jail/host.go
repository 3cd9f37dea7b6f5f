package jail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A read-only mount does not stop a connection to a socket on it, nor a write
// to a FIFO. Overlayfs does: it gives each an inode of its own, behind which
// nobody listens. So the host's folders are shown through it where it can be
// had. It refuses a folder with mounts inside; such a one is rebuilt entry by
// entry. What is left is bound as it is, with the sockets of the moment masked.
const (
	// maxEntries is the most entries of a folder that is rebuilt.
	maxEntries = 200
	// maxLayered is the most overlayfs mounts of one jail. Each adds to its start.
	maxLayered = 400
)

// systemDirs are bound as they are. Only root can write there, services keep no
// sockets there, and overlayfs would go on showing a file that the host has replaced.
var systemDirs = [...]string{"/bin", "/boot", "/etc", "/lib", "/lib32", "/lib64", "/libx32", "/sbin", "/snap", "/sys", "/usr", "/nix/store", "/gnu/store"}

// localKinds are the filesystems that can be walked without waiting on a network or a daemon.
var localKinds = [...]string{"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}

// showEntries rebuilds a folder of the host in the jail.
func (t *tree) showEntries(dir string) error {
	entries, err := os.ReadDir(dir)
	if dir != "/" && (err != nil || len(entries) > maxEntries) {
		return t.bind(dir, dir, readOnly)
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		// What vanishes meanwhile, or cannot be reached, the command does without.
		err := t.show(filepath.Join(dir, entry.Name()), entry.Type())
		if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EACCES) && !errors.Is(err, unix.ENOTCONN) && !errors.Is(err, unix.ESTALE) {
			return err
		}
	}
	return nil
}

func (t *tree) show(path string, kind fs.FileMode) error {
	covered := t.around(path).Kind != ""
	switch {
	case kind == fs.ModeSymlink:
		to, err := os.Readlink(path)
		if err != nil {
			return err
		}
		return t.symlink(to, path)
	case kind.IsRegular() && !covered:
		return t.bind(path, path, readOnly)
	case !kind.IsDir():
		return nil
	}
	if err := unix.Mkdirat(t.root, "."+path, 0o755); covered || err != nil {
		return ignoreExists(err)
	}
	switch {
	case slices.Contains(systemDirs[:], path) || !slices.Contains(localKinds[:], t.host.holding(path).Type) || t.layered >= maxLayered || t.noOverlayfs:
	case t.host.below(path):
		return t.showEntries(path)
	case t.showLayered(path) == nil:
		return nil
	}
	return t.bind(path, path, readOnly)
}

func ignoreExists(err error) error {
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

func (t *tree) showLayered(dir string) error {
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	t.layered++
	// Without a writable layer, overlayfs wants two others.
	err = t.mountNew("overlay", dir, readOnly, fmt.Sprintf("lowerdir=/proc/self/fd/%d:/proc/self/fd/%d", fd, t.blankDir))
	t.noOverlayfs = errors.Is(err, unix.ENODEV) || errors.Is(err, unix.EPERM)
	return err
}

// boundSockets returns the real paths of the sockets that the caller's network knows.
func boundSockets() (paths []string) {
	// /proc is still the host's, where the parent has its own number.
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	parent, _, _ := strings.Cut(rest, "\n")
	table, _ := os.ReadFile("/proc/" + parent + "/net/unix")
	seen := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		_, name, named := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		if !named || seen[name] {
			continue
		}
		seen[name] = true
		if info, err := os.Lstat("/" + name); err == nil && info.Mode().Type() == fs.ModeSocket {
			if path, err := filepath.EvalSymlinks("/" + name); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
