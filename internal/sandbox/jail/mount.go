package jail

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	writable = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = writable | unix.MOUNT_ATTR_RDONLY
)

// newMount returns a detached mount of a new filesystem. Each option is "key" or "key=value".
func newMount(kind string, attributes int, options ...string) (int, error) {
	config, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(config)
	for _, option := range append(options, "source="+kind) {
		key, value, _ := strings.Cut(option, "=")
		if err := unix.FsconfigSetString(config, key, value); err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, attributes)
}

// cloneMount returns a detached copy of what is at path, and of all mounts
// below it, with these attributes added. An empty path is dir itself.
func cloneMount(dir int, path string, attributes uint64) (int, error) {
	const flags = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	mount, err := unix.OpenTree(dir, path, flags|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(mount, "", flags, &unix.MountAttr{Attr_set: attributes}); err != nil {
		_ = unix.Close(mount)
		return -1, err
	}
	return mount, nil
}

// open returns a descriptor of a path in the jail. It follows no symlink: in a view, the agent makes them.
func (t *tree) open(path string) (int, error) {
	return unix.Openat2(t.root, "."+path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// create returns a descriptor of a path in the jail, which it first makes if
// it is missing. kind is S_IFDIR or S_IFREG.
func (t *tree) create(path string, kind uint32) (int, error) {
	fd, err := t.open(path)
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	parent, err := t.create(filepath.Dir(path), unix.S_IFDIR)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if kind == unix.S_IFDIR {
		err = unix.Mkdirat(parent, filepath.Base(path), 0o755)
	} else {
		err = unix.Mknodat(parent, filepath.Base(path), unix.S_IFREG|0o644, 0)
	}
	if err != nil {
		return -1, err
	}
	return t.open(path)
}

func kindOf(fd int) (uint32, error) {
	var stat unix.Statx_t
	err := unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &stat)
	return uint32(stat.Mode) & unix.S_IFMT, err
}

// attach puts a detached mount at a path in the jail, and closes it.
func (t *tree) attach(mount int, path string) error {
	defer unix.Close(mount)
	kind, err := kindOf(mount)
	if err != nil {
		return err
	}
	target, err := t.create(path, kind)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.MoveMount(mount, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// bind shows a path of the host in the jail.
func (t *tree) bind(source, target string, attributes uint64) error {
	mount, err := cloneMount(unix.AT_FDCWD, source, attributes)
	if err == nil {
		err = t.attach(mount, target)
	}
	return mountError(target, err)
}

// mountNew mounts a new filesystem in the jail.
func (t *tree) mountNew(kind, target string, attributes int, options ...string) error {
	mount, err := newMount(kind, attributes, options...)
	if err == nil {
		err = t.attach(mount, target)
	}
	return mountError(target, err)
}

// mask covers a path in the jail, if it is there, with an empty folder or file.
func (t *tree) mask(path string) error {
	target, err := t.open(path)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ELOOP) {
		return nil // out of the command's reach too
	} else if err != nil {
		return mountError(path, err)
	}
	defer unix.Close(target)
	blank := t.blankFile
	// Another user's FUSE mount, or a dead one, does not say what it is.
	if kind, err := kindOf(target); err != nil || kind == unix.S_IFDIR || kind == 0 {
		blank = t.blankDir
	}
	mount, err := cloneMount(blank, "", readOnly)
	if err != nil {
		return mountError(path, err)
	}
	defer unix.Close(mount)
	err = unix.MoveMount(mount, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	if errors.Is(err, unix.ENOENT) {
		return nil // removed meanwhile
	}
	return mountError(path, err)
}

func (t *tree) symlink(to, path string) error { return unix.Symlinkat(to, t.root, "."+path) }

func mountError(path string, err error) error {
	if err != nil {
		return fmt.Errorf("mounting %s: %w", path, err)
	}
	return nil
}
