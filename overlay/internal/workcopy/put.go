package workcopy

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

const (
	// racy is how soon after a workspace file's last change the next can leave its stamp as it is.
	racy = 20 * time.Millisecond
	// ownerBits are set on every folder of the copy, or it could be neither read back nor brought up to date.
	ownerBits = 0o700
	// chunk is how much of a large file is held at once.
	chunk = 1 << 20
)

// chmod sets the mode of what is at a path, unless that is a link.
func chmod(files *host.Root, path string, perm uint32) (host.Stat, error) {
	fd, st, err := files.OpenPath(path)
	if err != nil {
		return st, err
	}
	defer unix.Close(fd)
	if st.IsSymlink() {
		return st, unix.ENOENT
	}
	if err := unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), perm); err != nil {
		return st, err
	}
	return host.StatAt(fd, "")
}

// overtaken reports whether a failure in the copy comes of what a running command has just done there.
func overtaken(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	switch errno {
	case unix.ENOENT, unix.EEXIST, unix.ENOTEMPTY, unix.ENOTDIR, unix.EISDIR, unix.EACCES, unix.ENXIO:
		return true
	}
	return false
}

func unlessOvertaken(err error) error {
	if overtaken(err) {
		return nil
	}
	return err
}

func (l *layout) setFolder(e *entry, want entry) error {
	st, err := chmod(l.files, e.path(), want.View.Mode&0o7777|ownerBits)
	if err == nil && st.IsDir() {
		e.Copy, e.View = st.Stamp, want.View
		l.noteChange(e)
	}
	return unlessOvertaken(err)
}

// remove deletes a file or folder from the copy, but for what has changed there.
func (l *layout) remove(e *entry) error {
	for _, child := range e.Children {
		if err := l.remove(child); err != nil {
			return err
		}
	}
	dir, err := l.files.OpenDir(e.parent.path())
	if err != nil {
		return unlessOvertaken(err)
	}
	defer dir.Close()
	if err := l.steps.add(e.path(), nil); err != nil {
		return err
	}
	switch st, failed := dir.Stat(e.name); {
	case failed != nil || !st.Exists():
		err = failed
	case st.IsDir() && e.Copy.IsDir():
		err = unix.Unlinkat(dir.FD, e.name, unix.AT_REMOVEDIR)
	case st.Moved(e.Copy):
		err = unix.Unlinkat(dir.FD, e.name, 0)
	default:
		err = unix.EEXIST
	}
	if err == nil || e.Role == anchor {
		l.noteChange(e)
		e.forget()
	}
	return unlessOvertaken(err)
}

// put makes a file of any type in the copy. Only a regular one may have an entry there already.
func (l *layout) put(parent *entry, name string, place *view.Place, e *entry) error {
	dir, err := l.files.OpenDir(parent.path())
	if err != nil {
		return unlessOvertaken(err)
	}
	defer dir.Close()
	if place.Type() == unix.S_IFREG {
		return unlessOvertaken(l.putRegular(dir, parent, name, place, e))
	}
	return unlessOvertaken(l.install(dir, parent, name, e, func(at int, name string) error {
		if err := l.makeSpecial(at, name, place, e); err != nil {
			return err
		}
		st, err := l.files.StatAt(at, name)
		e.Copy = st.Stamp
		return err
	}))
}

// makeSpecial makes anything but a regular file, at a name that no command can reach.
func (l *layout) makeSpecial(at int, name string, place *view.Place, e *entry) (err error) {
	switch {
	case e.Role == anchor && e.Target != "":
		return unix.Symlinkat(e.Target, at, name)
	case place.IsDir():
		if err := unix.Mkdirat(at, name, ownerBits); err != nil {
			return err
		}
		return unix.Fchmodat(at, name, e.View.Mode&0o7777|ownerBits, 0)
	case place.Type() == unix.S_IFIFO:
		return unix.Mknodat(at, name, e.View.Mode, 0)
	}
	if e.Target, err = l.view.Readlink(place); err != nil {
		return err
	}
	return unix.Symlinkat(e.Target, at, name)
}

// install has a file made, and gives it its name and its entry. create is to set the entry's stamp. Once there is a
// manifest, a command may be at work in the folder, so the file is made outside and moved in whole.
func (l *layout) install(dir *host.Dir, parent *entry, name string, e *entry, create func(int, string) error) error {
	if l.first {
		if err := create(dir.FD, name); err != nil {
			return err
		}
		return l.record(dir, parent, name, e)
	}
	staged := filepath.Join(l.path(stagingName), strconv.FormatInt(l.staged.Add(1), 10))
	_ = os.Remove(staged) // a kill may have left it
	err := create(unix.AT_FDCWD, staged)
	if err == nil {
		err = l.steps.add(host.Join(parent.path(), name), e)
	}
	if err == nil {
		err = replace(dir, name, staged, parent.child(name))
	}
	if err != nil {
		_ = os.Remove(staged) // as after a kill
		return err
	}
	return l.record(dir, parent, name, e)
}

func (l *layout) record(dir *host.Dir, parent *entry, name string, e *entry) error {
	st, err := dir.Stat(name)
	if err != nil || !st.Exists() {
		return err
	}
	// What a running command has done to the file since it was put there must still show as a change.
	if !e.Copy.Exists() || st.Moved(e.Copy) {
		e.Copy = st.Stamp
	}
	parent.adopt(name, e)
	l.noteChange(e)
	return nil
}

func (l *layout) putRegular(dir *host.Dir, parent *entry, name string, place *view.Place, e *entry) error {
	source, err := l.open(place, e)
	if err != nil {
		return err
	}
	defer source.Close()
	old := parent.child(name)
	if old != nil && l.keeps(old, e, source) {
		return l.record(dir, parent, name, e)
	}
	if old != nil && l.hasUnstampedChange(old) {
		return unix.EEXIST
	}
	var twin *entry
	if st := l.view.Stat(place); st.Links > 1 && e.Role == plain {
		l.linking.Lock()
		defer l.linking.Unlock()
		key := e.View
		key.Origin, key.Host.FileID = "", st.FileID
		if names := l.linked[key]; len(names) > 0 {
			twin = names[0]
		}
		defer func() {
			if e.parent != nil {
				l.linked[key] = append(l.linked[key], e)
			}
		}()
	}
	return l.install(dir, parent, name, e, func(at int, name string) error {
		if twin != nil && l.link(twin, at, name, e) == nil {
			return nil
		}
		return l.writeFile(at, name, source, e)
	})
}

// source is what a regular file of the copy is to hold: data, unless content is set.
type source struct {
	data    []byte
	content *view.Content
}

func (s source) Close() {
	if s.content != nil {
		s.content.Close()
	}
}

func (s source) reader() *io.SectionReader {
	if s.content != nil {
		return io.NewSectionReader(s.content, 0, s.content.Size)
	}
	return io.NewSectionReader(bytes.NewReader(s.data), 0, int64(len(s.data)))
}

// open returns a place's content, and notes in its entry what a base will need.
func (l *layout) open(place *view.Place, e *entry) (source, error) {
	if e.Role == stub {
		return source{data: []byte(e.Target)}, nil
	}
	if age := time.Since(time.Unix(0, e.View.Host.Ctime)); age.Abs() < racy {
		time.Sleep(racy - age)
	}
	if len(e.Marked) > 0 {
		var index []byte
		index, e.Marked = l.markedIndex(place)
		return source{data: index}, nil
	}
	content, err := l.view.Open(place)
	if errors.Is(err, unix.EACCES) {
		e.Role = stub
		return source{}, nil
	} else if errors.Is(err, unix.ENXIO) {
		err = unix.ENOENT // the owner has put something else there
	}
	if err != nil || !place.Backed() {
		return source{content: content}, err
	}
	e.View.Host = content.Host.Stamp
	if content.Size > view.MergeMax {
		return source{content: content}, nil
	}
	defer content.Close()
	data, err := content.Bytes()
	if err != nil {
		return source{}, err
	}
	if e.Sum = view.Sum(data); view.IsText(data) && !git.InDir(place.Origin) {
		e.Original, err = l.originals.add(data)
	}
	return source{data: data}, err
}

// perm returns the mode of a regular file in the copy, which drops a right to write that policy denies.
func (e *entry) perm() uint32 {
	if e.View.Rights&policy.Write == 0 {
		return e.View.Mode & 0o555
	}
	return e.View.Mode & 0o777
}

// keeps reports whether the copy's file will do as it is, as after a commit. A program may have it open.
func (l *layout) keeps(old, e *entry, wanted source) bool {
	file, st, err := l.files.OpenFile(old.path())
	if err != nil {
		return false
	}
	defer file.Close()
	if !st.Moved(old.Copy) || st.Perm() != e.perm() {
		return false
	}
	if !sameBytes(io.NewSectionReader(file, 0, st.Size), wanted.reader()) {
		return false
	}
	e.Copy, e.Recheck = st.Stamp, old.Recheck
	return true
}

func sameBytes(a, b *io.SectionReader) bool {
	if a.Size() != b.Size() {
		return false
	}
	one, other := make([]byte, min(a.Size(), chunk)), make([]byte, min(a.Size(), chunk))
	for left := a.Size(); left > 0; left -= chunk {
		_, errA := io.ReadFull(a, one[:min(left, chunk)])
		_, errB := io.ReadFull(b, other[:min(left, chunk)])
		if errA != nil || errB != nil || !bytes.Equal(one, other) {
			return false
		}
	}
	return true
}

// link gives a file that has just been laid out a further name.
func (l *layout) link(twin *entry, at int, name string, e *entry) error {
	dir, err := l.files.OpenDir(twin.parent.path())
	if err != nil {
		return err
	}
	defer dir.Close()
	e.Copy = twin.Copy
	return unix.Linkat(dir.FD, twin.name, at, name, 0)
}

func (l *layout) writeFile(at int, name string, from source, e *entry) error {
	fd, err := unix.Openat(at, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if from.content != nil {
		err = from.content.CopyTo(host.File(fd), from.content.Size)
	} else {
		_, err = host.File(fd).WriteAt(from.data, 0)
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(e.View.Mtime)}
	err = errors.Join(err, unix.Fchmod(fd, e.perm()), unix.UtimesNanoAt(at, name, times, unix.AT_SYMLINK_NOFOLLOW))
	st, failed := l.files.StatAt(fd, "")
	e.Copy = st.Stamp
	return errors.Join(err, failed)
}

// replace moves a staged file into the copy, unless the name holds anything but the old entry's file.
func replace(dir *host.Dir, name, staged string, old *entry) error {
	st, err := dir.Stat(name)
	switch {
	case err != nil:
		return err
	case old == nil && st.Exists(), old != nil && !st.Moved(old.Copy):
		return unix.EEXIST
	}
	return unix.Renameat(unix.AT_FDCWD, staged, dir.FD, name)
}
