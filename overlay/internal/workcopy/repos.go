package workcopy

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// The command's first real change to a repository pins it, as any change does. But a pin keeps the refs, HEAD and index
// that the owner has now, and the command began from those that were laid out. Left so, a commit that the owner has
// made meanwhile would count as one that the agent had taken back.

func (t *intake) follows(e *entry) (follows bool) {
	t.tree.Look(func(v *view.View) {
		place, err := v.Find(e.path())
		follows = err == nil && repo.Follows(v, &place)
	})
	return follows
}

func (t *intake) findRepositories() {
	t.manifest.Top.each(func(e *entry) {
		if e.Pin != nil && t.follows(e) {
			t.following = append(t.following, e)
		}
	})
}

// ownName returns the name of a path within a git directory, or nothing if it is not in there.
func ownName(dir *entry, path string) string {
	top := dir.path()
	if path == top || !host.Within(path, top) || top == host.Top && dir.child("objects") == nil {
		return ""
	}
	return git.NameIn(top, path)
}

func (t *intake) isInFollowing(path string) bool {
	return slices.ContainsFunc(t.following, func(dir *entry) bool { return git.Pins(ownName(dir, path)) })
}

// isStaleRefresh reports whether a file is an index that git has only refreshed, while the owner has changed the real one.
func (t *intake) isStaleRefresh(e *entry, now *shown, in *incoming) bool {
	if in.name != "index" || now == nil || now.Inode != nil || now.version.Host == e.View.Host {
		return false
	}
	return slices.ContainsFunc(t.following, func(dir *entry) bool {
		if ownName(dir, in.path) != "index" {
			return false
		}
		index, err := git.ReadIndex(func(name string) ([]byte, error) {
			if name == in.name && in.IsRegular() && in.Size <= git.FileMax {
				return host.ReadAll(in.content, in.Size)
			}
			return t.readFile(host.Join(e.parent.path(), name))
		})
		workTree := ""
		if e.parent != dir {
			workTree = strings.TrimPrefix(e.parent.path(), dir.path()+"/")
		}
		return err == nil && index.Sum() == dir.Pin.Trees[workTree].Index
	})
}

func (t *intake) readFile(path string) ([]byte, error) {
	file, st, err := t.files.OpenFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if st.Size > git.FileMax {
		return nil, unix.EFBIG
	}
	return host.ReadAll(file, st.Size)
}

// backdatePins makes each new pin what it would have been when the copy was laid out.
func (t *intake) backdatePins(top *file) error {
	for _, dir := range t.following {
		now, folder := t.look(dir.path()), top
		for name := range strings.SplitSeq(dir.path(), "/") {
			if dir.parent != nil {
				folder = folder.child(name)
			}
		}
		if folder == nil || now == nil || !now.Backed() || now.Inode == nil || dir.child("HEAD") == nil || t.follows(dir) {
			continue
		}
		t.caller = tree.Own(t.caller)
		for _, workTree := range slices.Sorted(maps.Keys(dir.Pin.Trees)) {
			if err := t.restorePinned(folder, dir, workTree); err != nil {
				return err
			}
		}
		if err := t.repos.Backdate(t.caller, &now.Place, dir.Pin); err != nil {
			return err
		}
	}
	return nil
}

func (t *intake) restorePinned(folder *file, dir *entry, workTree string) (err error) {
	for name := range strings.FieldsFuncSeq(workTree, func(r rune) bool { return r == '/' }) {
		if folder, dir = folder.child(name), dir.child(name); folder == nil || dir == nil {
			return nil
		}
	}
	for _, name := range git.Pinned {
		err = errors.Join(err, t.restore(folder, dir, name))
	}
	return err
}

// restore makes the view have at a name what the copy has, and nothing else.
func (t *intake) restore(folder *file, dir *entry, name string) error {
	f, e, path := folder.child(name), dir.child(name), host.Join(dir.path(), name)
	if folder.closed || f != nil && (f.refused || e == nil) || f == nil && e != nil {
		return nil // the gate has refused the command's change
	}
	parent, err := t.node(dir)
	if err != nil {
		return err
	}
	now := t.look(path)
	switch {
	case f == nil && now == nil:
		return nil
	case f == nil:
		return t.removeUnseen(parent, path)
	case f.IsDir():
		names := slices.Concat(slices.Collect(maps.Keys(e.Children)), t.list(path))
		slices.Sort(names)
		for _, inner := range slices.Compact(names) {
			err = errors.Join(err, t.restore(f, e, inner))
		}
		t.recordView(e)
		return err
	}
	in, err := t.open(f, e)
	if err != nil {
		return unlessOvertaken(err)
	}
	defer in.close()
	if now == nil || !t.isAsShown(now, in) {
		if now != nil {
			err = t.removeUnseen(parent, path)
		}
		err = errors.Join(err, t.create(parent, name, in.Perm(), in))
	}
	t.recordView(e)
	return err
}

func (t *intake) list(path string) (names []string) {
	t.tree.See(func(v *view.View) {
		if place, err := v.Find(path); err == nil && place.IsDir() {
			listed, _ := v.List(&place) // what stays unlisted stays
			for _, entry := range listed {
				names = append(names, entry.Name)
			}
		}
	})
	return names
}

// removeUnseen takes out of the view what the owner has made since the copy was laid out.
func (t *intake) removeUnseen(parent tree.NodeID, path string) error {
	_, name := host.Split(path)
	for _, inner := range t.list(path) {
		err := t.withNode(path, func(node tree.NodeID) error { return t.removeUnseen(node, host.Join(path, inner)) })
		if err != nil {
			return err
		}
	}
	now := t.look(path)
	return t.tree.Remove(t.caller, parent, name, now != nil && now.IsDir())
}
