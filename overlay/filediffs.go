package overlay

import (
	"bytes"
	"context"

	"github.com/agentfs-go/agentfs/overlay/internal/patch"
	"github.com/agentfs-go/agentfs/overlay/internal/render"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// FileDiff is one file of a diff, with both its sides whole. Those of a file that only moves with its folder are empty.
type FileDiff struct {
	DiffFile
	Before, After Side
	// Patch is the file's part of what Diff writes.
	Patch []byte
}

// FileDiffs is Diff, file by file. The result's Files are in the same order.
func (o *Overlay) FileDiffs(ctx context.Context, options DiffOptions) ([]FileDiff, *DiffResult, error) {
	var files []FileDiff
	keep := func(old, now patch.Side) (patch.Count, error) {
		var text bytes.Buffer
		count, err := patch.Write(&text, old, now, false)
		files = append(files, FileDiff{Before: sideOfPatch(old), After: sideOfPatch(now), Patch: text.Bytes()})
		return count, err
	}
	result, err := o.differences(ctx, options, render.Differ{Emit: keep}, keep)
	if err != nil {
		return nil, nil, err
	}
	for i := range files {
		files[i].DiffFile = result.Files[i]
	}
	return files, result, nil
}

func sideOfPatch(side patch.Side) Side {
	if side.Mode == 0 {
		return Side{}
	}
	whole := Side{Type: typeName(side.Mode & unix.S_IFMT)}
	if len(side.Content) <= view.MergeMax {
		whole.Content = append([]byte{}, side.Content...)
	}
	return whole
}
