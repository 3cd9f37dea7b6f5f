package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/fs"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/layout"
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
		return invalid(fmt.Sprintf("the mount point %q is not an absolute path in UTF-8", dir), mountHint)
	}
	if slices.Contains(place.Mounts(), dir) {
		return nil // the daemon knows what to make of that
	}
	if _, inside := layout.Within(place.Workspace, dir); inside {
		return invalid(fmt.Sprintf("the mount point %s is inside the workspace", dir), mountHint)
	}
	for _, mountpoint := range layout.AllMounts() {
		if _, inside := layout.Within(mountpoint, dir); !inside {
			continue
		}
		if cleared, err := fs.ClearDead(mountpoint); err != nil {
			return err
		} else if !cleared {
			return &ctl.Error{Code: ctl.CodeBusy, Message: fmt.Sprintf("the mount point %s is busy: an overlay is mounted at %s", dir, mountpoint), Hint: mountHint}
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
		return invalid(fmt.Sprintf("cannot use the mount point %s: %v", dir, err), mountHint)
	case about.Mode&unix.S_IFMT != unix.S_IFDIR:
		return invalid(fmt.Sprintf("the mount point %s is not a folder", dir), mountHint)
	case about.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0:
		return &ctl.Error{Code: ctl.CodeBusy, Message: fmt.Sprintf("the mount point %s is busy: something else is mounted there", dir), Hint: mountHint}
	}
	folder, err := os.Open(dir)
	if err != nil {
		return invalid("cannot use the mount point: "+err.Error(), mountHint)
	}
	defer folder.Close()
	if _, err := folder.Readdirnames(1); !errors.Is(err, io.EOF) {
		return invalid(fmt.Sprintf("the mount point %s is not empty", dir), mountHint)
	}
	return nil
}

// checkOutside refuses a path at which the daemon would make something in a real folder that
// only commit may write to, or in its own mount.
func (d *Daemon) checkOutside(what, path string) error {
	for _, r := range d.allRoots() {
		for _, place := range r.places() {
			if _, inside := layout.Within(place, filepath.Clean(path)); inside && (r.Kind != rootPrivate || place != r.Path) {
				return invalid(fmt.Sprintf("%s %s is inside %s", what, path, place), "choose a path outside the workspace and its view")
			}
		}
	}
	return nil
}

// ClearDead removes an overlay's mounts whose daemon has died, and returns one of their paths.
// It first gives a daemon that is on its way out the time to go.
func ClearDead(place layout.Place) (string, error) {
	if len(place.Mounts()) == 0 {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if lock, err := place.Own(ctx); err == nil {
		defer lock.Close()
	}
	return clearDead(place)
}

func clearDead(place layout.Place) (last string, err error) {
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
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range all {
		open, _ := os.ReadDir(process + "/fd")
		links := append(convert(open, func(fd os.DirEntry) string { return "fd/" + fd.Name() }), "cwd", "exe")
		if slices.ContainsFunc(links, func(link string) bool {
			target, _ := os.Readlink(process + "/" + link)
			_, inside := layout.Within(dir, target)
			return inside
		}) {
			pid, _ := strconv.Atoi(filepath.Base(process))
			users = append(users, fmt.Sprintf("%s (pid %d)", identify(pid).name, pid))
		}
	}
	message := dir + " is in use"
	if len(users) > 0 {
		message += " by " + display.Some(users)
	}
	return &ctl.Error{Code: ctl.CodeBusy, Message: message, Hint: "leave the folder and close what is open in it, or cut them off with --force"}
}
