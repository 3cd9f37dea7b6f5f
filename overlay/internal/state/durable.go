package state

import (
	"errors"
	"maps"
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/journal"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
	"golang.org/x/sys/unix"
)

const (
	// slack is how far the journal may outgrow twice its compacted size.
	slack = 1 << 20
	// opsPerFrame keeps the frames of a compacted journal small.
	opsPerFrame = 1024
)

// Flush makes everything so far durable: the contents first, then the records that name them.
func (db *DB) Flush() error {
	db.flushMu.Lock()
	defer db.flushMu.Unlock()
	return db.flushLocked()
}

// Preconditions: flushMu is held, and mu is not.
func (db *DB) flushLocked() error {
	db.mu.Lock()
	covered, syncBlobs := db.journal.Size(), db.Store.TakeUnsynced()
	db.mu.Unlock()
	if err := syncBlobs(); err != nil || covered == db.synced {
		return err
	}
	db.mu.Lock()
	alone := db.journal.Size() == covered
	err := db.appendLocked(frameSynced, true, func(c *codec) { number(c, &covered) })
	end := db.journal.Size()
	db.mu.Unlock()
	if err == nil {
		err = db.journal.Sync()
	}
	if err != nil {
		return err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	alone = alone && db.journal.Size() == end
	// Only a frame that follows the sync can vouch for it. Without one, damage here would pass for a power cut.
	_ = db.appendLocked(frameSettled, true, func(c *codec) { number(c, &end) })
	if alone {
		db.synced = db.journal.Size()
	}
	return nil
}

// Tidy removes dead contents and compacts the journal if it is due. It flushes
// if it must for that, or if asked to.
func (db *DB) Tidy(flush bool) error {
	db.flushMu.Lock()
	defer db.flushMu.Unlock()
	db.mu.Lock()
	dead := slices.Collect(maps.Keys(db.dead))
	due := db.journal.Size() > 2*db.compacted+slack
	db.mu.Unlock()

	// After a power cut the journal may fall back to its last flush, so
	// whatever that names stays until the next.
	var fresh, older []store.ID
	for _, id := range dead {
		if db.Store.IsNew(id) {
			fresh = append(fresh, id)
		} else {
			older = append(older, id)
		}
	}
	err := db.reap(fresh)
	if flush || due || len(older) > 0 {
		if err := db.flushLocked(); err != nil {
			return err
		}
		err = errors.Join(err, db.reap(older))
	}
	if !due {
		return err
	}
	// Compacting can wait for room.
	if failed := db.compact(); !errors.Is(failed, unix.ENOSPC) && !errors.Is(failed, unix.EDQUOT) {
		err = errors.Join(err, failed)
	}
	return err
}

// Unsynced reports whether a power cut could lose something.
func (db *DB) Unsynced() bool {
	db.flushMu.Lock()
	defer db.flushMu.Unlock()
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.journal.Size() != db.synced
}

// reap removes those of the blobs that are still dead.
func (db *DB) reap(ids []store.ID) error {
	db.mu.Lock()
	ids = slices.DeleteFunc(ids, func(id store.ID) bool {
		_, dead := db.dead[id]
		delete(db.dead, id)
		return !dead
	})
	db.mu.Unlock()
	return db.Store.Drop(ids)
}

// Preconditions: flushMu is held, and mu is not.
func (db *DB) compact() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.inTransactionLocked() {
		return nil
	}
	if err := db.Store.TakeUnsynced()(); err != nil {
		return err
	}
	if err := unseal(db.stateDir, db.name); err != nil {
		return err
	}
	compacted := image(db.Tables, db.history)
	writer, err := journal.Create(store.JournalPath(db.stateDir, db.name), compacted)
	if writer != nil {
		db.journal.Close()
		db.sealed, db.head = seal{}, journal.Head(compacted)
		db.journal, db.synced, db.compacted = writer, writer.Size(), writer.Size()
	}
	return err
}

// image returns the shortest journal that gives these tables and this history.
func image(tables *Tables, history []*layer) []byte {
	image := journal.Header()
	add := func(kind byte, fill func(*codec)) {
		c := codec{data: []byte{kind}}
		fill(&c)
		image = journal.AppendFrame(image, c.data)
	}
	var ops []op
	putOps := func(c *codec) {
		c.ops(&ops)
		ops = ops[:0]
	}
	for k, value := range tables.all() {
		if ops = append(ops, op{k, value}); len(ops) == opsPerFrame {
			add(frameBatch, putOps)
		}
	}
	add(frameBatch, putOps)
	for _, l := range history {
		for k, old := range l.undo {
			ops = append(ops, op{k, old})
		}
		add(frameCheckpoint, func(c *codec) {
			c.checkpoint(&l.Checkpoint)
			putOps(c)
		})
	}
	for _, kind := range []byte{frameSynced, frameSettled} {
		add(kind, func(c *codec) { number(c, new(len(image))) })
	}
	return image
}

// Fork stores the present as a new overlay that shares its contents.
// The caller keeps writers out, and holds the new overlay's lock.
func (db *DB) Fork(name string) error {
	if err := db.Flush(); err != nil {
		return err
	}
	var blobs []store.ID
	for _, value := range db.Tables.all() {
		if id := blobOf(value); id != 0 {
			blobs = append(blobs, id)
		}
	}
	if err := db.Store.Pin(blobs); err != nil {
		return err
	}
	if _, err := db.Store.WriteSums(name); err != nil {
		return err
	}
	return create(db.stateDir, name, db.Tables, blobs)
}
