package state

import (
	"iter"
	"maps"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"golang.org/x/sys/unix"
)

// Tables is one state of an overlay. Its user keeps reads apart from DB's changes.
// The maps that it returns are its own, and must not be changed.
type Tables struct {
	inodes  map[uint64]*Inode
	entries map[uint64]map[string]Entry
	bases   map[string]map[string]*Base // by directory, then name
	notes   map[string]string

	// All else is derived.
	names        map[uint64]int // entries, by inode
	subdirs      map[uint64]int // Subdir entries, by directory
	claimedDirs  map[string]int // bases of directories, by parent
	claimedLinks map[host.FileID]int
	byIno        map[uint64]uint64 // inodes that show a workspace file's number
	byOrigin     map[string]uint64
	bytes        int64
}

// NewTables returns the state in which nothing is overridden.
func NewTables() *Tables {
	root := &Inode{ID: RootID, Origin: host.Top, Mode: unix.S_IFDIR}
	return &Tables{
		inodes: map[uint64]*Inode{RootID: root}, entries: map[uint64]map[string]Entry{},
		bases: map[string]map[string]*Base{}, notes: map[string]string{},
		names: map[uint64]int{}, subdirs: map[uint64]int{}, claimedDirs: map[string]int{},
		claimedLinks: map[host.FileID]int{}, byIno: map[uint64]uint64{}, byOrigin: map[string]uint64{host.Top: RootID},
	}
}

// Inode returns the inode with this id, or nil.
func (t *Tables) Inode(id uint64) *Inode { return t.inodes[id] }

// Inodes returns all inodes.
func (t *Tables) Inodes() map[uint64]*Inode { return t.inodes }

// Entries returns the overridden names of a directory.
func (t *Tables) Entries(dir uint64) map[string]Entry { return t.entries[dir] }

// Names counts the entries of an inode.
func (t *Tables) Names(id uint64) int { return t.names[id] }

// Base returns the claim on a workspace path, or nil.
func (t *Tables) Base(path string) *Base {
	dir, name := host.Split(path)
	return t.bases[dir][name]
}

// BasesIn returns the claims in one workspace directory, by name.
func (t *Tables) BasesIn(dir string) map[string]*Base { return t.bases[dir] }

// Bases yields every claim, by path.
func (t *Tables) Bases() iter.Seq2[string, *Base] {
	return func(yield func(string, *Base) bool) {
		for dir, bases := range t.bases {
			for name, base := range bases {
				if !yield(host.Join(dir, name), base) {
					return
				}
			}
		}
	}
}

// Note returns a note, or the empty string.
func (t *Tables) Note(name string) string { return t.notes[name] }

// Notes returns all notes.
func (t *Tables) Notes() map[string]string { return t.notes }

// ByIno returns the inode that shows this number of a workspace file, or nil.
func (t *Tables) ByIno(ino uint64) *Inode { return t.inodes[t.byIno[ino]] }

// ByOrigin returns an inode that came from this workspace path, or nil.
func (t *Tables) ByOrigin(path string) *Inode { return t.inodes[t.byOrigin[path]] }

// Subdirs returns how many more subdirectories a directory has than its origin.
func (t *Tables) Subdirs(dir *Inode) int {
	if dir.Owns(OwnContent) {
		return t.subdirs[dir.ID]
	}
	return t.subdirs[dir.ID] - t.claimedDirs[dir.Origin]
}

// ClaimedLinks counts the claimed names of a workspace file that has several.
func (t *Tables) ClaimedLinks(file host.FileID) int { return t.claimedLinks[file] }

// Bytes is the total size of the agent's files.
func (t *Tables) Bytes() int64 { return t.bytes }

// With returns a copy of the tables with a batch applied.
func (t *Tables) With(batch *Batch) *Tables {
	clone := *t
	clone.inodes, clone.notes = maps.Clone(t.inodes), maps.Clone(t.notes)
	clone.entries, clone.bases = cloneNested(t.entries), cloneNested(t.bases)
	clone.names, clone.subdirs = maps.Clone(t.names), maps.Clone(t.subdirs)
	clone.claimedDirs, clone.claimedLinks = maps.Clone(t.claimedDirs), maps.Clone(t.claimedLinks)
	clone.byIno, clone.byOrigin = maps.Clone(t.byIno), maps.Clone(t.byOrigin)
	for _, op := range batch.ops {
		clone.set(op.key, op.value)
	}
	return &clone
}

func cloneNested[K comparable, V any](outer map[K]map[string]V) map[K]map[string]V {
	clone := make(map[K]map[string]V, len(outer))
	for k, inner := range outer {
		clone[k] = maps.Clone(inner)
	}
	return clone
}

func (t *Tables) all() iter.Seq2[key, any] {
	return func(yield func(key, any) bool) {
		more := true
		for id, inode := range t.inodes {
			more = more && yield(key{inodeTable, id, ""}, inode)
		}
		for dir, entries := range t.entries {
			for name, entry := range entries {
				more = more && yield(key{entryTable, dir, name}, entry)
			}
		}
		for path, base := range t.Bases() {
			more = more && yield(key{baseTable, 0, path}, base)
		}
		for name, text := range t.notes {
			more = more && yield(key{noteTable, 0, name}, text)
		}
	}
}

func (t *Tables) get(k key) any {
	var value any
	var found bool
	switch k.table {
	case inodeTable:
		value, found = t.inodes[k.id]
	case entryTable:
		value, found = t.entries[k.id][k.name]
	case baseTable:
		dir, name := host.Split(k.name)
		value, found = t.bases[dir][name]
	case noteTable:
		value, found = t.notes[k.name]
	}
	if !found {
		return nil
	}
	return value
}

func (t *Tables) set(k key, value any) (old any) {
	old = t.get(k)
	t.derive(k, old, -1)
	t.derive(k, value, +1)
	switch k.table {
	case inodeTable:
		setOrDelete(t.inodes, k.id, value)
	case entryTable:
		setNested(t.entries, k.id, k.name, value)
	case baseTable:
		dir, name := host.Split(k.name)
		setNested(t.bases, dir, name, value)
	case noteTable:
		setOrDelete(t.notes, k.name, value)
	}
	return old
}

// derive adds a record to the derived maps, or with a sign of -1 takes it out.
func (t *Tables) derive(k key, value any, sign int) {
	switch value := value.(type) {
	case *Inode:
		if value.Blob != 0 {
			t.bytes += int64(sign) * value.Size
		}
		if value.File.Ino < NewInos {
			index(t.byIno, value.File.Ino, value.ID, sign)
		}
		if value.Origin != "" {
			index(t.byOrigin, value.Origin, value.ID, sign)
		}
	case Entry:
		count(t.names, value.Inode, sign)
		if value.Subdir {
			count(t.subdirs, k.id, sign)
		}
	case *Base:
		if value.IsDir() {
			count(t.claimedDirs, host.Parent(k.name), sign)
		} else if value.Links > 1 {
			count(t.claimedLinks, value.FileID, sign)
		}
	}
}

// NewInos is added to an inode's id to make the number of a file that the agent made.
// All numbers stay below 2^53, which JavaScript holds exactly.
const NewInos = 1 << 52

func count[K comparable](counts map[K]int, k K, by int) {
	if counts[k] += by; counts[k] == 0 {
		delete(counts, k)
	}
}

func index[K comparable](ids map[K]uint64, k K, id uint64, sign int) {
	if sign > 0 {
		ids[k] = id
	} else if ids[k] == id {
		delete(ids, k)
	}
}

func setOrDelete[K comparable, V any](m map[K]V, k K, value any) {
	if value == nil {
		delete(m, k)
	} else {
		m[k] = value.(V)
	}
}

func setNested[K comparable, V any](outer map[K]map[string]V, k K, name string, value any) {
	if outer[k] == nil {
		outer[k] = map[string]V{}
	}
	if setOrDelete(outer[k], name, value); len(outer[k]) == 0 {
		delete(outer, k)
	}
}
