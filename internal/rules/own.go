package rules

import (
	"io/fs"
	"path/filepath"
	"time"

	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/policy"
)

const (
	// firstLook is how long a folder must lose nothing more for its policy file to count as deleted alone.
	firstLook = 200 * time.Millisecond
	// removalPause is how long a removal that has been seen under way may stall, as on a busy disk.
	removalPause = time.Second
)

// ownFile is a root's .agentfs.toml as it was last sound.
type ownFile struct {
	source *policy.Source
	folder string // which folder held it, as readNow tells
	// orphaned is set if the file went with its folder. A fresh clone lacks a file that git did not
	// track, and the owner has not asked for what that file hid to show.
	orphaned bool
}

// readOwn reads a root's .agentfs.toml into r.ownFiles. If the file is wrong, its last rules stay there.
// Preconditions: r is not yet shared, and r.files has dir.
func (r *Rules) readOwn(dir string) error {
	path := filepath.Join(dir, policy.WorkspaceFile)
	r.files.add(path)
	last, had := r.ownFiles[dir]
	unwritten := r.files[path] == blank && isOpenForWriting(path)
	if r.files[path] == missing || unwritten {
		if had && (last.orphaned || wentWithFolder(dir, last.folder)) {
			last.orphaned = true
			r.ownFiles[dir] = last
		} else {
			delete(r.ownFiles, dir)
		}
		return nil
	}
	source, err := config.WorkspacePolicy(dir)
	if err == nil {
		r.ownFiles[dir] = ownFile{source: source, folder: r.files[dir]}
	} else if had {
		r.ownFiles[dir] = ownFile{source: last.source, folder: r.files[dir]}
	}
	return err
}

// wentWithFolder reports whether dir, whose policy file is gone, is no longer that folder. `rm -r` may
// take the policy file long before the files that it hides, so this waits while dir goes on shrinking.
func wentWithFolder(dir, folder string) bool {
	gone := func() bool { return readNow(dir) != folder }
	if gone() {
		return true
	}
	entries := countEntries(dir)
	for patience := firstLook; ; patience = removalPause {
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			if gone() {
				return true
			}
		}
		left := countEntries(dir)
		if left >= entries {
			return gone()
		}
		entries = left
	}
}

func countEntries(dir string) (count int) {
	_ = filepath.WalkDir(dir, func(string, fs.DirEntry, error) error {
		count++
		return nil
	})
	return count
}

// Orphaned says of each root whose policy file went with its folder that the file's rules still hold.
func (r *Rules) Orphaned() (notes []string) {
	for _, dir := range r.ruled {
		if r.ownFiles[dir].orphaned {
			notes = append(notes, dir+" was removed or replaced, and has no "+policy.WorkspaceFile+
				": the last one holds until another is there, even an empty one, or `agentfs stop`")
		}
	}
	return notes
}
