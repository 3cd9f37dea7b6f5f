package frozen

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
)

const (
	// tick is how close together two changes of a file can be, and leave it with one stamp. Where a filesystem counts
	// whole seconds, that is coarseTick.
	tick, coarseTick = 20 * time.Millisecond, 2 * time.Second
	// recent is how lately a file must have changed for a program to be supposed to be writing it still.
	recent = 3 * time.Second
	// closePatience is how long a snapshot waits, in all, for programs to close what they are writing. After that, it
	// waits until restPatience for them to pause.
	closePatience, restPatience = 2 * time.Second, 5 * time.Second
	// ownShare divides those for a file that is met when others have used them up.
	ownShare = 10
)

var (
	errBusy = errors.New("the file is being written")
	errGone = errors.New("the file is gone")
)

// keep puts the content of a workspace file in the pool, and brings its entry up to date with that. It reports false
// if the file never came to rest, so that the copy may be of two versions.
func (w *Writer) keep(ctx context.Context, path string, e *entry) (whole bool, err error) {
	e.id = contentID(e.stamp)
	if w.has(e.id, e.stamp.Size) {
		return true, nil
	}
	began := time.Now()
	for waited := time.Duration(0); ; waited = min(w.wait(), ownShare*time.Since(began)) {
		err := w.tryCopy(path, e, waited)
		switch {
		case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENXIO):
			return true, errGone
		case errors.Is(err, unix.EACCES):
			e.flags, e.id = e.flags|unreadable, id{}
			return true, nil
		case !errors.Is(err, errBusy):
			return waited < restPatience, err
		case ctx.Err() != nil:
			return false, ctx.Err()
		}
	}
}

// wait sleeps for a moment, and returns for how long the writer has been waiting for any file.
func (w *Writer) wait() time.Duration {
	time.Sleep(time.Millisecond)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waitingSince.IsZero() {
		w.waitingSince = time.Now()
	}
	return time.Since(w.waitingSince)
}

func age(st host.Stat) time.Duration { return time.Since(time.Unix(0, st.Ctime)).Abs() }

func tickOf(st host.Stat) time.Duration {
	if st.Ctime%1e9 == 0 {
		return coarseTick
	}
	return tick
}

// tryCopy gives errBusy if it is better to wait.
func (w *Writer) tryCopy(path string, e *entry, waited time.Duration) error {
	source, st, err := w.pool.workspace.OpenFile(path)
	if err != nil {
		return err
	}
	defer source.Close()
	inUse := false
	if age(st) < recent {
		// A read lease is refused while a program has the file open for writing, and keeps the next from opening it
		// until the descriptor is closed; see fcntl(2). Another user's file, or a network filesystem's, takes none.
		_, err := unix.FcntlInt(uintptr(source), unix.F_SETLEASE, unix.F_RDLCK)
		inUse = errors.Is(err, unix.EAGAIN)
		if inUse && waited < closePatience {
			return errBusy
		}
		if st, err = restat(source, st); err != nil {
			return err
		}
		if !inUse {
			time.Sleep(tick - age(st))
		}
	}
	stamp := st.Stamp
	if inUse || waited >= closePatience || age(st) < tickOf(st) {
		// The stamp may not change with the next write, so the copy must never pass for the file that has it.
		stamp.Birth = time.Now().UnixNano()
	}
	was := *e
	*e = newEntry(e.name, st)
	e.stamp, e.flags, e.id = stamp, was.flags, contentID(stamp)
	if w.has(e.id, st.Size) {
		return nil
	}
	return w.add(e.id, func(copied host.File) error {
		if err := copyFile(copied, source, st.Size); err != nil || waited >= restPatience {
			return err
		}
		now, err := restat(source, st)
		if err != nil {
			return err
		}
		// A log that only grows is whole as far as it was copied.
		mayBeLog := waited >= closePatience && now.Size > st.Size
		changed, mayBeTorn := now.Stamp != st.Stamp && !mayBeLog, inUse || mayBeLog
		if changed || mayBeTorn && !sameStart(copied, source, st.Size) {
			return errBusy
		}
		return nil
	})
}

// restat describes an open file of the workspace again.
func restat(file host.File, was host.Stat) (host.Stat, error) {
	st, err := host.StatAt(int(file), "")
	st.Ino = was.Ino // the workspace marks the numbers of the filesystems inside it
	return st, err
}

func copyFile(to, from host.File, size int64) error {
	if err := host.Copy(to, from, size); err != nil {
		return err
	}
	attrs, err := from.Xattrs()
	setXattrs(to, attrs)
	return err
}

func setXattrs(file host.File, attrs map[string]string) {
	for name, value := range attrs {
		_ = unix.Fsetxattr(int(file), name, []byte(value), 0) // the state's filesystem may have none
	}
}

// sameStart reports whether two files begin with the same size bytes.
func sameStart(a, b host.File, size int64) bool {
	const step = 256 << 10
	for at := int64(0); at < size; at += step {
		length := min(step, size-at)
		left, leftErr := io.ReadAll(io.NewSectionReader(a, at, length))
		right, rightErr := io.ReadAll(io.NewSectionReader(b, at, length))
		if leftErr != nil || rightErr != nil || !bytes.Equal(left, right) {
			return false
		}
	}
	return true
}
