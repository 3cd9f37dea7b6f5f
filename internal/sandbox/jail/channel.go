package jail

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// The descriptors that init starts with.
const (
	specFD = 3 + iota
	controlFD
	dialFD
)

type messageKind byte

const (
	// From init.
	msgTerminal messageKind = iota // with the master of the command's terminal
	msgLacks                       // text: a protection that the kernel cannot give
	msgUnbuilt                     // number: an errno; text: why
	msgFailed                      // number: the exit status; text: why
	msgStopped                     // number: the signal
	msgExited                      // number: the exit status
	msgReady                       // a kept jail is built, or a command has started: then with its terminal's master
	msgLost                        // text: work that goes with /tmp

	// From the caller.
	msgSignal     // number: the signal
	msgForeground // give the command its terminal; init answers with the same once it has

	// From the caller of a kept jail. Each command has a channel of its own, for msgSignal and msgEnd too.
	msgCommand // with a command's channel; and first on that, with its spec
	msgStream  // three follow that one, each with a pipe or, for a terminal, nothing
	msgEnd     // text: how long after SIGTERM to send SIGKILL

	// On the dial channel. See [Namespace].
	msgDial
)

type message struct {
	kind   messageKind
	number byte
	text   string
	file   *os.File
}

// maxMessage leaves room for an error that names a long path.
const maxMessage = 8192

// channel is one end of a pair of packet sockets. Any goroutine may send; one receives.
type channel struct{ file *os.File }

func newChannels() (ours channel, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return channel{}, nil, os.NewSyscallError("socketpair", err)
	}
	return channel{os.NewFile(uintptr(pair[0]), "init")}, os.NewFile(uintptr(pair[1]), "caller"), nil
}

// send hands over m.file, and closes it here. It reports no error: a peer that
// is gone shows at the next receive.
func (c channel) send(m message) {
	var rights []byte
	if m.file != nil {
		defer m.file.Close()
		rights = unix.UnixRights(int(m.file.Fd()))
	}
	data := append([]byte{byte(m.kind), m.number}, m.text...)
	_ = c.use(func(fd int) error {
		return unix.Sendmsg(fd, data[:min(len(data), maxMessage)], rights, nil, unix.MSG_NOSIGNAL)
	})
}

func (c channel) receive() (m message, err error) {
	data, rights := make([]byte, maxMessage), make([]byte, unix.CmsgSpace(4))
	var n, rightsLen int
	if err := c.use(func(fd int) (err error) {
		n, rightsLen, _, _, err = unix.Recvmsg(fd, data, rights, unix.MSG_CMSG_CLOEXEC)
		return err
	}); err != nil {
		return m, err
	} else if n < 2 {
		return m, io.EOF
	}
	m = message{kind: messageKind(data[0]), number: data[1], text: string(data[2:n])}
	if headers, _ := unix.ParseSocketControlMessage(rights[:rightsLen]); len(headers) == 1 {
		if fds, _ := unix.ParseUnixRights(&headers[0]); len(fds) == 1 {
			m.file = os.NewFile(uintptr(fds[0]), "jail")
		}
	}
	return m, nil
}

// use keeps the descriptor from being closed and reused during a call, and repeats an
// interrupted one. ECONNRESET only says that the peer left messages of ours
// unread; its own last words are still to come.
func (c channel) use(call func(fd int) error) error {
	raw, err := c.file.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) {
		for err = call(int(fd)); errors.Is(err, unix.EINTR) || errors.Is(err, unix.ECONNRESET); {
			err = call(int(fd))
		}
	})
	return errors.Join(closed, err)
}

// memoryFile returns a file to hand over in a message, for content that may be larger than one.
func memoryFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("content", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "content")
	if _, err := file.WriteAt(content, 0); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
