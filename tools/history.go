package tools

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/agentfs-go/agentfs/tools/internal/args"
	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// versioned is what an overlay's Fs adds to get the tools changes, checkpoint and restore.
// An error that wraps fs.ErrNotExist is reported as "not_found", fs.ErrExist as
// "exists", fs.ErrInvalid as "invalid" and fs.ErrPermission as "denied".
type versioned interface {
	// Changes visits each difference from the real folder, in order of path.
	// The kind is "added", "modified", "deleted" or "renamed"; from is set for the last.
	Changes(ctx context.Context, visit func(path, from, kind string, ignored bool)) error
	// Diff writes a patch of the given paths, or of all, against the real
	// folder, or against the checkpoint since. It leaves out what the agent may not read.
	// It then calls shown for each file of the patch, and omitted for each change that is not in it.
	Diff(ctx context.Context, w io.Writer, paths []string, since string, shown, omitted func(path, kindOrWhy string)) error
	// Checkpoint saves the present state. The label may be empty.
	Checkpoint(label string) (id int, err error)
	// Checkpoints visits the saved states, oldest first.
	Checkpoints(visit func(id int, label string, saved time.Time))
	// Restore saves the present state, returns its id, and goes back to an earlier one.
	Restore(ctx context.Context, labelOrID string) (saved int, err error)
}

func (c *call) history() versioned { return c.view.Roots[0].Fs.(versioned) }

func changesTool() declaration {
	return declare("changes", "Show your changes", readOnly|needsHistory, changes,
		"List what you have changed in the workspace, with a diff, and the checkpoints that you can restore. "+
			"The changes reach the real folder when its owner commits them.")
}

type changesArgs struct {
	Paths    []string  `arg:"paths" doc:"Only these files and folders."`
	Diff     bool      `arg:"diff" default:"true" doc:"Include the diff."`
	Since    args.Name `arg:"since" doc:"List and show only what has changed since this checkpoint, by label or id."`
	Limit    int       `arg:"limit" default:"500" min:"1" doc:"The most changes to list."`
	MaxChars int       `arg:"max_chars" default:"45000" min:"1" doc:"The most characters of diff to return."`
}

type changesResult struct {
	Changes     []change     `json:"changes" doc:"Each has path, kind (added, modified, deleted or renamed) and, if renamed, from."`
	Ignored     int          `json:"ignored" doc:"Changes that are not listed because git ignores them."`
	Diff        string       `json:"diff" doc:"A patch in git's format."`
	Omitted     []omission   `json:"omitted,omitempty" doc:"Changes that the diff cannot show. Each has path and why."`
	Checkpoints []checkpoint `json:"checkpoints" doc:"Each has id, label and time."`
	cut
}

type change struct {
	Path string `json:"path"`
	Kind string `json:"kind"`
	From string `json:"from,omitempty"`
}

type omission struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

type checkpoint struct {
	ID    int    `json:"id" doc:"What restore takes."`
	Label string `json:"label" doc:"Restore takes this too."`
	Time  string `json:"time,omitempty"`
}

func changes(ctx context.Context, c *call, a changesArgs) (*changesResult, error) {
	workspace := c.view.Roots[0]
	var chosen []fileview.Place
	for i, name := range a.Paths {
		p, err := c.view.ResolveName(name)
		if err != nil {
			return nil, err
		}
		if p.Root != workspace {
			return nil, toolerr.Outside.New("%q is in another root", name).Hintf("changes covers the workspace only")
		}
		chosen, a.Paths[i] = append(chosen, p), p.Name
	}
	r, total := &changesResult{Changes: []change{}, Checkpoints: []checkpoint{}}, 0
	list := func(path, from, kind string, ignored bool) {
		to, origin := fileview.Place{Root: workspace, Name: path}, fileview.Place{Root: workspace, Name: from}
		if chosen != nil && !slices.ContainsFunc(chosen, func(p fileview.Place) bool { return to.Within(p) || origin.Within(p) }) {
			return
		}
		if ignored {
			r.Ignored++
		} else if total++; total <= a.Limit {
			r.Changes = append(r.Changes, change{path, kind, from})
		}
	}
	if a.Since == "" {
		if err := c.history().Changes(ctx, list); err != nil {
			return nil, err
		}
	}
	c.history().Checkpoints(func(id int, label string, saved time.Time) {
		r.Checkpoints = append(r.Checkpoints, checkpoint{id, label, saved.UTC().Format(time.RFC3339)})
	})
	shown := func(path, kind string) {
		if a.Since != "" {
			list(path, "", kind, false)
		}
	}
	omitted := func(path, why string) {
		switch ignored := why == "ignored"; {
		case ignored && a.Since != "":
			r.Ignored++
		case !ignored && len(r.Omitted) < a.Limit:
			r.Omitted = append(r.Omitted, omission{path, why})
		}
	}
	if a.Diff || a.Since != "" {
		window := &text.Window{First: 1, Last: maxChars, MaxChars: min(a.MaxChars, maxChars)}
		if err := c.history().Diff(ctx, window, a.Paths, string(a.Since), shown, omitted); err != nil {
			return nil, err
		}
		if a.Diff {
			r.Diff, r.Truncated = window.Text()
		}
	}
	if r.Truncated = r.Truncated || total > a.Limit; r.Truncated {
		r.Rest = fmt.Sprintf("there are %d changes: for the rest, name some paths, or raise limit and max_chars", total)
	}
	return r, nil
}

func checkpointTool() declaration {
	return declare("checkpoint", "Save a checkpoint", needsHistory, saveCheckpoint,
		"Save the present state of your changes, so that restore can bring it back. It is quick, and copies nothing.")
}

type checkpointArgs struct {
	Label string `arg:"label" doc:"A name to restore it by."`
}

func saveCheckpoint(_ context.Context, c *call, a checkpointArgs) (*checkpoint, error) {
	id, err := c.history().Checkpoint(a.Label)
	if err != nil {
		return nil, err
	}
	return &checkpoint{ID: id, Label: a.Label}, nil
}

func restoreTool() declaration {
	return declare("restore", "Go back to a checkpoint", destructive|idempotent|needsHistory, restore,
		"Put every file back as it was at a checkpoint. The present state is saved first, so a restore can be undone.")
}

type restoreArgs struct {
	Checkpoint args.Name `arg:"checkpoint,required" doc:"Its label or id. The changes tool lists them."`
}

type restoreResult struct {
	Restored string `json:"restored" doc:"The checkpoint that the files are now at."`
	Saved    int    `json:"saved" doc:"The id of a checkpoint of the state before."`
}

func restore(ctx context.Context, c *call, a restoreArgs) (*restoreResult, error) {
	saved, err := c.history().Restore(ctx, string(a.Checkpoint))
	if err != nil {
		return nil, err
	}
	c.changed = append(c.changed, ".")
	return &restoreResult{Restored: string(a.Checkpoint), Saved: saved}, nil
}
