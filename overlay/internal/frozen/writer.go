package frozen

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

// syncedApart is how many new files are made durable one by one. For more, it is quicker to wait for the whole
// filesystem, with all that other programs have written to it.
const syncedApart = 128

// Writer adds to a pool, and has it to itself until it is closed. Keep it open until a journal names the new snapshot,
// or Sweep could take that for unused.
//
// A new file waits in a folder apart until it is durable. So whatever the pool has under a name is whole.
type Writer struct {
	pool  *Pool
	lock  io.Closer
	files int // the pool's folder

	mu       sync.Mutex
	incoming map[id]bool
	// waitingSince is when the first file was found to be in the middle of a write.
	waitingSince time.Time
}

// Write waits for other writers.
func (p *Pool) Write(ctx context.Context) (*Writer, error) {
	held, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	w := &Writer{pool: p, lock: held, incoming: map[id]bool{}}
	if err = os.Mkdir(p.incomingDir(), 0o700); err == nil {
		w.files, err = unix.Open(p.filesDir(), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		held.Close()
		return nil, err
	}
	return w, nil
}

// Close drops what has not been saved.
func (w *Writer) Close() error {
	return errors.Join(os.RemoveAll(w.pool.incomingDir()), unix.Close(w.files), w.lock.Close())
}

func (w *Writer) incomingPath(i id) string { return w.pool.incomingDir() + "/" + i.String() }

// has reports whether the pool has a file, or is about to. One of the wrong size is damaged, and is written again.
func (w *Writer) has(i id, size int64) bool {
	var st unix.Stat_t
	if unix.Fstatat(w.files, i.String(), &st, 0) == nil && st.Size == size {
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.incoming[i]
}

// add writes a new file. If fill fails, there is none.
func (w *Writer) add(i id, fill func(host.File) error) error {
	path := w.incomingPath(i)
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return &os.PathError{Op: "create", Path: path, Err: err}
	}
	if err := errors.Join(fill(host.File(fd)), unix.Close(fd)); err != nil {
		_ = unix.Unlink(path) // or Close does
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.incoming[i] = true
	return nil
}

func (w *Writer) addListing(l listing) (id, error) {
	if len(l) == 0 {
		return id{}, nil
	}
	data := l.encode()
	i := idOf(data)
	if w.has(i, int64(len(data))) {
		return i, nil
	}
	return i, w.add(i, func(file host.File) error {
		_, err := file.WriteAt(data, 0)
		return err
	})
}

// flush makes the new files durable, and then part of the pool.
func (w *Writer) flush() error {
	if len(w.incoming) == 0 {
		return nil
	}
	if err := errors.Join(fault.At("snapshot: sync"), w.syncIncoming()); err != nil {
		return err
	}
	for i := range w.incoming {
		if err := unix.Renameat(unix.AT_FDCWD, w.incomingPath(i), w.files, i.String()); err != nil {
			return &os.PathError{Op: "rename", Path: w.incomingPath(i), Err: err}
		}
		delete(w.incoming, i)
	}
	return unix.Fsync(w.files)
}

func (w *Writer) syncIncoming() error {
	if len(w.incoming) > syncedApart {
		return unix.Syncfs(w.files)
	}
	for i := range w.incoming {
		if err := durable.SyncDir(w.incomingPath(i)); err != nil {
			return err
		}
	}
	return nil
}
