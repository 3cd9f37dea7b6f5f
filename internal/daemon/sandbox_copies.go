package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/afero"
)

// copyTries is how often a database is copied while the owner's own agent writes to it.
const copyTries = 3

var errBeingWritten = errors.New("it is being written to outside the sandbox")

// copyDatabases gives the overlay its own copy of each SQLite database, and of its write-ahead log.
//
// The two files make sense only together, and an agent may write just one. The
// other would follow the host's, and the pair be corrupt for good once the
// owner has used that agent outside. SQLite rebuilds the -shm file by itself.
func copyDatabases(home *root, databases []string) (warnings []string) {
	view := home.overlay.Fs(0).(interface {
		Transact(func(afero.Fs) error) error
	})
	for _, path := range databases {
		err := errBeingWritten
		for try := 0; try < copyTries && errors.Is(err, errBeingWritten); try++ {
			err = view.Transact(func(view afero.Fs) error { return copyDatabase(view, home.Path, path) })
		}
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("the agent has no copy of its own of ~/%s, and may find it damaged: %v", path, err))
		}
	}
	return warnings
}

func copyDatabase(view afero.Fs, dir, database string) error {
	log := database + "-wal"
	onHost := func() [2]int64 {
		return [2]int64{modified(os.Stat(filepath.Join(dir, database))), modified(os.Stat(filepath.Join(dir, log)))}
	}
	shown, err := view.Stat(database)
	if err != nil || !shown.Mode().IsRegular() {
		return nil //nolint:nilerr // hidden or deleted, so there is nothing to pair
	}
	before := onHost()
	copied, logCopied := isOwn(view, dir, database), isOwn(view, dir, log)
	if !copied {
		if err := rewriteStart(view, database); err != nil {
			return err
		}
	}
	if !logCopied {
		// The host's log belongs to the host's database. An empty one hides it, and any that comes later.
		flags := os.O_WRONLY | os.O_CREATE
		if copied {
			flags |= os.O_TRUNC
		}
		file, err := view.OpenFile(log, flags, shown.Mode().Perm())
		if err != nil {
			return err
		}
		if err := errors.Join(file.Close(), rewriteStart(view, log)); err != nil {
			return err
		}
	}
	if !copied && onHost() != before {
		return errBeingWritten
	}
	return nil
}

// rewriteStart makes the overlay copy a file, and leaves its content as it is.
func rewriteStart(view afero.Fs, path string) error {
	file, err := view.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	first := make([]byte, 1)
	n, err := file.ReadAt(first, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if _, err = file.WriteAt([]byte{first[0]}, 0); err == nil && n == 0 {
		err = file.Truncate(0)
	}
	return err
}

// staleSettings warns of each file whose copy in the overlay hides an edit that the owner made later.
func (d *Daemon) staleSettings(home *root, settings []string) (warnings []string) {
	view := home.overlay.Fs(0)
	for _, path := range settings {
		if isOwn(view, home.Path, path) && modified(view.Stat(path)) < modified(os.Stat(filepath.Join(home.Path, path))) {
			warnings = append(warnings, fmt.Sprintf("the agent has an older copy of ~/%s than yours; `agentfs discard -n %s --root %s %[1]s` gives it yours",
				path, d.place.Name, home.Slug))
		}
	}
	return warnings
}

// isOwn reports whether the view shows a file of the overlay's, not that of the real folder dir.
// The host's has the host's time, which may move on between two looks.
func isOwn(view afero.Fs, dir, path string) bool {
	before := modified(os.Stat(filepath.Join(dir, path)))
	shown := modified(view.Stat(path))
	return shown != 0 && (shown < before || shown > modified(os.Stat(filepath.Join(dir, path))))
}

// modified returns a file's time, or 0 if there is no file.
func modified(info os.FileInfo, err error) int64 {
	if err != nil {
		return 0
	}
	return info.ModTime().UnixNano()
}
