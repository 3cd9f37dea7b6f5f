package daemon

import (
	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/overlay"
)

// list makes a slice that is sent as [] and never as null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func convert[From, To any](items []From, one func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}

func wireChanges(changes []overlay.Change) []ctl.Change {
	return convert(changes, func(c overlay.Change) ctl.Change {
		return ctl.Change{
			Name: ctl.NameOf(c.Path), Kind: c.Kind, From: c.From, FromBase64: ctl.NameOf(c.From).PathBase64, Type: c.Type,
			Ignored: c.Ignored, Sensitive: c.Sensitive, Conflict: c.Conflict != "", ConflictWhy: c.Conflict,
			Blocked: c.Blocked, IgnoredUnder: c.IgnoredUnder, Stamp: c.Stamp,
		}
	})
}

func wireNotes(notes []overlay.Note) []ctl.Note {
	return convert(notes, func(n overlay.Note) ctl.Note { return ctl.Note{Name: ctl.NameOf(n.Path), Why: n.Why} })
}

func wireRepositories(repositories []overlay.Repository) []ctl.Repository {
	return convert(repositories, func(r overlay.Repository) ctl.Repository {
		return ctl.Repository{
			Path: r.Path, Branch: r.Branch, OwnerMoved: r.OwnerMoved, Staged: r.Staged, Refs: list(r.Refs),
			Commits: convert(r.Commits, func(c overlay.GitCommit) ctl.GitCommit { return ctl.GitCommit(c) }),
		}
	})
}

func wireResult(r *overlay.Result) *ctl.Result {
	return &ctl.Result{Changes: wireChanges(r.Changes), Held: wireChanges(r.Held), Merged: r.Merged, Conflicts: wireNotes(r.Conflicts), Notes: r.Notes}
}

func wireDiff(d *overlay.DiffResult) *ctl.Diff {
	return &ctl.Diff{Revision: d.Revision, Omitted: wireNotes(d.Omitted), Files: convert(d.Files, func(f overlay.DiffFile) ctl.DiffFile {
		return ctl.DiffFile{Name: ctl.NameOf(f.Path), From: f.From, Added: f.Added, Removed: f.Removed, Binary: f.Binary, Stamp: f.Stamp}
	})}
}

func wireCheckpoint(c overlay.Checkpoint) ctl.Checkpoint {
	return ctl.Checkpoint{ID: c.ID, Label: c.Label, Automatic: c.Automatic, Time: c.Time}
}
