// Package watchshare keeps all of a user's overlays together to half of the inotify watches that the user may have.
// The rest are for the owner's editor, and for the watchers that agents run.
//
// Processes agree by locking bytes of the file that holds the limit. That needs no file of ours, and a killed process
// holds nothing.
package watchshare

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Use is what watches are for. Each use has a part of the limit to itself.
type Use int64

// The uses.
const (
	Folders Use = iota
	LinkedFiles
	WarmedFiles
	uses
)

// oneIn says which part of the limit each use has. Together they make a half.
var oneIn = [uses]int{Folders: 5, LinkedFiles: 5, WarmedFiles: 10}

const (
	limitFile = "/proc/sys/fs/inotify/max_user_watches"
	// A user namespace may have a lower limit of its own.
	ownLimitFile = "/proc/sys/user/max_inotify_watches"
	// lot is how many watches one locked byte stands for.
	lot = 64
	// retryAfter is how many watches are refused unasked once all lots were found taken.
	retryAfter = 1024
)

// Share is one holder's part of a use. It is for one goroutine at a time.
type Share struct {
	file       *os.File // nil if there is none to lock
	first      int64    // the use's first byte
	lots, next int64
	held       []int64
	used       int
	refusals   int
}

// Open holds nothing yet.
func Open(use Use) *Share { return open(limitFile, use, min(limit(limitFile), limit(ownLimitFile))) }

func open(path string, use Use, limit int) *Share {
	const bytesForEach = 1 << 26
	s := &Share{first: (int64(os.Getuid())*int64(uses) + int64(use)) * bytesForEach, lots: int64(limit / oneIn[use] / lot)}
	s.file, _ = os.Open(path)
	return s
}

func limit(path string) int {
	text, _ := os.ReadFile(path)
	number, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return 1 << 20 // the kernel's highest default; it refuses what is past its own
	}
	return number
}

// Take reports whether there may be one more watch.
func (s *Share) Take() bool {
	if s.used == len(s.held)*lot && !s.takeLot() {
		return false
	}
	s.used++
	return true
}

func (s *Share) takeLot() bool {
	if s.refusals > 0 {
		s.refusals--
		return false
	}
	mine := make(map[int64]bool, len(s.held))
	for _, at := range s.held {
		mine[at] = true
	}
	for range s.lots {
		at := s.first + s.next
		s.next = (s.next + 1) % s.lots
		if !mine[at] && s.lock(at) {
			s.held = append(s.held, at)
			return true
		}
	}
	s.refusals = retryAfter
	return false
}

// lock takes a byte. The file is read-only, so the lock is a shared one, which counts only if nobody else has it too.
// Where the file takes no locks, each process has the whole part.
func (s *Share) lock(at int64) bool {
	if s.fcntl(unix.F_OFD_SETLK, unix.F_RDLCK, at) == -1 || s.fcntl(unix.F_OFD_GETLK, unix.F_WRLCK, at) != unix.F_RDLCK {
		return true
	}
	s.fcntl(unix.F_OFD_SETLK, unix.F_UNLCK, at)
	return false
}

// fcntl returns the type of lock that the call leaves in its argument, or -1.
func (s *Share) fcntl(command int, kind int16, at int64) int16 {
	lock := unix.Flock_t{Type: kind, Start: at, Len: 1}
	if s.file == nil || unix.FcntlFlock(s.file.Fd(), command, &lock) != nil {
		return -1
	}
	return lock.Type
}

// Give takes one watch back.
func (s *Share) Give() {
	s.used--
	if last := len(s.held) - 1; s.used <= (last-1)*lot {
		s.fcntl(unix.F_OFD_SETLK, unix.F_UNLCK, s.held[last])
		s.held = s.held[:last]
	}
}

// Close gives all back.
func (s *Share) Close() {
	if s.file != nil {
		s.file.Close()
	}
}
