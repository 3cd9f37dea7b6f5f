package doctor

import (
	"context"
	"errors"
	"fmt"
	iofs "io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/fs"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/overlay"
	"github.com/agentfs-go/agentfs/policy"
)

const (
	// scratchPrefix names the folders of the trials. No view shows a folder of such a name.
	scratchPrefix = ".agentfs-stage-doctor-"
	trialTimeout  = 20 * time.Second
)

// tryMount mounts a scratch overlay where runs have theirs, and reads it from outside a sandbox and from inside one.
func tryMount(ctx context.Context, place layout.Place) (fuse, namespaces Finding) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	var unbuilt error
	built := "a sandbox can be built"
	err := withScratchMount(place, func(dir string) error {
		// The process that serves a mount must not use it.
		if out, err := exec.CommandContext(ctx, "cat", dir+"/file").CombinedOutput(); err != nil {
			return problem.Failed.New("see `dmesg` for what refuses it", "a trial mount cannot be read: %v %s", err, out)
		}
		unbuilt, built = sandbox.ProbeOn(ctx, dir), "a sandbox was built on the trial mount"
		return nil
	})
	if err != nil {
		unbuilt = sandbox.Probe(ctx)
	}
	fuse = judge("FUSE", err, "a trial mount works")
	if home, _ := layout.Resolve(os.Getenv("HOME")); err != nil && fs.Available() == nil {
		if fix := fixForAppArmor(os.DirFS("/"), os.Geteuid(), home, place.State); fix != "" {
			fuse.Fix = fix
		}
	}
	return fuse, judge("user namespaces", unbuilt, built)
}

func withScratchMount(place layout.Place, use func(dir string) error) (err error) {
	if err := fs.Available(); err != nil {
		return err
	}
	above := place.State
	for _, err := os.Stat(above); errors.Is(err, iofs.ErrNotExist); _, err = os.Stat(above) {
		above = filepath.Dir(above)
	}
	if place.Check() != nil || unix.Access(above, unix.W_OK) != nil {
		above = "" // the check of the state folder says why
	}
	scratch, err := os.MkdirTemp(above, scratchPrefix)
	if err != nil {
		return problem.Failed.New("make room there", "cannot make a trial mount: %v", err)
	}
	defer func() { _ = os.RemoveAll(scratch) }() // no view shows what is left
	files, view := scratch+"/files", scratch+"/view"
	if err := errors.Join(os.Mkdir(files, 0o700), os.Mkdir(view, 0o700), os.WriteFile(files+"/file", nil, 0o600)); err != nil {
		return err
	}
	o, err := overlay.Open(overlay.Options{Workspace: files, StateDir: scratch + "/state", Policy: policy.New()})
	if err != nil {
		return err
	}
	defer o.Close()
	server, err := fs.Mount(o, view, fs.Options{Unprivileged: true})
	if err != nil {
		return err
	}
	return errors.Join(use(view), server.Detach())
}

// fixForAppArmor knows the profile of Ubuntu 25.04 and later, which lets fusermount3 mount only in some places.
func fixForAppArmor(system iofs.FS, uid int, home, state string) string {
	enabled, _ := iofs.ReadFile(system, "sys/module/apparmor/parameters/enabled")
	_, noProfile := iofs.Stat(system, "etc/apparmor.d/fusermount3")
	if uid == 0 || noProfile != nil || !strings.HasPrefix(string(enabled), "Y") {
		return ""
	}
	places := []string{"/mnt", "/media", "/tmp", fmt.Sprint("/run/user/", uid)}
	if layout.Holds("/home", home) {
		places = append(places, home)
	}
	if slices.ContainsFunc(places, func(dir string) bool { return layout.Holds(dir, state) }) {
		return "AppArmor confines fusermount3; `sudo dmesg | grep fusermount3` says what it refused"
	}
	return fmt.Sprintf("AppArmor lets fusermount3 mount only under %s. Set AGENTFS_STATE_DIR to a folder there, or add\n"+
		"  mount fstype=fuse.agentfs -> \"%s/**/\",\n  umount \"%[2]s/**/\",\n"+
		"to /etc/apparmor.d/local/fusermount3, and run: sudo apparmor_parser -r /etc/apparmor.d/fusermount3",
		strings.Join(places, ", "), state)
}

// tryRenames does in a scratch folder of the workspace what a commit does.
func tryRenames(place layout.Place) Finding {
	const check = "renames"
	if aboveState(place) {
		return Finding{check, OK, "not tried, since this folder is no workspace", ""}
	}
	dir, err := os.MkdirTemp(place.Workspace, scratchPrefix)
	if err != nil {
		return Finding{check, Warning, "a commit cannot write in the workspace: " + err.Error(), "make it writable, or use commit --branch"}
	}
	defer func() { _ = os.RemoveAll(dir) }() // no view shows what is left
	first, second := dir+"/first", dir+"/second"
	err = errors.Join(os.WriteFile(dir+"/new", []byte("1"), 0o600), os.Rename(dir+"/new", first), os.WriteFile(second, []byte("2"), 0o600))
	if err != nil {
		return Finding{check, Fault, "files cannot be written and renamed in the workspace: " + err.Error(), "move it to a local disk"}
	}
	rename := func(flags uint) error { return unix.Renameat2(unix.AT_FDCWD, first, unix.AT_FDCWD, second, flags) }
	// Some filesystems take an exchange for a plain rename. A listing asks the filesystem, not the kernel's cache.
	if errors.Is(rename(unix.RENAME_NOREPLACE), unix.EEXIST) && rename(unix.RENAME_EXCHANGE) == nil {
		if entries, _ := os.ReadDir(dir); len(entries) == 2 && layout.Head(first)+layout.Head(second) == "21" {
			return Finding{check, OK, "the workspace can exchange two files in one step", ""}
		}
	}
	return Finding{check, Warning, "the workspace's filesystem cannot exchange two files, so a commit replaces each in two steps",
		"do not save files during a commit, or move the workspace to a local disk"}
}
