package state

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
)

const (
	// quietAfter is how long a file rests before it gets its checksum. It rests a second more for each
	// quietBytes, so that a large file in use is not read over and over.
	quietAfter = 2 * time.Second
	quietBytes = 16 << 20
	// sumFor bounds one round, so that the next flush is not late.
	sumFor = time.Second
)

// versionOf returns the content that a record names, if any, and when that last changed.
func versionOf(value any) (version store.Version, changed int64) {
	switch value := value.(type) {
	case *Inode:
		return store.Version{ID: value.Blob, Size: value.Size, Mtime: value.Mtime}, value.Ctime
	case *Base:
		return store.Version{ID: value.Blob, Size: value.Size}, value.Since
	}
	return store.Version{}, 0
}

// records yields every inode and base: those of the present first, then those of the checkpoints.
// Preconditions: mu is held, or nothing else uses the DB.
func (db *DB) records(yield func(any) bool) {
	more := true
	for _, inode := range db.Tables.inodes {
		more = more && yield(inode)
	}
	for _, bases := range db.Tables.bases {
		for _, base := range bases {
			more = more && yield(base)
		}
	}
	for _, l := range db.history {
		for _, old := range l.undo {
			more = more && yield(old)
		}
	}
}

// Preconditions: as for records.
func (db *DB) versions() iter.Seq[store.Version] {
	return func(yield func(store.Version) bool) {
		for record := range db.records {
			if version, _ := versionOf(record); version.ID != 0 && !yield(version) {
				return
			}
		}
	}
}

// unsummed lists the contents that have no checksum and have rested, and says whether others are still resting.
func (db *DB) unsummed(patient bool) (due []store.Version, resting bool) {
	seen := make(map[store.ID]bool, len(db.refs))
	for record := range db.records {
		version, changed := versionOf(record)
		if version.ID == 0 || seen[version.ID] {
			continue
		}
		seen[version.ID] = true
		rested := time.Since(time.Unix(0, changed)).Abs()
		switch {
		case db.Store.Summed(version):
		case patient && rested < quietAfter+time.Duration(version.Size/quietBytes)*time.Second:
			resting = true
		default:
			due = append(due, version)
		}
	}
	return due, resting
}

// SumQuiet takes checksums of the contents that have been left alone for a while. Call it after a flush.
// Preconditions: no other call of it, or of Close, is under way.
func (db *DB) SumQuiet() error {
	db.mu.Lock()
	version := db.version
	due, more := db.unsummed(true)
	db.mu.Unlock()
	began := time.Now()
	for _, one := range due {
		if time.Since(began) > sumFor {
			more = true
			break
		}
		// One that cannot be read is either gone by now, or for Damaged to report.
		if db.Store.Sum(one) == nil && !db.Store.Summed(one) {
			more = true
		}
	}
	if !more {
		db.mu.Lock()
		db.summed = version + 1
		db.mu.Unlock()
	}
	return db.Store.SaveSums()
}

// Unsummed reports whether SumQuiet may have work.
func (db *DB) Unsummed() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return len(db.refs) > 0 && db.summed != db.version+1
}

// Preconditions: all is flushed, and nothing else uses the DB.
func (db *DB) sumAll() error {
	due, _ := db.unsummed(false)
	for _, one := range due {
		_ = db.Store.Sum(one) // one that cannot be read is for Damaged to report
	}
	return db.Store.SaveSums()
}

// Damage is a file whose stored content is not as it was written.
type Damage struct {
	// Path is of the view, or for a base of the workspace.
	Path string
	Base bool
	// Checkpoint is the id of one that holds it, or zero for the present.
	Checkpoint int
	Blob       store.ID
	Why        store.Damage
}

func (d Damage) String() string {
	what, where := "content", ""
	if d.Base {
		what = "base"
	}
	if d.Checkpoint != 0 {
		where = fmt.Sprintf(" in checkpoint %d", d.Checkpoint)
	}
	return fmt.Sprintf("the stored %s of %q%s %s", what, d.Path, where, string(d.Why))
}

// Paths maps each inode that the top folder leads to, to its paths.
func (t *Tables) Paths() map[uint64][]string {
	paths := map[uint64][]string{RootID: {host.Top}}
	var walk func(dir uint64)
	walk = func(dir uint64) {
		for name, entry := range t.entries[dir] {
			paths[entry.Inode] = append(paths[entry.Inode], host.Join(paths[dir][0], name))
			if len(paths[entry.Inode]) == 1 {
				walk(entry.Inode)
			}
		}
	}
	walk(RootID)
	return paths
}

// A Verifier reads stored contents, each once.
type Verifier struct {
	store *store.Store // immutable

	mu    sync.Mutex
	found map[store.Version]error
}

// NewVerifier returns one that has read nothing yet.
func NewVerifier(contents *store.Store) *Verifier {
	return &Verifier{store: contents, found: map[store.Version]error{}}
}

func (v *Verifier) verify(record any) error {
	version, _ := versionOf(record)
	v.mu.Lock()
	err, known := v.found[version]
	v.mu.Unlock()
	if known {
		return err
	}
	err = v.store.Verify(version.ID, version.Size)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.found[version] = err
	return err
}

// readers is how many contents are verified at once. Most of the time goes in waiting for the disk.
const readers = 8

// Damaged lists the damaged files of one state, among the wanted paths.
func (v *Verifier) Damaged(t *Tables, wanted func(path string) bool) (found []Damage, err error) {
	var reading errgroup.Group
	var foundMu sync.Mutex
	reading.SetLimit(readers)
	judge := func(record any, path string, base bool) {
		reading.Go(func() error {
			failed := v.verify(record)
			if why, damaged := errors.AsType[store.Damage](failed); damaged {
				foundMu.Lock()
				defer foundMu.Unlock()
				found = append(found, Damage{Path: path, Base: base, Blob: blobOf(record), Why: why})
			} else if failed != nil {
				return fmt.Errorf("reading the stored content of %q: %w", path, failed)
			}
			return nil
		})
	}
	paths := t.Paths()
	for id, inode := range t.inodes {
		names := paths[id]
		slices.Sort(names) // so that each look at a file with several gives the same fault
		if len(names) == 0 {
			names = []string{inode.Origin}
		}
		if at := slices.IndexFunc(names, wanted); at >= 0 {
			judge(inode, names[at], false)
		}
	}
	for path, base := range t.Bases() {
		if wanted(path) {
			judge(base, path, true)
		}
	}
	err = reading.Wait()
	slices.SortFunc(found, func(a, b Damage) int { return strings.Compare(a.String(), b.String()) })
	return found, err
}

// Everywhere is for Damaged to want every path.
func Everywhere(string) bool { return true }

// Damaged lists the damaged contents of the present and of the checkpoints, each once.
// Preconditions: nothing else uses the DB.
func (db *DB) Damaged() ([]Damage, error) {
	verifier := NewVerifier(db.Store)
	all, err := verifier.Damaged(db.Tables, Everywhere)
	for _, l := range slices.Backward(db.history) {
		damaged := func(old any) bool { return verifier.verify(old) != nil }
		if !slices.ContainsFunc(slices.Collect(maps.Values(l.undo)), damaged) {
			continue
		}
		found, failed := verifier.Damaged(db.Tables.With(db.BackTo(l.ID)), Everywhere)
		err = errors.Join(err, failed)
		for _, one := range found {
			if !slices.ContainsFunc(all, func(known Damage) bool { return known.Blob == one.Blob }) {
				one.Checkpoint = l.ID
				all = append(all, one)
			}
		}
	}
	return all, err
}

// Blobs returns the contents that the present names, and those that only checkpoints do.
// Preconditions: nothing else uses the DB.
func (db *DB) Blobs() (present, past []store.ID) {
	now := map[store.ID]bool{}
	for _, value := range db.Tables.all() {
		now[blobOf(value)] = true
	}
	for id := range db.refs {
		if now[id] {
			present = append(present, id)
		} else {
			past = append(past, id)
		}
	}
	return present, past
}

// TopNames lists, in order, the top-level names that are bound or claimed.
func (t *Tables) TopNames() []string {
	names := slices.Collect(maps.Keys(t.Entries(RootID)))
	names = slices.AppendSeq(names, maps.Keys(t.BasesIn(host.Top)))
	slices.Sort(names)
	return slices.Compact(names)
}

// Overrides counts the files that the tables make, change or delete, but not the folders that only lead to them.
func (t *Tables) Overrides() (count int) {
	for _, inode := range t.inodes {
		if !inode.IsDir() || inode.Owns(OwnContent|OwnMode) {
			count++
		}
	}
	for path, base := range t.Bases() {
		inode := t.ByOrigin(path)
		if base.Exists() && !base.Is(Leftover) && (inode == nil || inode.IsDir()) {
			count++
		}
	}
	return count
}
