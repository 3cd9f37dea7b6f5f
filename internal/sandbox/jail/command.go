package jail

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// streams says what init has made of its standard descriptors.
type streams struct {
	terminal    int  // one that is the jail's terminal, or -1
	interactive bool // the command starts in that terminal's foreground
}

// replaceStreams swaps the host's devices among the standard descriptors for the jail's own.
func replaceStreams(control channel) (streams, error) {
	s := streams{terminal: firstTerminal(0, 1, 2), interactive: isTerminal(0) && isTerminal(1)}
	var master *os.File
	terminal := -1
	if s.terminal >= 0 {
		var err error
		if master, terminal, err = openTerminalLike(s.terminal); err != nil {
			return s, err
		}
		defer unix.Close(terminal)
	}
	null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return s, err
	}
	defer unix.Close(null)
	for fd := range 3 {
		if isTerminal(fd) {
			err = errors.Join(err, unix.Dup3(terminal, fd, 0))
		} else if isNull(fd) {
			err = errors.Join(err, unix.Dup3(null, fd, 0))
		}
	}
	if master != nil && err == nil {
		m := message{kind: msgTerminal, file: master}
		if s.interactive {
			m.number = 1
		}
		control.send(m)
	}
	return s, err
}

// openTerminalLike makes a terminal with the settings and size of another, and lets it control this session.
func openTerminalLike(model int) (master *os.File, terminal int, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Open("/dev/ptmx", flags, 0)
	if err != nil {
		return nil, -1, err
	}
	settings, errSettings := unix.IoctlGetTermios(model, unix.TCGETS)
	size, errSize := unix.IoctlGetWinsize(model, unix.TIOCGWINSZ)
	if err := errors.Join(errSettings, errSize, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)); err != nil {
		return nil, -1, err
	}
	if terminal, err = openPeer(fd, flags); err != nil {
		return nil, -1, err
	}
	return os.NewFile(uintptr(fd), "terminal"), terminal, errors.Join(
		unix.IoctlSetTermios(terminal, unix.TCSETS, settings),
		unix.IoctlSetWinsize(terminal, unix.TIOCSWINSZ, size),
		unix.IoctlSetInt(terminal, unix.TIOCSCTTY, 0))
}

// startCommand looks for the command and starts it as execvp would. With an
// error it returns the exit status that goes with it.
func startCommand(spec *Spec, attr *syscall.ProcAttr) (pid, status int, err error) {
	// The directory is entered only now, or it would be the real one under the view.
	entered := slices.IndexFunc(spec.Dirs, func(dir string) bool { return unix.Chdir(dir) == nil })
	if entered < 0 {
		return 0, StatusNoJail, fmt.Errorf("cannot enter %s", strings.Join(spec.Dirs, " or "))
	}
	attr.Env = append(spec.Env, "PWD="+spec.Dirs[entered])
	name := spec.Command[0]
	var refusal error
	for _, path := range candidates(name, spec.Env) {
		if err = unix.Access(path, unix.F_OK); err != nil {
			continue
		}
		if pid, err = syscall.ForkExec(path, spec.Command, attr); errors.Is(err, unix.ENOEXEC) {
			pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", path}, spec.Command[1:]...), attr)
		}
		if err == nil {
			return pid, 0, nil
		}
		refusal = err
	}
	switch {
	case refusal == nil:
		return 0, StatusNotFound, fmt.Errorf("%s: command not found", name)
	case errors.Is(refusal, unix.ENOENT):
		return 0, StatusNotFound, fmt.Errorf("%s: its interpreter was not found", name)
	}
	return 0, StatusCannotRun, fmt.Errorf("%s: %w", name, refusal)
}

// candidates returns the paths at which a command may be.
func candidates(name string, env []string) (paths []string) {
	if name == "" || strings.Contains(name, "/") {
		return []string{name}
	}
	for dir := range strings.SplitSeq(lookUp(env, "PATH"), ":") {
		if dir == "" {
			dir = "."
		}
		paths = append(paths, dir+"/"+name)
	}
	return paths
}

func lookUp(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
