package repo

import (
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

// WatchSecrets brings the mount up to date with the real index, which decides what is a secret.
func (k *Keeper) WatchSecrets() {
	var v view.View
	k.Tree.Look(func(now *view.View) { v = *now })
	tracked := k.TrackedPaths(v.Policy.Secret)
	k.secretsMu.Lock()
	defer k.secretsMu.Unlock()
	if !slices.Equal(tracked, k.secrets) {
		k.Tree.RefreshSecrets(slices.Concat(tracked, k.secrets))
		k.secrets = tracked
	}
}

// TrackedPaths lists the workspace paths in the real index that keep takes.
func (k *Keeper) TrackedPaths(keep func(path string) bool) (paths []string) {
	repo, found := k.owners()
	if !found {
		return nil
	}
	prefix := strings.TrimPrefix(repo.Rel(k.Host.Abs(host.Top))+"/", "/")
	for _, name := range k.Indexes.Of(repo).Paths() {
		if path, inside := strings.CutPrefix(name, prefix); inside && keep(path) {
			paths = append(paths, path)
		}
	}
	return paths
}
