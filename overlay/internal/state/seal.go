package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
)

// A seal says how long the journal was when it was last closed. The journal alone cannot tell a cut from a torn end.
// It only grows until it is compacted, so a seal stays true across later kills.
type seal struct {
	Size int64
	// Head tells whether an agentfs that knows no seals has compacted the journal since.
	Head uint32
}

func sealPath(stateDir, name string) string { return filepath.Join(Dir(stateDir, name), "seal") }

// readSeal returns the zero seal, which vouches for nothing, if there is no sound one.
func readSeal(stateDir, name string) (found seal) {
	image, _ := os.ReadFile(sealPath(stateDir, name))
	if frames, _ := journal.Salvage(image); len(frames) == 1 {
		_, _ = binary.Decode(frames[0].Payload, binary.LittleEndian, &found)
	}
	return found
}

func (s seal) check(image []byte, frames []journal.Frame) error {
	end := frames[len(frames)-1].End
	if s.Head != journal.Head(image) || end >= s.Size {
		return nil
	}
	return fmt.Errorf("%w: the journal is cut short: %d bytes can be read, of %d that it had when it was closed",
		journal.ErrDamaged, end, s.Size)
}

// Preconditions: all is flushed, and nothing else uses the DB.
func (db *DB) seal() error {
	now := seal{db.journal.Size(), db.head}
	if now == db.sealed {
		return nil
	}
	// A flush leaves its last frame to the kernel.
	if err := db.journal.Sync(); err != nil {
		return err
	}
	payload, _ := binary.Append(nil, binary.LittleEndian, now) // its fields have fixed sizes
	return durable.Replace(sealPath(db.stateDir, db.name), journal.AppendFrame(journal.Header(), payload))
}

func unseal(stateDir, name string) error {
	err := os.Remove(sealPath(stateDir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, durable.SyncDir(Dir(stateDir, name)))
}
