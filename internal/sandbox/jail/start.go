package jail

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Jail is an init that waits to be told what to build. It is started ahead,
// while its caller works that out. Call Run, Keep or Abandon, once.
type Jail struct {
	// Lacked names, once Run has returned, the protections that turned out to be missing.
	Lacked []string
	// Report is set once Run has returned.
	Report Report

	walls         Walls
	pid           int
	spec          *os.File // init reads it to its end
	control, dial channel
	pumps         pumps
}

func nullStreams() ([3]*os.File, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	return [3]*os.File{null, null, null}, err
}

func (j *Jail) start(network Net, openStreams func() ([3]*os.File, error)) (*Jail, error) {
	theirSpec, spec, errSpec := os.Pipe()
	control, theirControl, errControl := newChannels()
	dial, theirDial, errDial := newChannels()
	streams, errStreams := openStreams()
	j.spec, j.control, j.dial = spec, control, dial
	theirs := append(streams[:], theirSpec, theirControl, theirDial)
	err := errors.Join(errSpec, errControl, errDial, errStreams)
	if err == nil {
		j.pid, err = forkInit(j.walls, network, theirs)
	}
	for _, file := range theirs {
		if file != os.Stdin && file != os.Stdout && file != os.Stderr {
			file.Close()
		}
	}
	if err != nil {
		j.close()
		return nil, buildError(err)
	}
	return j, nil
}

// forkInit leaves the mount namespace for init to make: the views may not be mounted yet.
func forkInit(walls Walls, network Net, files []*os.File) (pid int, err error) {
	attr := &syscall.ProcAttr{
		Dir: "/",
		Env: []string{"GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0"}, // to start, and to end, sooner
		Sys: &syscall.SysProcAttr{
			Setsid:      true,
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
			UidMappings: ownIDs(os.Geteuid(), "uid_map"),
			GidMappings: ownIDs(os.Getegid(), "gid_map"),
			// Without these, exec would take the new namespace's capabilities from all but root.
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP},
		},
	}
	if network != NetHost {
		attr.Sys.Cloneflags |= unix.CLONE_NEWNET
	}
	for _, file := range files {
		attr.Files = append(attr.Files, file.Fd())
	}
	argv := []string{initName, string(network)}
	if walls != Namespaces {
		argv, attr.Sys = []string{bareInitName, string(network), string(walls)}, &syscall.SysProcAttr{Setsid: true}
	}
	if pid, err = syscall.ForkExec("/proc/self/exe", argv, attr); err != nil {
		return 0, fmt.Errorf("creating namespaces: %w", err)
	}
	return pid, nil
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

// kill may be called until Abandon is: init is not reaped before, so the id is still its.
func (j *Jail) kill() {
	if j.walls != Namespaces {
		killDescendants(j.pid)
	}
	_ = unix.Kill(j.pid, unix.SIGKILL)
}

// Abandon ends the jail. It does not wait while the kernel takes the mounts apart.
func (j *Jail) Abandon() {
	j.kill()
	j.close()
	go func() { _, _ = unix.Wait4(j.pid, nil, 0, nil) }()
}

func (j *Jail) close() {
	for _, file := range append(j.pumps.ours[:], j.spec, j.control.file, j.dial.file) {
		file.Close()
	}
}
