package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/tools/internal/fileview"
	"github.com/agentfs-go/agentfs/tools/internal/patchtext"
	"github.com/agentfs-go/agentfs/tools/internal/text"
	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// maxDiffs is how many files of a patch have their diff in the result.
const maxDiffs = 20

func applyPatchTool() declaration {
	return declare("apply_patch", "Apply a patch", destructive, applyPatch,
		"Apply a patch to one or more files, all or none. It takes a unified or git diff, or the V4A format "+
			"(*** Begin Patch, then *** Add File:, *** Update File: or *** Delete File: sections, then *** End Patch). "+
			"Line numbers and counts need not be right, but removed lines must be in the file.")
}

type patchArgs struct {
	Patch     string  `arg:"patch,required" doc:"The patch. Its format is detected."`
	Path      string  `arg:"file_path" doc:"The file, for a diff without headers. For a patch of one file, it outranks the header."`
	Threshold float64 `arg:"fuzzy_threshold" default:"0.5" min:"0" max:"1" doc:"0 is exact. Above 0, white space at the ends of lines and Unicode punctuation may differ. From 0.8, outer context may differ slightly or be dropped."`
	encodingArgs
	editArgs
}

type patchResult struct {
	Files  []patched `json:"files" doc:"Each has file, action (created, updated, deleted, moved or copied), from, sha256, the number of hunks, and matches: for each hunk its line, how it matched, and also_at if it matched elsewhere too."`
	Diff   string    `json:"diff" doc:"The start of a unified diff of each of the first 20 files."`
	Note   string    `json:"note,omitempty" doc:"Something to check, such as a mix of encodings."`
	DryRun bool      `json:"dry_run,omitempty" doc:"Nothing was changed."`
}

type patched struct {
	File    string            `json:"file"`
	Action  patchtext.Action  `json:"action"`
	From    string            `json:"from,omitempty"`
	Hunks   int               `json:"hunks"`
	Matches []patchtext.Match `json:"matches,omitempty"`
	SHA256  string            `json:"sha256,omitempty"`
	Note    string            `json:"note,omitempty"`

	before, after []byte
}

func applyPatch(ctx context.Context, c *call, a patchArgs) (*patchResult, error) {
	if err := within("the patch", len(a.Patch), c.Limits.PatchBytes); err != nil {
		return nil, err.Hintf("split it into several patches")
	}
	files, err := a.parse()
	if err != nil {
		return nil, err
	}
	r := &patchResult{DryRun: a.DryRun}
	err = c.edit(ctx, a.DryRun, func(e *fileview.Edit) (changed []string, err error) {
		p := &patcher{patchArgs: a, ctx: ctx, limit: c.Limits.EditBytes, edit: e, stage: e.NewStage()}
		for rest := files; len(rest) > 0; {
			n := slices.IndexFunc(rest, func(f patchtext.File) bool { return f.Step != rest[0].Step })
			if n < 0 {
				n = len(rest)
			}
			done, err := p.step(rest[:n])
			if err != nil {
				return nil, err
			}
			r.Files, rest = append(r.Files, done...), rest[n:]
		}
		return p.finish()
	})
	if err != nil {
		return nil, err
	}
	for _, f := range r.Files[:min(len(r.Files), maxDiffs)] {
		r.Diff += text.ShortDiff(cmp.Or(f.From, f.File), f.File, a.stated.Legible(f.before), a.stated.Legible(f.after))
	}
	if i := slices.IndexFunc(r.Files, func(f patched) bool { return f.Note != "" }); i >= 0 {
		r.Note = fmt.Sprintf("%q: %s", r.Files[i].File, r.Files[i].Note)
	}
	if len(r.Files) > maxDiffs {
		r.Diff += text.Truncated + "\n"
	}
	return r, nil
}

func (a patchArgs) parse() ([]patchtext.File, error) {
	files, err := patchtext.Parse(a.Patch)
	if err != nil {
		return nil, err
	}
	if first := &files[0]; a.Path != "" && (len(first.Names) == 0 || len(files) == 1 && first.From == "") {
		first.Names, first.Quoted = []string{a.Path}, false
	}
	if slices.ContainsFunc(files, func(f patchtext.File) bool { return len(f.Names) == 0 }) {
		return nil, toolerr.Invalid.New("the patch does not say which file it changes").Hintf("give file_path, or start with --- a/file and +++ b/file")
	}
	if a.Expected != "" && len(files) > 1 {
		return nil, toolerr.Invalid.New("expected_sha256 is for a patch of one file").Hintf("leave it out: the hunks' context is checked anyway")
	}
	return files, nil
}
