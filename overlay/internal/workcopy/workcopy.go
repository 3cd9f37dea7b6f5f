// Package workcopy lays the view out in a real folder, and takes what a command changed there back in through the gate.
//
// A manifest has an entry for each file that was laid out: its stamp in the copy, and the version of the view that it
// shows. Taking in compares the copy with the first, and laying out compares the view with the second. The owner may
// edit the workspace in between, so the texts that were laid out are kept too, to be the bases of the command's changes.
//
// Both can be cut off at any point and done again: a file that already is as the other side has it is no change.
//
// The command owns the folder, so no path in it is trusted, and no symbolic link is followed.
// Owners, extended attributes, folders' times, sockets and devices travel neither way.
package workcopy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
)

// What the copy's own folder holds.
const (
	filesName     = "files"
	manifestName  = "manifest"
	recentName    = "manifest.recent"
	stepsName     = "manifest.steps"
	originalsName = "originals"
	outName       = "out" // there while the files may hold work that the overlay does not durably have
	refusedName   = "refused"
	stagingName   = "staging"
	clockName     = "clock"
)

// Copy is an overlay's copy, which exists from the first LayOut. It is safe for concurrent use.
type Copy struct {
	// Immutable.
	tree  *tree.Tree
	db    *state.DB
	repos *repo.Keeper
	dir   string

	mu       sync.Mutex // taken before the tree's locks
	manifest *manifest  // nil until it is needed
	out      bool       // a command may have written since the last TakeIn
	unsynced bool       // the durable manifest is out of date
	stepped  bool       // there is a log of steps, which no saved manifest has
	// denied has what the running commands were refused, so that each look does not log it again.
	denied map[string]host.Stamp
}

func dirIn(overlayDir string) string { return filepath.Join(overlayDir, "copy") }

// New returns the copy of the overlay whose own folder is overlayDir.
func New(t *tree.Tree, db *state.DB, repos *repo.Keeper, overlayDir string) *Copy {
	return &Copy{tree: t, db: db, repos: repos, dir: dirIn(overlayDir), out: IsOut(overlayDir)}
}

// IsOut reports whether the copy of a closed overlay may hold work that has not been taken in.
func IsOut(overlayDir string) bool {
	_, err := os.Lstat(filepath.Join(dirIn(overlayDir), outName))
	return err == nil
}

// SetAside returns the folder of the files that a closed overlay has refused, or nothing if none is left there.
func SetAside(overlayDir string) (dir string) {
	refused := filepath.Join(dirIn(overlayDir), refusedName)
	_ = filepath.WalkDir(refused, func(_ string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || err == nil && entry.IsDir() {
			return nil
		}
		dir = refused
		return fs.SkipAll
	})
	return dir
}

// Remove deletes the copy of a closed overlay.
func Remove(overlayDir string) error { return removeAll(dirIn(overlayDir)) }

// removeAll also deletes the folders that a command has made read-only.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // if this fails, so does the removal
		}
		return nil
	})
	return os.RemoveAll(dir)
}

func (c *Copy) path(name string) string { return filepath.Join(c.dir, name) }

// Dir returns the folder that shows the view.
func (c *Copy) Dir() string { return c.path(filesName) }

// Out reports whether the folder may hold work that has not been taken in.
func (c *Copy) Out() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out
}

// Return says that nothing has written to the folder since the last TakeIn, or will before the next LayOut.
func (c *Copy) Return() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out = false
	if !c.unsynced {
		_ = os.Remove(c.path(outName)) // if it stays, the next start looks and finds nothing
	}
}

// Sync is to come before a verb changes the view. It makes all that was taken in durable, so that a power cut cannot
// have it taken in again.
func (c *Copy) Sync() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out && c.manifest != nil {
		c.noteSumsLocked()
	}
	return c.syncLocked()
}

func (c *Copy) syncLocked() error {
	if !c.unsynced {
		return nil
	}
	if err := c.saveDurablyLocked(); err != nil || c.out {
		return err
	}
	return c.removeOwn(outName)
}

// removeOwn deletes a file of the copy's own folder, if that is there.
func (c *Copy) removeOwn(name string) error {
	if err := os.Remove(c.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Close makes all that was taken in durable.
func (c *Copy) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.syncLocked()
}

// outlast waits until the filesystem's clock has passed a ctime. Only then does every further change give the file
// another stamp, even one that keeps its size and mtime.
func (c *Copy) outlast(ctime int64) error {
	const coarsest = 2 * time.Second // a ctime that is further ahead is from a clock that has been set back
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		if err := os.WriteFile(c.path(clockName), nil, 0o600); errors.Is(err, unix.ENOSPC) {
			time.Sleep(racy)
			return nil
		} else if err != nil {
			return err
		}
		now, err := host.StatAt(unix.AT_FDCWD, c.path(clockName))
		if err != nil || now.Ctime > ctime || time.Since(began) > coarsest {
			return err
		}
	}
}
