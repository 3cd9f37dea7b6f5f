// Package index lets a search pass over most files unread. It keeps a small digest of each file that a search came
// across, under the file's version. A search asks for the version anew each time, so a digest is never out of date.
//
// Digests are made after the search that missed them, by one goroutine, so that no search waits for them.
package index

import (
	"bytes"
	"io"
	"maps"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/search"
	"github.com/agentfs-go/agentfs/tools/internal/text"
)

const (
	// budget bounds the memory of all digests.
	budget = 32 << 20
	// overhead is about what a digest takes besides its name and its sieve.
	overhead = 160
	// maxText is the largest file that gets a sieve. A larger one has nearly every gram.
	maxText = 8 << 20
)

// Digest is what is known of one version of a file. With neither field set, a search must read the file.
type Digest struct {
	Binary bool
	Sieve  *search.Sieve // of a file in UTF-8
	Size   int64         // set with Sieve

	version uint64
	used    atomic.Uint64 // the latest search that found it current
}

func (d *Digest) cost(name string) int {
	if d.Sieve == nil {
		return overhead + len(name)
	}
	return overhead + len(name) + d.Sieve.Bytes()
}

// Index holds the digests of one workspace and its further roots. The zero value is ready, and safe for concurrent use.
type Index struct {
	searches atomic.Uint64
	learning sync.Mutex // held by the goroutine that makes digests

	mu      sync.RWMutex // guards the rest
	digests map[string]*Digest
	bytes   int
}

// Search is one search's use of the index. It is safe for concurrent use.
type Search struct {
	index  *Index
	number uint64

	mu     sync.Mutex
	missed []fileview.Place
}

// Begin starts a search, which must End.
func (x *Index) Begin() *Search { return &Search{index: x, number: x.searches.Add(1)} }

// Find returns the digest of a regular file as it is now, or nil.
func (s *Search) Find(file fileview.Place) *Digest {
	s.index.mu.RLock()
	digest := s.index.digests[file.String()]
	s.index.mu.RUnlock()
	if digest != nil && digest.version == file.Version() {
		digest.used.Store(s.number)
		return digest
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.missed = append(s.missed, file)
	return nil
}

// End has the missing digests made, unless an earlier search's still are.
func (s *Search) End() {
	if len(s.missed) == 0 || !s.index.learning.TryLock() {
		return
	}
	go func() {
		defer s.index.learning.Unlock()
		s.learn()
	}()
}

// Wait returns when no digest is being made.
func (x *Index) Wait() {
	x.learning.Lock()
	defer x.learning.Unlock()
}

func (s *Search) learn() {
	var buffer bytes.Buffer
	for _, file := range s.missed {
		digest := digestOf(file, &buffer)
		if digest == nil {
			continue
		}
		digest.used.Store(s.number)
		if !s.index.put(file.String(), digest) {
			return
		}
	}
}

// digestOf returns nil for a file that has no version, or that changes meanwhile.
func digestOf(file fileview.Place, buffer *bytes.Buffer) *Digest {
	digest := &Digest{version: file.Version()}
	if digest.version == 0 {
		return nil
	}
	opened, err := file.Peek()
	if err != nil {
		return nil
	}
	defer opened.Close()
	// Another file may have had the name for just that moment.
	if versioned, ok := opened.(interface{ Version() uint64 }); ok && versioned.Version() != digest.version {
		return nil
	}
	buffer.Reset()
	_, err = buffer.ReadFrom(io.LimitReader(opened, text.HeadSize))
	head := buffer.Bytes()
	digest.Binary = text.Detect(head).Charset().IsBinary(head)
	if err == nil && !digest.Binary {
		_, err = buffer.ReadFrom(io.LimitReader(opened, maxText))
	}
	if err != nil || file.Version() != digest.version {
		return nil
	}
	// UTF-16 is not valid as UTF-8, for its mark.
	if content := buffer.Bytes(); !digest.Binary && len(content) <= maxText && utf8.Valid(content) {
		digest.Sieve, digest.Size = search.NewSieve(content), int64(len(content))
	}
	return digest
}

// put reports whether there was room. To make some, it drops what the digest's search did not use.
func (x *Index) put(name string, digest *Digest) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if old := x.digests[name]; old != nil {
		x.bytes -= old.cost(name)
		delete(x.digests, name)
	}
	if x.bytes+digest.cost(name) > budget {
		x.dropBeforeLocked(digest.used.Load())
	}
	if x.bytes+digest.cost(name) > budget {
		return false
	}
	if x.digests == nil {
		x.digests = map[string]*Digest{}
	}
	x.digests[name] = digest
	x.bytes += digest.cost(name)
	return true
}

func (x *Index) dropBeforeLocked(search uint64) {
	maps.DeleteFunc(x.digests, func(name string, digest *Digest) bool {
		if digest.used.Load() >= search {
			return false
		}
		x.bytes -= digest.cost(name)
		return true
	})
}
