package jail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// keeper is init's side of a [Kept] jail. All but its listening is on the confined thread, which commands descend from.
type keeper struct {
	started  uint64
	commands map[int]*keptCommand // by process id, until the caller has been told of the end
	orders   chan order
}

type keptCommand struct {
	pid      int
	mark     mark
	control  channel
	terminal bool
	status   int       // -1 until it has been reaped
	killAt   time.Time // zero unless it is being ended
}

// order is a message about one command or, with none, about the jail.
type order struct {
	message
	about *keptCommand
}

// keep runs the caller's commands until it says to end, or dies. It returns once the jail is empty.
func (p *initProcess) keep() {
	// Init starts with one, for which each message would wait until the runtime took it from a blocked receiver.
	runtime.GOMAXPROCS(4)
	// Whatever the daemon's starter ignored, a command starts with the defaults, as it does for a signal that is caught.
	signal.Notify(make(chan os.Signal, 1), unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP,
		unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	children := make(chan os.Signal, 1)
	signal.Notify(children, unix.SIGCHLD)
	k := &keeper{commands: map[int]*keptCommand{}, orders: make(chan order)}
	go func() {
		k.listen(p.control, nil)
		k.orders <- order{message: endMessage(leftoverGrace)}
	}()
	p.control.send(message{kind: msgReady})
	var look <-chan time.Time
	for {
		select {
		case <-children:
			reapEnded(k.reaped)
		case <-look:
		case o := <-k.orders:
			if o.about == nil && o.kind == msgEnd {
				k.endAll(graceOf(o.message))
				return
			}
			k.obey(o)
		}
		look = nil
		if ending := k.settle(); ending {
			look = time.After(lookEvery)
		}
	}
}

func graceOf(m message) time.Duration {
	grace, _ := time.ParseDuration(m.text)
	return grace
}

func (k *keeper) listen(control channel, about *keptCommand) {
	for m, err := control.receive(); err == nil; m, err = control.receive() {
		k.orders <- order{m, about}
	}
}

func (k *keeper) obey(o order) {
	switch c := o.about; {
	case c == nil && o.file != nil:
		k.start(channel{o.file})
	case c == nil:
	case o.kind == msgSignal && c.status < 0:
		passSignal(c.pid, syscall.Signal(o.number))
	case o.kind == msgEnd && c.killAt.IsZero() && k.commands[c.pid] == c:
		c.killAt = time.Now().Add(graceOf(o.message))
		c.signalAll(unix.SIGTERM)
		c.signalAll(unix.SIGCONT)
	}
}

// signalAll reports whether any of the command's processes is left.
func (c *keptCommand) signalAll(sig syscall.Signal) bool {
	pids := c.mark.processes()
	if c.status < 0 && !slices.Contains(pids, c.pid) {
		pids = append(pids, c.pid)
	}
	for _, pid := range pids {
		_ = unix.Kill(pid, sig) // it may have gone
	}
	return len(pids) > 0
}

func (k *keeper) start(control channel) {
	k.started++
	c := &keptCommand{control: control, status: -1}
	master, err := k.fork(c)
	if err != nil {
		defer control.file.Close()
		if refused, ok := errors.AsType[*StartError](err); ok {
			control.send(message{kind: msgFailed, number: byte(refused.Status), text: refused.Message})
		} else {
			control.send(message{kind: msgUnbuilt, text: "cannot start a command: " + err.Error()})
		}
		return
	}
	c.terminal = master != nil
	k.commands[c.pid] = c
	control.send(message{kind: msgReady, file: master})
	go func() {
		defer control.file.Close()
		k.listen(control, c)
	}()
}

// fork is the other end of [Command.sendOn]. It returns the master of the command's terminal, if it has one.
func (k *keeper) fork(c *keptCommand) (master *os.File, err error) {
	command, err := receiveCommand(c.control)
	defer func() {
		for _, stream := range command.Streams {
			stream.Close()
		}
	}()
	if err != nil {
		return nil, err
	}
	how := &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Setsid: true}}
	if first := slices.Index(command.Streams[:], nil); first >= 0 {
		var terminal *os.File
		if master, terminal, err = newTerminal(&command.Size); err != nil {
			return nil, fmt.Errorf("making a terminal: %w", err)
		}
		how.Sys.Setctty, how.Sys.Ctty = true, first
		for fd, stream := range command.Streams {
			if stream == nil {
				command.Streams[fd] = terminal
			}
		}
	}
	for _, stream := range command.Streams {
		how.Files = append(how.Files, stream.Fd())
	}
	if c.mark, err = setMark(k.started); err == nil {
		unix.Umask(command.Umask)
		spec := &Spec{Command: command.Argv, Env: command.Env, Dirs: command.Dirs}
		var status int
		if c.pid, status, err = startCommand(spec, how); err != nil {
			err = &StartError{status, err.Error()}
		}
		_ = unix.Chdir("/")
	}
	if err != nil {
		master.Close()
		return nil, err
	}
	return master, nil
}

func receiveCommand(control channel) (command Command, err error) {
	words, err := control.receive()
	if err != nil {
		return command, err
	}
	defer words.file.Close()
	for fd := range command.Streams {
		stream, failed := control.receive()
		command.Streams[fd], err = stream.file, errors.Join(err, failed)
	}
	if err != nil {
		return command, err
	}
	text, err := io.ReadAll(words.file)
	spec := decodeSpec(string(text))
	if err != nil || spec == nil || len(spec.Command) == 0 {
		return command, errors.Join(err, io.ErrUnexpectedEOF)
	}
	command.Argv, command.Env, command.Dirs = spec.Command, spec.Env, spec.Dirs
	_, err = fmt.Sscan(words.text, &command.Umask, &command.Size.Col, &command.Size.Row)
	return command, err
}

func (k *keeper) reaped(pid int, how unix.WaitStatus) {
	switch c := k.commands[pid]; {
	case c == nil || c.status >= 0:
	case !how.Stopped():
		c.status = statusOf(how)
	case c.terminal:
		_ = unix.Kill(-pid, unix.SIGCONT) // it has answered Ctrl-Z, and there is no shell to continue it
	}
}

// settle tells the caller of the commands that are over. It reports whether any is still being ended.
func (k *keeper) settle() (ending bool) {
	for _, c := range k.commands {
		if !c.killAt.IsZero() && !c.gone() {
			ending = true
		} else if c.status >= 0 {
			k.finish(c)
		}
	}
	return ending
}

// gone reports whether all of a command that is being ended is over, and kills the rest once it is time.
func (c *keptCommand) gone() bool {
	var sig syscall.Signal // only a look
	if time.Now().After(c.killAt) {
		sig = unix.SIGKILL
	}
	return !c.signalAll(sig)
}

func (k *keeper) finish(c *keptCommand) {
	delete(k.commands, c.pid)
	c.control.send(message{kind: msgExited, number: byte(c.status)})
}

func (k *keeper) endAll(grace time.Duration) {
	emptyJail(grace, k.reaped)
	for _, c := range k.commands {
		k.finish(c)
	}
}
