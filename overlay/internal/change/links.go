package change

import (
	"sync"

	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// Links finds the other names of workspace files that the agent has changed through a hard link. Only a walk of the
// whole view can, so each file is looked for once. It is safe for concurrent use.
type Links struct {
	mu    sync.Mutex
	names map[uint64][]string // by inode
}

// Unlisted returns the paths that show such a change, and have no entry for it.
func (l *Links) Unlisted(v *view.View) (paths []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var changed []uint64
	unsought := false
	for _, inode := range v.Tables.Inodes() {
		if v.Tables.HostNames(inode, inode.HostLinks) == 0 || !inode.Owns(state.OwnContent|state.OwnMode) {
			continue
		}
		changed = append(changed, inode.ID)
		if _, sought := l.names[inode.ID]; !sought {
			unsought = true
		}
	}
	if unsought {
		l.names = map[uint64][]string{}
		for _, id := range changed {
			l.names[id] = nil
		}
		root, _ := v.Root()
		l.seek(v, &root)
	}
	for _, id := range changed {
		for _, path := range l.names[id] {
			if place, err := v.Find(path); err == nil && place.Inode != nil && v.Tables.Base(place.Origin) == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// seek passes over what it cannot read.
func (l *Links) seek(v *view.View, dir *view.Place) {
	entries, _ := v.List(dir)
	defer v.Enter(dir)()
	for _, entry := range entries {
		child, err := v.Child(dir, entry.Name)
		if err != nil || entry.Name == git.DotGit {
			continue
		}
		if child.IsDir() {
			l.seek(v, &child)
		} else if child.Inode != nil {
			l.found(child.Inode.ID, child.Path)
		}
	}
}

func (l *Links) found(id uint64, path string) {
	if names, sought := l.names[id]; sought {
		l.names[id] = append(names, path)
	}
}
