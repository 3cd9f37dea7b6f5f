package jail

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// The exit statuses of a command that never ran, as env(1) has them.
const (
	StatusNoJail    = 125
	StatusCannotRun = 126
	StatusNotFound  = 127
)

// BuildError says that the jail could not be built. Nothing was run.
type BuildError struct {
	Errno   unix.Errno // 0 if no system call failed
	Message string
}

func (e *BuildError) Error() string { return e.Message }

func buildError(err error) *BuildError {
	errno, _ := errors.AsType[unix.Errno](err)
	return &BuildError{errno, err.Error()}
}

// Run runs the command with this process's streams, terminal and signals, and
// returns its exit status: 128 plus the signal, if one ended it. With an error
// the status is one of the constants above. By then all that the command
// started is gone, or killed if ctx was cancelled.
func (j *Jail) Run(ctx context.Context, spec *Spec) (status int, err error) {
	defer j.Abandon()
	go j.tell(spec)
	if len(spec.Command) > 0 {
		j.pumps.start()
	}
	s := supervisor{control: j.control}
	signals := make(chan os.Signal, 16)
	notify(signals, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2,
		unix.SIGTSTP, unix.SIGCONT, unix.SIGWINCH)
	status, err = s.watch(ctx, signals)
	go signal.Stop(signals) // it takes a round trip for each signal
	if err != nil {
		j.kill()
	}
	j.Lacked, j.Report = s.lacks, s.report
	s.close()
	if lost := j.pumps.wait(); lost != nil && err == nil {
		return StatusNoJail, fmt.Errorf("the command's output was lost: %w", lost)
	}
	return status, err
}

func (j *Jail) tell(spec *Spec) {
	defer j.spec.Close()
	_, _ = j.spec.WriteString(spec.encode()) // an init that has died shows in watch
}

// Probe builds a jail and runs nothing in it. An error is usually a [*BuildError].
func Probe(ctx context.Context, binds ...Bind) error {
	j, err := Namespaces.Start(NetNone)
	if err == nil {
		_, err = j.Run(ctx, &Spec{Binds: binds})
	}
	return err
}

// supervisor is the caller's side of a running jail.
type supervisor struct {
	control channel
	ready   func() // called when a kept jail is built

	terminal    *terminal // nil if no stream is one
	lacks       []string
	report      Report
	askedToStop bool // SIGTSTP was passed on, and the command has yet to stop
}

// watch returns when the command has ended or could not start.
func (s *supervisor) watch(ctx context.Context, signals <-chan os.Signal) (int, error) {
	messages := make(chan message, 8)
	go func() {
		defer close(messages)
		for m, err := s.control.receive(); err == nil; m, err = s.control.receive() {
			messages <- m
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return StatusNoJail, context.Cause(ctx)
		case sig := <-signals:
			s.pass(sig.(syscall.Signal))
		case m, open := <-messages:
			switch {
			case !open:
				return StatusNoJail, ErrKilled
			case m.kind == msgExited:
				return int(m.number), nil
			case m.kind == msgUnbuilt:
				return StatusNoJail, &BuildError{unix.Errno(m.number), m.text}
			case m.kind == msgFailed:
				return int(m.number), errors.New(m.text)
			}
			s.handle(m)
		}
	}
}

// Preconditions: the jail's processes are ending.
func (s *supervisor) close() {
	if s.terminal != nil {
		s.terminal.close()
	}
}

// notify leaves alone the signals that this process was told to ignore, as by
// nohup, so that the command ignores them too.
func notify(to chan<- os.Signal, signals ...os.Signal) {
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(to, sig)
		}
	}
}

func (s *supervisor) handle(m message) {
	switch m.kind {
	case msgTerminal:
		s.terminal = relayTerminal(m.file, s.control, m.number == 1)
	case msgLacks:
		s.lacks = append(s.lacks, m.text)
	case msgReady:
		s.ready()
	case msgLost:
		s.report.Lost = append(s.report.Lost, m.text)
	case msgForeground:
		s.terminal.cameToFront()
	case msgStopped:
		s.stopped(syscall.Signal(m.number))
	}
}

func (s *supervisor) pass(sig syscall.Signal) {
	switch sig {
	case unix.SIGWINCH, unix.SIGCONT:
		if s.terminal != nil {
			s.terminal.refresh()
		}
		return
	case unix.SIGTSTP:
		s.askedToStop = true
	}
	s.control.send(message{kind: msgSignal, number: byte(sig)})
}

// stopped makes this process stop when the command does, so that the owner's shell sees a stopped job.
func (s *supervisor) stopped(sig syscall.Signal) {
	switch {
	case s.terminal == nil && !s.askedToStop:
		return // no shell would ever continue us
	case s.terminal == nil:
		suspend(false)
	case (sig == unix.SIGTTIN || sig == unix.SIGTTOU) && !s.askedToStop: // else Ctrl-Z found it stopped already
		if s.terminal.demand(); !s.terminal.isInFront() {
			return // init continues it as it brings it there
		}
	default:
		s.terminal.suspend()
	}
	s.askedToStop = false
	s.control.send(message{kind: msgSignal, number: byte(unix.SIGCONT)})
}
