package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
)

// The file of sums is a journal whose frames are lists of these. A later one wins, and size zero takes one back.
type storedSum struct {
	Version
	CRC uint32
}

// staleSums is how many more than twice the live sums the file may hold.
const staleSums = 1000

// SumsPath is the file of an overlay's checksums.
func SumsPath(stateDir, name string) string {
	return filepath.Join(OverlaysDir(stateDir), name, "sums")
}

func appendSums(image []byte, sums []*sum) []byte {
	const perFrame = 1024
	for some := range slices.Chunk(sums, perFrame) {
		stored := make([]storedSum, len(some))
		for i, one := range some {
			stored[i] = storedSum{one.Version, one.crc}
		}
		payload, _ := binary.Append(nil, binary.LittleEndian, stored) // its fields have fixed sizes
		image = journal.AppendFrame(image, payload)
	}
	return image
}

// LoadSums reads the checksums of the versions that records name. Any other is out of date: an agentfs that takes
// none may have written to its blob. If the file is damaged, the error says so, and its sound parts are used.
func (s *Store) LoadSums(named iter.Seq[Version]) error {
	path := SumsPath(s.stateDir, s.name)
	image, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	frames, whole := journal.Salvage(image)
	found, count := map[ID]storedSum{}, 0
	for _, frame := range frames {
		stored := make([]storedSum, len(frame.Payload)/binary.Size(storedSum{}))
		_, _ = binary.Decode(frame.Payload, binary.LittleEndian, stored) // the slice was cut to fit
		for _, one := range stored {
			found[one.ID] = one
		}
		count += len(stored)
	}
	for version := range named {
		if one := found[version.ID]; one.Version == version {
			s.sums[version.ID] = &sum{Version: version, crc: one.CRC}
		}
	}
	if err != nil || !whole && len(image) > 0 {
		return fmt.Errorf("%w: part of %s is unreadable, so some contents cannot be checked", journal.ErrDamaged, path)
	}
	if len(image) > 0 {
		s.stored = count
	}
	return nil
}

// SaveSums stores the checksums that have been taken.
func (s *Store) SaveSums() error {
	s.sumsMu.Lock()
	defer s.sumsMu.Unlock()
	s.mu.Lock()
	fresh := slices.DeleteFunc(s.unsaved, func(one *sum) bool { return s.sums[one.ID] != one })
	s.unsaved = nil
	afresh := s.stored == 0 || s.stored > 2*len(s.sums)+staleSums
	s.mu.Unlock()
	if len(fresh) == 0 || !afresh && s.appendSumsLocked(fresh) == nil {
		return nil
	}
	stored, err := s.WriteSums(s.name)
	if s.stored = stored; err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unsaved = append(s.unsaved, fresh...)
	}
	return err
}

// WriteSums gives an overlay all of this one's checksums, in the place of any others, and counts them.
func (s *Store) WriteSums(name string) (int, error) {
	s.mu.Lock()
	all := slices.Collect(maps.Values(s.sums))
	s.mu.Unlock()
	if err := durable.Replace(SumsPath(s.stateDir, name), appendSums(journal.Header(), all)); err != nil {
		return 0, err
	}
	return len(all), nil
}

// Preconditions: sumsMu is held.
func (s *Store) appendSumsLocked(sums []*sum) error {
	file, err := os.OpenFile(SumsPath(s.stateDir, s.name), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if _, err := file.Write(appendSums(nil, sums)); err != nil {
		return errors.Join(err, file.Truncate(info.Size()))
	}
	s.stored += len(sums)
	return file.Sync()
}

func (s *Store) revoke(id ID) error {
	s.sumsMu.Lock()
	defer s.sumsMu.Unlock()
	if s.stored == 0 || s.appendSumsLocked([]*sum{{Version: Version{ID: id}}}) != nil {
		// Removing the file needs no room. The next save writes the other sums again.
		path := SumsPath(s.stateDir, s.name)
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.stored = 0
		if err := durable.SyncDir(filepath.Dir(path)); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sums, id)
	return nil
}
