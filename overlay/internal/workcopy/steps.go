package workcopy

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
)

// LayOut saves the manifest only when it has finished. If it is killed before, or the disk is full, what it has put in
// the folder or taken out would pass for a command's work. So it first writes down each step that it is about to take.

// step gives a path of the copy a new entry, or with none, deletes it.
type step struct {
	Path  string
	Entry *entry
}

// steps is the log of one LayOut. It is safe for concurrent use.
type steps struct {
	path string

	mu      sync.Mutex
	file    *os.File // nil until the first step
	encoder *gob.Encoder
}

func (s *steps) add(path string, e *entry) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		if s.file, err = os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return err
		}
		s.encoder = gob.NewEncoder(s.file)
	}
	return s.encoder.Encode(step{path, e})
}

// close reports whether there was any step.
func (s *steps) close() bool {
	if s.file == nil {
		return false
	}
	s.file.Close()
	return true
}

// replayLocked gives a manifest that has just been read the steps which were taken after it was saved.
func (c *Copy) replayLocked(m *manifest) error {
	log, err := os.Open(c.path(stepsName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer log.Close()
	files, err := host.Open(c.Dir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer files.Close()
	c.stepped, c.unsynced = true, true
	decoder := gob.NewDecoder(bufio.NewReader(log))
	for {
		var next step
		if decoder.Decode(&next) != nil {
			return nil //nolint:nilerr // the log has ended, perhaps in a step that was never taken
		}
		if st, err := files.Stat(next.Path); err == nil {
			m.replay(next, st.Stamp)
		}
	}
}

// replay goes by the file that is at the step's path now, since the step may not have been taken.
func (m *manifest) replay(s step, now host.Stamp) {
	dirPath, name := host.Split(s.Path)
	dir := m.find(dirPath)
	old := dir.child(name)
	switch {
	case dir == nil || old != nil && old.Copy.FileID == now.FileID:
	case s.Entry == nil:
		delete(dir.Children, name)
	case s.Entry.Copy.FileID == now.FileID:
		dir.adopt(name, s.Entry)
	}
}

// find returns nil if nothing is laid out at a path.
func (m *manifest) find(path string) *entry {
	e := m.Top
	if path != host.Top {
		for name := range strings.SplitSeq(path, "/") {
			e = e.child(name)
		}
	}
	return e
}
