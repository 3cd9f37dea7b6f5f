// Package store keeps file contents, one file each, for all overlays of a workspace.
//
// An overlay makes its blobs in a folder of its own. A fork refers to the same
// blobs; both overlays then list them as pins, and a pinned blob is never
// written again, nor removed until no overlay lists it.
//
// A blob that has been quiet for a while has a checksum, which the next write to it takes back.
package store

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/fault"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

// ID names a blob: the tag of the overlay that made it, then a count. Zero is the empty content.
type ID uint64

const (
	countBits = 40
	// openBlobs bounds the descriptors kept for blobs that nobody is using.
	openBlobs = 64
	// manyBlobs is where one sync of the whole filesystem beats one for each file.
	manyBlobs = 16
)

func (id ID) tag() uint64 { return uint64(id) >> countBits }

func (id ID) path() string {
	return strconv.FormatUint(id.tag(), 16) + "/" + strconv.FormatUint(uint64(id)&(1<<countBits-1), 16)
}

// Store is one overlay's access to the contents. It is safe for concurrent use.
type Store struct {
	stateDir, name string
	dir            *os.File // contents/
	tag            uint64
	first          ID // the first blob made since Resume

	sumsMu sync.Mutex // guards the file of sums, and comes before mu
	stored int        // how many sums that file holds; zero if it is to be written afresh

	mu       sync.Mutex
	next     ID
	pins     map[ID]struct{}
	open     map[ID]*Blob
	recent   [openBlobs]*Blob
	oldest   int             // index into recent
	unsynced map[ID]struct{} // written since the last TakeUnsynced
	firstNew ID              // next, at the last TakeUnsynced
	failed   bool            // the last sync did, so the folder may need one too
	sums     map[ID]*sum
	unsaved  []*sum
	writers  map[ID]int // the writes under way
	summing  ID         // the blob that Sum is reading, until a write to it begins
}

// Open opens the store of the overlay with this name, without changing it.
func Open(stateDir, name string) (*Store, error) {
	tag, pins, err := readPins(stateDir, name)
	if err != nil {
		return nil, err
	}
	dir, err := os.Open(contentsDir(stateDir))
	if err != nil {
		return nil, err
	}
	s := &Store{
		stateDir: stateDir, name: name, dir: dir, tag: tag,
		pins: make(map[ID]struct{}, len(pins)), open: map[ID]*Blob{}, unsynced: map[ID]struct{}{},
		sums: map[ID]*sum{}, writers: map[ID]int{},
	}
	for _, id := range pins {
		s.pins[id] = struct{}{}
	}
	return s, nil
}

// Resume readies the store for new blobs, and returns those that the overlay made or pins.
// No new blob takes the id of one that is named, even if that has gone missing.
func (s *Store) Resume(named iter.Seq[ID]) ([]ID, error) {
	ids, err := listTag(s.stateDir, s.tag)
	s.mu.Lock()
	defer s.mu.Unlock()
	ids = slices.AppendSeq(ids, maps.Keys(s.pins))
	s.next = ID(s.tag<<countBits + 1)
	for _, some := range []iter.Seq[ID]{slices.Values(ids), named} {
		for id := range some {
			if id.tag() == s.tag {
				s.next = max(s.next, id+1)
			}
		}
	}
	s.first, s.firstNew = s.next, s.next
	return ids, err
}

// Close releases all descriptors.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, blob := range s.recent {
		if blob != nil {
			blob.releaseLocked()
			s.recent[i] = nil
		}
	}
	return s.dir.Close()
}

// Blob is an open blob.
type Blob struct {
	host.File
	ID ID

	store *Store
	users int // guarded by store.mu
}

// Close gives the blob back.
func (b *Blob) Close() error {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	b.releaseLocked()
	return nil
}

func (b *Blob) releaseLocked() {
	if b.users--; b.users == 0 {
		b.File.Close()
		delete(b.store.open, b.ID)
	}
}

// Change runs a write to the blob, and notes that it needs a sync.
func (b *Blob) Change(write func(host.File) error) error {
	if err := b.Check(); err != nil {
		return err
	}
	defer b.store.endWrite(b.ID)
	if err := errors.Join(b.store.beginWrite(b.ID), fault.At("store: write")); err != nil {
		return err
	}
	return write(b.File)
}

func (s *Store) keepLocked(id ID, fd int) *Blob {
	blob := &Blob{File: host.File(fd), ID: id, store: s, users: 2}
	if old := s.recent[s.oldest]; old != nil {
		old.releaseLocked()
	}
	s.open[id], s.recent[s.oldest] = blob, blob
	s.oldest = (s.oldest + 1) % openBlobs
	return blob
}

// Create makes an empty blob.
func (s *Store) Create() (*Blob, error) {
	if err := fault.At("store: create"); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	id := s.next
	s.next++
	fd, err := unix.Openat(int(s.dir.Fd()), id.path(), unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	s.unsynced[id] = struct{}{}
	return s.keepLocked(id, fd), nil
}

// Get opens a blob.
func (s *Store) Get(id ID) (*Blob, error) {
	if err := fault.At("store: open"); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if blob := s.open[id]; blob != nil {
		blob.users++
		return blob, nil
	}
	fd, err := unix.Openat(int(s.dir.Fd()), id.path(), unix.O_RDWR|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil, fmt.Errorf("stored content %s is missing: %w", id.path(), unix.EIO)
	}
	if err != nil {
		return nil, err
	}
	return s.keepLocked(id, fd), nil
}

// Stat describes a blob's file.
func (s *Store) Stat(id ID) (host.Stat, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if blob := s.open[id]; blob != nil {
		return host.StatAt(int(blob.File), "")
	}
	return host.StatAt(int(s.dir.Fd()), id.path())
}

// Statfs describes the filesystem that the blobs are on.
func (s *Store) Statfs() (st unix.Statfs_t, err error) {
	err = unix.Fstatfs(int(s.dir.Fd()), &st)
	return st, err
}

// IsNew reports whether a blob was made since the last TakeUnsynced, so that nothing durable names it.
func (s *Store) IsNew(id ID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return id.tag() == s.tag && id >= s.firstNew
}

// TakeUnsynced returns a function that makes all writes so far durable.
func (s *Store) TakeUnsynced() (sync func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids, made := s.unsynced, s.next != s.firstNew || s.failed
	s.unsynced, s.firstNew, s.failed = map[ID]struct{}{}, s.next, false
	return func() error {
		err := s.sync(ids, made)
		if err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			maps.Copy(s.unsynced, ids)
			s.failed = true
		}
		return err
	}
}

func (s *Store) sync(ids map[ID]struct{}, made bool) error {
	if err := fault.At("store: sync"); err != nil {
		return err
	}
	if len(ids) > manyBlobs {
		return s.SyncAll()
	}
	for id := range ids {
		blob, err := s.Get(id)
		if err != nil {
			return err
		}
		err = unix.Fdatasync(int(blob.File))
		blob.Close()
		if err != nil {
			return err
		}
	}
	if !made {
		return nil
	}
	return durable.SyncDir(tagDir(s.stateDir, s.tag))
}

// SyncAll makes every blob durable, those that a killed process wrote too.
func (s *Store) SyncAll() error { return unix.Syncfs(int(s.dir.Fd())) }

// Drop removes blobs that this overlay no longer refers to, unless another pins them.
func (s *Store) Drop(ids []ID) error {
	var shared []ID
	for _, id := range ids {
		// An older one may have been unpinned here, and still be a fork's.
		if s.Pinned(id) || id.tag() != s.tag || id < s.first {
			shared = append(shared, id)
		} else {
			s.unlink(id)
		}
	}
	if len(shared) == 0 {
		return nil
	}
	return s.unpin(shared)
}

// unlink leaves a blob that it cannot remove to the next start.
func (s *Store) unlink(id ID) {
	s.mu.Lock()
	delete(s.unsynced, id)
	delete(s.sums, id)
	if blob := s.open[id]; blob != nil {
		for i := range s.recent {
			if s.recent[i] == blob {
				s.recent[i] = nil
				blob.releaseLocked()
			}
		}
	}
	s.mu.Unlock()
	_ = unix.Unlinkat(int(s.dir.Fd()), id.path(), 0)
}

func contentsDir(stateDir string) string { return filepath.Join(stateDir, "contents") }

func tagDir(stateDir string, tag uint64) string {
	return filepath.Join(contentsDir(stateDir), strconv.FormatUint(tag, 16))
}

func listTag(stateDir string, tag uint64) ([]ID, error) {
	dir, err := os.Open(tagDir(stateDir, tag))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var ids []ID
	for _, name := range names {
		if count, err := strconv.ParseUint(name, 16, countBits); err == nil {
			ids = append(ids, ID(tag<<countBits|count))
		}
	}
	return ids, err
}
