package state

import (
	"slices"
	"time"
)

// Checkpoint is a saved state.
type Checkpoint struct {
	ID        int
	Label     string
	Automatic bool
	Time      int64
	// ByAgent marks one that the agent asked for.
	ByAgent bool
}

// A layer holds what the records that changed between its checkpoint and the
// next were before. So taking a checkpoint copies nothing, and reads never
// look at the history. A layer with an ID of zero is an open transaction.
type layer struct {
	Checkpoint
	undo map[key]any
}

// rememberLocked hands an old value, with its blob's reference, to the layer at an index.
func (db *DB) rememberLocked(index int, k key, old any) {
	if index >= 0 {
		if _, known := db.history[index].undo[k]; !known {
			db.history[index].undo[k] = old
			return
		}
	}
	db.releaseLocked(blobOf(old))
}

func (db *DB) pushLocked(point Checkpoint) {
	db.history = append(db.history, &layer{point, map[key]any{}})
	db.lastCheckpoint = max(db.lastCheckpoint, point.ID)
}

func (db *DB) dropLayerLocked(index int) {
	for k, old := range db.history[index].undo {
		db.rememberLocked(index-1, k, old)
	}
	db.history = slices.Delete(db.history, index, index+1)
}

func (db *DB) indexLocked(id int) int {
	return slices.IndexFunc(db.history, func(l *layer) bool { return l.ID == id })
}

// Checkpoint saves the present.
func (db *DB) Checkpoint(label string, automatic bool) (Checkpoint, error) {
	return db.Save(Checkpoint{Label: label, Automatic: automatic})
}

// Save is Checkpoint for any kind of one. It fills in the id and the time.
func (db *DB) Save(point Checkpoint) (Checkpoint, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	point.ID, point.Time = db.lastCheckpoint+1, time.Now().UnixNano()
	if err := db.appendLocked(frameCheckpoint, true, func(c *codec) { c.checkpoint(&point) }); err != nil {
		return Checkpoint{}, err
	}
	db.pushLocked(point)
	return point, nil
}

// Checkpoints lists the checkpoints, oldest first.
func (db *DB) Checkpoints() []Checkpoint {
	db.mu.Lock()
	defer db.mu.Unlock()
	var points []Checkpoint
	for _, l := range db.history {
		if l.ID != 0 {
			points = append(points, l.Checkpoint)
		}
	}
	return points
}

// DropCheckpoint forgets a checkpoint, if there is one with this id.
func (db *DB) DropCheckpoint(id int) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	index := db.indexLocked(id)
	if index < 0 {
		return nil
	}
	if err := db.appendLocked(frameDropCheckpoint, true, func(c *codec) { number(c, &id) }); err != nil {
		return err
	}
	db.dropLayerLocked(index)
	return nil
}

// BackTo returns the batch that turns the present into the state at a checkpoint.
func (db *DB) BackTo(id int) *Batch {
	db.mu.Lock()
	defer db.mu.Unlock()
	batch, seen := &Batch{}, map[key]bool{}
	for _, l := range db.history[max(db.indexLocked(id), 0):] {
		for k, old := range l.undo {
			if !seen[k] && old != db.Tables.get(k) {
				batch.put(k, old)
			}
			seen[k] = true
		}
	}
	return batch
}

// NotesEver returns the texts that some notes have, now or at any checkpoint.
func (db *DB) NotesEver(wanted func(name string) bool) (texts []string) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for name, text := range db.Tables.notes {
		if wanted(name) {
			texts = append(texts, text)
		}
	}
	for _, l := range db.history {
		for k, old := range l.undo {
			if text, isNote := old.(string); isNote && wanted(k.name) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}
