package state

import (
	"errors"
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
)

// DB is an overlay's stored state. Its methods are safe for concurrent use,
// but the caller keeps those that change Tables apart from its own reads of them.
//
// Lock order: flushMu, then mu, then the store's.
type DB struct {
	Tables *Tables      // the present; immutable pointer
	Store  *store.Store // immutable

	// SumsFault says that the file of checksums was found damaged. It is immutable.
	SumsFault error

	stateDir, name string
	sealed         seal // as it was found

	flushMu sync.Mutex // one flush, compaction or reap at a time

	mu             sync.Mutex
	journal        *journal.Writer // nil if read-only; replaced only under flushMu too
	synced         int64           // the journal's size when last durable
	compacted      int64           // its size when last compacted
	head           uint32          // the checksum of its first frame
	scratch        []byte
	history        []*layer // oldest first
	lastInode      uint64
	lastCheckpoint int
	version        uint64                // counts the changes to Tables
	summed         uint64                // the version at which all contents had checksums, plus one
	refs           map[store.ID]int      // from the tables, the history and Hold
	dead           map[store.ID]struct{} // unreferenced, not yet removed
	onDirty        func()
}

// OnDirty names a function to call, under the DB's lock, whenever there is work for Tidy.
func (db *DB) OnDirty(notify func()) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.onDirty = notify
}

// NewID returns an unused inode id.
func (db *DB) NewID() uint64 {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.lastInode++
	return db.lastInode
}

func (db *DB) appendLocked(kind byte, urgent bool, fill func(*codec)) error {
	c := codec{data: append(db.scratch[:0], kind)}
	fill(&c)
	if len(c.data) < 64<<10 {
		db.scratch = c.data
	}
	db.onDirty()
	return db.journal.Append(c.data, urgent)
}

func (db *DB) applyLocked(ops ...op) {
	db.version++
	for _, op := range ops {
		db.refLocked(op.key, op.value)
		db.rememberLocked(len(db.history)-1, op.key, db.Tables.set(op.key, op.value))
	}
}

func (db *DB) refLocked(k key, value any) {
	db.holdLocked(blobOf(value))
	if k.table == inodeTable {
		db.lastInode = max(db.lastInode, k.id)
	}
}

// Hold keeps a blob until Release, whether or not a record names it.
func (db *DB) Hold(id store.ID) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.holdLocked(id)
}

// Release undoes Hold or NewBlob.
func (db *DB) Release(id store.ID) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.releaseLocked(id)
}

func (db *DB) holdLocked(id store.ID) {
	if id != 0 {
		db.refs[id]++
		delete(db.dead, id)
	}
}

func (db *DB) releaseLocked(id store.ID) {
	if id == 0 {
		return
	}
	if count(db.refs, id, -1); db.refs[id] == 0 {
		db.dead[id] = struct{}{}
		db.onDirty()
	}
}

// NewBlob makes a blob, lets fill write it, and holds it for the caller.
func (db *DB) NewBlob(fill func(host.File) error) (store.ID, error) {
	blob, err := db.Store.Create()
	if err != nil {
		return 0, err
	}
	defer blob.Close()
	db.Hold(blob.ID)
	if err := blob.Change(fill); err != nil {
		db.Release(blob.ID)
		return 0, err
	}
	return blob.ID, nil
}

// PutBlob is NewBlob for content in memory.
func (db *DB) PutBlob(data []byte) (store.ID, error) {
	if len(data) == 0 {
		return 0, nil
	}
	return db.NewBlob(func(file host.File) error {
		_, err := file.WriteAt(data, 0)
		return err
	})
}

// Writable reports whether an inode's blob may be written in place: no
// checkpoint, transaction or fork can see it.
func (db *DB) Writable(inode *Inode) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.refs[inode.Blob] != 1 || db.Store.Pinned(inode.Blob) {
		return false
	}
	if len(db.history) == 0 || db.Tables.inodes[inode.ID] == nil {
		return true
	}
	// A checkpoint takes its reference only when the inode first changes.
	_, changed := db.history[len(db.history)-1].undo[key{inodeTable, inode.ID, ""}]
	return changed
}

// Close makes all durable, frees what is dead, and releases the files.
func (db *DB) Close() error {
	if db.journal == nil {
		return db.Store.Close()
	}
	err := db.Tidy(true)
	if err == nil {
		// Neither holds any work, so a full disk must not keep the overlay from closing.
		_ = db.sumAll()
		_ = db.seal()
	}
	return errors.Join(err, db.journal.Close(), db.Store.Close())
}

// Abandon releases the files, and changes nothing.
func (db *DB) Abandon() error { return errors.Join(db.journal.Close(), db.Store.Close()) }
