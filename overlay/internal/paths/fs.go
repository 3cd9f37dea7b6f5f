// Package paths is the overlay's afero face: it turns paths into nodes, and
// leaves every decision to the tree's gate.
package paths

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
	"github.com/spf13/afero"
	"golang.org/x/sys/unix"
)

// umask applies to what tools create, since the daemon's own says nothing of the agent's.
const umask = 0o022

// Fs is the view for one caller. A change shows in the mount before its call returns.
type Fs struct {
	tree   *tree.Tree
	caller tree.Caller
}

var _ afero.Symlinker = (*Fs)(nil)

// New returns the view for a direct caller.
func New(t *tree.Tree, c tree.Caller) *Fs { return &Fs{t, c} }

// Name implements afero.Fs.
func (*Fs) Name() string { return "agentfs" }

// Transact runs work while all other writers wait. If it fails, none of it has happened.
func (f *Fs) Transact(work func(afero.Fs) error) error {
	return f.tree.Transact(f.caller, func(c tree.Caller) error { return work(New(f.tree, c)) })
}

// Rights reports what policy allows at a path, whether or not there is a file.
func (f *Fs) Rights(name string) (read, write, remove bool) {
	var allow policy.Rights
	f.tree.See(func(v *view.View) {
		if place := placeFor(v, name); !v.Policy.Hidden(place.Path, place.IsDir()) {
			allow, _ = v.Rights(&place)
		}
	})
	return allow&policy.Read != 0, allow&policy.Write != 0, allow&policy.Delete != 0
}

// DeniedBy names the rule that withholds read, write or delete at a path, or returns "". It logs and queues nothing.
func (f *Fs) DeniedBy(name, right string) (rule string) {
	wanted, _ := policy.ParseRight(right)
	f.tree.See(func(v *view.View) {
		place := placeFor(v, name)
		dir := place.IsDir()
		if v.Policy.Hidden(place.Path, dir) {
			rule = v.Policy.Why(view.PolicyPath(place.Path), dir, 0).String()
		}
		for _, path := range []string{place.Path, place.Origin} {
			if rule == "" && path != "" && v.Allowed(path, dir)&wanted != wanted {
				rule = v.Policy.Why(view.PolicyPath(path), dir, wanted).String()
			}
		}
	})
	return rule
}

// placeFor returns what is at a path, or else a new file there.
func placeFor(v *view.View, name string) view.Place {
	place, err := v.Resolve(name, false)
	if err != nil {
		place.Host.Mode = unix.S_IFREG
		if place.Path == "" {
			place.Path = strings.Trim(name, "/")
		}
	}
	return place
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func (f *Fs) resolve(name string, follow bool) (place view.Place, st host.Stat, err error) {
	if strings.IndexByte(name, 0) >= 0 {
		return place, st, unix.EINVAL
	}
	found := false
	if plain(name) {
		place, found = f.tree.UntouchedDir(name)
	}
	f.tree.See(func(v *view.View) {
		if !found {
			place, err = v.Resolve(name, follow)
		}
		if err == nil {
			st = v.Stat(&place)
		}
	})
	return place, st, err
}

// may applies the mode bits, as the kernel does for the shell. Bits are 4 to read and 2 to write.
func (f *Fs) may(st host.Stat, bits uint32) error {
	switch {
	case f.caller.UID == 0:
		return nil
	case st.UID == f.caller.UID:
		bits <<= 6
	case st.GID == f.caller.GID:
		bits <<= 3
	}
	if st.Mode&bits != bits {
		return unix.EACCES
	}
	return nil
}

// withNode runs a change to the file at a path.
func (f *Fs) withNode(name string, follow bool, do func(tree.Attr) error) error {
	return retryStale(func() error { return f.tryWithNode(name, follow, do) })
}

func (f *Fs) tryWithNode(name string, follow bool, do func(tree.Attr) error) error {
	place, _, err := f.resolve(name, follow)
	if err != nil {
		return err
	}
	attr, err := f.tree.Find(f.caller, place.Path)
	if err != nil {
		return err
	}
	defer f.tree.Settle(f.caller)
	defer f.tree.Forget(f.caller, attr.Node, 1)
	return do(attr)
}

// withParent runs a change to the last name of a path.
func (f *Fs) withParent(name string, do func(parent tree.NodeID, name string) error) error {
	place, _, err := f.resolve(strings.TrimRight(name, "/"), false)
	switch place.Path {
	case "":
		return err
	case host.Top:
		return unix.EBUSY
	}
	dir, last := host.Split(place.Path)
	return f.withNode(dir, false, func(parent tree.Attr) error {
		if err := f.may(parent.Stat, 2); err != nil {
			return err
		}
		return do(parent.Node, last)
	})
}

// create returns a node that the caller must forget.
func (f *Fs) create(name string, file tree.NewFile) (attr tree.Attr, err error) {
	err = f.withParent(name, func(parent tree.NodeID, name string) (err error) {
		attr, err = f.tree.Create(f.caller, parent, name, file)
		return err
	})
	return attr, err
}

func (f *Fs) make(name string, file tree.NewFile) error {
	if _, _, err := f.resolve(name, false); err == nil {
		return unix.EEXIST
	}
	attr, err := f.create(name, file)
	if err == nil {
		f.tree.Forget(f.caller, attr.Node, 1)
	}
	return err
}

// Mkdir implements afero.Fs.
func (f *Fs) Mkdir(name string, perm fs.FileMode) error {
	return pathError("mkdir", name, f.make(name, tree.NewFile{Mode: unix.S_IFDIR | unixMode(perm)&^umask}))
}

// MkdirAll implements afero.Fs.
func (f *Fs) MkdirAll(name string, perm fs.FileMode) error {
	place, _, err := f.resolve(name, true)
	switch {
	case err == nil && place.IsDir():
		return nil
	case err == nil:
		return pathError("mkdir", name, unix.ENOTDIR)
	case !errors.Is(err, unix.ENOENT):
		return pathError("mkdir", name, err)
	}
	if err := f.MkdirAll(host.Parent(strings.TrimRight(name, "/")), perm); err != nil {
		return err
	}
	err = f.Mkdir(name, perm)
	if place, _, again := f.resolve(name, true); again == nil && place.IsDir() {
		return nil // if only because another caller was quicker
	}
	return err
}

// SymlinkIfPossible implements afero.Linker.
func (f *Fs) SymlinkIfPossible(target, name string) error {
	err := error(unix.EINVAL)
	if target != "" && len(target) < unix.PathMax && strings.IndexByte(target, 0) < 0 {
		err = f.make(name, tree.NewFile{Mode: unix.S_IFLNK | 0o777, Target: target})
	}
	if err != nil {
		return &os.LinkError{Op: "symlink", Old: target, New: name, Err: err}
	}
	return nil
}

// ReadlinkIfPossible implements afero.LinkReader.
func (f *Fs) ReadlinkIfPossible(name string) (target string, err error) {
	place, _, err := f.resolve(name, false)
	if err == nil {
		f.tree.See(func(v *view.View) { target, err = v.Readlink(&place) })
	}
	return target, pathError("readlink", name, err)
}

// Remove implements afero.Fs.
func (f *Fs) Remove(name string) error {
	place, _, err := f.resolve(name, false)
	if err == nil {
		err = f.withParent(name, func(parent tree.NodeID, name string) error {
			return f.tree.Remove(f.caller, parent, name, place.IsDir())
		})
	}
	return pathError("remove", name, err)
}

// RemoveAll implements afero.Fs. It removes all or nothing.
func (f *Fs) RemoveAll(name string) error {
	place, _, err := f.resolve(name, false)
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil
	case err != nil:
		return pathError("remove", name, err)
	case place.Path == host.Top:
		return pathError("remove", name, unix.EBUSY)
	}
	return f.tree.Transact(f.caller, func(c tree.Caller) error { return New(f.tree, c).removeAll(place.Path, place.IsDir()) })
}

func (f *Fs) removeAll(path string, dir bool) error {
	if dir {
		entries, err := f.list(path, nil)
		if err != nil {
			return pathError("remove", path, err)
		}
		for _, entry := range entries {
			if err := f.removeAll(host.Join(path, entry.Name), entry.Type == unix.S_IFDIR); err != nil {
				return err
			}
		}
	}
	return f.Remove(path)
}

// list reads the workspace outside the tree's lock, so that searches run side by side.
// A place that the path had earlier, if there is one, may spare it a stat under that lock.
func (f *Fs) list(path string, earlier *view.Place) (entries []host.Entry, err error) {
	var dir view.Place
	var workspace host.Layer
	f.tree.See(func(v *view.View) {
		workspace = v.Host
		if origin, untouched := v.Untouched(path); untouched && isWorkspaces(earlier, origin) {
			dir = *earlier
		} else {
			dir, err = v.Find(path)
		}
	})
	if err == nil && dir.Backed() {
		entries, err = workspace.List(dir.Origin)
	}
	if err != nil {
		return nil, err
	}
	f.tree.See(func(v *view.View) { entries = v.Merge(&dir, entries) })
	return entries, nil
}

func isWorkspaces(place *view.Place, origin string) bool {
	return place != nil && place.Inode == nil && place.Origin == origin
}

// Rename implements afero.Fs.
func (f *Fs) Rename(from, to string) error {
	err := f.withParent(from, func(oldParent tree.NodeID, oldName string) error {
		return f.withParent(to, func(newParent tree.NodeID, newName string) error {
			return f.tree.Rename(f.caller, oldParent, oldName, newParent, newName, 0)
		})
	})
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

func (f *Fs) stat(op, name string, follow bool) (fs.FileInfo, error) {
	_, st, err := f.resolve(name, follow)
	if err != nil {
		return nil, pathError(op, name, err)
	}
	return newInfo(name, st), nil
}

// Stat implements afero.Fs.
func (f *Fs) Stat(name string) (fs.FileInfo, error) { return f.stat("stat", name, true) }

// LstatIfPossible implements afero.Lstater.
func (f *Fs) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	info, err := f.stat("lstat", name, false)
	return info, true, err
}

func (f *Fs) setAttr(op, name string, set tree.SetAttr) error {
	return pathError(op, name, f.withNode(name, true, func(attr tree.Attr) error {
		chown := set.UID != nil && *set.UID != attr.UID || set.GID != nil && *set.GID != attr.GID && *set.GID != f.caller.GID
		if f.caller.UID != 0 && (attr.UID != f.caller.UID || chown) {
			return unix.EPERM
		}
		_, err := f.tree.SetAttr(f.caller, attr.Node, set)
		return err
	}))
}

// Chmod implements afero.Fs.
func (f *Fs) Chmod(name string, mode fs.FileMode) error {
	return f.setAttr("chmod", name, tree.SetAttr{Mode: new(unixMode(mode))})
}

// Chown implements afero.Fs.
func (f *Fs) Chown(name string, uid, gid int) error {
	set := tree.SetAttr{DropSetID: true}
	if uid >= 0 {
		set.UID = new(uint32(uid))
	}
	if gid >= 0 {
		set.GID = new(uint32(gid))
	}
	return f.setAttr("chown", name, set)
}

// Chtimes implements afero.Fs. A zero time leaves that one as it is.
func (f *Fs) Chtimes(name string, atime, mtime time.Time) error {
	nanos := func(t time.Time) *int64 {
		if t.IsZero() {
			return nil
		}
		return new(host.Nanos(t.Unix(), uint32(t.Nanosecond())))
	}
	return f.setAttr("chtimes", name, tree.SetAttr{Atime: nanos(atime), Mtime: nanos(mtime)})
}
