package jail

import (
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// pumps put a pipe between the command and each standard stream that is a file
// of the host. Through such a descriptor the command could open the file anew,
// on the host's writable mount, or change its mode.
type pumps struct {
	ours    [3]*os.File // this side of each stream's pipe, or nil
	running sync.WaitGroup
	lost    [3]error
}

// open returns the streams that init is to get.
func (p *pumps) open() (theirs [3]*os.File, err error) {
	theirs = [3]*os.File{os.Stdin, os.Stdout, os.Stderr}
	if isHostFile(0) {
		theirs[0], p.ours[0], err = os.Pipe()
	}
	if isHostFile(1) && err == nil {
		p.ours[1], theirs[1], err = os.Pipe()
	}
	if isHostFile(2) && err == nil {
		out, errOut := os.Stdout.Stat()
		other, errOther := os.Stderr.Stat()
		if errOut == nil && errOther == nil && os.SameFile(out, other) {
			theirs[2] = theirs[1] // one pipe keeps the order
		} else {
			p.ours[2], theirs[2], err = os.Pipe()
		}
	}
	return theirs, err
}

func (p *pumps) start() {
	if in := p.ours[0]; in != nil {
		go func() {
			defer in.Close()
			_, _ = io.Copy(in, os.Stdin) // the command need not read it all, and nohup's cannot be read
		}()
	}
	for fd, to := range map[int]*os.File{1: os.Stdout, 2: os.Stderr} {
		if from := p.ours[fd]; from != nil {
			p.running.Go(func() {
				defer from.Close()
				_, p.lost[fd] = io.Copy(to, from)
			})
		}
	}
}

// wait returns when the output has ended, and says if any could not be written.
func (p *pumps) wait() error {
	p.running.Wait()
	return errors.Join(p.lost[:]...)
}

// isHostFile is false for the streams that are safe to pass, or that init replaces.
func isHostFile(fd int) bool {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return true
	}
	kind := stat.Mode & unix.S_IFMT
	return kind != unix.S_IFIFO && kind != unix.S_IFSOCK && !isNull(fd) && !isTerminal(fd)
}

func isNull(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == unix.Mkdev(1, 3)
}
