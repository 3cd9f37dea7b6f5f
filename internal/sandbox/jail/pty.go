package jail

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// newTerminal is openTerminal, from a thread that Landlock has not confined: the commands may open no terminal.
func newTerminal(size *unix.Winsize) (master, terminal *os.File, err error) {
	if ownWalls == Namespaces {
		return openTerminal("/dev/pts/ptmx", size)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		master, terminal, err = openTerminal("/dev/ptmx", size)
	}()
	<-done
	return master, terminal, err
}

func openTerminal(device string, size *unix.Winsize) (master, terminal *os.File, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Open(device, flags, 0)
	if err != nil {
		return nil, nil, err
	}
	master = os.NewFile(uintptr(fd), "terminal")
	settings, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err == nil {
		settings.Iflag |= unix.IUTF8
		err = errors.Join(unix.IoctlSetTermios(fd, unix.TCSETS, settings),
			unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, size), unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	}
	if err != nil {
		master.Close()
		return nil, nil, err
	}
	peer, err := openPeer(fd, flags)
	if err != nil {
		master.Close()
		return nil, nil, err
	}
	return master, os.NewFile(uintptr(peer), "terminal"), nil
}

// openPeer opens the other end of a terminal's master.
func openPeer(master int, flags uintptr) (int, error) {
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return -1, errno
	}
	return int(peer), nil
}
