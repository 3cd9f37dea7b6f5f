package state

import "github.com/agentfs-go/agentfs/overlay/internal/store"

// heldMax is the size of the largest content that a snapshot keeps as it is. A write to a held content copies it
// first, which a look at the changes must not bring upon a huge file.
const heldMax = 64 << 20

// Snapshot is the tables at one moment, to read at leisure.
type Snapshot struct {
	Tables *Tables

	db      *DB
	version uint64
	held    []store.ID
}

// Snapshot copies the tables, with a batch applied. The caller keeps writers out for the call, and closes the result.
func (db *DB) Snapshot(batch *Batch) *Snapshot {
	db.mu.Lock()
	defer db.mu.Unlock()
	s := &Snapshot{Tables: db.Tables.With(batch), db: db, version: db.version}
	for _, inode := range s.Tables.inodes {
		if inode.Blob != 0 && inode.Size <= heldMax {
			s.held = append(s.held, inode.Blob)
		}
	}
	for _, bases := range s.Tables.bases {
		for _, base := range bases {
			s.held = append(s.held, base.Blob)
		}
	}
	for _, id := range s.held {
		db.holdLocked(id)
	}
	return s
}

// Current reports whether the tables have not changed since.
func (s *Snapshot) Current() bool {
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	return s.version == s.db.version
}

// Close lets go of the contents. It may be repeated.
func (s *Snapshot) Close() {
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	for _, id := range s.held {
		s.db.releaseLocked(id)
	}
	s.held = nil
}
