package view

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"golang.org/x/sys/unix"
)

// maxLinks is how many symbolic links one path may lead through, as in Linux.
const maxLinks = 40

// Resolve follows the symbolic links of a path, the last only if asked to. If
// just the last name is missing, the error is ENOENT and the place has its Path.
// A way out of the view gives EXDEV.
func (v *View) Resolve(path string, follow bool) (Place, error) {
	root, err := v.Root()
	if err != nil {
		return Place{}, err
	}
	trail, names := []Place{root}, strings.Split(path, "/")
	for links := 0; len(names) > 0; {
		dir, name := &trail[len(trail)-1], names[0]
		names = names[1:]
		switch {
		case !dir.IsDir():
			return Place{}, unix.ENOTDIR
		case name == "" || name == ".":
			continue
		case name == ".." && len(trail) == 1:
			return Place{}, unix.EXDEV
		case name == "..":
			trail = trail[:len(trail)-1]
			continue
		}
		place, err := v.Child(dir, name)
		if errors.Is(err, unix.ENOENT) && len(names) == 0 {
			return Place{Path: host.Join(dir.Path, name)}, err
		}
		if err != nil {
			return Place{}, err
		}
		if place.Type() != unix.S_IFLNK || len(names) == 0 && !follow {
			trail = append(trail, place)
			continue
		}
		if links++; links > maxLinks {
			return Place{}, unix.ELOOP
		}
		target, err := v.Readlink(&place)
		if err != nil {
			return Place{}, err
		}
		if strings.HasPrefix(target, "/") {
			rest, inside := strings.CutPrefix(target+"/", v.Host.Abs(host.Top)+"/")
			if !inside {
				return Place{}, unix.EXDEV
			}
			trail, target = trail[:1], strings.TrimSuffix(rest, "/")
		}
		names = append(strings.Split(target, "/"), names...)
	}
	return trail[len(trail)-1], nil
}

// Untouched returns the workspace path that a clean path shows, if no override
// or claim has a say in it. It looks only at the tables.
func (v *View) Untouched(path string) (origin string, ok bool) {
	for anchor := range v.Anchors {
		if host.Within(path, anchor) {
			return "", false
		}
	}
	dir, rest := v.Tables.Inode(state.RootID), path
	for {
		name, below, more := strings.Cut(rest, "/")
		entry, bound := v.Tables.Entries(dir.ID)[name]
		if !bound {
			ok = !dir.Owns(state.OwnContent) && v.Tables.BasesIn(dir.Origin)[name] == nil
			return host.Join(dir.Origin, rest), ok
		}
		if dir, rest = v.Tables.Inode(entry.Inode), below; !more || dir == nil || !dir.IsDir() {
			return "", false
		}
	}
}

// untouchedDir finds a real folder that no override lies on the way to, with one stat in place of one for each name.
func (v *View) untouchedDir(path string) (Place, bool) {
	if !strings.Contains(path, "/") || len(v.Anchors) > 0 || !fs.ValidPath(path) {
		return Place{}, false
	}
	origin, ok := v.Untouched(path)
	if !ok {
		return Place{}, false
	}
	return v.RealDir(path, origin)
}

// RealDir returns the place of a folder that shows. It looks at no table, so it needs no lock.
// Preconditions: the path is Untouched, and the view has no anchors.
func (v *View) RealDir(path, origin string) (Place, bool) {
	st, err := v.Host.Stat(origin)
	place := Place{Path: path, Origin: origin, Host: st}
	return place, err == nil && st.IsDir() && !v.Hides(&place)
}
