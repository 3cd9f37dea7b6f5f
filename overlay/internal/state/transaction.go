package state

import "slices"

func (db *DB) inTransactionLocked() bool {
	return len(db.history) > 0 && db.history[len(db.history)-1].ID == 0
}

// Begin starts a transaction, whose changes reach the tables at once and the
// journal at Commit. Transactions nest. The caller keeps all other writers out
// until Commit succeeds, or until Rollback.
func (db *DB) Begin() *Batch {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.pushLocked(Checkpoint{})
	return &Batch{live: db}
}

// Pending returns all that the innermost transaction has changed.
func (db *DB) Pending() *Batch {
	db.mu.Lock()
	defer db.mu.Unlock()
	return &Batch{ops: db.pendingLocked()}
}

func (db *DB) pendingLocked() []op {
	undo := db.history[len(db.history)-1].undo
	ops := make([]op, 0, len(undo))
	for k, old := range undo {
		if now := db.Tables.get(k); now != old {
			ops = append(ops, op{k, now})
		}
	}
	return ops
}

// Commit ends a transaction. The outermost goes to the journal as one frame;
// an urgent one even on a full disk, since it may make room.
func (db *DB) Commit(urgent bool) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	last := len(db.history) - 1
	if nested := last > 0 && db.history[last-1].ID == 0; !nested {
		if ops := db.pendingLocked(); len(ops) > 0 {
			if err := db.appendLocked(frameBatch, urgent, func(c *codec) { c.ops(&ops) }); err != nil {
				return err
			}
		}
	}
	db.dropLayerLocked(last)
	return nil
}

// Rollback takes the innermost transaction out of the tables.
func (db *DB) Rollback() {
	db.mu.Lock()
	defer db.mu.Unlock()
	last := len(db.history) - 1
	for k, old := range db.history[last].undo {
		db.releaseLocked(blobOf(db.Tables.set(k, old)))
	}
	db.history = slices.Delete(db.history, last, last+1)
}
