// Package review keeps what the owner has said and decided about an overlay: comments, verdicts and rounds. They lie
// in one file beside the overlay, and only its daemon writes that.
//
// Nothing here watches the overlay. A comment keeps a fingerprint of the file that it was made on, and a verdict the
// digest of its change. Each is held against the present whenever it is read.
//
// The packages below are its faces. Package checklist turns a review into rows and a plan, for the terminal's screen
// and for the page in package web. Package copies hands files to the owner's editor and merge tool.
package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/agentfs-go/agentfs/internal/durable"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay"
)

// Roots is what a ledger needs of its overlay.
type Roots interface {
	// Root returns the root with a slug, or nil if the overlay no longer has it.
	Root(slug string) *overlay.Overlay
	// Checkpoints lists the checkpoints, and QuickCheckpoint takes an automatic one of every root.
	Checkpoints() []overlay.Checkpoint
	QuickCheckpoint(label string) error
}

// Ledger is the review of one overlay. It is safe for concurrent use.
type Ledger struct {
	// Immutable.
	path  string
	roots Roots

	// mu is held for a whole operation, and taken before any lock of the roots.
	mu     sync.Mutex
	loaded *record       // nil until it is needed, and after a failure
	news   chan struct{} // closed and replaced at each save
}

// record is the stored file.
type record struct {
	LastID   int        `json:"last_id"`
	Comments []*comment `json:"comments"`
	Verdicts []*verdict `json:"verdicts"`
	Rounds   []*round   `json:"rounds"`
	// Versions has the fingerprint of each text that an open comment was made on.
	Versions map[string]fingerprint `json:"versions"`

	dirty bool
}

func pathOf(place layout.Place) string { return filepath.Join(place.OverlayDir(), "review.json") }

// Open returns an overlay's ledger. It reads nothing yet, so a damaged one stops nothing but review.
// Preconditions: the caller owns the overlay.
func Open(place layout.Place, roots Roots) *Ledger {
	return &Ledger{path: pathOf(place), roots: roots, news: make(chan struct{})}
}

// with runs an operation, and saves the record if that marked it dirty. After a failure, the record is as it was.
func (l *Ledger) with(work func(*record) error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.loaded == nil {
		if l.loaded, err = load(l.path); err != nil {
			return err
		}
	}
	r := l.loaded
	if err = work(r); err == nil && r.dirty {
		r.tidy()
		err = r.save(l.path)
		close(l.news)
		l.news = make(chan struct{})
	}
	r.dirty = false
	if err != nil {
		l.loaded = nil
	}
	return err
}

func load(path string) (*record, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = []byte("{}"), nil
	}
	var r *record
	if err == nil {
		r, err = decode(data)
	}
	if err != nil {
		const fix = "removing it keeps the changes, and forgets the comments and decisions"
		return nil, problem.Failed.New(fix, "cannot read %s: %v", path, err)
	}
	return r, nil
}

func decode(data []byte) (*record, error) {
	r := new(record)
	if err := json.Unmarshal(data, r); err != nil {
		return nil, err
	}
	if r.Versions == nil {
		r.Versions = map[string]fingerprint{}
	}
	if slices.Contains(r.Comments, nil) || slices.Contains(r.Verdicts, nil) || slices.Contains(r.Rounds, nil) {
		return nil, errors.New("it has an empty entry")
	}
	for _, c := range r.Comments {
		if !r.isSound(c) {
			return nil, fmt.Errorf("comment %d is malformed", c.ID)
		}
	}
	return r, nil
}

func (r *record) save(path string) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return durable.Replace(path, data)
}

// Fork gives a new overlay the review of the one that it was copied from.
// Preconditions: the caller owns the fork.
func Fork(from, fork layout.Place) error {
	data, err := os.ReadFile(pathOf(from))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return durable.Replace(pathOf(fork), data)
}
