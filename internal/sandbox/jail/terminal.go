package jail

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// patience is how long typed input may lie unread before it is taken to be the
// command's, and how often a job in the background looks whether it still is.
const patience = 150 * time.Millisecond

// terminal relays between the owner's terminal and the command's own. The
// command never holds the owner's, so it cannot type into it, nor read it while
// suspended or in the background.
//
// The owner's keyboard is taken (put in raw mode and read) at once if the
// command is plainly interactive. In a pipeline it may be a pager's, so there
// the command starts in the background of its terminal, and the keyboard is
// taken only when the kernel stops the command for using it.
type terminal struct {
	in, out int // descriptors of the owner's terminal; immutable
	master  *os.File
	control channel
	drained chan struct{}
	// inFront is closed once the command is in the foreground of its terminal. A Ctrl-Z before that would be lost.
	inFront chan struct{}

	mu     sync.Mutex
	wanted bool          // the command is to be in the foreground of its terminal
	saved  *unix.Termios // the owner's settings while the keyboard is taken, else nil
	closed bool

	// screen is taken after mu. Output that was made for one setting and shown
	// under the other would run down the screen like stairs.
	screen sync.Mutex
	raw    bool // the owner's terminal does not add CR to LF
}

func isTerminal(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil
}

// firstTerminal returns the first of these descriptors that is a terminal, or -1.
func firstTerminal(fds ...int) int {
	for _, fd := range fds {
		if isTerminal(fd) {
			return fd
		}
	}
	return -1
}

func relayTerminal(master *os.File, control channel, wanted bool) *terminal {
	t := &terminal{
		in: firstTerminal(0, 1, 2), out: firstTerminal(1, 2, 0),
		master: master, control: control, drained: make(chan struct{}), inFront: make(chan struct{}), wanted: wanted,
	}
	if wanted {
		t.cameToFront()
	}
	t.refresh()
	go t.copyOutput()
	go t.copyInput()
	return t
}

// cameToFront and isInFront are for the supervisor's goroutine alone.
func (t *terminal) cameToFront() {
	if !t.isInFront() {
		close(t.inFront)
	}
}

func (t *terminal) isInFront() bool {
	select {
	case <-t.inFront:
		return true
	default:
		return false
	}
}

// inForeground is also true of a terminal that does not control this process.
func (t *terminal) inForeground() bool {
	group, err := unix.IoctlGetUint32(t.in, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

// refresh follows a change of size, or a return to the foreground.
func (t *terminal) refresh() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if size, err := unix.IoctlGetWinsize(t.in, unix.TIOCGWINSZ); err == nil && !t.closed {
		_ = unix.IoctlSetWinsize(int(t.master.Fd()), unix.TIOCSWINSZ, size)
	}
	if t.wanted && t.inForeground() {
		t.takeLocked()
	}
}

// demand gives the command the keyboard. In the background the kernel first
// stops this process, as it would have stopped the command.
func (t *terminal) demand() {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = unix.IoctlSetInt(t.in, unix.TCSBRK, 1) // tcdrain: returns in the foreground, where the settings are the shell's no longer
	t.takeLocked()
	if !t.wanted {
		t.wanted = true
		t.control.send(message{kind: msgForeground})
	}
}

func (t *terminal) takeLocked() {
	saved, err := unix.IoctlGetTermios(t.in, unix.TCGETS)
	if err != nil || t.saved != nil || t.closed {
		return
	}
	raw := *saved
	raw.Iflag &^= unix.BRKINT | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	if t.out == 1 { // else the rest of a pipeline writes here too
		raw.Oflag &^= unix.OPOST
	}
	t.screen.Lock()
	defer t.screen.Unlock()
	if unix.IoctlSetTermios(t.in, unix.TCSETS, &raw) == nil {
		t.saved, t.raw = saved, raw.Oflag&unix.OPOST == 0
	}
}

func (t *terminal) releaseLocked() {
	if t.saved != nil {
		t.screen.Lock()
		defer t.screen.Unlock()
		_ = unix.IoctlSetTermios(t.in, unix.TCSETS, t.saved)
		t.saved, t.raw = nil, false
	}
}

// suspend gives the keyboard back, and stops this process until it is continued.
func (t *terminal) suspend() {
	time.Sleep(patience / 5) // lets a full-screen program's last output through
	t.mu.Lock()
	// With the keyboard taken, Ctrl-Z reached only the command, not the rest of this job.
	wholeJob := t.saved != nil && t.ownsSession()
	t.releaseLocked()
	suspend(wholeJob)
	t.mu.Unlock()
	t.refresh()
}

func (t *terminal) ownsSession() bool {
	_, err := unix.IoctlGetUint32(t.in, unix.TIOCGPGRP)
	return err == nil
}

// close returns once all output is shown. Precondition: the jail's processes are ending.
func (t *terminal) close() {
	<-t.drained
	t.mu.Lock()
	defer t.mu.Unlock()
	t.releaseLocked()
	t.closed = true
	t.master.Close()
}

func (t *terminal) copyOutput() {
	defer close(t.drained)
	buffer := make([]byte, 32<<10)
	for {
		n, err := t.master.Read(buffer)
		if err != nil {
			return
		}
		t.show(buffer[:n])
	}
}

func (t *terminal) show(data []byte) {
	t.screen.Lock()
	defer t.screen.Unlock()
	if !t.raw {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	}
	for len(data) > 0 {
		if n, err := unix.Write(t.out, data); err == nil {
			data = data[n:]
		} else if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
			ready(t.out, unix.POLLOUT, -1)
		} else {
			return
		}
	}
}

func (t *terminal) copyInput() {
	buffer := make([]byte, 4096)
	for {
		t.mu.Lock()
		waiting, closed := t.wanted && t.saved == nil, t.closed
		t.mu.Unlock()
		if closed {
			return
		}
		if waiting {
			// A shell's fg sends no signal to a job that is running.
			time.Sleep(patience)
			t.refresh()
			continue
		}
		ready(t.in, unix.POLLIN, -1)
		n, taken, err := t.read(buffer)
		switch {
		case !taken:
			// A command that polls before it reads is never stopped for reading.
			if time.Sleep(patience); t.inForeground() && ready(t.in, unix.POLLIN, 0) {
				t.demand()
			}
		case n > 0:
			select {
			case <-t.inFront:
				_, _ = t.master.Write(buffer[:n])
			case <-t.drained:
			}
		case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
			t.control.send(message{kind: msgSignal, number: byte(unix.SIGHUP)})
			return
		}
	}
}

func (t *terminal) read(buffer []byte) (n int, taken bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.saved == nil {
		return 0, false, nil
	} else if !ready(t.in, unix.POLLIN, 0) {
		return 0, true, unix.EAGAIN
	}
	n, err = unix.Read(t.in, buffer)
	return n, true, err
}

func ready(fd int, events int16, milliseconds int) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, milliseconds)
	return n > 0
}

// suspend stops this process, and perhaps its group, with SIGTSTP. Unlike
// SIGSTOP, the kernel drops that where no shell could continue the job. Go
// cannot give a signal its default action back, so this asks the kernel.
func suspend(wholeGroup bool) {
	type action [4]uintptr // struct sigaction: the handler comes first
	swap := func(next action) (old action) {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP), uintptr(unsafe.Pointer(&next)), uintptr(unsafe.Pointer(&old)), 8, 0, 0)
		return old
	}
	const sigDefault, sigIgnore = 0, 1
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer swap(swap(action{sigIgnore}))
	if wholeGroup {
		_ = unix.Kill(0, unix.SIGTSTP)
	}
	swap(action{sigDefault})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP) // to this thread, so that it stops before the call returns
}
