package rules

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/policy"
)

// saveTime is how long a save may take. Editors empty a file or move it away before they write
// it, and that moment must not count as "no rules".
const saveTime = 300 * time.Millisecond

// What readNow returns for a file with no content.
const (
	missing = ""
	blank   = "\x00blank"
)

func holdsNothing(content string) bool { return content == missing || content == blank }

// savedFiles maps the paths of policy files to what they held. It compares contents, since
// two saves can fall within one tick of the clock that stamps files. It has each root's folder
// too, so that a root which is replaced, or comes or goes, counts as a change.
type savedFiles map[string]string

func (s savedFiles) add(path string) { s[path] = readNow(path) }

// readNow returns a file's content, which folder it is, missing, blank, or why it cannot be read.
func readNow(path string) string {
	var about unix.Stat_t
	if err := unix.Stat(path, &about); err != nil && unix.Lstat(path, &about) != nil {
		return missing
	} else if about.Mode&unix.S_IFMT == unix.S_IFDIR {
		return fmt.Sprint("\x00folder ", about.Dev, about.Ino)
	} else if about.Mode&unix.S_IFMT != unix.S_IFREG {
		return "\x00not a file"
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, os.ErrNotExist) {
		return missing
	} else if err != nil {
		return "\x00" + err.Error()
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, policy.MaxFileBytes+1))
	return cmp.Or(string(content), blank)
}

func (s savedFiles) changed() bool {
	for path, content := range s {
		if readNow(path) != content {
			return true
		}
	}
	return false
}

// settle waits a little for any save to end, and reports whether a file has changed. An empty
// file that its writer still holds open has not.
func (s savedFiles) settle() (changed bool) {
	deadline := time.Now().Add(saveTime)
	for path, content := range s {
		for now := readNow(path); now != content; now = readNow(path) {
			writing := isOpenForWriting(path)
			if !holdsNothing(now) && !writing || time.Now().After(deadline) {
				changed = changed || !holdsNothing(now) || !writing
				break
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
	return changed
}

// isOpenForWriting asks for a read lease, which the kernel refuses while anyone has the file
// open for writing (fcntl(2)). It answers false where leases do not work.
func isOpenForWriting(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
