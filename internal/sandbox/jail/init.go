package jail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// initName is the argv[0] of a jail's first process.
const initName = "agentfs-init"

// Any program that can start a jail can so be its init, and that does not wait
// for the rest of the program to be initialised.
func init() {
	// As any other process, runInit's kill(-1) would hit all the user's.
	if len(os.Args) == 2 && os.Args[0] == initName && os.Getpid() == 1 {
		runInit()
		os.Exit(0)
	}
}

// runInit is the whole life of a jail's first process.
func runInit() {
	// The mount namespace, capabilities, Landlock and seccomp are per thread. This one starts the command.
	runtime.LockOSThread()
	p := &initProcess{network: Net(os.Args[1]), control: channel{os.NewFile(controlFD, "caller")}}
	status, err := p.run()
	if err == nil {
		emptyJail(leftoverGrace, func(int, unix.WaitStatus) {})
		for _, path := range workInTmp() {
			p.control.send(message{kind: msgLost, text: path})
		}
	}
	for fd := range 3 {
		_ = unix.Close(fd) // whoever reads them need not wait for the mounts to be taken apart
	}
	if unbuilt, ok := errors.AsType[*BuildError](err); ok {
		p.control.send(message{kind: msgUnbuilt, number: byte(unbuilt.Errno), text: unbuilt.Message})
	} else if err != nil {
		p.control.send(message{kind: msgFailed, number: byte(status), text: err.Error()})
	} else {
		p.control.send(message{kind: msgExited, number: byte(status)})
	}
}

type initProcess struct {
	network Net
	control channel
	spec    *Spec
	streams streams
	command int // the command's process id, and its group's
}

func (p *initProcess) run() (status int, err error) {
	// No keystroke and no `kill 1` may end init before the command.
	listening := make(chan struct{})
	go func() {
		notify(make(chan os.Signal, 1), unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP)
		close(listening)
	}()
	if err := p.build(); err != nil {
		return StatusNoJail, buildError(err)
	}
	if p.spec.kept {
		p.keep()
	}
	if len(p.spec.Command) == 0 {
		return 0, nil
	}
	<-listening
	how := &syscall.ProcAttr{
		Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true, Foreground: p.streams.interactive},
	}
	if p.command, status, err = startCommand(p.spec, how); err != nil {
		return status, err
	}
	go p.obey()
	return p.wait()
}

func (p *initProcess) build() error {
	// Besides our own, these are whatever the owner's shell left open.
	if err := unix.CloseRange(specFD, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return os.NewSyscallError("close_range", err)
	}
	go p.answerNetwork()
	text, err := io.ReadAll(os.NewFile(specFD, "spec"))
	if err != nil {
		return err
	}
	if p.spec = decodeSpec(string(text)); p.spec == nil {
		return io.ErrUnexpectedEOF
	}
	if ownWalls != Namespaces {
		return p.buildBare()
	}
	if err := buildTree(p.spec, func(protection string) { p.control.send(message{kind: msgLacks, text: protection}) }); err != nil {
		return err
	}
	if err := p.setUpNetwork(); err != nil {
		return fmt.Errorf("setting up the network: %w", err)
	}
	if p.streams, err = replaceStreams(p.control); err != nil {
		return fmt.Errorf("making a terminal: %w", err)
	}
	return confine(p.spec.sockets())
}

// obey carries out the caller's messages. If the caller dies, so does the jail.
func (p *initProcess) obey() {
	for {
		m, err := p.control.receive()
		switch {
		case err != nil:
			signalJail(unix.SIGTERM)
			signalJail(unix.SIGCONT)
			time.Sleep(leftoverGrace)
			signalJail(unix.SIGKILL)
			return
		case m.kind == msgForeground:
			_ = unix.IoctlSetPointerInt(p.streams.terminal, unix.TIOCSPGRP, p.command)
			_ = unix.Kill(-p.command, unix.SIGCONT)
			p.control.send(m)
		default:
			passSignal(p.command, syscall.Signal(m.number))
		}
	}
}

// passSignal sends to the command's group what a terminal would, and the rest to the command alone.
func passSignal(command int, sig syscall.Signal) {
	alone := sig == unix.SIGTERM || sig == unix.SIGUSR1 || sig == unix.SIGUSR2
	if alone || unix.Kill(-command, sig) != nil {
		_ = unix.Kill(command, sig)
	}
}

// wait reaps processes until the command has ended.
func (p *initProcess) wait() (int, error) {
	for {
		var how unix.WaitStatus
		pid, err := unix.Wait4(-1, &how, unix.WUNTRACED|unix.WALL, nil)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return StatusNoJail, os.NewSyscallError("wait4", err)
		case pid != p.command:
		case how.Stopped():
			p.control.send(message{kind: msgStopped, number: byte(how.StopSignal())})
		default:
			return statusOf(how), nil
		}
	}
}
