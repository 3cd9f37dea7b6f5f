package overlay

import (
	"errors"
	"os"
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
	"github.com/agentfs-go/agentfs/overlay/internal/workcopy"
)

// Stored describes an overlay from its state directory alone.
type Stored struct {
	// Overrides counts the files that it makes, changes or deletes. Without the workspace, any of them may be a change.
	Overrides int
	// Under lists the top-level names at or below which it may have done so.
	Under []string
	// Written is when it last changed.
	Written time.Time
	// Present are the paths of the contents that its view holds, and Past of those that only its checkpoints do.
	// A fork may share them.
	Present, Past []string
	Checkpoints   []Checkpoint
	// Snapshot is the room that a frozen overlay's snapshot takes. Other overlays may share it.
	Snapshot int64
}

// Inspect reads a stored overlay without changing it. It needs no workspace, and works while the overlay is open.
func Inspect(stateDir, name string) (*Stored, error) {
	stateDir = holderOf(stateDir, name)
	if err := checkName(name); err != nil {
		return nil, err
	}
	db, err := state.Read(stateDir, name)
	if err != nil {
		return nil, explain(err, stateDir, name)
	}
	defer db.Close()
	info, err := os.Stat(store.JournalPath(stateDir, name))
	if err != nil {
		return nil, err
	}
	present, past := db.Blobs()
	var size int64
	if snapshot := snapshotIn(stateDir, db); snapshot != nil {
		size = snapshot.Size()
	}
	overrides := db.Tables.Overrides()
	if workcopy.IsOut(state.Dir(stateDir, name)) {
		overrides++ // its work has not been counted
	}
	return &Stored{
		Snapshot: size, Under: db.Tables.TopNames(),
		Overrides: overrides, Written: info.ModTime(), Checkpoints: convert(db.Checkpoints(), newCheckpoint),
		Present: convert(present, db.Store.Path), Past: convert(past, db.Store.Path),
	}, nil
}

// UndoRecord is what a commit or an undo keeps, so that it can be taken back.
type UndoRecord struct {
	// Overlay made it. It is empty if the record is damaged.
	Overlay string
	Time    time.Time
	Dir     string
	// HoldsDropped says that it has a version of the owner's that lost a conflict, which is kept for 30 days.
	HoldsDropped bool
	// Needed says that it must stay: its commit is yet to be finished, or it is damaged.
	Needed bool

	stateDir string
	record   *land.Record
}

// UndoRecords lists the records in a state directory, oldest first.
func UndoRecords(stateDir string) ([]UndoRecord, error) {
	records, err := land.All(stateDir)
	return convert(records, func(one land.Stored) UndoRecord {
		when := recordTime(one.ID)
		return UndoRecord{
			Overlay: one.Overlay, Time: when, Dir: one.Dir(), Needed: one.Fault != nil || !one.AtRest(),
			HoldsDropped: len(one.Forced) > 0 && time.Since(when) < land.DroppedFor,
			stateDir:     stateDir, record: one.Record,
		}
	}), err
}

// Remove deletes a record that is not needed. Its commit, and the overlay's earlier ones, can then not be undone.
func (r UndoRecord) Remove() error {
	if r.Needed {
		return errors.New("the record " + r.Dir + " is still needed")
	}
	held, err := land.Lock(r.stateDir)
	if err != nil {
		return err
	}
	defer held.Close()
	if err := r.record.Remove(); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil // a commit has removed it meanwhile
}
