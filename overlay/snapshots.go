package overlay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/frozen"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// FreeSnapshots deletes what no overlay of a state directory needs of its snapshots, and returns the room that this
// gains. A dry run deletes nothing, and counts as if the overlays that are named were gone. It works while they are open.
func FreeSnapshots(ctx context.Context, stateDir string, dryRun bool, gone ...string) (int64, error) {
	return frozen.NewPool(stateDir, nil).Sweep(ctx, dryRun, func() (inUse []string, err error) {
		names, err := Names(stateDir)
		for _, name := range names {
			if dryRun && slices.Contains(gone, name) || !state.Exists(stateDir, name) {
				continue
			}
			used, failed := snapshotsOf(stateDir, name)
			if failed != nil {
				err = errors.Join(err, fmt.Errorf("the snapshots stay, since the overlay %s cannot be read: %w", name, failed))
			}
			inUse = append(inUse, used...)
		}
		return inUse, err
	})
}

func namesSnapshot(note string) bool {
	return note == view.NoteSnapshot || strings.HasPrefix(note, noteBefore)
}

// snapshotsOf lists those of an overlay's present, of its checkpoints, and of a commit that it has yet to take in.
func snapshotsOf(stateDir, name string) ([]string, error) {
	ids, err := land.IDs(stateDir)
	var names []string
	for _, id := range ids {
		var rebase state.Batch
		data, pending, failed := land.Rebase(stateDir, id, name)
		if pending {
			err = errors.Join(err, failed, rebase.UnmarshalBinary(data))
		}
		if snapshot, _ := rebase.Note(view.NoteSnapshot); snapshot != "" {
			names = append(names, snapshot)
		}
	}
	db, unread := state.Read(stateDir, name)
	if unread != nil {
		return nil, unread
	}
	defer db.Close()
	return append(names, db.NotesEver(namesSnapshot)...), err
}

// snapshotIn returns the snapshot that a stored overlay stands on, or nil.
func snapshotIn(stateDir string, db *state.DB) *frozen.Snapshot {
	return (&view.View{Tables: db.Tables, Snapshots: frozen.NewPool(stateDir, nil)}).Frozen()
}

// thawIfDamaged lets an overlay whose snapshot is damaged show the live workspace, and says what that loses.
// Preconditions: the caller holds its lock.
func thawIfDamaged(stateDir, name string) (lost []string, err error) {
	db, err := state.Open(stateDir, name)
	if err != nil {
		return nil, err
	}
	snapshot := snapshotIn(stateDir, db)
	if snapshot == nil || len(snapshot.Damaged()) == 0 {
		return nil, db.Abandon()
	}
	snapshot.DropDamaged()
	batch := db.Begin()
	for note := range db.Tables.Notes() {
		if namesSnapshot(note) || note == noteFrozen {
			batch.PutNote(note, "")
		}
	}
	if err = db.Commit(true); err != nil {
		db.Rollback()
	}
	lost = []string{"its snapshot, but none of its changes: it now shows the live workspace, and --frozen freezes it again"}
	return lost, errors.Join(err, db.Flush(), db.Abandon())
}
