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
// Its file is a list of pairs of 64-bit hashes, path and version; later pairs win,
// and version zero takes a read back.
type reads struct {
	path string // immutable

	mu       sync.Mutex
	versions map[uint64]uint64
	reported map[uint64]struct{}
	// supposed has the watch of each warmed file that the agent is not known to have read.
	supposed map[uint64]Watch
	unread   func(Watch) bool
	unsaved  []byte
	saved    int // pairs in the file
}

const pairSize = 16

// loadReads starts afresh if the file is unreadable.
func loadReads(path string) *reads {
	r := &reads{path: path, versions: map[uint64]uint64{}, reported: map[uint64]struct{}{}, supposed: map[uint64]Watch{}}
	data, _ := os.ReadFile(path)
	r.saved = len(data) / pairSize
	for pair := range slices.Chunk(data[:r.saved*pairSize], pairSize) {
		r.setLocked(binary.LittleEndian.Uint64(pair), binary.LittleEndian.Uint64(pair[8:]))
	}
	r.unsaved = nil
	return r
}

func (r *reads) setLocked(key, version uint64) {
	if r.versions[key], r.unsaved = version, appendPair(r.unsaved, key, version); version == 0 {
		delete(r.versions, key)
	}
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
	return max(1, ((stamp.Ino*fnvPrime)^uint64(stamp.Size))*fnvPrime^uint64(stamp.Mtime))
}

func appendPair(data []byte, path, version uint64) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(data, path), version)
}

// note records a read, and reports whether that was news.
func (r *reads) note(path string, stamp host.Stamp) bool {
	key, version := hashPath(path), hashVersion(stamp)
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.supposed, key); r.versions[key] == version {
		return false
	}
	r.setLocked(key, version)
	return true
}

// moved lets what the agent has read of a file count at its new path.
func (r *reads) moved(from, to string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if version := r.versions[hashPath(from)]; version != r.versions[hashPath(to)] {
		r.setLocked(hashPath(to), version)
	}
}

// outdated reports whether the agent has read the file, but not this version of it.
func (r *reads) outdated(path string, stamp host.Stamp) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := hashPath(path)
	if version, read := r.versions[key]; !read || version == hashVersion(stamp) {
		return false
	}
	r.coolLocked(key)
	return r.versions[key] != 0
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
	if r.saved > 2*len(r.versions)+1024 {
		r.unsaved, r.saved = nil, 0
		for path, version := range r.versions {
			r.unsaved = appendPair(r.unsaved, path, version)
		}
	}
	file, err := os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(r.unsaved, int64(r.saved*pairSize)); err == nil {
		r.unsaved, r.saved = nil, r.saved+len(r.unsaved)/pairSize
	}
	return errors.Join(err, file.Truncate(int64(r.saved*pairSize)), file.Close())
}
