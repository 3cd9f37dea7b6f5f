package store

import (
	"os"
	"path/filepath"
	"slices"
)

// Path is the file of a blob.
func (s *Store) Path(id ID) string { return filepath.Join(contentsDir(s.stateDir), id.path()) }

// Unshared lists the blobs that the overlay made or pins, and that no other pins.
func (s *Store) Unshared() ([]ID, error) {
	if err := os.MkdirAll(tagDir(s.stateDir, s.tag), 0o700); err != nil {
		return nil, err
	}
	ids, err := s.Resume(slices.Values([]ID{}))
	_, pinned, _ := otherPins(s.stateDir, s.name) // with a damaged neighbour, all count as this overlay's
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id ID) bool { return pinned[id] }), err
}
