package overlay

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/patch"
	"github.com/agentfs-go/agentfs/overlay/internal/render"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// DiffOptions say what to compare. By default that is each changed file with its base.
type DiffOptions struct {
	// Paths, if any, limit the diff to these files and folders.
	Paths []string
	// Ignored includes ignored files, and Binary the content of binary ones.
	// Agent leaves out what policy does not let the agent read.
	Ignored, Binary, Agent bool
	// Since is a checkpoint to compare with, and Against another overlay.
	Since, Against string
	// Commits gives the agent's git commits instead, oldest first, each with its message and its patch.
	Commits bool
	// Narrow, if set, leaves out what it hides or does not let the caller read.
	Narrow *policy.Policy
}

// DiffResult says what a diff holds.
type DiffResult struct {
	// Revision is as in Status.
	Revision string
	Files    []DiffFile
	// Omitted are the changes that the patch leaves out.
	Omitted []Note
}

// DiffFile is one file of a diff.
type DiffFile struct {
	Path, From string
	// Added and Removed count lines.
	Added, Removed int
	Binary         bool
	// Stamp is that of the file's own Change, if it has one.
	Stamp string
	// Kind is "added", "modified", "deleted" or "renamed". It is empty in a diff of commits.
	Kind string
}

// Diff writes a patch that git apply takes. A slow writer does not hold the agent up.
func (o *Overlay) Diff(ctx context.Context, w io.Writer, options DiffOptions) (*DiffResult, error) {
	if options.Commits {
		return o.diffCommits(ctx, w, options)
	}
	write := func(old, now patch.Side) (patch.Count, error) { return patch.Write(w, old, now, options.Binary) }
	inWorktree := write
	if options.Binary && len(options.Paths) == 0 {
		inWorktree = func(old, now patch.Side) (patch.Count, error) { return asComment(w, old, now) }
	}
	return o.differences(ctx, options, render.Differ{Emit: write}, inWorktree)
}

func (o *Overlay) diffCommits(ctx context.Context, w io.Writer, options DiffOptions) (*DiffResult, error) {
	if options.Since != "" || options.Against != "" || options.Agent || options.Narrow != nil {
		return nil, problem.Usage("ask for the commits alone, as the owner",
			"the commits cannot be compared with a checkpoint or an overlay, or be filtered by policy")
	}
	paths, err := change.NewPaths(options.Paths)
	if err != nil {
		return nil, err
	}
	result := &DiffResult{}
	err = o.look(ctx, func(set *change.Set) error {
		counts, err := o.repos.Log(w, set, paths, options.Binary)
		result.Revision = o.remember(set)
		result.Files = convert(counts, func(file git.FileCount) DiffFile {
			return DiffFile{Path: file.Path, Added: file.Added, Removed: file.Removed, Binary: file.Binary}
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// Export writes the two sides of a diff as files, in the folders a and b of dir.
func (o *Overlay) Export(ctx context.Context, dir string, options DiffOptions) error {
	if options.Commits {
		return problem.Usage("show them as a patch", "commits cannot be exported as two folders")
	}
	var roots [2]*os.Root
	for i, name := range []string{"a", "b"} {
		err := os.MkdirAll(filepath.Join(dir, name), 0o700)
		if err == nil {
			roots[i], err = os.OpenRoot(filepath.Join(dir, name))
		}
		if err != nil {
			return err
		}
		defer roots[i].Close()
	}
	write := func(old, now patch.Side) (count patch.Count, err error) {
		// A link becomes a file that holds its target, so that no viewer follows it.
		for i, side := range []patch.Side{old, now} {
			if side.Mode != 0 {
				err = errors.Join(err, roots[i].MkdirAll(host.Parent(side.Path), 0o700),
					roots[i].WriteFile(side.Path, side.Content, 0o600))
			}
		}
		return count, err
	}
	_, err := o.differences(ctx, options, render.Differ{Emit: write, Whole: true}, write)
	return err
}

// differences gives each file to the Emit of differ, or if it lies in a worktree that the agent has added, to inWorktree.
func (o *Overlay) differences(ctx context.Context, options DiffOptions,
	differ render.Differ, inWorktree render.Emit,
) (*DiffResult, error) {
	paths, err := change.NewPaths(options.Paths)
	if err != nil {
		return nil, err
	}
	other, closeOther, err := o.otherSide(options)
	if err != nil {
		return nil, err
	}
	defer closeOther()
	result := &DiffResult{}
	differ.Request = change.Request{Paths: paths, Ignored: options.Ignored}
	differ.ForAgent, differ.Narrow = options.Agent, options.Narrow
	err = o.look(ctx, func(set *change.Set) error {
		result.Revision = o.remember(set)
		if shown := set.Overlay.Shown(); other != nil {
			return differ.Compare(ctx, other.Shown(), shown, change.NewIgnorer(shown, o.repos.Indexes))
		}
		if err := differ.Changes(ctx, set); err != nil {
			return err
		}
		differ.Emit = inWorktree
		return o.diffWorktrees(set, &differ)
	})
	if err != nil {
		return nil, err
	}
	result.Files = convert(differ.Files, func(file render.File) DiffFile {
		return DiffFile{file.Path, file.From, file.Added, file.Removed, file.Binary, stamp(file.Change), file.Kind}
	})
	result.Omitted = convert(differ.Omitted, func(left render.Omission) Note { return Note{Path: left.Path, Why: left.Why} })
	return result, nil
}

// otherSide opens the checkpoint or the overlay that a diff compares with. For the bases, the view is nil.
func (o *Overlay) otherSide(options DiffOptions) (other *view.View, closeOther func(), err error) {
	switch {
	case options.Since != "" && options.Against != "":
		return nil, nil, problem.Usage("give one of them", "a diff cannot be both since a checkpoint and against an overlay")
	case options.Since != "":
		err = o.tree.Pause(false, func(p *tree.Paused) error {
			point, err := findCheckpoint(p.DB, options.Since)
			if err == nil {
				then := p.DB.Snapshot(p.DB.BackTo(point.ID))
				other, closeOther = new(*p.View), then.Close
				other.Tables = then.Tables
			}
			return err
		})
		return other, closeOther, err
	case options.Against == "":
		return nil, func() {}, nil
	}
	if err := checkName(options.Against); err != nil {
		return nil, nil, err
	}
	db, err := state.Read(o.stateDir, options.Against)
	if errors.Is(err, os.ErrNotExist) {
		err = problem.New(nil, "`agentfs list` lists them", "there is no overlay %q", options.Against)
	}
	if err != nil {
		return nil, nil, err
	}
	o.tree.Look(func(v *view.View) { other = new(*v) })
	other.Tables, other.Store, other.Anchors = db.Tables, db.Store, nil
	return other, func() { db.Close() }, nil
}
