package tree

import "github.com/agentfs-go/agentfs/overlay/internal/host"

// ReopenWorkspace turns to the directory that is now at the workspace's path. To the agent and to
// the bases, it is as if the owner had replaced every file.
func (t *Tree) ReopenWorkspace() error {
	err := t.Pause(false, func(p *Paused) error {
		t.mu.Lock()
		defer t.mu.Unlock()
		if err := p.View.Workspace.Reopen(); err != nil {
			return err
		}
		t.refreshAllLocked(&refresh{rewatch: true})
		return nil
	})
	if err == nil {
		t.hooks.HostChanged(host.Top)
	}
	return err
}
