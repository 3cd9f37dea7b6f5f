package roots

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/fs"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/process"
)

const mountHint = "choose an empty folder outside the workspace, or leave DIR out"

// CheckMount finds what would keep an overlay from being mounted at dir, which is absolute, or
// empty for the default. It changes nothing, but for clearing a dead mount there.
func CheckMount(place layout.Place, dir string) error {
	if err := fs.Available(); err != nil {
		return err
	}
	if dir == "" {
		return nil
	}
	if !utf8.ValidString(dir) || !filepath.IsAbs(dir) {
		return problem.Usage(mountHint, "the mount point %q is not an absolute path in UTF-8", dir)
	}
	if slices.Contains(place.Mounts(), dir) {
		return nil // the daemon knows what to make of that
	}
	if layout.Holds(place.Workspace, dir) {
		return problem.Usage(mountHint, "the mount point %s is inside the workspace", dir)
	}
	for _, mountpoint := range layout.AllMounts() {
		if !layout.Holds(mountpoint, dir) {
			continue
		}
		if cleared, err := fs.ClearDead(mountpoint); err != nil {
			return err
		} else if !cleared {
			const busy = "the mount point %s is busy: an overlay is mounted at %s"
			return problem.Busy.New(mountHint, busy, dir, mountpoint)
		}
	}
	return checkEmptyFolder(dir)
}

// checkEmptyFolder also accepts a folder that can be made.
func checkEmptyFolder(dir string) error {
	var about unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_TYPE, &about)
	if errors.Is(err, unix.ENOENT) {
		if err = unix.Access(filepath.Dir(dir), unix.W_OK); err == nil {
			return nil
		}
	}
	switch {
	case err != nil:
		return problem.Usage(mountHint, "cannot use the mount point %s: %v", dir, err)
	case about.Mode&unix.S_IFMT != unix.S_IFDIR:
		return problem.Usage(mountHint, "the mount point %s is not a folder", dir)
	case about.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0:
		return problem.Busy.New(mountHint, "the mount point %s is busy: something else is mounted there", dir)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return problem.Usage(mountHint, "cannot use the mount point: %v", err)
	}
	defer folder.Close()
	if _, err := folder.Readdirnames(1); !errors.Is(err, io.EOF) {
		return problem.Usage(mountHint, "the mount point %s is not empty", dir)
	}
	return nil
}

// ClearDead removes an overlay's mounts whose daemon has died, and returns one of their paths.
func ClearDead(place layout.Place) (last string, err error) {
	for _, dir := range place.Mounts() {
		if cleared, err := fs.ClearDead(dir); err != nil {
			return "", err
		} else if cleared {
			place.ForgetMount(dir)
			last = dir
		}
	}
	return last, nil
}

// errInUse names the processes that stand in a mount or have a file of it open.
func errInUse(dir string) error {
	var users []string
	for _, user := range process.Using(dir) {
		users = append(users, user.String())
	}
	by := ""
	if len(users) > 0 {
		by = " by " + display.Some(users)
	}
	const fix = "leave the folder and close what is open in it, or cut them off with --force"
	return problem.Busy.New(fix, "%s is in use%s", dir, by)
}
