package state

import (
	"errors"
	"maps"
	"reflect"
	"testing"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
	"golang.org/x/sys/unix"
)

// FuzzReplay gives the reader frames whose checksums hold. It must refuse them, or make of them a state that compaction keeps.
func FuzzReplay(f *testing.F) {
	var batch Batch
	batch.PutInode(&Inode{ID: 2, Own: OwnAll, Mode: unix.S_IFREG | 0o644, Size: 3, Blob: 7, Mtime: -1, Xattrs: map[string]string{"user.a": "b"}})
	batch.PutEntry(RootID, "name", Entry{Inode: 2})
	batch.PutBase("a/b", &Base{Stamp: host.Stamp{Mode: unix.S_IFLNK}, Target: "t", Links: 2})
	batch.PutNote("note", "text")
	batch.DropInode(3)
	ops, _ := batch.MarshalBinary()
	changes, checkpoint := append([]byte{frameBatch}, ops...), []byte{frameCheckpoint, 1, 5, 1, 'x', 0}
	f.Add(changes, checkpoint, changes)
	f.Add(append(checkpoint, ops...), []byte{frameSynced, 40}, []byte{frameDropCheckpoint, 1})

	read := func(image []byte) (*DB, error) {
		frames, err := parse(image)
		if err != nil {
			return nil, err
		}
		db, _, err := replay(frames)
		return db, err
	}
	f.Fuzz(func(t *testing.T, a, b, c []byte) {
		data := image(NewTables(), nil)
		for _, payload := range [][]byte{a, b, c} {
			data = journal.AppendFrame(data, payload)
		}
		db, err := read(data)
		if errors.Is(err, journal.ErrDamaged) {
			return
		}
		if err != nil {
			t.Fatal(err)
		}
		again, err := read(image(db.Tables, db.history))
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(maps.Collect(again.Tables.all()), maps.Collect(db.Tables.all())) || !maps.Equal(again.refs, db.refs) ||
			len(db.history) > 0 && !reflect.DeepEqual(again.history, db.history) {
			t.Fatal("compaction changed the state")
		}
	})
}
