package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/overlay"
)

// progressEvery spaces the lines of a streamed commit.
const progressEvery = 100 * time.Millisecond

func init() {
	route(forOwner, "POST /v1/commit", takes((*Daemon).commit))
	route(forOwner, "POST /v1/discard", takes((*Daemon).discard))
	route(forOwner, "POST /v1/undo", takes((*Daemon).undo))
	route(forOwner, "POST /v1/sync", takes((*Daemon).sync))
}

func checkPrefer(side string) error {
	if side == "" || side == "overlay" || side == "workspace" {
		return nil
	}
	return invalid(fmt.Sprintf("--prefer cannot be %q", side), "it is overlay or workspace")
}

func (r *root) checkLands() error {
	if r.Kind == rootPrivate {
		return invalid("changes to the root "+r.Slug+" never land", "`agentfs discard --root "+r.Slug+"` resets it")
	}
	return nil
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

func (d *Daemon) commit(c *call, request ctl.CommitRequest) (any, error) {
	r, paths, err := d.resolve(c, request.Selection)
	if err != nil {
		return nil, err
	}
	if request.Message != "" && request.Branch == "" {
		return nil, invalid("-m goes with --branch", "a plain commit lands files in the workspace, and makes no git commit of its own")
	}
	if err := errors.Join(r.checkLands(), checkPrefer(request.Prefer)); err != nil {
		return nil, err
	}
	options := overlay.CommitOptions{
		Paths: paths, Hunks: hunksByPath(request.Hunks), Ignored: request.Ignored, Sensitive: request.Sensitive, DryRun: request.DryRun,
		Prefer: request.Prefer, Expect: request.Expect, Branch: request.Branch, Message: request.Message,
	}
	if !c.flag("stream") {
		return d.land(c, r, options)
	}
	var stop func()
	options.Progress, stop = c.reportProgress()
	result, err := d.land(c, r, options)
	stop()
	return ctl.Progress{Result: result}, err
}

// reportProgress sends progress from a goroutine of its own, so that the commit never waits for the client.
func (c *call) reportProgress() (report func(done, total int), stop func()) {
	var latest atomic.Pointer[ctl.Progress]
	quit, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for tick := time.Tick(progressEvery); ; {
			select {
			case <-quit:
				return
			case <-tick:
				if progress := latest.Swap(nil); progress != nil {
					_ = c.send(progress) // a client that has gone cancels the commit
				}
			}
		}
	}()
	return func(done, total int) { latest.Store(&ctl.Progress{Done: done, Total: total}) }, func() {
		close(quit)
		<-ended
	}
}

// land commits a root, and its follower if that was all of the workspace.
func (d *Daemon) land(c *call, r *root, options overlay.CommitOptions) (*ctl.Result, error) {
	d.history.Lock()
	defer d.history.Unlock()
	inFollower := overlay.CommitOptions{DryRun: options.DryRun, Prefer: options.Prefer, Sensitive: options.Sensitive, WorkTree: r.overlay}
	options.Expect, inFollower.Expect = splitRevision(options.Expect)
	follower, first := d.followerOf(r), r
	if follower != nil && options.Branch != "" {
		first, options.WorkTree = follower, r.overlay // it holds the agent's commits
	}
	whole := len(options.Paths)+len(options.Hunks) == 0
	var landed *overlay.Result
	var err error
	if follower != nil && whole {
		err = follower.expect(c.ctx, inFollower.Expect)
	}
	if err == nil {
		landed, err = first.overlay.Commit(c.ctx, options)
	}
	if err != nil {
		if !options.DryRun {
			d.record(c, ctl.Event{Kind: ctl.EventCommit, Op: "commit failed", Root: r.Slug, Detail: shape(err).Message})
		}
		return nil, adviseCommit(err, options)
	}
	result := wireResult(landed)
	// A file of which no hunk was chosen has only moved with its folder.
	result.Changes = slices.DeleteFunc(result.Changes, func(change ctl.Change) bool {
		hunks, byHunk := options.Hunks[change.Raw()]
		return byHunk && len(hunks) == 0
	})
	step := landing{Workspace: r == d.workspace && didSomething(landed), Follower: r.Kind == rootFollower && didSomething(landed)}
	if whole && options.Branch == "" && r == d.workspace {
		step.Follower = d.follow(c, r, result, func(ctx context.Context, follower *overlay.Overlay) (*overlay.Result, error) {
			return follower.Commit(ctx, inFollower)
		})
	}
	if !options.DryRun {
		d.noteLanding(step)
		op := "commit"
		if options.Branch != "" {
			op += " --branch " + options.Branch
		}
		d.recordResult(c, ctl.EventCommit, op, r, result)
	}
	return result, nil
}

// advise gives a conflict its hint.
func advise(err error, hint string) error {
	if failure := shape(err); failure.Code == ctl.CodeConflict {
		failure.Hint = hint
		return failure
	}
	return err
}

func adviseCommit(err error, options overlay.CommitOptions) error {
	const settle = "`agentfs sync` hands the conflicts to the agent; --prefer overlay or --prefer workspace settles them; or commit other paths"
	if options.Expect != "" && slices.ContainsFunc(shape(err).Conflicts, func(n ctl.Note) bool { return strings.Contains(n.Why, "revision") }) {
		return advise(err, "the agent has gone on working: look at the changes again")
	}
	return advise(err, settle)
}

func didSomething(result *overlay.Result) bool { return result.Undoable }

func (d *Daemon) recordResult(c *call, kind, op string, r *root, result *ctl.Result) {
	detail := display.Summary(result.Changes)
	if len(result.Changes) > 0 {
		detail += ": " + display.Some(convert(result.Changes, ctl.Change.Raw))
	}
	d.record(c, ctl.Event{Kind: kind, Op: op, Root: r.Slug, Detail: detail})
}

func (d *Daemon) discard(c *call, request ctl.DiscardRequest) (any, error) {
	r, paths, err := d.resolve(c, request.Selection)
	if err != nil {
		return nil, err
	}
	request.Expect, _ = splitRevision(request.Expect)
	options := overlay.DiscardOptions{Paths: paths, Hunks: hunksByPath(request.Hunks), Expect: request.Expect, NoCheckpoint: r != d.workspace}
	return d.rewrite(c, "discard", r, func(ctx context.Context, o *overlay.Overlay) (*overlay.Result, error) {
		return o.Discard(ctx, options)
	}, func(ctx context.Context, follower *overlay.Overlay) (*overlay.Result, error) {
		if len(options.Paths)+len(options.Hunks) > 0 {
			return new(overlay.Result), nil
		}
		return follower.Discard(ctx, overlay.DiscardOptions{NoCheckpoint: true})
	})
}

func (d *Daemon) sync(c *call, request ctl.SyncRequest) (any, error) {
	r, err := d.rootFor(c, request.Root)
	if err != nil {
		return nil, err
	}
	act := func(ctx context.Context, o *overlay.Overlay) (*overlay.Result, error) { return o.Sync(ctx) }
	return d.rewrite(c, "sync", r, act, act)
}

// step is what a verb does to one root.
type step func(context.Context, *overlay.Overlay) (*overlay.Result, error)

// rewrite changes the overlay under a checkpoint that covers every root. In the workspace, the
// engine takes that checkpoint itself.
func (d *Daemon) rewrite(c *call, verb string, r *root, act, inFollower step) (*ctl.Result, error) {
	d.history.Lock()
	defer d.history.Unlock()
	before := d.lastCheckpoint()
	if r != d.workspace {
		if _, err := d.workspace.overlay.Checkpoint("before "+verb, true); err != nil {
			return nil, err
		}
		if err := d.mirrorLocked(before); err != nil {
			return nil, err
		}
	}
	done, err := act(c.ctx, r.overlay)
	if err = errors.Join(err, d.mirrorLocked(before)); err != nil {
		return nil, err
	}
	result := wireResult(done)
	if taken := d.lastCheckpoint(); taken.ID != before.ID {
		result.Checkpoint = &taken
	}
	d.follow(c, r, result, inFollower)
	d.recordResult(c, ctl.EventCommand, verb, r, result)
	return result, nil
}

func (d *Daemon) undo(c *call, request ctl.UndoRequest) (any, error) {
	r, err := d.rootFor(c, request.Root)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(r.checkLands(), checkPrefer(request.Prefer)); err != nil {
		return nil, err
	}
	d.history.Lock()
	defer d.history.Unlock()
	last, first := d.lastLanding(), r
	follower := d.followerOf(r)
	if follower != nil && last.Follower && !last.Workspace {
		first = follower // only history landed
	}
	undone, err := first.overlay.Undo(c.ctx, request.Prefer)
	if err != nil {
		// A file that an undo misses on its way has no hint.
		if failure := shape(err); errors.Is(err, fs.ErrNotExist) && failure.Hint != "" {
			failure.Code = ctl.CodeNotFound
			return nil, failure
		}
		return nil, advise(err, "--prefer workspace keeps what you did since; --prefer overlay undoes over it")
	}
	result := wireResult(undone)
	if last.Follower && first == d.workspace {
		d.follow(c, r, result, func(ctx context.Context, follower *overlay.Overlay) (*overlay.Result, error) {
			return follower.Undo(ctx, request.Prefer)
		})
	}
	d.noteUndo(r)
	d.recordResult(c, ctl.EventCommit, "undo", r, result)
	return result, nil
}
