package state

import (
	"errors"
	"os"
	"testing"

	"github.com/agentfs-go/agentfs/overlay/internal/store"
	"golang.org/x/sys/unix"
)

func TestAKillAfterFallingBackToTheFirstFlushIsNoDamage(t *testing.T) {
	dir := t.TempDir()
	if err := os.MkdirAll(Dir(dir, "default"), 0o700); err != nil {
		t.Fatal(err)
	}
	db, err := Open(dir, "default")
	if err != nil {
		t.Fatal(err)
	}
	blob, err := db.PutBlob([]byte("late"))
	batch, id := db.Begin(), db.NewID()
	batch.PutInode(&Inode{ID: id, Own: OwnAll, Mode: unix.S_IFREG, Blob: blob, Size: 4})
	batch.Bind(RootID, "late", Entry{Inode: id})
	// A power cut keeps the record and loses its content.
	if err := errors.Join(err, db.Commit(false), db.Store.Drop([]store.ID{blob}), db.Abandon()); err != nil {
		t.Fatal(err)
	}
	for start := range 2 {
		if db, err = Open(dir, "default"); err != nil {
			t.Fatalf("start %d: %v", start, err)
		}
		if err := errors.Join(db.Check(), db.Abandon()); err != nil || db.Tables.Inode(id) != nil {
			t.Fatalf("start %d has %v: %v", start, db.Tables.Inode(id), err)
		}
	}
}
