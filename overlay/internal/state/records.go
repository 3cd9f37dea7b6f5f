// Package state is what an overlay stores: four tables, their history, and the
// journal that makes them last.
//
//   - Inodes hold what the agent made or changed.
//   - Entries give inodes their names. There is no mirrored tree of paths, so
//     renaming a directory changes two entries.
//   - Bases claim paths of the workspace. A claimed path no longer shows
//     through, and its base says what was there. A deletion is a base alone.
//   - Notes hold small facts about the overlay as a whole.
//
// Records are immutable: a change stores a new one.
package state

import (
	"reflect"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
	"golang.org/x/sys/unix"
)

// RootID is the inode of the view's top directory.
const RootID = 1

// Parts are the parts of an inode that override its origin.
type Parts uint32

// An inode that owns its content, or for a directory its listing, owns all else too.
const (
	OwnContent Parts = 1 << iota
	OwnMode
	OwnOwner
	OwnTimes
	OwnXattrs
	OwnAll = 1<<iota - 1
	// WasRepository marks a directory that the agent made, and has taken a .git or a HEAD out of.
	WasRepository Parts = OwnAll + 1
)

// Inode is an overridden file. The parts that it does not own follow the live file at Origin.
type Inode struct {
	ID uint64
	// File.Ino is the number that the view shows.
	File host.FileID
	// Origin is the workspace path that this file came from, or empty.
	Origin string
	Own    Parts

	Mode, UID, GID            uint32
	Rdev                      uint64
	Size, Atime, Mtime, Ctime int64
	Blob                      store.ID
	Target                    string
	Xattrs                    map[string]string

	// HostMtime is the origin's mtime when the times were set. They lapse once it changes.
	HostMtime int64
	// HostLinks is the origin's link count. Above one, its other names show this inode too.
	HostLinks uint32
	// Since is when the agent's change began.
	Since int64
}

// Owns reports whether the inode overrides any of these parts. A nil inode overrides none.
func (i *Inode) Owns(parts Parts) bool { return i != nil && i.Own&parts != 0 }

// Type returns the S_IFMT bits.
func (i *Inode) Type() uint32 { return i.Mode & unix.S_IFMT }

// IsDir reports whether the inode is a directory.
func (i *Inode) IsDir() bool { return i.Type() == unix.S_IFDIR }

// Equal reports whether two records say the same.
func (i *Inode) Equal(other *Inode) bool { return reflect.DeepEqual(i, other) }

// Clone returns a copy to change.
func (i *Inode) Clone() *Inode {
	clone := *i
	return &clone
}

// Entry is a name in an overridden directory.
type Entry struct {
	Inode uint64
	// Subdir marks a directory that the agent made or moved here, as opposed to
	// one that is overridden only to hold other entries.
	Subdir bool
}

// Base is what a workspace path held when the agent first changed it.
type Base struct {
	// Stamp is zero if it held nothing.
	host.Stamp
	Links  uint32
	Target string
	// Sum is the SHA-256 of a regular file, if known.
	Sum string
	// Blob holds the content if Kept.
	Blob store.ID
	// Since is when the base was taken.
	Since int64
	Flags BaseFlags
}

// BaseFlags qualify a base.
type BaseFlags uint32

const (
	// Kept means that the content is stored, for merges and diffs.
	Kept BaseFlags = 1 << iota
	// Unseen means that the agent replaced the file whole, having last read an older version.
	Unseen
	// Leftover marks a directory whose deletion landed but for the hidden files in it.
	Leftover
	// Yields marks an override that lapses when the owner changes the file: a git index that was only refreshed.
	Yields
)

// Is reports whether the base has a flag. A nil base has none.
func (b *Base) Is(flag BaseFlags) bool { return b != nil && b.Flags&flag != 0 }

// Clone returns a copy to change.
func (b *Base) Clone() *Base {
	clone := *b
	return &clone
}

type table uint8

const (
	inodeTable table = iota + 1
	entryTable
	baseTable
	noteTable
)

type key struct {
	table table
	id    uint64
	name  string
}

// A value is an *Inode, an Entry, a *Base or a string, as its key's table says. Nil is none.
type op struct {
	key   key
	value any
}

func blobOf(value any) store.ID {
	switch value := value.(type) {
	case *Inode:
		return value.Blob
	case *Base:
		return value.Blob
	}
	return 0
}

// Batch is a list of changes that are applied together or not at all.
// The batch of a transaction applies each at once.
type Batch struct {
	ops  []op
	live *DB
}

// Empty reports whether the batch changes nothing.
func (b *Batch) Empty() bool { return len(b.ops) == 0 }

func (b *Batch) put(k key, value any) {
	if b.live == nil {
		b.ops = append(b.ops, op{k, value})
		return
	}
	b.live.mu.Lock()
	defer b.live.mu.Unlock()
	b.live.applyLocked(op{k, value})
}

// Add appends all changes of another batch.
func (b *Batch) Add(other *Batch) {
	for _, op := range other.ops {
		b.put(op.key, op.value)
	}
}

// PutInode stores an inode.
func (b *Batch) PutInode(inode *Inode) { b.put(key{inodeTable, inode.ID, ""}, inode) }

// DropInode removes an inode.
func (b *Batch) DropInode(id uint64) { b.put(key{inodeTable, id, ""}, nil) }

// PutEntry stores a name in a directory.
func (b *Batch) PutEntry(dir uint64, name string, entry Entry) {
	b.put(key{entryTable, dir, name}, entry)
}

// DropEntry removes a name from a directory.
func (b *Batch) DropEntry(dir uint64, name string) { b.put(key{entryTable, dir, name}, nil) }

// PutBase claims a workspace path.
func (b *Batch) PutBase(path string, base *Base) { b.put(key{baseTable, 0, path}, base) }

// DropBase lets a workspace path show through again.
func (b *Batch) DropBase(path string) { b.put(key{baseTable, 0, path}, nil) }

// PutNote stores a note, or removes it if the text is empty.
func (b *Batch) PutNote(name, text string) {
	if text == "" {
		b.put(key{noteTable, 0, name}, nil)
	} else {
		b.put(key{noteTable, 0, name}, text)
	}
}

// Note returns what the batch makes of a note, and whether it touches it at all.
func (b *Batch) Note(name string) (text string, touched bool) {
	for _, op := range b.ops {
		if op.key == (key{noteTable, 0, name}) {
			text, _ = op.value.(string)
			touched = true
		}
	}
	return text, touched
}
