package verbs

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/overlay"
)

// Commit lands changes.
func Commit(c *Call, request ctl.CommitRequest) (any, error) {
	r, paths, err := c.Roots.Resolve(request.Selection, c.Owner)
	if err != nil {
		return nil, err
	}
	if request.Message != "" && request.Branch == "" {
		const fix = "a plain commit lands files in the workspace, and makes no git commit of its own"
		return nil, problem.Usage(fix, "-m goes with --branch")
	}
	err = errors.Join(checkPrefer(request.Prefer), checkHunks(request.Hunks, request.Expect))
	if err != nil {
		return nil, err
	}
	options := overlay.CommitOptions{
		Paths: paths, Hunks: hunksByPath(request.Hunks), Ignored: request.Ignored, Sensitive: request.Sensitive,
		DryRun: request.DryRun, Prefer: request.Prefer, Expect: request.Expect,
		Branch: request.Branch, Message: request.Message, Squash: request.Squash,
	}
	if r.Kind == roots.Private {
		if err := guardHome(c, r, request, &options); err != nil {
			return nil, err
		}
	}
	return c.withProgress(func(progress func(done, total int)) (*ctl.Result, error) {
		options.Progress = progress
		declined := c.declined(r.Slug)
		_, _ = c.Review.Comments(c.Ctx, false) // so that they follow the renames while those can still be seen
		result, err := Land(c, r, options)
		if err != nil {
			return nil, err
		}
		for _, change := range result.Changes {
			if _, byHunk := options.Hunks[change.Raw()]; declined[change.Raw()] && !byHunk {
				const note = "%q lands whole, though in review you rejected some of it, or marked it to discard"
				result.Notes = append(result.Notes, fmt.Sprintf(note, change.Raw()))
			}
		}
		return result, nil
	})
}

// Land is Commit for options that are already checked.
func Land(c *Call, r *roots.Root, options overlay.CommitOptions) (*ctl.Result, error) {
	landed, err := c.History.Commit(c.Ctx, r, options)
	if err != nil {
		if !options.DryRun {
			c.Record(ctl.Event{Kind: ctl.EventCommit, Op: "commit failed", Root: r.Slug, Detail: Failure(err).Message})
		}
		return nil, adviseCommit(err, options.Branch != "")
	}
	result := wireResult(landed)
	// A file of which no hunk was chosen has only moved with its folder.
	result.Changes = slices.DeleteFunc(result.Changes, func(change ctl.Change) bool {
		hunks, byHunk := options.Hunks[change.Raw()]
		return byHunk && len(hunks) == 0
	})
	if wrong := c.Rules.Now().Broken(); wrong != nil {
		result.Notes = append(result.Notes, "a policy file is wrong, so its last good rules applied: "+wrong.Error())
	}
	if !options.DryRun {
		op := "commit"
		if options.Branch != "" {
			op += " --branch " + options.Branch
		}
		c.recordResult(ctl.EventCommit, op, r, result)
	}
	return result, nil
}

func adviseCommit(err error, toBranch bool) error {
	isStale := func(n ctl.Note) bool { return n.ConflictKind == "revision" }
	if slices.ContainsFunc(Failure(err).Conflicts, isStale) {
		return advise(err, "the agent has gone on working: look at the changes again")
	}
	isLeftBySync := func(n ctl.Note) bool { return n.ConflictKind == "markers" || n.ConflictKind == "set_aside" }
	if slices.ContainsFunc(Failure(err).Conflicts, isLeftBySync) {
		return advise(err, "let the agent resolve what sync left; --prefer overlay lands it as it is, and "+
			"--prefer workspace drops it; or commit other paths")
	}
	if toBranch {
		return advise(err, "where they conflict, --prefer overlay takes the agent's lines and --prefer workspace "+
			"the branch's; or choose another name, and merge the two branches with git")
	}
	return advise(err, "`agentfs sync` hands the conflicts to the agent; "+
		"--prefer overlay or --prefer workspace settles them; or commit other paths")
}

// Undo takes back a root's last commit.
func Undo(c *Call, request ctl.UndoRequest) (*ctl.Result, error) {
	r, err := c.Roots.Find(request.Root, c.Owner)
	if err != nil {
		return nil, err
	}
	if err := checkPrefer(request.Prefer); err != nil {
		return nil, err
	}
	undone, err := c.History.Undo(c.Ctx, r, request.Prefer)
	if err != nil {
		// A file that an undo misses on its way has no hint.
		if failure := Failure(err); errors.Is(err, fs.ErrNotExist) && failure.Hint != "" {
			failure.Code = ctl.CodeNotFound
			return nil, failure
		}
		return nil, advise(err, "--prefer workspace keeps what you did since; --prefer overlay undoes over it")
	}
	result := wireResult(undone)
	c.recordResult(ctl.EventCommit, "undo", r, result)
	return result, nil
}

// Discard drops changes, after a checkpoint.
func Discard(c *Call, request ctl.DiscardRequest) (*ctl.Result, error) {
	r, paths, err := c.Roots.Resolve(request.Selection, c.Owner)
	if err != nil {
		return nil, err
	}
	if err := checkHunks(request.Hunks, request.Expect); err != nil {
		return nil, err
	}
	options := overlay.DiscardOptions{Paths: paths, Hunks: hunksByPath(request.Hunks), Expect: request.Expect}
	done, err := c.History.Discard(c.Ctx, r, options)
	if err != nil {
		return nil, err
	}
	result := wireRewritten(done)
	c.recordResult(ctl.EventCommand, "discard", r, result)
	return result, nil
}

// Sync merges the owner's edits into the overlay, after a checkpoint.
func Sync(c *Call, request ctl.SyncRequest) (any, error) {
	r, err := c.Roots.Find(request.Root, c.Owner)
	if err != nil {
		return nil, err
	}
	if request.Rebase && r.Kind != roots.Workspace {
		return nil, problem.Usage("leave out --root", "--rebase is for the workspace's own repository")
	}
	return c.withProgress(func(progress func(done, total int)) (*ctl.Result, error) {
		done, err := c.History.Sync(c.Ctx, r, overlay.SyncOptions{Rebase: request.Rebase, Onto: request.Onto, Progress: progress})
		if err != nil {
			return nil, err
		}
		result := wireRewritten(done)
		c.recordResult(ctl.EventCommand, "sync", r, result)
		return result, nil
	})
}

func checkPrefer(side string) error {
	if side == "" || side == "overlay" || side == "workspace" {
		return nil
	}
	return problem.Usage("it is overlay or workspace", "--prefer cannot be %q", side)
}

// checkHunks refuses hunks by number alone: once the agent has edited the file, the numbers mean other lines.
func checkHunks(hunks []ctl.Hunks, expect string) error {
	if len(hunks) == 0 || expect != "" {
		return nil
	}
	return problem.Usage("give the revision of the diff in which they were counted", `"hunks" needs "expect"`)
}

func hunksByPath(chosen []ctl.Hunks) map[string][]int {
	if len(chosen) == 0 {
		return nil
	}
	hunks := map[string][]int{}
	for _, file := range chosen {
		hunks[file.Raw()] = file.Hunks
	}
	return hunks
}

func (c *Call) recordResult(kind, op string, r *roots.Root, result *ctl.Result) {
	detail := display.Summary(result.Changes)
	if len(result.Changes) > 0 {
		detail += ": " + display.Some(convert(result.Changes, ctl.Change.Raw))
	}
	c.Record(ctl.Event{Kind: kind, Op: op, Root: r.Slug, Detail: detail})
}

func wireResult(r *overlay.Result) *ctl.Result {
	return &ctl.Result{
		Changes: wireChanges(r.Changes), Held: wireChanges(r.Held), Merged: r.Merged,
		Conflicts: wireNotes(r.Conflicts), Notes: r.Notes, Carried: wireCarried(r.Carried),
	}
}

func wireRewritten(done roots.Rewritten) *ctl.Result {
	result := wireResult(done.Result)
	if done.Before != nil {
		result.Checkpoint = new(wireCheckpoint(*done.Before))
	}
	return result
}
