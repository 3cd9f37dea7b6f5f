package jail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// initCommand returns the process that will be init, with the caller's streams.
func initCommand(spec *Spec) (*exec.Cmd, error) {
	attr := &syscall.SysProcAttr{
		Setsid:      true,
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
		UidMappings: ownIDs(os.Geteuid(), "uid_map"),
		GidMappings: ownIDs(os.Getegid(), "gid_map"),
		// Without these, exec would take the new namespace's capabilities from all but root.
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP},
	}
	if spec.Net != NetHost {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	fd, err := unix.MemfdCreate("spec", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "spec")
	if _, err := file.WriteAt([]byte(spec.encode()), 0); err != nil {
		file.Close()
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{initName}, Dir: "/", SysProcAttr: attr, ExtraFiles: []*os.File{file},
		Env: []string{"GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0"}, // to start, and to end, sooner
	}
	if len(spec.Command) > 0 {
		attachStreams(cmd)
	}
	return cmd, nil
}

// ownIDs maps the caller's id to itself. Root maps every id it has, so that files keep their owners.
func ownIDs(id int, table string) (ids []syscall.SysProcIDMap) {
	if os.Geteuid() == 0 {
		text, _ := os.ReadFile("/proc/self/" + table)
		for line := range strings.Lines(string(text)) {
			var first, outer, size int
			if _, err := fmt.Sscan(line, &first, &outer, &size); err == nil {
				ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
			}
		}
	}
	if ids == nil {
		ids = []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	return ids
}

// attachStreams puts a pipe between the command and any stream that is a file
// of the host. Through such a descriptor the command could open the file anew,
// on the host's writable mount, or change its mode.
func attachStreams(cmd *exec.Cmd) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if isHostFile(0) {
		cmd.Stdin = endsQuietly{os.Stdin}
	}
	if isHostFile(1) {
		cmd.Stdout = struct{ io.Writer }{os.Stdout}
	}
	if isHostFile(2) {
		cmd.Stderr = struct{ io.Writer }{os.Stderr}
		out, errOut := os.Stdout.Stat()
		other, errOther := os.Stderr.Stat()
		if errOut == nil && errOther == nil && os.SameFile(out, other) {
			cmd.Stderr = cmd.Stdout // one pipe keeps the order
		}
	}
}

// endsQuietly takes a failed read, as of the write-only stdin that nohup gives, for the end.
type endsQuietly struct{ io.Reader }

func (r endsQuietly) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil {
		err = io.EOF
	}
	return n, err
}

// isHostFile is false for the streams that are safe to pass, or that init replaces.
func isHostFile(fd int) bool {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return true
	}
	kind := stat.Mode & unix.S_IFMT
	return kind != unix.S_IFIFO && kind != unix.S_IFSOCK && !isNull(fd) && !isTerminal(fd)
}

func isNull(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == unix.Mkdev(1, 3)
}

// start starts init, and returns the control and dial channels to it.
func start(spec *Spec) (cmd *exec.Cmd, control, dial channel, err error) {
	if cmd, err = initCommand(spec); err != nil {
		return nil, control, dial, err
	}
	control, theirControl, errControl := newChannels()
	dial, theirDial, errDial := newChannels()
	cmd.ExtraFiles = append(cmd.ExtraFiles, theirControl, theirDial)
	if err = errors.Join(errControl, errDial); err == nil {
		if err = cmd.Start(); err != nil {
			err = fmt.Errorf("creating namespaces: %w", errors.Unwrap(err))
		}
	}
	for _, file := range cmd.ExtraFiles {
		file.Close()
	}
	if err != nil {
		control.file.Close()
		dial.file.Close()
	}
	return cmd, control, dial, err
}
