package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
)

// OverlaysDir holds one folder for each overlay of a workspace.
func OverlaysDir(stateDir string) string { return filepath.Join(stateDir, "overlays") }

// JournalPath is the file that makes an overlay exist.
func JournalPath(stateDir, name string) string {
	return filepath.Join(OverlaysDir(stateDir), name, "journal")
}

func pinsPath(stateDir, name string) string {
	return filepath.Join(OverlaysDir(stateDir), name, "pins")
}

// lockPins guards every overlay's pins, across processes.
func lockPins(stateDir string) (io.Closer, error) {
	return host.Lock(filepath.Join(contentsDir(stateDir), "lock"), true)
}

// A pins file is a journal of one frame: the overlay's tag and then its pins, in 64 bits each.
func writePins(stateDir, name string, tag uint64, pins []ID) error {
	payload := binary.LittleEndian.AppendUint64(nil, tag)
	for _, id := range pins {
		payload = binary.LittleEndian.AppendUint64(payload, uint64(id))
	}
	return durable.Replace(pinsPath(stateDir, name), journal.AppendFrame(journal.Header(), payload))
}

func readPins(stateDir, name string) (tag uint64, pins []ID, err error) {
	image, err := os.ReadFile(pinsPath(stateDir, name))
	if err != nil {
		return 0, nil, err
	}
	frames, err := journal.Parse(image, nil)
	if errors.Is(err, journal.ErrNewerFormat) {
		return 0, nil, err
	}
	if len(frames) != 1 || len(frames[0].Payload)%8 != 0 {
		return 0, nil, fmt.Errorf("%w: %s is unreadable", journal.ErrDamaged, pinsPath(stateDir, name))
	}
	for word := range slices.Chunk(frames[0].Payload, 8) {
		pins = append(pins, ID(binary.LittleEndian.Uint64(word)))
	}
	return uint64(pins[0]), pins[1:], nil
}

// Init gives a new overlay a tag of its own, and its first pins.
func Init(stateDir, name string, pins []ID) error {
	if err := os.MkdirAll(contentsDir(stateDir), 0o700); err != nil {
		return err
	}
	lock, err := lockPins(stateDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	for {
		tag := rand.Uint64N(1<<23) + 1
		err := os.Mkdir(tagDir(stateDir, tag), 0o700)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		return writePins(stateDir, name, tag, pins)
	}
}

// Pinned reports whether another overlay may refer to a blob.
func (s *Store) Pinned(id ID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, pinned := s.pins[id]
	return pinned
}

// Pin marks blobs as shared with another overlay.
func (s *Store) Pin(ids []ID) error {
	lock, err := lockPins(s.stateDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	return s.editPins(func(pins map[ID]struct{}) {
		for _, id := range ids {
			pins[id] = struct{}{}
		}
	})
}

// Preconditions: lockPins is held.
func (s *Store) editPins(edit func(map[ID]struct{})) error {
	s.mu.Lock()
	pins := maps.Clone(s.pins)
	s.mu.Unlock()
	before := len(pins)
	if edit(pins); len(pins) == before {
		return nil
	}
	if err := writePins(s.stateDir, s.name, s.tag, slices.Collect(maps.Keys(pins))); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pins = pins
	return nil
}

func (s *Store) unpin(ids []ID) error {
	lock, err := lockPins(s.stateDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	_, pinned, err := otherPins(s.stateDir, s.name)
	if errors.Is(err, journal.ErrDamaged) || errors.Is(err, journal.ErrNewerFormat) {
		return nil // that overlay may need them; a later start frees them
	}
	if err != nil {
		return err
	}
	// The blobs go first: on a full disk, that makes room for the pins.
	for _, id := range ids {
		if !pinned[id] {
			s.unlink(id)
		}
	}
	return s.editPins(func(pins map[ID]struct{}) {
		for _, id := range ids {
			delete(pins, id)
		}
	})
}

// otherPins fails if any other overlay's pins are unreadable, so that nothing is removed on a guess.
func otherPins(stateDir, name string) (tags map[uint64]bool, pinned map[ID]bool, err error) {
	overlays, err := os.ReadDir(OverlaysDir(stateDir))
	if err != nil {
		return nil, nil, err
	}
	tags, pinned = map[uint64]bool{}, map[ID]bool{}
	for _, overlay := range overlays {
		if !overlay.IsDir() || overlay.Name() == name {
			continue
		}
		tag, pins, err := readPins(stateDir, overlay.Name())
		if errors.Is(err, fs.ErrNotExist) {
			// Pins come before the journal, and go after it.
			if _, err := os.Lstat(JournalPath(stateDir, overlay.Name())); errors.Is(err, fs.ErrNotExist) {
				continue
			}
			err = fmt.Errorf("%w: %w", journal.ErrDamaged, err)
		}
		if err != nil {
			return nil, nil, err
		}
		tags[tag] = true
		for _, id := range pins {
			pinned[id] = true
		}
	}
	return tags, pinned, nil
}

// Remove frees all that only the overlay with this name refers to, and what earlier removals left.
func Remove(stateDir, name string) error {
	lock, err := lockPins(stateDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	_, candidates, _ := readPins(stateDir, name) // a damaged overlay can be removed too
	if err := os.Remove(pinsPath(stateDir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	tags, pinned, err := otherPins(stateDir, name)
	if err != nil {
		return nil //nolint:nilerr // another overlay is damaged; its removal frees these blobs
	}
	folders, err := os.ReadDir(contentsDir(stateDir))
	for _, folder := range folders {
		if tag, err := strconv.ParseUint(folder.Name(), 16, 64); err == nil && !tags[tag] {
			ids, _ := listTag(stateDir, tag)
			candidates = append(candidates, ids...)
			defer os.Remove(tagDir(stateDir, tag)) //nolint:errcheck // it stays while it holds pinned blobs
		}
	}
	for _, id := range candidates {
		if !pinned[id] {
			_ = os.Remove(filepath.Join(contentsDir(stateDir), id.path()))
		}
	}
	return err
}
