package keeper

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/transcript"
)

const (
	// lastWords is how long output is awaited after a command's end, while something that it left holds the stream open.
	lastWords = 100 * time.Millisecond
	// maxPipe is the most that a pipe can hold, and so what may still be in it then.
	maxPipe = 1 << 20
	// endOfInput is Ctrl-D.
	endOfInput = "\x04"
)

// sink takes a command's output, one piece at a time. It must not keep the slice.
type sink func(output []byte, isStderr bool)

// streams are the daemon's ends of a command's standard streams.
type streams struct {
	// Immutable once the command has started. Any may be nil.
	stdin, stdout, stderr *os.File
	terminal              *os.File // then stdin and stdout too
	wholeCharacters       bool     // no piece of output ends inside one

	typing chan struct{} // holds a token while input is written
}

// openStreams gives a command pipes for the streams that are not its terminal.
func openStreams(command *jail.Command, l launch) (s *streams, err error) {
	s = &streams{typing: make(chan struct{}, 1), wholeCharacters: l.ByProgram || l.start}
	theirs := &command.Streams
	command.Size = unix.Winsize{Col: l.size.Columns, Row: l.size.Rows}
	var errIn, errOut, errErr error
	if l.size == (sandbox.Size{}) {
		theirs[0], s.stdin, errIn = os.Pipe()
		s.stdout, theirs[1], errOut = os.Pipe()
	}
	if l.size == (sandbox.Size{}) || l.ownStderr {
		s.stderr, theirs[2], errErr = os.Pipe()
	}
	if err = errors.Join(errIn, errOut, errErr); err != nil {
		s.close()
		for _, file := range theirs {
			file.Close()
		}
	}
	return s, err
}

func (s *streams) close() {
	s.stdin.Close()
	s.stdout.Close()
	s.stderr.Close()
}

// connect takes the terminal of a command that has started, which may be nil, and begins to write its first input.
func (s *streams) connect(terminal *os.File, l launch) {
	if terminal != nil {
		s.terminal, s.stdin, s.stdout = terminal, terminal, terminal
		return
	}
	s.typing <- struct{}{}
	go func() {
		defer func() { <-s.typing }()
		if _, err := s.stdin.Write(l.stdin); err != nil || !l.moreInput { // the command need not read it all
			s.stdin.Close()
		}
	}()
}

// write returns when the command has room for all of the input, or ctx ends.
func (s *streams) write(ctx context.Context, input []byte, last bool) error {
	select {
	case s.typing <- struct{}{}:
		defer func() { <-s.typing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if last && s.terminal != nil {
		input = append(input, endOfInput...)
	}
	_ = s.stdin.SetWriteDeadline(time.Time{}) // a closed one fails the write too
	cancelled := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(cancelled)
		_ = s.stdin.SetWriteDeadline(time.Now())
	})
	_, err := s.stdin.Write(input)
	if !stop() {
		<-cancelled // or it might cut off the next writer
	}
	if last && s.terminal == nil {
		s.stdin.Close()
	}
	if err != nil {
		return errNoInput
	}
	return nil
}

var errNoInput = problem.Conflict.New("", "the command takes no more input")

func (s *streams) resize(size sandbox.Size) {
	if raw, err := s.terminal.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // a closed terminal has no size
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: size.Columns, Row: size.Rows})
		})
	}
}

// pump passes the output on. Once the command has ended, drain returns when all that it printed has been passed.
// What it left running may print on: that is read and dropped, so that it does not die of SIGPIPE.
func (s *streams) pump(to sink) (drain func()) {
	var turn sync.Mutex
	var pumping sync.WaitGroup
	drained := make(chan struct{})
	for _, from := range []*os.File{s.stdout, s.stderr} {
		if from == nil {
			continue
		}
		pumping.Add(1)
		go func() {
			defer from.Close()
			s.copy(from, func(output []byte) {
				turn.Lock()
				defer turn.Unlock()
				to(output, from == s.stderr)
			})
			pumping.Done()
			<-drained // closing a terminal would hang up on a command that has only closed its streams
			_, _ = io.Copy(io.Discard, from)
		}()
	}
	return func() {
		defer close(drained)
		_ = s.stdout.SetReadDeadline(time.Now().Add(lastWords)) // one that is closed, or nil, needs none
		_ = s.stderr.SetReadDeadline(time.Now().Add(lastWords))
		pumping.Wait()
		_ = s.stdout.SetReadDeadline(time.Time{})
		_ = s.stderr.SetReadDeadline(time.Time{})
		if s.terminal == nil {
			s.stdin.Close()
		}
	}
}

// copy returns at the stream's end or, once its deadline has passed, when it is empty.
func (s *streams) copy(from *os.File, emit func([]byte)) {
	buffer, held := make([]byte, 32<<10), 0
	pass := func(n int) {
		n += held
		whole := n
		if s.wholeCharacters {
			whole = transcript.Whole(buffer[:n])
		}
		if whole > 0 {
			emit(buffer[:whole])
		}
		held = copy(buffer, buffer[whole:n])
	}
	n, err := from.Read(buffer)
	for ; err == nil; n, err = from.Read(buffer[held:]) {
		pass(n)
	}
	// A slow reader may have let the deadline pass with output still waiting.
	for left := maxPipe; left > 0 && errors.Is(err, os.ErrDeadlineExceeded); left -= n {
		if n = readNow(from, buffer[held:]); n <= 0 {
			break
		}
		pass(n)
	}
	if held > 0 {
		emit(buffer[:held])
	}
}

func readNow(from *os.File, buffer []byte) (n int) {
	if raw, err := from.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), buffer) })
	}
	return n
}
