package repo

import (
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// operationHeads is the folder that names the last operations in Jujutsu's log.
const operationHeads = "/" + git.Jujutsu + "/repo/op_heads/heads"

// pinJujutsu stops the agent's jj from seeing the owner's operations, once it has made one of its own. Those name refs
// that the agent's pinned git lacks, so its jj would take them for deleted, and abandon the commits below them.
func (k *Keeper) pinJujutsu(c tree.Caller, path string) {
	dir, name := host.Split(path)
	if name == "lock" || !strings.HasSuffix("/"+dir, operationHeads) {
		return
	}
	follows := false
	k.Tree.Look(func(v *view.View) {
		place, err := v.Find(dir)
		follows = err == nil && place.Backed()
	})
	if follows {
		// If this fails, the next operation tries again.
		_ = k.Tree.Transact(tree.Own(c), func(c tree.Caller) error { return k.Tree.Freeze(c, dir) })
	}
}

// TieJujutsu adds Jujutsu's folder to the paths of a discard that drops the history which its files name.
func TieJujutsu(set *change.Set, paths change.Paths) {
	for _, repo := range set.Repos {
		folder := host.Join(host.Parent(repo.Place.Path), git.Jujutsu)
		if paths[repo.Place.Path] && set.Shows(folder) {
			paths[folder] = true
		}
	}
}
