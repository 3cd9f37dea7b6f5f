package verbs

import (
	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay"
)

// Sides returns the versions of ?path in ?root.
func Sides(c *Call) (*ctl.Sides, error) {
	r, path, err := c.resolveOne(c.Query.Get("root"), ctl.NameOf(c.Query.Get("path")))
	if err != nil {
		return nil, err
	}
	all, err := r.Overlay.Sides(c.Ctx, path)
	if err != nil {
		return nil, err
	}
	sides := all[0]
	return &ctl.Sides{
		Base: ctl.Side(sides.Base), Overlay: ctl.Side(sides.View), Workspace: ctl.Side(sides.Workspace),
		Marked: sides.Marked, Stamp: sides.Stamp, Readable: sides.Readable,
	}, nil
}

// FileDiffs returns the diff of some files, each with both its sides.
func FileDiffs(c *Call, request ctl.DiffRequest) (*ctl.FileDiffs, error) {
	r, options, err := c.diffOptions(request)
	if err != nil {
		return nil, err
	}
	if len(options.Paths) == 0 || options.Commits {
		return nil, problem.Usage("GET /v1/diff gives all changes, and the commits", "name the files whose diffs you want")
	}
	files, result, err := r.Overlay.FileDiffs(c.Ctx, options)
	if err != nil {
		return nil, err
	}
	diff := wireDiff(result)
	diffs := &ctl.FileDiffs{Files: []ctl.FileDiff{}, Omitted: diff.Omitted}
	for i, file := range files {
		diffs.Files = append(diffs.Files, ctl.FileDiff{
			DiffFile: diff.Files[i], Before: ctl.Side(file.Before), After: ctl.Side(file.After), Patch: file.Patch,
		})
	}
	return diffs, nil
}

// Settle ends one conflict in the overlay, after a checkpoint.
func Settle(c *Call, request ctl.SettleRequest) (*ctl.Result, error) {
	r, path, err := c.resolveOne(request.Root, request.Name)
	if err != nil {
		return nil, err
	}
	if err := checkPrefer(request.Prefer); err != nil {
		return nil, err
	}
	options := overlay.SettleOptions{Path: path, Prefer: request.Prefer, Text: request.Text, Expect: request.Expect}
	done, err := c.History.Settle(c.Ctx, r, options)
	if err != nil {
		return nil, advise(err, "look at the conflict again")
	}
	result := wireRewritten(done)
	c.recordResult(ctl.EventCommand, "settle", r, result)
	return result, nil
}

// TouchUp takes the owner's edits into the overlay, each file by itself, after a checkpoint.
func TouchUp(c *Call, request ctl.TouchUpRequest) (*ctl.Result, error) {
	const label = "before touch-up"
	r, err := c.Roots.Find(request.Root, c.Owner)
	paths := make([]string, len(request.Files))
	for i, file := range request.Files {
		if err == nil {
			_, paths[i], err = c.resolveOne(request.Root, file.Name)
		}
	}
	if err == nil {
		err = c.History.QuickCheckpoint(label)
	}
	if err != nil {
		return nil, err
	}
	result := &ctl.Result{Changes: []ctl.Change{}, Held: []ctl.Change{}}
	for _, point := range c.History.Checkpoints() {
		if point.Automatic && point.Label == label {
			result.Checkpoint = new(wireCheckpoint(point))
		}
	}
	for i, file := range request.Files {
		name := ctl.NameOf(paths[i])
		merged, err := r.Overlay.TouchUp(paths[i], file.Was, file.Now)
		if err != nil {
			result.Conflicts = append(result.Conflicts, ctl.Note{Name: name, Why: reason(err)})
			continue
		}
		result.Changes = append(result.Changes, ctl.Change{Name: name, Kind: ctl.Modified, Type: "file"})
		if merged {
			result.Merged = append(result.Merged, name.Path)
		}
	}
	c.recordResult(ctl.EventCommand, "touch-up", r, result)
	return result, nil
}

// reason says in a line why one file failed.
func reason(err error) string {
	failure := Failure(err)
	if len(failure.Conflicts) > 0 {
		return failure.Conflicts[0].Why
	}
	return failure.Message
}
