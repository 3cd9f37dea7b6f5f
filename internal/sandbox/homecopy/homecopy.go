// Package homecopy looks after the overlay's copies of an agent's own files in the home folder.
package homecopy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/afero"

	"github.com/agentfs-go/agentfs/internal/roots"
)

// copyTries is how often a database is copied while the owner's own agent writes to it.
const copyTries = 3

var errBeingWritten = errors.New("it is being written to outside the sandbox")

// Databases gives the overlay its own copy of each SQLite database, and of its write-ahead log.
//
// The two files make sense only together, and an agent may write just one. The
// other would follow the host's, and the pair be corrupt for good once the
// owner has used that agent outside. SQLite rebuilds the -shm file by itself.
func Databases(home *roots.Root, databases []string) (warnings []string) {
	view := home.Files(0)
	for _, path := range databases {
		err := errBeingWritten
		for try := 0; try < copyTries && errors.Is(err, errBeingWritten); try++ {
			err = view.Transact(func(view afero.Fs) error { return copyDatabase(view, home.Path, path) })
		}
		if err != nil {
			const warning = "the agent has no copy of its own of ~/%s, and may find it damaged: %v"
			warnings = append(warnings, fmt.Sprintf(warning, path, err))
		}
	}
	return warnings
}

func copyDatabase(view afero.Fs, dir, database string) error {
	log := database + "-wal"
	onHost := func() [2]int64 {
		return [2]int64{modified(os.Stat(filepath.Join(dir, database))), modified(os.Stat(filepath.Join(dir, log)))}
	}
	shown, _, err := view.(afero.Lstater).LstatIfPossible(database)
	if err != nil || !shown.Mode().IsRegular() {
		return nil //nolint:nilerr // hidden, deleted or a link, so there is nothing to pair
	}
	before, mode := onHost(), shown.Mode().Perm()
	if made := isOwn(view, dir, database); made || differs(view, dir, database) {
		ownLog := isOwn(view, dir, log) || !made && differs(view, dir, log)
		if !made && onHost() != before {
			return errBeingWritten // which makes any file differ
		}
		if ownLog {
			return nil
		}
		// The host's log is not this database's. An empty one hides it, and any that comes later.
		return copyIn(view, log, os.DevNull, mode)
	}
	// A log of the overlay's is replaced too: the host's database may have moved on under it.
	for _, path := range []string{database, log} {
		if err := copyIn(view, path, filepath.Join(dir, path), mode); err != nil {
			return err
		}
	}
	if onHost() != before {
		return errBeingWritten
	}
	return nil
}

// copyIn writes a file of the host to a path of the view. A missing one is empty.
func copyIn(view afero.Fs, path, source string, mode os.FileMode) error {
	// A new file has a new number, which isOwn looks for, and is no link of the agent's.
	if err := view.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	to, err := view.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	from, err := os.Open(source)
	if err == nil {
		defer from.Close()
		_, err = io.Copy(to, from)
	} else if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, to.Close())
}

// StaleSettings warns of each file whose copy in the overlay hides an edit that the owner made later.
func StaleSettings(overlayName string, home *roots.Root, settings []string) (warnings []string) {
	view := home.Files(0)
	for _, path := range settings {
		hosts := filepath.Join(home.Path, path)
		if shown := modified(view.Stat(path)); shown != 0 && shown < modified(os.Stat(hosts)) {
			const warning = "the agent has an older copy of ~/%s than yours; " +
				"`agentfs -n %s discard --root %s %[1]s` gives it yours"
			warnings = append(warnings, fmt.Sprintf(warning, path, overlayName, home.Slug))
		}
	}
	return warnings
}

// isOwn reports whether the view shows a file that was made in the overlay, not
// that of the real folder dir. Times cannot tell: a discard or a restore renews them.
func isOwn(view afero.Fs, dir, path string) bool {
	const viewsBits = 0xfff << 40 // the view uses these to keep the host's numbers apart
	shown, err := view.Stat(path)
	if err != nil {
		return false
	}
	hosts, err := os.Stat(filepath.Join(dir, path))
	return err != nil || (shown.Sys().(*syscall.Stat_t).Ino^hosts.Sys().(*syscall.Stat_t).Ino)&^viewsBits != 0
}

// differs reports whether the agent has written to a file of the host in place, as in a run without the profile.
func differs(view afero.Fs, dir, path string) bool {
	sum := func(files afero.Fs, path string) string {
		hash := sha256.New()
		if file, err := files.Open(path); err == nil {
			defer file.Close()
			_, _ = io.Copy(hash, file) // what cannot be read is better left alone
		}
		return string(hash.Sum(nil))
	}
	_, err := view.Stat(path)
	return err == nil && sum(view, path) != sum(afero.NewOsFs(), filepath.Join(dir, path))
}

// modified returns a file's time, or 0 if there is no file.
func modified(info os.FileInfo, err error) int64 {
	if err != nil {
		return 0
	}
	return info.ModTime().UnixNano()
}
