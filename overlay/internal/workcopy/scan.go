package workcopy

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
)

// file is what the copy holds at a name.
type file struct {
	host.Stamp
	links    uint32
	name     string
	parent   *file
	children []*file // by name
	// differs is set if it, or something below it, may not be as its entry says.
	differs bool
	// closed marks a folder that is not looked into.
	closed bool
	// refused is set once the overlay has refused it.
	refused bool
	// ahead marks a new file whose content is stored ahead of its turn.
	ahead bool
}

func (f *file) path() string {
	if f.parent == nil {
		return host.Top
	}
	return host.Join(f.parent.path(), f.name)
}

func (f *file) child(name string) *file {
	if f == nil {
		return nil
	}
	at, found := slices.BinarySearchFunc(f.children, name, func(f *file, name string) int { return cmp.Compare(f.name, name) })
	if !found {
		return nil
	}
	return f.children[at]
}

// scanner lists the copy.
type scanner struct {
	files *host.Root
	ended bool // no command runs
	group *errgroup.Group
}

func scan(files *host.Root, top *entry, ended bool) (*file, error) {
	s := &scanner{files: files, ended: ended, group: newGroup()}
	st, err := files.Stat(host.Top)
	if err != nil {
		return nil, err
	}
	root := &file{Stamp: st.Stamp}
	s.group.Go(func() error { return s.folder(root, top) })
	if err := s.group.Wait(); err != nil {
		return nil, err
	}
	root.gatherDifferences()
	return root, nil
}

func (f *file) gatherDifferences() bool {
	for _, child := range f.children {
		f.differs = child.gatherDifferences() || f.differs
	}
	return f.differs
}

func (s *scanner) folder(dir *file, e *entry) error {
	dir.differs = e == nil || e.Copy.FileID != dir.FileID || e.Copy.Mode != dir.Mode
	if err := s.list(dir); err != nil {
		dir.closed, dir.children = true, nil // unread, it must not pass for empty
		if s.canWait(err) {
			return nil
		}
		return &os.PathError{Op: "list", Path: s.files.Abs(dir.path()), Err: err}
	}
	known := 0
	for _, f := range dir.children {
		laid := e.child(f.name)
		if laid != nil {
			known++
		}
		switch {
		case laid != nil && laid.Role == anchor:
			f.closed = true
		case f.IsDir():
			if err := share(s.group, func() error { return s.folder(f, laid) }); err != nil {
				return err
			}
		default:
			f.differs = !s.matches(f, laid)
		}
	}
	dir.differs = dir.differs || known != len(e.Children)
	return nil
}

// canWait reports whether a failure to read the copy is left to the next look. A file can vanish even when the commands
// have ended, under what they have left running.
func (s *scanner) canWait(err error) bool {
	return overtaken(err) && (!s.ended || !errors.Is(err, unix.EACCES))
}

func (s *scanner) matches(f *file, e *entry) bool {
	return e != nil && e.Copy == f.Stamp && (!e.Recheck || !s.ended)
}

func (s *scanner) list(dir *file) error {
	path := dir.path()
	if s.ended && dir.Perm()&ownerBits != ownerBits {
		if _, err := chmod(s.files, path, dir.Perm()|ownerBits); err != nil {
			return err
		}
	}
	opened, err := s.files.OpenDir(path)
	if err != nil {
		return err
	}
	defer opened.Close()
	names, err := s.files.List(path)
	found := make([]file, len(names))
	for i, name := range names {
		st, failed := opened.Stat(name.Name)
		err = errors.Join(err, failed)
		if st.Exists() && travels(st.Type()) {
			found[i] = file{Stamp: st.Stamp, links: st.Links, name: name.Name, parent: dir}
			dir.children = append(dir.children, &found[i])
		}
	}
	slices.SortFunc(dir.children, func(a, b *file) int { return cmp.Compare(a.name, b.name) })
	if err == nil && len(names) == 0 {
		if st, _ := s.files.Stat(path); st.FileID != dir.FileID {
			return unix.ENOENT
		}
	}
	return err
}

// eachDiffering visits what differs below a folder.
func (f *file) eachDiffering(visit func(*file)) {
	for _, child := range f.children {
		if child.differs {
			visit(child)
			child.eachDiffering(visit)
		}
	}
}
