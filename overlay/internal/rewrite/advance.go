package rewrite

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/frozen"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A verb that is planned over the workspace leaves tables that suit the workspace. Below a frozen overlay's tables lies
// its snapshot, so that has to move too: it takes the workspace's files where something landed, and everywhere else
// whatever keeps the agent's view as it was.

// Stand puts the tables on a snapshot, or with nil on the workspace.
func (e *Editor) Stand(snapshot *frozen.Snapshot) {
	e.Add(view.Naming(snapshot))
	e.View = e.Shown()
}

// Mend changes a draft of the editor's snapshot so that the view shows what it did before. It leaves the paths of the
// snapshot that are settled, and returns those at which it put a file.
func (e *Editor) Mend(draft *frozen.Draft, before *view.View, settled change.Paths) (put []string, err error) {
	m := &mender{draft: draft, before: before, now: new(*e.View), settled: settled}
	m.now.Joins = before.Joins
	old, oldErr := before.Root()
	now, nowErr := m.now.Root()
	if err := errors.Join(oldErr, nowErr); err != nil {
		return nil, err
	}
	err = m.folder(&old, &now)
	return m.put, err
}

type mender struct {
	draft       *frozen.Draft
	before, now *view.View
	settled     change.Paths
	put         []string
}

func (m *mender) folder(old, now *view.Place) error {
	names, err := change.DifferingNames([2]*view.View{m.before, m.now}, [2]*view.Place{old, now})
	for _, name := range names {
		if err == nil {
			err = m.name(old, now, name)
		}
	}
	return err
}

// child returns nil for what is absent, hidden or out of reach.
func child(v *view.View, dir *view.Place, name string) *view.Place {
	place, err := v.Child(dir, name)
	if err != nil {
		return nil
	}
	return &place
}

// shownFrom returns the place at a name, and the path of the snapshot that it comes from or would. That is empty if the
// tables decide alone.
func (m *mender) shownFrom(dir *view.Place, name string) (*view.Place, string) {
	place := child(m.now, dir, name)
	entry, bound := m.now.Entry(dir, name)
	switch {
	case place != nil && place.Backed():
		return place, place.Origin
	case place != nil:
		return place, ""
	case bound:
		vanished, _ := m.now.Override(host.Join(dir.Path, name), entry) // with no inode it has no origin
		return &vanished, vanished.Origin
	case m.now.Covers(dir.Slot(name)):
		return nil, ""
	}
	return nil, dir.Slot(name)
}

func (m *mender) name(oldDir, dir *view.Place, name string) error {
	old := child(m.before, oldDir, name)
	now, origin := m.shownFrom(dir, name)
	showsWorkspace := origin != "" && (m.settled.Cover(origin) || m.now.IsLive(origin))
	if showsWorkspace || now != nil && m.now.Hides(now) {
		return nil
	}
	overridden := now != nil && now.Inode != nil
	switch bothFolders := old != nil && old.IsDir() && now != nil && now.IsDir(); {
	case origin == "" && bothFolders:
		return m.folder(old, now)
	case origin == "" || old == nil && now == nil:
		return nil
	case overridden && (old == nil || old.Type() != now.Type()):
		return nil // the tables have changed the name, and not the snapshot
	case old == nil:
		return m.draft.Remove(origin)
	case old.IsDir():
		return m.mendFolder(old, now, origin)
	}
	isSame := now != nil && now.Host.Exists() && change.SameContent(m.before, old, m.now, now)
	if isSame && (overridden || m.before.Stat(old).Mode == now.Host.Mode) {
		return nil
	}
	return m.mendFile(old, origin)
}

func (m *mender) mendFolder(old, now *view.Place, origin string) error {
	st := m.before.Stat(old)
	if now == nil || !now.IsDir() {
		now = &view.Place{Path: old.Path, Origin: origin}
	}
	if !now.Host.IsDir() || m.now.Stat(now).Mode != st.Mode && !now.Inode.Owns(state.OwnMode) {
		if err := m.draft.PutFolder(origin, st); err != nil {
			return err
		}
	}
	return m.folder(old, now)
}

func (m *mender) mendFile(old *view.Place, origin string) error {
	m.put = append(m.put, origin)
	st := m.before.Stat(old)
	if old.Backed() && old.Host.Still && st.Mode == old.Host.Mode {
		return m.draft.Borrow(origin, m.before.Frozen(), old.Origin)
	}
	content, err := change.ContentAt(m.before, old)
	if errors.Is(err, unix.ENOENT) {
		return nil // it was live, and has gone
	} else if err != nil {
		return err
	}
	attrs, _ := m.before.Xattrs(old) // they are no part of a change
	// The agent sees it, so it is no secret of the owner's.
	return m.draft.Put(origin, frozen.File{Stat: st, Target: content.Target, Fill: content.CopyTo, Xattrs: attrs, Tracked: true})
}
