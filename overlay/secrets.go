package overlay

import (
	"context"
	"slices"

	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
	"golang.org/x/sys/unix"
)

// workspaceView returns the view without the agent's changes, which needs no lock.
func (o *Overlay) workspaceView() *view.View {
	var v view.View
	o.tree.Look(func(now *view.View) { v = *now })
	v.Tables, v.Anchors = state.NewTables(), nil
	return &v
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
	ignorer := change.NewIgnorer(v, o.desk.Indexes)
	for dirs := []string{host.Top}; len(dirs) > 0 && ctx.Err() == nil; dirs = dirs[1:] {
		entries, _ := v.Host.List(dirs[0]) // what cannot be listed cannot be read by the agent either
		for _, entry := range entries {
			path := host.Join(dirs[0], entry.Name)
			if entry.Type != unix.S_IFDIR {
				if v.IsSecret(path, entry.Type) && !v.Policy.Hidden(path, false) {
					secrets = append(secrets, path)
				}
			} else if ignored, _ := ignorer.Match(path, true); !ignored && entry.Name != ".git" && !v.Policy.Hidden(path, true) {
				dirs = append(dirs, path)
			}
		}
	}
	slices.Sort(secrets)
	return secrets, ctx.Err()
}

// TrackedButProtected lists the files that policy hides or makes unreadable, but that git tracks, so that its history gives them away.
func (o *Overlay) TrackedButProtected() ([]string, error) {
	v := o.workspaceView()
	if !v.Policy.HasBlacklist() && !v.Policy.HasRules() {
		return nil, nil
	}
	return o.desk.TrackedPaths(func(path string) bool {
		return v.Policy.Hidden(path, false) || v.Allowed(path, false)&policy.Read == 0
	}), nil
}
