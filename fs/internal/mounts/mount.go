// Package mounts makes and removes FUSE mounts: directly for root, else through fusermount3.
package mounts

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/mounttable"
	"github.com/agentfs-go/agentfs/internal/problem"
)

const (
	device  = "/dev/fuse"
	helper  = "fusermount3"
	subtype = "agentfs"

	containerHint = "in a container, start it with --device /dev/fuse --cap-add SYS_ADMIN --security-opt apparmor=unconfined"
)

// Available returns nil if this user has what a mount needs.
func Available() error {
	fd, err := openDevice()
	if err != nil {
		return err
	}
	unix.Close(fd)
	if _, err := exec.LookPath(helper); err != nil && os.Geteuid() != 0 {
		return problem.New(nil, "install the fuse3 package", "FUSE is not available: %s is not installed", helper)
	}
	return nil
}

func openDevice() (int, error) {
	fd, err := unix.Open(device, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		return fd, nil
	}
	fix := "load it with `sudo modprobe fuse`; " + containerHint
	if errors.Is(err, unix.EACCES) {
		fix = "give users access with `sudo chmod 666 " + device + "`, as most distributions do"
	}
	return -1, problem.New(err, fix, "FUSE is not available: %s: %v", device, err)
}

// Mount mounts a new connection on dir, and returns its device.
func Mount(dir string, readOnly, allowOther bool, maxRead int) (int, error) {
	options := fmt.Sprintf("default_permissions,max_read=%d", maxRead)
	if allowOther {
		options += ",allow_other"
	}
	if os.Geteuid() != 0 {
		if readOnly {
			options += ",ro"
		}
		return mountByHelper(dir, options+",noatime,fsname="+subtype+",subtype="+subtype)
	}
	fd, err := openDevice()
	if err != nil {
		return -1, err
	}
	flags := uintptr(unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOATIME)
	if readOnly {
		flags |= unix.MS_RDONLY
	}
	options += fmt.Sprintf(",fd=%d,rootmode=%o,user_id=%d,group_id=%d", fd, unix.S_IFDIR, os.Geteuid(), os.Getegid())
	if err := unix.Mount(subtype, dir, mounttable.Ours, flags, options); err != nil {
		unix.Close(fd)
		err = fmt.Errorf("mounting on %s: %w", dir, err)
		if errors.Is(err, os.ErrPermission) {
			err = problem.New(err, containerHint, "%v", err)
		}
		return -1, err
	}
	return fd, nil
}

func mountByHelper(dir, options string) (int, error) {
	if err := Available(); err != nil {
		return -1, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "fusermount")
	err = runHelper(theirs, "-o", options, "--", dir)
	theirs.Close()
	if err != nil {
		if strings.Contains(err.Error(), "user_allow_other") {
			return -1, problem.New(err, "add the line user_allow_other to /etc/fuse.conf", "%v", err)
		}
		const fix = "the mount point must be a folder that you can write to; " + containerHint
		return -1, problem.New(err, fix, "%v", err)
	}
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(pair[0], make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC|unix.MSG_DONTWAIT)
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); err == nil && len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			return fds[0], nil
		}
	}
	return -1, errors.Join(errors.New(helper+" passed no device"), err)
}

func runHelper(socket *os.File, args ...string) error {
	cmd := exec.Command(helper, args...)
	cmd.Dir, cmd.Env = "/", []string{"_FUSE_COMMFD=3", "LC_ALL=C"}
	if socket != nil {
		cmd.ExtraFiles = []*os.File{socket}
	}
	out, err := cmd.CombinedOutput()
	switch {
	case err == nil:
		return nil
	case bytes.Contains(out, []byte("busy")):
		return unix.EBUSY
	case len(out) > 0:
		return errors.New(strings.Join(strings.Fields(string(out)), " "))
	}
	return err
}

// Unmount removes the mount on dir. Unless it is lazy, a mount in use gives EBUSY.
func Unmount(dir string, lazy bool) error {
	flags, args := unix.UMOUNT_NOFOLLOW, []string{"-u"}
	if lazy {
		flags, args = flags|unix.MNT_DETACH, append(args, "-z")
	}
	if os.Geteuid() == 0 {
		return unix.Unmount(dir, flags)
	}
	return runHelper(nil, append(args, "--", dir)...)
}
