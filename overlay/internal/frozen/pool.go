// Package frozen keeps snapshots of a workspace, for overlays that are not to follow it.
//
// All snapshots of a workspace share one pool, which is a flat folder of files that never change:
//
//   - A content is a copy of one workspace file, named for that file's stamp. So a file that has not changed since an
//     earlier snapshot costs a stat.
//   - A listing is one folder's entries, named for its own hash, as a tree is in git. A snapshot is named for the
//     listing that holds its top folder.
//
// A snapshot shows each file with the inode number and the times that it had in the workspace. So git's index and
// make's comparisons hold in it, and a base that is taken from it is one of the workspace's own versions.
//
// An entry may be live: the workspace shows through at and below it. What policy hides is live, and so is what is too
// large to copy.
//
// A snapshot is no picture of one instant. Each file is whole, and so is each git directory, but two files may be from
// either side of an edit that the owner makes meanwhile.
package frozen

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
)

// Pool is the snapshots of one workspace. It is safe for concurrent use.
type Pool struct {
	dir       string     // immutable
	workspace *host.Root // immutable

	listings  sync.Map // by id
	snapshots sync.Map // by name
}

// Dir is the folder of a state directory that holds the pool.
func Dir(stateDir string) string { return filepath.Join(stateDir, "snapshots") }

// NewPool reads and makes nothing yet. Without a workspace, the pool is only for Inspect and Sweep.
func NewPool(stateDir string, workspace *host.Root) *Pool {
	return &Pool{dir: Dir(stateDir), workspace: workspace}
}

func (p *Pool) filesDir() string    { return p.dir + "/files" }
func (p *Pool) incomingDir() string { return p.dir + "/incoming" }
func (p *Pool) path(i id) string    { return p.dir + "/files/" + i.String() }

// Open returns the snapshot with a name. If that is damaged or gone, the calls that read it fail.
func (p *Pool) Open(name string) *Snapshot {
	known, ok := p.snapshots.Load(name)
	if !ok {
		s := &Snapshot{pool: p}
		_, _ = hex.Decode(s.id[:], []byte(name[:min(len(name), 2*len(s.id))])) // a wrong name finds no listing
		known, _ = p.snapshots.LoadOrStore(name, s)
	}
	return known.(*Snapshot)
}

func (p *Pool) listing(i id) (listing, error) {
	if known, ok := p.listings.Load(i); ok {
		return known.(listing), nil
	}
	l, err := p.read(i)
	if err == nil {
		p.listings.Store(i, l)
	}
	return l, err
}

func (p *Pool) read(i id) (listing, error) {
	if i == (id{}) {
		return nil, nil
	}
	data, err := os.ReadFile(p.path(i))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: the snapshot's listing %s is missing", journal.ErrDamaged, i)
	}
	if err != nil {
		return nil, err
	}
	return decode(data, i)
}

// lock keeps all other writers and Sweep out, and clears what a kill has left.
func (p *Pool) lock(ctx context.Context) (io.Closer, error) {
	if err := os.MkdirAll(p.filesDir(), 0o700); err != nil {
		return nil, err
	}
	held, err := host.AwaitLock(ctx, p.dir+"/lock")
	if err == nil {
		_ = os.RemoveAll(p.incomingDir()) // if it stays, making it again fails
	}
	return held, err
}
