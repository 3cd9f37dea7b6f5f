package tree

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
)

// reads remembers which version of each workspace file the agent last read.
// Its file is a list of pairs of 64-bit hashes, path and version; later pairs win.
type reads struct {
	path string // immutable

	mu       sync.Mutex
	versions map[uint64]uint64
	reported map[uint64]struct{}
	unsaved  []byte
	saved    int // pairs in the file
}

const pairSize = 16

// loadReads starts afresh if the file is unreadable.
func loadReads(path string) *reads {
	r := &reads{path: path, versions: map[uint64]uint64{}, reported: map[uint64]struct{}{}}
	data, _ := os.ReadFile(path)
	r.saved = len(data) / pairSize
	for pair := range slices.Chunk(data[:r.saved*pairSize], pairSize) {
		r.versions[binary.LittleEndian.Uint64(pair)] = binary.LittleEndian.Uint64(pair[8:])
	}
	return r
}

// FNV-1a, since the hashes are stored.
const fnvOffset, fnvPrime = 14695981039346656037, 1099511628211

func hashPath(path string) uint64 {
	hash := uint64(fnvOffset)
	for i := range len(path) {
		hash = (hash ^ uint64(path[i])) * fnvPrime
	}
	return hash
}

func hashVersion(stamp host.Stamp) uint64 {
	return ((stamp.Ino*fnvPrime)^uint64(stamp.Size))*fnvPrime ^ uint64(stamp.Mtime)
}

func appendPair(data []byte, path, version uint64) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(data, path), version)
}

// note records a read, and reports whether that was news.
func (r *reads) note(path string, stamp host.Stamp) bool {
	key, version := hashPath(path), hashVersion(stamp)
	r.mu.Lock()
	defer r.mu.Unlock()
	if known, ok := r.versions[key]; ok && known == version {
		return false
	}
	r.versions[key], r.unsaved = version, appendPair(r.unsaved, key, version)
	return true
}

// outdated reports whether the agent has read the file, but not this version of it.
func (r *reads) outdated(path string, stamp host.Stamp) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	version, read := r.versions[hashPath(path)]
	return read && version != hashVersion(stamp)
}

// report is true once for each path.
func (r *reads) report(path string) bool {
	key := hashPath(path)
	r.mu.Lock()
	defer r.mu.Unlock()
	_, again := r.reported[key]
	r.reported[key] = struct{}{}
	return !again
}

func (r *reads) save() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unsaved) == 0 {
		return nil
	}
	data := r.unsaved
	if r.unsaved = nil; r.saved > 2*len(r.versions)+1024 {
		data, r.saved = data[:0], 0
		for path, version := range r.versions {
			data = appendPair(data, path, version)
		}
	}
	file, err := os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(data, int64(r.saved*pairSize)); err == nil {
		r.saved += len(data) / pairSize
	}
	return errors.Join(err, file.Truncate(int64(r.saved*pairSize)), file.Close())
}
