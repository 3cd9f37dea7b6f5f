package frozen

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
)

// A walk visits each file of the pool that some snapshots use, once. It reads the disk, and not what is remembered.
type walk struct {
	pool  *Pool
	seen  map[id]bool
	visit func(path string, file *entry)
	// damaged are the listings that cannot be read.
	damaged map[id]error
}

func (p *Pool) newWalk(visit func(path string, file *entry)) *walk {
	return &walk{pool: p, seen: map[id]bool{{}: true}, visit: visit, damaged: map[id]error{}}
}

// listing visits all below a folder. A snapshot's own listing has the empty path.
func (w *walk) listing(path string, i id) {
	if w.seen[i] {
		return
	}
	w.seen[i] = true
	entries, err := w.pool.read(i)
	if err != nil {
		w.damaged[i] = err
	}
	for at := range entries {
		e, below := &entries[at], host.Top
		if path != "" {
			below = host.Join(path, e.name)
		}
		if e.stamp.IsDir() {
			w.listing(below, e.id)
		} else if !w.seen[e.id] {
			w.seen[e.id] = true
			w.visit(below, e)
		}
	}
}

// Size returns the room that a snapshot's contents take, shared or not.
func (s *Snapshot) Size() (bytes int64) {
	s.pool.newWalk(func(_ string, file *entry) { bytes += file.blocks * 512 }).listing("", s.id)
	return bytes
}

// Damaged lists what is wrong with a snapshot. A listing is checked by its hash, and a content by its size.
func (s *Snapshot) Damaged() (faults []error) {
	w := s.pool.newWalk(func(path string, file *entry) {
		if st, _ := host.StatAt(unix.AT_FDCWD, s.pool.path(file.id)); !st.Exists() || st.Size != file.stamp.Size {
			faults = append(faults, errContent(path))
		}
	})
	w.listing("", s.id)
	for _, err := range w.damaged {
		faults = append(faults, err)
	}
	return faults
}

// DropDamaged removes the listings of a snapshot that are not as they were written, so that a later one writes them again.
func (s *Snapshot) DropDamaged() {
	w := s.pool.newWalk(func(string, *entry) {})
	w.listing("", s.id)
	for i, err := range w.damaged {
		if errors.Is(err, journal.ErrDamaged) {
			_ = os.Remove(s.pool.path(i)) // it may be missing
		}
	}
}

// Sweep frees what none of some snapshots uses, and returns the room that this gains. It asks for their names once no
// other can be made. A dry run frees nothing.
func (p *Pool) Sweep(ctx context.Context, dryRun bool, inUse func() ([]string, error)) (bytes int64, err error) {
	if _, err := os.Lstat(p.dir); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	held, err := p.lock(ctx)
	if err != nil {
		return 0, err
	}
	defer held.Close()
	names, err := inUse()
	if err != nil {
		return 0, err
	}
	w := p.newWalk(func(string, *entry) {})
	for _, name := range names {
		w.listing("", p.Open(name).id)
	}
	// What lies below a damaged listing is lost already. Any other failure may pass.
	for _, err := range w.damaged {
		if !errors.Is(err, journal.ErrDamaged) {
			return 0, err
		}
	}
	used := make(map[string]bool, len(w.seen))
	for i := range w.seen {
		used[i.String()] = true
	}
	files, err := os.ReadDir(p.filesDir())
	for _, file := range files {
		if used[file.Name()] {
			continue
		}
		path := p.filesDir() + "/" + file.Name()
		st, _ := host.StatAt(unix.AT_FDCWD, path)
		bytes += st.Blocks * 512
		if !dryRun {
			err = errors.Join(err, os.Remove(path))
		}
	}
	if len(names) == 0 && !dryRun && err == nil {
		err = os.Remove(p.filesDir()) // an emptied folder stays large
	}
	return bytes, err
}
