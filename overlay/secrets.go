package overlay

import (
	"context"
	"iter"
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// workspaceView returns the view without the agent's changes, which needs no lock.
func (o *Overlay) workspaceView() *view.View {
	var v view.View
	o.tree.Look(func(now *view.View) { v = *now })
	v.Tables, v.Anchors = state.NewTables(), nil
	return &v
}

// folders yields the workspace's folders with all their entries, shallowest first. It skips .git, and the ignored and hidden.
func (o *Overlay) folders(v *view.View) iter.Seq2[string, []host.Entry] {
	return func(yield func(string, []host.Entry) bool) {
		ignorer := change.NewIgnorer(v, o.repos.Indexes)
		for dirs := []string{host.Top}; len(dirs) > 0; dirs = dirs[1:] {
			entries, _ := v.Host.List(dirs[0]) // what cannot be listed, the agent cannot read either
			if !yield(dirs[0], entries) {
				return
			}
			for _, entry := range entries {
				if path := host.Join(dirs[0], entry.Name); entry.Type == unix.S_IFDIR && entry.Name != git.DotGit && !v.HidesOrigin(path, entry.Type) {
					if ignored, _ := ignorer.Match(path, true); !ignored {
						dirs = append(dirs, path)
					}
				}
			}
		}
	}
}

// IsSecret reports whether a workspace file is hidden as a secret.
func (o *Overlay) IsSecret(path string) bool {
	v := o.workspaceView()
	st, _ := v.Host.Stat(path)
	return v.IsSecret(path, st.Type())
}

// Secrets lists the workspace's files that are hidden as secrets, outside ignored folders.
func (o *Overlay) Secrets(ctx context.Context) (secrets []string, err error) {
	v := o.workspaceView()
	for dir, entries := range o.folders(v) {
		for _, entry := range entries {
			if path := host.Join(dir, entry.Name); v.IsSecret(path, entry.Type) && !v.Policy.Hidden(path, false) {
				secrets = append(secrets, path)
			}
		}
		if ctx.Err() != nil {
			break
		}
	}
	slices.Sort(secrets)
	return secrets, ctx.Err()
}

// TrackedButProtected lists the files that policy hides or makes unreadable, but that git tracks, so that its history gives them away.
func (o *Overlay) TrackedButProtected() ([]string, error) {
	v := o.workspaceView()
	if !v.Policy.HasBlacklist() && !v.Policy.HasRules() && !v.Policy.HasMasks() {
		return nil, nil
	}
	return o.repos.TrackedPaths(func(path string) bool { return !reveals(v, path) }), nil
}
