package frozen

import (
	"encoding/json"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/journal"
)

// Snapshot is the workspace as it was. It implements host.Layer, and is safe for concurrent use.
type Snapshot struct {
	pool *Pool
	id   id
}

// Name is what Pool.Open takes.
func (s *Snapshot) Name() string { return s.id.String() }

// find returns the entry at a path, or the live one above it, or nil.
func (s *Snapshot) find(path string) (*entry, error) {
	top, err := s.pool.listing(s.id)
	if len(top) == 0 {
		return nil, err
	}
	e := &top[0]
	if path == host.Top {
		return e, nil
	}
	for name := range strings.SplitSeq(path, "/") {
		if e.is(live) {
			break
		}
		entries, err := s.entriesOf(e)
		if e = entries.find(name); e == nil {
			return nil, err
		}
	}
	return e, nil
}

func (s *Snapshot) entriesOf(dir *entry) (listing, error) {
	switch {
	case dir == nil || !dir.stamp.IsDir():
		return nil, nil
	case dir.is(unreadable):
		return nil, unix.EACCES
	}
	return s.pool.listing(dir.id)
}

// mustFind is find for a call that fails where there is no file.
func (s *Snapshot) mustFind(path string) (*entry, error) {
	e, err := s.find(path)
	if e == nil && err == nil {
		err = unix.ENOENT
	}
	return e, err
}

// IsLive reports whether the workspace shows through at a path.
func (s *Snapshot) IsLive(path string) bool {
	e, _ := s.find(path)
	return e != nil && e.is(live)
}

// Tracks reports whether git tracked a file with a secret's name when that was copied.
func (s *Snapshot) Tracks(path string) bool {
	e, _ := s.find(path)
	return e != nil && e.is(tracked)
}

// Abs returns the path in the workspace.
func (s *Snapshot) Abs(path string) string { return s.pool.workspace.Abs(path) }

// Version implements host.Layer.
func (s *Snapshot) Version(dir string) string {
	switch e, _ := s.find(dir); {
	case e == nil:
		return id{}.String()
	case e.is(live):
		return s.pool.workspace.Version(dir)
	default:
		return e.id.String()
	}
}

// Stat implements host.Layer.
func (s *Snapshot) Stat(path string) (host.Stat, error) {
	switch e, err := s.find(path); {
	case e == nil:
		return host.Stat{}, err
	case e.is(live):
		st, err := s.pool.workspace.Stat(path)
		return withAlias(st), err
	default:
		return e.stat(), nil
	}
}

// Glance implements host.Layer.
func (s *Snapshot) Glance(path string) host.Stat {
	switch e, _ := s.find(path); {
	case e == nil:
		return host.Stat{}
	case e.is(live):
		return s.pool.workspace.Glance(path)
	default:
		return e.stat()
	}
}

// List implements host.Layer.
func (s *Snapshot) List(path string) ([]host.Entry, error) {
	dir, err := s.find(path)
	switch {
	case dir == nil:
		return nil, err
	case dir.is(live):
		return s.pool.workspace.List(path)
	}
	entries, err := s.entriesOf(dir)
	listed := make([]host.Entry, 0, len(entries))
	for i := range entries {
		e, stamp := &entries[i], entries[i].stamp
		if e.is(live) {
			st, _ := s.pool.workspace.Stat(host.Join(path, e.name)) // what is out of reach is not there
			stamp = st.Stamp
		}
		if stamp.Exists() {
			listed = append(listed, host.Entry{Name: e.name, Type: stamp.Type()})
		}
	}
	return listed, err
}

// OpenFile implements host.Layer.
func (s *Snapshot) OpenFile(path string) (host.File, host.Stat, error) {
	e, err := s.mustFind(path)
	switch {
	case err != nil:
		return -1, host.Stat{}, err
	case e.is(live):
		file, st, err := s.pool.workspace.OpenFile(path)
		return file, withAlias(st), err
	case !e.stamp.IsRegular():
		return -1, e.stat(), unix.ENXIO
	case e.is(unreadable):
		return -1, e.stat(), unix.EACCES
	}
	fd, err := unix.Open(s.pool.path(e.id), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == unix.ENOENT { //nolint:errorlint // a bare errno
		return -1, e.stat(), errContent(path)
	}
	if err != nil {
		return -1, e.stat(), err
	}
	if copied, _ := host.StatAt(fd, ""); copied.Size != e.stamp.Size {
		unix.Close(fd)
		return -1, e.stat(), errContent(path)
	}
	return host.File(fd), e.stat(), nil
}

func errContent(path string) error {
	return fmt.Errorf("%w: the snapshot's copy of %q is missing or cut short", journal.ErrDamaged, path)
}

// RealPath returns where the content of a regular file lies on disk, for a program that is only to read it.
func (s *Snapshot) RealPath(path string) (string, error) {
	e, err := s.mustFind(path)
	switch {
	case err != nil:
		return "", err
	case e.is(live):
		return s.Abs(path), nil
	}
	return s.pool.path(e.id), nil
}

// Readlink implements host.Layer.
func (s *Snapshot) Readlink(path string) (string, error) {
	e, err := s.mustFind(path)
	switch {
	case err != nil:
		return "", err
	case e.is(live):
		return s.pool.workspace.Readlink(path)
	case !e.stamp.IsSymlink():
		return "", unix.EINVAL
	}
	return e.extra, nil
}

// Xattrs implements host.Layer. A file's are those of its copy.
func (s *Snapshot) Xattrs(path string) (map[string]string, error) {
	e, err := s.mustFind(path)
	switch {
	case err != nil:
		return nil, err
	case e.is(live):
		return s.pool.workspace.Xattrs(path)
	case e.stamp.IsDir():
		return decodeXattrs(e.extra), nil
	case e.is(unreadable):
		return nil, nil
	}
	file, _, err := s.OpenFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Xattrs()
}

func encodeXattrs(attrs map[string]string) string {
	if len(attrs) == 0 {
		return ""
	}
	raw := map[string][]byte{}
	for name, value := range attrs {
		raw[name] = []byte(value)
	}
	text, _ := json.Marshal(raw) // it holds only strings and bytes
	return string(text)
}

func decodeXattrs(text string) map[string]string {
	var raw map[string][]byte
	if json.Unmarshal([]byte(text), &raw) != nil {
		return nil
	}
	attrs := map[string]string{}
	for name, value := range raw {
		attrs[name] = string(value)
	}
	return attrs
}
