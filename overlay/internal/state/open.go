package state

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
)

// Dir is the folder of one overlay.
func Dir(stateDir, name string) string { return filepath.Join(store.OverlaysDir(stateDir), name) }

// Exists reports whether there is an overlay with this name. One that has lost its journal is known by its seal.
func Exists(stateDir, name string) bool {
	_, err := os.Lstat(store.JournalPath(stateDir, name))
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Lstat(sealPath(stateDir, name))
	}
	return !errors.Is(err, fs.ErrNotExist)
}

// Remove deletes an overlay. The caller holds its lock.
func Remove(stateDir, name string) error {
	if err := unseal(stateDir, name); err != nil {
		return err
	}
	if err := os.Remove(store.JournalPath(stateDir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := durable.SyncDir(Dir(stateDir, name)); err != nil {
		return err
	}
	return errors.Join(store.Remove(stateDir, name), os.RemoveAll(Dir(stateDir, name)))
}

// create writes the journal last, since that is what makes the overlay exist.
func create(stateDir, name string, tables *Tables, pins []store.ID) error {
	if err := store.Init(stateDir, name, pins); err != nil {
		return err
	}
	for _, dir := range []string{filepath.Dir(stateDir), stateDir, store.OverlaysDir(stateDir)} {
		_ = durable.SyncDir(dir) // the parent need not be readable
	}
	return durable.Replace(store.JournalPath(stateDir, name), image(tables, nil))
}

// Open opens an overlay for writing, and makes it if need be. The caller holds its lock.
// The blobs that nothing names are dead from the start, and go at the first Tidy.
func Open(stateDir, name string) (*DB, error) {
	if !Exists(stateDir, name) {
		if err := create(stateDir, name, NewTables(), nil); err != nil {
			return nil, err
		}
	}
	db, frames, err := load(stateDir, name)
	if err != nil {
		return nil, err
	}
	last := frames[len(frames)-1]
	blobs, err := db.Store.Resume(maps.Keys(db.refs))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", journal.ErrDamaged, err)
	}
	flushed := endsFlushed(frames)
	if err == nil && !flushed {
		err = db.Store.SyncAll()
	}
	if err == nil {
		db.journal, err = journal.Open(store.JournalPath(stateDir, name), last.End)
	}
	if err != nil {
		db.Store.Close()
		return nil, err
	}
	if flushed {
		db.synced = last.End
	}
	db.compacted = db.liveSize()
	clear(db.dead)
	for _, id := range blobs {
		if db.refs[id] == 0 {
			db.dead[id] = struct{}{}
		}
	}
	return db, nil
}

// endsFlushed reports whether the journal ends with a flush that covers all before it. Writers carry on during one, so it need not.
func endsFlushed(frames []journal.Frame) bool {
	n := len(frames)
	return n > 2 && offsetIn(frames[n-1].Payload, frameSettled) == frames[n-2].End &&
		offsetIn(frames[n-2].Payload, frameSynced) == frames[n-3].End
}

// offsetIn returns the offset that a frame of this kind holds, and zero for any other frame.
func offsetIn(payload []byte, kind byte) (offset int64) {
	if payload[0] == kind {
		number(&codec{data: payload[1:], reading: true}, &offset)
	}
	return offset
}

// liveSize estimates the size of the journal once compacted.
func (db *DB) liveSize() int64 {
	const recordSize = 100
	records := len(db.Tables.inodes)
	for _, bases := range db.Tables.bases {
		records += len(bases)
	}
	for _, l := range db.history {
		records += len(l.undo)
	}
	return int64(records) * recordSize
}

// Read opens an overlay without changing it, whether or not a daemon has it open.
func Read(stateDir, name string) (*DB, error) {
	db, _, err := load(stateDir, name)
	return db, err
}

func load(stateDir, name string) (*DB, []journal.Frame, error) {
	sealed := readSeal(stateDir, name) // first, since a daemon may be writing both
	data, err := os.ReadFile(store.JournalPath(stateDir, name))
	if errors.Is(err, fs.ErrNotExist) && Exists(stateDir, name) {
		err = fmt.Errorf("%w: the journal is missing", journal.ErrDamaged)
	}
	if err != nil {
		return nil, nil, err
	}
	frames, err := parse(data)
	if err == nil {
		err = sealed.check(data, frames)
	}
	if err != nil {
		return nil, nil, err
	}
	blobs, err := store.Open(stateDir, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", journal.ErrDamaged, err)
	}
	if err != nil {
		return nil, nil, err
	}
	db, unsynced, err := replay(frames)
	if err == nil && !db.complete(blobs, frames[unsynced:]) {
		// A power cut kept records but lost contents that they name.
		frames = frames[:unsynced]
		db, _, err = replay(frames)
	}
	if err != nil {
		blobs.Close()
		return nil, nil, err
	}
	db.Store, db.stateDir, db.name = blobs, stateDir, name
	db.sealed, db.head = sealed, journal.Head(data)
	db.SumsFault = blobs.LoadSums(db.versions())
	return db, frames, nil
}

func parse(data []byte) ([]journal.Frame, error) {
	frames, err := journal.Parse(data, func(payload []byte) int64 { return offsetIn(payload, frameSettled) })
	// A journal starts as a whole image, which ends with a flush. Part of an image is no state that ever was.
	if err == nil && !slices.ContainsFunc(frames, func(frame journal.Frame) bool { return frame.Payload[0] == frameSynced }) {
		err = fmt.Errorf("%w: the journal is cut short, at %d bytes", journal.ErrDamaged, len(data))
	}
	return frames, err
}

func newDB() *DB {
	return &DB{
		Tables: NewTables(), lastInode: RootID, onDirty: func() {},
		refs: map[store.ID]int{}, dead: map[store.ID]struct{}{},
	}
}

// replayFrame returns the offset that a flush covers, if the frame is one.
func (db *DB) replayFrame(frame journal.Frame) (covered int64, err error) {
	c := codec{data: frame.Payload[1:], reading: true}
	var ops []op
	var point Checkpoint
	switch frame.Payload[0] {
	case frameBatch:
		if c.ops(&ops); !c.broken {
			db.applyLocked(ops...)
		}
	case frameSynced:
		number(&c, &covered)
	case frameSettled:
		number(&c, new(int64))
	case frameCheckpoint:
		c.checkpoint(&point)
		c.ops(&ops)
		if c.broken = c.broken || point.ID <= 0; c.broken {
			break
		}
		db.pushLocked(point)
		for _, op := range ops {
			db.refLocked(op.key, op.value)
			db.rememberLocked(len(db.history)-1, op.key, op.value)
		}
	case frameDropCheckpoint:
		number(&c, &point.ID)
		if index := db.indexLocked(point.ID); index >= 0 {
			db.dropLayerLocked(index)
		}
	default:
		c.broken = true
	}
	return covered, c.err()
}

// replay also returns the index of the first frame that no flush covers.
func replay(frames []journal.Frame) (*DB, int, error) {
	db := newDB()
	var covered int64
	for _, frame := range frames {
		flushed, err := db.replayFrame(frame)
		if err != nil {
			return nil, 0, err
		}
		covered = cmp.Or(flushed, covered)
	}
	if root := db.Tables.inodes[RootID]; root == nil || !root.IsDir() {
		return nil, 0, fmt.Errorf("%w: the journal has no top directory", journal.ErrDamaged)
	}
	// The flush's own frames stay: a journal with none is taken for part of an image.
	unsynced := slices.IndexFunc(frames, func(f journal.Frame) bool {
		return f.End > covered && f.Payload[0] != frameSynced && f.Payload[0] != frameSettled
	})
	if unsynced < 0 {
		unsynced = len(frames)
	}
	return db, max(unsynced, 1), nil
}

// complete reports whether the live contents that these frames wrote are whole on disk.
func (db *DB) complete(blobs *store.Store, frames []journal.Frame) bool {
	sizes := map[store.ID]int64{}
	for _, frame := range frames {
		var batch Batch
		if frame.Payload[0] != frameBatch || batch.UnmarshalBinary(frame.Payload[1:]) != nil {
			continue
		}
		for _, op := range batch.ops {
			switch value := op.value.(type) {
			case *Inode:
				sizes[value.Blob] = value.Size
			case *Base:
				sizes[value.Blob] = value.Size
			}
		}
	}
	for id, size := range sizes {
		if db.refs[id] == 0 {
			continue
		}
		if st, err := blobs.Stat(id); err != nil || st.Size < size {
			return false
		}
	}
	return true
}
