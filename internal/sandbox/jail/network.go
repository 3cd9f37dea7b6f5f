package jail

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/internal/sandbox/routing"
)

// TunMTU is the largest packet that a jail's device carries. Few large packets cost less than many small ones.
const TunMTU = 65520

// The device's own addresses hide no host: the first is set aside for such use by RFC 7335, and
// the second is a random local one, which also makes programs prefer IPv4.
const (
	tunName = "agentfs0"
	tunIPv4 = "192.0.0.2"
	tunIPv6 = "fd6b:93c1:5ae7::2"
)

// What the caller can ask on the dial channel: a message's number. The answer has a file, or an error's text.
const (
	askSocket byte = iota // text: a network, such as tcp4
	askDiag
	askTun
	askPutFile // text: a path; file: its content
)

// Namespace reaches into the network of a jail under [NetOwn]. A socket belongs to the network in
// which it is made, so init makes each, and hands it over. It answers from Start until the jail ends.
// A Namespace is safe for concurrent use.
type Namespace struct {
	turn sync.Mutex
	init channel
}

// Namespace returns the way into the jail's network. Call it once.
func (j *Jail) Namespace() *Namespace { return &Namespace{init: j.dial} }

// Socket returns a new socket of the jail's network, which is tcp4, tcp6, udp4 or udp6.
func (n *Namespace) Socket(network string) (*os.File, error) { return n.ask(askSocket, network, nil) }

// Diag returns a socket of sock_diag(7), which lists the jail's sockets.
func (n *Namespace) Diag() (*os.File, error) { return n.ask(askDiag, "", nil) }

// Tun makes a device that every packet leaves the jail by, and returns its other end.
func (n *Namespace) Tun() (*os.File, error) { return n.ask(askTun, "", nil) }

// PutFile has init make a file below the jail's own /run. Preconditions: the jail has not been given its spec.
func (n *Namespace) PutFile(path string, content []byte) error {
	file, err := memoryFile(content)
	if err != nil {
		return err
	}
	_, err = n.ask(askPutFile, path, file)
	return err
}

func (n *Namespace) ask(what byte, text string, file *os.File) (*os.File, error) {
	n.turn.Lock()
	defer n.turn.Unlock()
	n.init.send(message{kind: msgDial, number: what, text: text, file: file})
	answer, err := n.init.receive()
	switch {
	case err != nil:
		return nil, fmt.Errorf("the sandbox has ended: %w", err)
	case answer.text != "":
		return nil, errors.New(answer.text)
	case answer.file == nil && what != askPutFile:
		return nil, unix.EMFILE // the kernel drops a descriptor that there is no room for
	}
	return answer.file, nil
}

// networkFiles holds the content of each path that the caller has put, until the jail's /run exists.
var networkFiles sync.Map

// answerNetwork is the other end of a [Namespace]. It runs on init's other threads, which keep
// their capabilities and the host's root.
func (p *initProcess) answerNetwork() {
	if p.network != NetOwn {
		return
	}
	caller := channel{os.NewFile(dialFD, "caller")}
	_ = raise("lo") // setUpNetwork reports a failure
	for m, err := caller.receive(); err == nil; m, err = caller.receive() {
		answer := message{kind: msgDial}
		var failure error
		switch m.number {
		case askSocket:
			answer.file, failure = newSocket(m.text)
		case askDiag:
			answer.file, failure = openSocket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_SOCK_DIAG)
		case askTun:
			answer.file, failure = newTun()
		case askPutFile:
			networkFiles.Store(m.text, m.file)
		}
		if failure != nil {
			answer.text = failure.Error()
		}
		caller.send(answer)
	}
}

// setUpNetwork does what must be done before the command starts. Preconditions: the tree is built.
func (p *initProcess) setUpNetwork() error {
	if p.network == NetHost {
		return nil
	}
	for path, content := range networkFiles.Range {
		if err := writeFile(path.(string), content.(*os.File)); err != nil {
			return err
		}
	}
	return raise("lo")
}

func writeFile(path string, from *os.File) error {
	defer from.Close()
	content, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o444)
}

func newSocket(network string) (*os.File, error) {
	family, kind := unix.AF_INET, unix.SOCK_STREAM
	if strings.HasSuffix(network, "6") {
		family = unix.AF_INET6
	}
	if strings.HasPrefix(network, "udp") {
		kind = unix.SOCK_DGRAM
	}
	return openSocket(family, kind, 0)
}

func openSocket(family, kind, protocol int) (*os.File, error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

func newTun() (*os.File, error) {
	const path = "/dev/net/tun"
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	if err := configureTun(fd); err != nil {
		_ = unix.Close(fd)
		return nil, &os.PathError{Op: "set up", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func configureTun(fd int) error {
	request, err := unix.NewIfreq(tunName)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return err
	}
	if _, err := deviceControl(tunName, unix.SIOCSIFMTU, TunMTU); err != nil {
		return err
	}
	if err := raise(tunName); err != nil {
		return err
	}
	index, err := deviceControl(tunName, unix.SIOCGIFINDEX, 0)
	if err != nil {
		return err
	}
	if err := routing.LeadOut(index, netip.MustParseAddr(tunIPv4)); err != nil {
		return err
	}
	_ = routing.LeadOut(index, netip.MustParseAddr(tunIPv6)) // a kernel may have IPv6 turned off
	// The device now goes with the namespace, in the background. Otherwise closing it would wait for that.
	return unix.IoctlSetInt(fd, unix.TUNSETPERSIST, 1)
}

func raise(device string) error {
	_, err := deviceControl(device, unix.SIOCSIFFLAGS, unix.IFF_UP)
	return err
}

// deviceControl makes a call of netdevice(7) that sets or gets a number.
func deviceControl(device string, call uint, value uint32) (uint32, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq(device)
	if err != nil {
		return 0, err
	}
	request.SetUint32(value) // flags take its low half, which comes first wherever a jail can be built
	err = unix.IoctlIfreq(fd, call, request)
	return request.Uint32(), err
}
