package view

import (
	"github.com/agentfs-go/agentfs/overlay/internal/frozen"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
)

// The tables are valid over any layer, since a base says what each change was made from. So a frozen overlay is judged
// as a live one whose owner has made all edits since the snapshot after the agent's: by the same tables, over the workspace.

// NoteSnapshot is the note that names a frozen overlay's snapshot. A checkpoint and a fork have it as they have the rest.
const NoteSnapshot = "snapshot"

// Naming returns the change that puts tables on a snapshot, or with nil on the workspace.
func Naming(snapshot *frozen.Snapshot) *state.Batch {
	batch, name := &state.Batch{}, ""
	if snapshot != nil {
		name = snapshot.Name()
	}
	batch.PutNote(NoteSnapshot, name)
	return batch
}

// Frozen returns the snapshot that the tables name, or nil for a live overlay.
func (v *View) Frozen() *frozen.Snapshot {
	name := v.Tables.Note(NoteSnapshot)
	if name == "" {
		return nil
	}
	return v.Snapshots.Open(name)
}

// Shown returns the tables as the agent sees them: over their snapshot, if they have one.
func (v *View) Shown() *View {
	shown := v.Thawed()
	if snapshot := v.Frozen(); snapshot != nil {
		shown.Host = snapshot
	}
	return shown
}

// Thawed returns the tables over the workspace as it is now.
func (v *View) Thawed() *View {
	thawed := *v
	thawed.Host = v.Workspace
	return &thawed
}

// IsLive reports whether the view's layer shows the workspace itself at a path.
func (v *View) IsLive(origin string) bool {
	snapshot, isSnapshot := v.Host.(*frozen.Snapshot)
	return !isSnapshot || snapshot.IsLive(origin)
}

// tracks reports whether git tracks a file of the view's layer.
func (v *View) tracks(origin string) bool {
	if v.IsLive(origin) {
		return v.Tracked(origin)
	}
	return v.Host.(*frozen.Snapshot).Tracks(origin)
}
