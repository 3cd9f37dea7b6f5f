package workcopy

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A file can be taken in while its program is still at work on it, as a log, a database or an agent's login is.

// mayBeWritten reports whether a program may go on writing a file that is being taken in. Even when the commands have
// ended, they may have left one running.
func (t *intake) mayBeWritten(in *incoming) bool {
	return in.IsRegular() && (!t.ended || isOpenForWriting(in.content))
}

// isOpenForWriting asks for a read lease, which the kernel refuses for such a file. See fcntl(2).
func isOpenForWriting(file host.File) bool {
	_, err := unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_UNLCK) // else it goes when the file is closed
	}
	return errors.Is(err, unix.EAGAIN)
}

// sumOf returns the checksum of a regular file of the view, or nothing if that is large or cannot be read.
func (c *Copy) sumOf(now *shown) (sum string) {
	if now == nil || now.Type() != unix.S_IFREG {
		return ""
	}
	c.tree.See(func(v *view.View) {
		if data, err := v.Read(&now.Place, view.MergeMax); err == nil {
			sum = view.Sum(data)
		}
	})
	return sum
}

// hasUnstampedChange reports whether a program has written to a file through a mapping since that was taken in.
func (l *layout) hasUnstampedChange(e *entry) bool {
	if !e.Recheck || e.Sum == "" {
		return false
	}
	file, _, err := l.files.OpenFile(e.path())
	if err != nil {
		return false
	}
	defer file.Close()
	data, err := host.ReadAll(file, e.Copy.Size)
	return err != nil || view.Sum(data) != e.Sum
}

// noteSumsLocked gives the agent's files their checksums, by which followLanded knows them after a commit.
func (c *Copy) noteSumsLocked() {
	c.manifest.Top.each(func(e *entry) {
		if e.Sum != "" || e.View.isOwners() || !e.Copy.IsRegular() || e.Role != plain {
			return
		}
		if now := c.look(e.path()); now != nil && e.View.leadsTo(now.version) {
			e.Sum = c.sumOf(now)
		}
	})
}

// followLanded notes that a file has landed in the workspace as it was last taken in. LayOut has not, if the file had
// changed again by then. That change is then one of the workspace's file. e may be nil.
func (t *intake) followLanded(e *entry) {
	if e == nil || e.View.isOwners() || e.Role != plain {
		return
	}
	now := t.look(e.path())
	if now == nil || !now.version.isOwners() || now.Type() != e.Copy.Type() {
		return
	}
	if e.Sum != "" && t.sumOf(now) == e.Sum || e.Copy.IsSymlink() && t.targetOf(now) == e.Target {
		e.View = now.version.toBeLaidOut()
	}
}

func (t *intake) targetOf(now *shown) (target string) {
	t.tree.See(func(v *view.View) { target, _ = v.Readlink(&now.Place) }) // no link has an empty one
	return target
}
