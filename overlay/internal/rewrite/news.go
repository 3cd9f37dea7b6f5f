package rewrite

import (
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// A teller finds what a rewrite has changed in the view, for the watchers there. A nil one has none to tell.
type teller struct {
	paused      *tree.Paused
	before, now *view.View
	// differs reports whether a file has other bytes than it had.
	differs func(old, now *view.Place) bool
}

// newTeller is called before the rewrite.
func newTeller(p *tree.Paused, files tree.Files) *teller {
	if !p.Listens(host.Top) {
		return nil
	}
	t := &teller{paused: p, before: new(*p.View)}
	t.before.Tables, t.before.Joins = p.View.Tables.With(&state.Batch{}), true
	t.differs = func(old, now *view.Place) bool { return !change.SameContent(t.before, old, t.now, now) }
	if files == tree.CarryOn {
		// The verb has said which those are, so a commit need not read all that it has landed.
		replaced := change.PathSet(p.Replaced())
		t.differs = func(_, now *view.Place) bool { return replaced[now.Path] }
	}
	return t
}

func (t *teller) tell() {
	if t == nil {
		return
	}
	t.now = new(*t.paused.View)
	t.now.Joins = true
	old, oldErr := t.before.Root()
	now, nowErr := t.now.Root()
	if oldErr == nil && nowErr == nil {
		t.folder(&old, &now)
	}
}

func (t *teller) folder(oldDir, dir *view.Place) {
	names, _ := change.DifferingNames([2]*view.View{t.before, t.now}, [2]*view.Place{oldDir, dir}) // nor can a watcher list it
	for _, name := range names {
		path, old, now := host.Join(dir.Path, name), child(t.before, oldDir, name), child(t.now, dir, name)
		switch {
		case old == nil && now == nil:
		case old == nil:
			t.paused.Tell(path, tree.Renamed, 0)
		case now == nil || old.Type() != now.Type():
			t.paused.Tell(path, tree.Renamed, old.Type())
		default:
			t.compare(old, now)
		}
	}
}

// compare is for a name that holds a file of one type both before and now.
func (t *teller) compare(old, now *view.Place) {
	if t.before.Stat(old).Mode != t.now.Stat(now).Mode {
		t.paused.Tell(now.Path, tree.Attributed, 0)
	}
	switch {
	case now.IsDir() && t.paused.Listens(now.Path):
		t.folder(old, now)
	case now.IsDir() || !t.differs(old, now):
	case now.Type() == unix.S_IFREG:
		t.paused.Tell(now.Path, tree.Written, 0)
	default:
		t.paused.Tell(now.Path, tree.Renamed, old.Type()) // a link gets another target only by being replaced
	}
}
