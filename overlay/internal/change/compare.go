package change

import (
	"errors"
	"maps"
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// Compare visits, in order, each path outside git directories at which two views
// of one workspace may hold different files. A side that has no file there, or a directory, is nil.
// What cannot be read counts as not there.
func Compare(a, b *view.View, visit func(path string, inA, inB *view.Place) error) error {
	views := [2]*view.View{a, b}
	var walk func(path string, dirs [2]*view.Place) error
	walk = func(path string, dirs [2]*view.Place) error {
		names, err := DifferingNames(views, dirs)
		for _, name := range names {
			var files, subdirs [2]*view.Place
			for side, dir := range dirs {
				if dir == nil || err != nil {
					continue
				}
				switch child, fault := views[side].Child(dir, name); {
				case errors.Is(fault, unix.ENOENT) || errors.Is(fault, unix.EACCES):
				case fault != nil:
					err = fault
				case child.IsDir():
					subdirs[side] = &child
				default:
					files[side] = &child
				}
			}
			if err == nil && files != [2]*view.Place{} {
				err = visit(host.Join(path, name), files[0], files[1])
			}
			if err == nil && subdirs != [2]*view.Place{} && name != git.DotGit {
				err = walk(host.Join(path, name), subdirs)
			}
		}
		return err
	}
	rootA, errA := a.Root()
	rootB, errB := b.Root()
	if err := errors.Join(errA, errB); err != nil {
		return err
	}
	return walk(host.Top, [2]*view.Place{&rootA, &rootB})
}

// DifferingNames lists, in order, the names under which two directories may hold different things. Either may be nil.
func DifferingNames(views [2]*view.View, dirs [2]*view.Place) ([]string, error) {
	names := map[string]bool{}
	oneOrigin := dirs[0] != nil && dirs[1] != nil && dirs[0].Backed() && dirs[1].Backed() && dirs[0].Origin == dirs[1].Origin
	if oneOrigin && views[0].Host != views[1].Host {
		oneOrigin = views[0].Host.Version(dirs[0].Origin) == views[1].Host.Version(dirs[1].Origin)
	}
	for side, dir := range dirs {
		switch v := views[side]; {
		case dir == nil:
		case !oneOrigin:
			entries, err := v.List(dir)
			if err != nil && !errors.Is(err, unix.EACCES) {
				return nil, err
			}
			for _, entry := range entries {
				names[entry.Name] = true
			}
		case dir.Inode != nil:
			for name := range v.Tables.Entries(dir.Inode.ID) {
				names[name] = true
			}
			for name := range v.Tables.BasesIn(dir.Origin) {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names)), nil
}

// SameContent reports whether two files have one type and content. When in doubt, they have not.
func SameContent(av *view.View, a *view.Place, bv *view.View, b *view.Place) bool {
	if !a.Backed() && !b.Backed() && a.Inode.Blob != 0 && a.Inode.Blob == b.Inode.Blob {
		return a.Inode.Size == b.Inode.Size
	}
	one, oneErr := ContentAt(av, a)
	other, otherErr := ContentAt(bv, b)
	return oneErr == nil && otherErr == nil && one.Same(other)
}
