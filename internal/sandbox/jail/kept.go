package jail

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ErrKilled is the end of a command whose jail died under it.
var ErrKilled = errors.New("the sandbox was killed")

// Kept is a jail that stays up while commands come and go. It is safe for concurrent use.
type Kept struct {
	// Immutable.
	control channel
	done    chan struct{}
	abandon context.CancelFunc

	report Report // set before done is closed
}

// Keep builds the jail, and returns when it takes commands. The spec's own command and environment are not used.
// Preconditions: the jail is from [Walls.StartKept].
func (j *Jail) Keep(ctx context.Context, spec *Spec) (*Kept, error) {
	empty := Spec{Binds: spec.Binds, Hide: spec.Hide, kept: true}
	go j.tell(&empty)
	life, abandon := context.WithCancel(context.Background())
	k := &Kept{control: j.control, done: make(chan struct{}), abandon: abandon}
	ready := make(chan struct{})
	s := supervisor{control: j.control}
	s.ready = func() {
		j.Lacked = s.lacks
		close(ready)
	}
	var failure error
	go func() {
		defer close(k.done)
		defer j.Abandon()
		_, failure = s.watch(life, nil)
		s.close()
		k.report = s.report
	}()
	defer context.AfterFunc(ctx, abandon)()
	select {
	case <-ready:
		return k, nil
	case <-k.done:
		return nil, failure
	}
}

// Done is closed when the jail has ended, by whatever means.
func (k *Kept) Done() <-chan struct{} { return k.done }

// Stop ends the jail. Its processes get SIGTERM, and SIGKILL after grace.
func (k *Kept) Stop(grace time.Duration) Report {
	// A process that waits on a view may never go.
	defer time.AfterFunc(grace+2*time.Second, k.abandon).Stop()
	k.control.send(endMessage(grace))
	<-k.done
	return k.report
}

func endMessage(grace time.Duration) message { return message{kind: msgEnd, text: grace.String()} }

// Command is one to start in a kept jail.
type Command struct {
	Argv, Env []string
	Dirs      []string // as in Spec
	Umask     int
	// Streams are ends of pipes, which Start closes. Each that is nil is a new terminal, which controls the command.
	Streams [3]*os.File
	Size    unix.Winsize // of that terminal
}

// StartError says that a command was not started, though the jail is sound.
type StartError struct {
	Status  int // StatusNotFound, StatusCannotRun, or StatusNoJail if it has no folder to start in
	Message string
}

func (e *StartError) Error() string { return e.Message }

// Process is a command of a kept jail, together with all that it starts.
type Process struct {
	// Terminal is the master of the command's terminal, or nil. It is the caller's to close.
	Terminal *os.File

	control channel
}

// Start starts a command. Call Wait on the result, once.
func (k *Kept) Start(command Command) (*Process, error) {
	control, theirs, err := newChannels()
	if err == nil {
		// All is sent first, so that init never waits for it.
		err = command.sendOn(control)
	}
	for _, stream := range command.Streams {
		stream.Close()
	}
	if err != nil {
		control.file.Close()
		theirs.Close()
		return nil, err
	}
	k.control.send(message{kind: msgCommand, file: theirs})
	answer, err := control.receive()
	if err == nil && answer.kind == msgReady {
		return &Process{Terminal: pollable(answer.file), control: control}, nil
	}
	control.file.Close()
	switch {
	case err != nil:
		return nil, ErrKilled
	case answer.kind == msgUnbuilt:
		return nil, errors.New(answer.text)
	}
	return nil, &StartError{int(answer.number), answer.text}
}

// sendOn is the other end of receiveCommand.
func (c *Command) sendOn(control channel) error {
	spec := Spec{Command: c.Argv, Env: c.Env, Dirs: c.Dirs}
	words, err := memoryFile([]byte(spec.encode()))
	if err != nil {
		return err
	}
	control.send(message{kind: msgCommand, file: words, text: fmt.Sprint(c.Umask, c.Size.Col, c.Size.Row)})
	for _, stream := range c.Streams {
		control.send(message{kind: msgStream, file: stream})
	}
	return nil
}

// pollable lets a file have deadlines. It returns nil for nil.
func pollable(file *os.File) *os.File {
	if file == nil {
		return nil
	}
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return file
	}
	file.Close()
	_ = unix.SetNonblock(fd, true) // it is open
	return os.NewFile(uintptr(fd), file.Name())
}

// Wait returns the command's exit status, which is 128 plus the signal if one ended it, or [ErrKilled].
// What it leaves running stays, unless End was called.
func (p *Process) Wait() (int, error) {
	defer p.control.file.Close()
	m, err := p.control.receive()
	if err != nil {
		return 0, ErrKilled
	}
	return int(m.number), nil
}

// Signal sends a signal as Run would pass it on.
func (p *Process) Signal(sig syscall.Signal) {
	p.control.send(message{kind: msgSignal, number: byte(sig)})
}

// End sends SIGTERM to the command and all that it started, and SIGKILL after grace. Wait returns when they are gone.
func (p *Process) End(grace time.Duration) { p.control.send(endMessage(grace)) }
