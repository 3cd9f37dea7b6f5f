package rewrite

import (
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// KeepBuildsRight follows a move to another snapshot, which mixes the owner's sources and outputs with the agent's.
// A source of the owner's must not look older than what the agent has built, nor one of the agent's older than what the
// owner has. same is told of each source that has a new stamp and its old content.
func (e *Editor) KeepBuildsRight(before *view.View, ignorer *change.Ignorer, same func(origin string, old, now host.Stamp)) {
	var agentWrote int64
	for _, inode := range e.Tables.Inodes() {
		if inode.Type() == unix.S_IFREG && inode.Owns(state.OwnContent) {
			agentWrote = max(agentWrote, inode.Mtime)
		}
	}
	mtimes, ownerBuilt := map[string]int64{}, int64(0)
	var agents []*view.Place
	// The earlier snapshot may be damaged, and a sync is how that is mended.
	_ = change.Compare(before, e.View, func(path string, old, now *view.Place) error {
		if now == nil || now.Type() != unix.S_IFREG {
			return nil
		}
		if untouched := old != nil && now.Backed() && old.Host.Stamp == now.Host.Stamp; untouched {
			return nil
		}
		ignored, _ := ignorer.Match(path, false)
		switch mtime := e.Stat(now).Mtime; {
		case ignored && now.Backed():
			ownerBuilt = max(ownerBuilt, mtime)
		case ignored:
		case !now.Backed():
			agents = append(agents, now)
		case old != nil && change.SameContent(before, old, e.View, now):
			same(now.Origin, old.Host.Stamp, now.Host.Stamp)
			if was := before.Stat(old).Mtime; was < agentWrote {
				mtimes[path] = was
			}
		case mtime <= agentWrote:
			mtimes[path] = e.Now
		}
		return nil
	})
	for _, place := range agents {
		if place.Inode.Mtime <= ownerBuilt {
			mtimes[place.Path] = e.Now
		}
	}
	for path, mtime := range mtimes {
		e.Touch(path, mtime)
	}
}
