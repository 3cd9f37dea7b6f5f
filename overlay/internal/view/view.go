// Package view says what the agent sees: one state of the overlay laid over
// the live workspace or a snapshot of it, less what policy hides. It caches nothing and changes nothing.
package view

import (
	"errors"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/frozen"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/store"
	"github.com/agentfs-go/agentfs/policy"
	"golang.org/x/sys/unix"
)

// NameMax is the longest name in a directory.
const NameMax = 255

// View is a way of looking. Its user keeps Tables from changing during a call.
type View struct {
	Tables *state.Tables
	// Host is the layer below the tables. That is the Workspace, or one of its Snapshots.
	Host      host.Layer
	Workspace *host.Root
	Snapshots *frozen.Pool
	Store     *store.Store
	Policy    *policy.Policy
	// Tracked reports whether the real index holds a workspace path.
	Tracked func(path string) bool
	// Anchors are paths that show as empty directories.
	Anchors map[string]int
	// Joins shows the owner's entries in a directory that both have made, and masked files' stand-ins. The agent
	// looks with it; what judges or rewrites the tables looks without.
	Joins bool
}

// Place is a file of the view.
type Place struct {
	Path string
	// Origin is the workspace path that the file shows or came from, or empty.
	Origin string
	// Inode is nil for an untouched file.
	Inode *state.Inode
	// Host describes the file at Origin, if the place is Backed and that file exists.
	Host   host.Stat
	Anchor bool

	open *host.Dir // set between Enter and its end
}

// Backed reports whether the content, or for a directory the listing, comes from the workspace.
func (p *Place) Backed() bool { return !p.Anchor && !p.Inode.Owns(state.OwnContent) }

// Type returns the S_IFMT bits.
func (p *Place) Type() uint32 {
	switch {
	case p.Anchor:
		return unix.S_IFDIR
	case p.Inode != nil:
		return p.Inode.Type()
	}
	return p.Host.Type()
}

// IsDir reports whether the place is a directory.
func (p *Place) IsDir() bool { return p.Type() == unix.S_IFDIR }

// Slot returns the workspace path that a name in this directory covers, or empty if there is none.
func (p *Place) Slot(name string) string {
	if !p.Backed() {
		return ""
	}
	return host.Join(p.Origin, name)
}

// Entry returns the override of a name in a directory.
func (v *View) Entry(dir *Place, name string) (state.Entry, bool) {
	if dir.Inode == nil {
		return state.Entry{}, false
	}
	entry, bound := v.Tables.Entries(dir.Inode.ID)[name]
	return entry, bound
}

// Root returns the top directory.
func (v *View) Root() (Place, error) {
	st, err := v.Host.Stat(host.Top)
	return Place{Path: host.Top, Origin: host.Top, Inode: v.Tables.Inode(state.RootID), Host: st}, err
}

// Enter makes lookups in a directory cheaper, until leave is called.
func (v *View) Enter(dir *Place) (leave func()) {
	if root, isReal := v.Host.(*host.Root); isReal && dir.Backed() {
		dir.open, _ = root.OpenDir(dir.Origin)
	}
	return func() {
		if dir.open != nil {
			dir.open.Close()
			dir.open = nil
		}
	}
}

// Child looks a name up. What is absent or hidden gives ENOENT.
func (v *View) Child(dir *Place, name string) (Place, error) {
	if len(name) > NameMax {
		return Place{}, unix.ENAMETOOLONG
	}
	path := host.Join(dir.Path, name)
	if v.Anchors[path] > 0 {
		return Place{Path: path, Anchor: true}, nil
	}
	place, err := v.child(dir, path, name)
	if (err != nil || !place.IsDir()) && len(v.Anchors) > 0 && v.Anchored(path) {
		return Place{Path: path, Anchor: true}, nil
	}
	return place, err
}

// Anchored reports whether a path is an anchor, or on the way to one.
func (v *View) Anchored(path string) bool {
	for anchor := range v.Anchors {
		if host.Within(anchor, path) {
			return true
		}
	}
	return false
}

// yielded reports whether an override has given way to the owner's change.
func (v *View) yielded(base *state.Base, path string) bool {
	if !base.Is(state.Yields) {
		return false
	}
	st, _ := v.Host.Stat(path)
	return st.Stamp != base.Stamp
}

func (v *View) child(dir *Place, path, name string) (Place, error) {
	if entry, bound := v.Entry(dir, name); bound && (name != "index" || !v.yielded(v.Tables.Base(dir.Slot(name)), dir.Slot(name))) {
		place, err := v.Override(path, entry)
		if err != nil {
			return Place{}, err
		}
		if v.Hides(&place) {
			return Place{}, unix.ENOENT
		}
		if v.join(&place, dir, name); !v.Vanished(&place, entry) {
			return place, nil
		}
	}
	return v.showThrough(dir, path, name)
}

// Override returns the place of an entry, even if that is hidden or has vanished.
func (v *View) Override(path string, entry state.Entry) (Place, error) {
	inode := v.Tables.Inode(entry.Inode)
	if inode == nil {
		return Place{}, unix.EIO
	}
	place := Place{Path: path, Origin: inode.Origin, Inode: inode}
	if !place.Backed() {
		return place, nil
	}
	st, err := v.Host.Stat(inode.Origin)
	if st.Type() == inode.Type() {
		place.Host = st
	}
	return place, err
}

// Vanished reports whether an override has nothing left to show, because the owner removed its origin.
func (v *View) Vanished(place *Place, entry state.Entry) bool {
	if !place.Backed() || place.Host.Exists() || entry.Subdir {
		return false
	}
	for name := range v.Tables.Entries(place.Inode.ID) {
		if _, err := v.Child(place, name); err == nil {
			return false
		}
	}
	return true
}

func (v *View) showThrough(dir *Place, path, name string) (Place, error) {
	if !dir.Backed() {
		return Place{}, unix.ENOENT
	}
	place := Place{Path: path, Origin: path}
	if dir.Origin != dir.Path {
		place.Origin = dir.Slot(name)
	}
	base := v.Tables.BasesIn(dir.Origin)[name]
	if v.covers(base, place.Origin) || v.isForeignLog(dir, name) {
		return Place{}, unix.ENOENT
	}
	var err error
	if dir.open != nil {
		place.Host, err = dir.open.Stat(name)
	} else {
		place.Host, err = v.Host.Stat(place.Origin)
	}
	if err != nil {
		return Place{}, err
	}
	if !place.Host.Exists() || v.Hides(&place) {
		return Place{}, unix.ENOENT
	}
	if place.Host.Links > 1 && !place.Host.IsDir() && !v.IsStandIn(&place) {
		v.joinLink(&place)
	}
	return place, nil
}

// joinLink lets a workspace file show the override made through another of its names.
// Names with different rights part ways instead.
func (v *View) joinLink(place *Place) {
	inode := v.Tables.ByIno(place.Host.Ino)
	if inode == nil || inode.HostLinks < 2 || inode.File != place.Host.FileID || inode.Type() != place.Host.Type() {
		return
	}
	if v.Allowed(inode.Origin, false) == v.Allowed(place.Origin, false) && !v.HidesOrigin(inode.Origin, inode.Type()) {
		place.Inode = inode
	}
}

// Covers reports whether a claim keeps a workspace path out of the view.
func (v *View) Covers(path string) bool { return v.covers(v.Tables.Base(path), path) }

// covers reports whether a claim keeps its path out of the view.
func (v *View) covers(base *state.Base, path string) bool {
	return base != nil && !v.yielded(base, path) && (!base.Is(state.Leftover) || !v.holdsVisible(path))
}

// holdsVisible reports whether the owner has since put something in a leftover directory, or in its place.
func (v *View) holdsVisible(path string) bool {
	if st, _ := v.Host.Stat(path); !st.IsDir() {
		return st.Exists()
	}
	entries, _ := v.Host.List(path)
	for _, entry := range entries {
		child := host.Join(path, entry.Name)
		if !v.HidesOrigin(child, entry.Type) && !v.covers(v.Tables.Base(child), child) {
			return true
		}
	}
	return false
}

// List returns a directory's entries, in no order.
func (v *View) List(dir *Place) ([]host.Entry, error) {
	if !dir.Backed() {
		return v.Merge(dir, nil), nil
	}
	entries, err := v.Host.List(dir.Origin)
	if err != nil {
		return nil, err
	}
	return v.Merge(dir, entries), nil
}

// Merge turns the entries of a directory's origin into the directory's own.
func (v *View) Merge(dir *Place, entries []host.Entry) []host.Entry {
	special := map[string]bool{}
	if dir.Inode != nil {
		for name := range v.Tables.Entries(dir.Inode.ID) {
			special[name] = true
		}
	}
	for anchor := range v.Anchors {
		for ; anchor != host.Top; anchor = host.Parent(anchor) {
			if parent, name := host.Split(anchor); parent == dir.Path {
				special[name] = true
			}
		}
	}
	bases, merged := v.Tables.BasesIn(dir.Origin), entries[:0]
	for _, entry := range entries {
		if special[entry.Name] {
			continue
		}
		origin := dir.Slot(entry.Name)
		hidden := v.HidesOrigin(origin, entry.Type) && !v.hasStandIn(origin, entry.Type)
		if v.covers(bases[entry.Name], origin) || hidden || v.isForeignLog(dir, entry.Name) {
			continue
		}
		if dir.Path == dir.Origin || !v.Policy.Hidden(host.Join(dir.Path, entry.Name), entry.Type == unix.S_IFDIR) {
			merged = append(merged, entry)
		}
	}
	for name := range special {
		if child, err := v.Child(dir, name); err == nil {
			merged = append(merged, host.Entry{Name: name, Type: child.Type()})
		}
	}
	return merged
}

// Find looks a clean path up, through no symbolic link.
func (v *View) Find(path string) (Place, error) {
	place := Place{Path: host.Top, Origin: host.Top, Inode: v.Tables.Inode(state.RootID)}
	if path == host.Top {
		return v.Root()
	}
	parent, last := host.Split(path)
	if dir, ok := v.untouchedDir(parent); ok {
		return v.Child(&dir, last)
	}
	for name := range strings.SplitSeq(path, "/") {
		if !place.IsDir() {
			return Place{}, unix.ENOENT
		}
		var err error
		if place, err = v.Child(&place, name); err != nil {
			return Place{}, err
		}
	}
	return place, nil
}

// Walk visits all below a directory, parents first. If visit says no, it does not enter that place.
func (v *View) Walk(dir *Place, visit func(*Place) (enter bool, err error)) error {
	entries, err := v.List(dir)
	if err != nil {
		return err
	}
	defer v.Enter(dir)()
	for _, entry := range entries {
		child, err := v.Child(dir, entry.Name)
		if errors.Is(err, unix.ENOENT) {
			continue
		}
		enter := false
		if err == nil {
			enter, err = visit(&child)
		}
		if err == nil && enter && child.IsDir() {
			err = v.Walk(&child, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
