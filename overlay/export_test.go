package overlay

import "github.com/agentfs-go/agentfs/overlay/internal/tree"

// AwaitSums takes the hashes of deleted files, which otherwise follow a moment after the deletion.
func (o *Overlay) AwaitSums() error {
	return o.tree.Pause(false, func(*tree.Paused) error { return nil })
}
