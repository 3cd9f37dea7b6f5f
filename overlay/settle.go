package overlay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/merge"
	"github.com/agentfs-go/agentfs/overlay/internal/repo/git"
	"github.com/agentfs-go/agentfs/overlay/internal/rewrite"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/tree"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
)

const (
	// noteSettled lists the suspicions that the owner has overruled. No base can say that.
	noteSettled = "settled"
	// settledKept bounds that list. A conflict that drops off it is only asked about again.
	settledKept = 1000
	// mostConflictsAtOnePath is one of the content, one of the place, and a suspicion.
	mostConflictsAtOnePath = 3
)

// SettleOptions say which conflict to end, and how: by Prefer or by Text.
type SettleOptions struct {
	Path string
	// Prefer, "overlay" or "workspace", ends it as it would in a commit.
	Prefer string
	// Text is what the owner has made of the Sides, whose Stamp goes in Expect.
	Text []byte
	// Expect, if set, is the Stamp of the Sides that the owner saw.
	Expect string
}

var errNoConflict = errors.New("no conflict")

// Settle ends the conflict at one path in the overlay, after taking a checkpoint. The workspace and all other conflicts
// stay as they are.
func (o *Overlay) Settle(ctx context.Context, options SettleOptions) (result *Result, err error) {
	defer func() { o.shared.record(ctl.EventCommand, "settle", result, err) }()
	prefer, err := checkPrefer(options.Prefer)
	if err != nil {
		return nil, err
	}
	if (prefer == merge.Neither) == (options.Text == nil) {
		return nil, problem.Usage("prefer a side, or give the merged text", "there must be one way to settle %q", options.Path)
	}
	s := &settler{Overlay: o, ctx: ctx, options: options, prefer: prefer}
	return o.withSnapshots(ctx, s.run)
}

func (s *settler) run() (*Result, error) {
	result, err := s.act(s.plan)
	if err != nil {
		return nil, err
	}
	// One conflict can hide another. The owner's text is by now the overlay's side.
	s.options.Text, s.options.Expect = nil, ""
	for range mostConflictsAtOnePath - 1 {
		more, err := s.act(s.plan)
		if errors.Is(err, errNoConflict) {
			break
		}
		if err != nil {
			result.Notes = append(result.Notes, "another conflict remains there: "+err.Error())
			break
		}
		result.Notes = append(result.Notes, more.Notes...)
	}
	return result, nil
}

// A settler is one Settle in the making.
type settler struct {
	*Overlay
	ctx     context.Context
	options SettleOptions
	prefer  merge.Side
	saved   bool // the checkpoint has been taken
}

func (s *settler) plan(v *view.View) (action, error) {
	set, err := s.scan(s.ctx, v)
	if err != nil {
		return nil, err
	}
	c := changesByPath(set)[s.options.Path]
	if err := s.refusal(set, c); err != nil {
		return nil, err
	}
	if s.options.Text != nil {
		s.prefer = merge.Overlay
	}
	apply, err := s.planEnd(set, c)
	if err != nil {
		return nil, err
	}
	return func(p *tree.Paused) (*Result, error) {
		if !s.saved {
			if _, err := saveFirst(p, beforeSettle); err != nil {
				return nil, err
			}
			s.saved = true
		}
		return apply(p)
	}, nil
}

// refusal says why the change, which may be nil, cannot be settled as asked.
func (s *settler) refusal(set *change.Set, c *change.Change) error {
	path := s.options.Path
	if c == nil || !c.Conflict.Exists() {
		cause := errors.Join(errNoConflict, problem.ErrUsage)
		return problem.New(cause, "`agentfs status` lists the conflicts", "there is no conflict at %q", path)
	}
	if c.Blocked != "" {
		return problem.Usage("`agentfs discard` drops the change", "%q cannot land: %s", path, c.Blocked)
	}
	if dir := c.InConflictAbove(); dir != nil {
		return problem.Usage(fmt.Sprintf("settle %q first", dir.Path), "%q lies in a folder that is in conflict", path)
	}
	sides := sidesOf(set, path, c)
	if s.options.Expect != "" && s.options.Expect != sides.Stamp {
		return merge.Refuse(path, merge.Revision.With("one of its versions has changed since you were shown them"))
	}
	if s.options.Text != nil && sides.Marked == nil {
		return problem.Usage("prefer a side instead", "the two versions of %q are not both text", path)
	}
	mixes := s.options.Text != nil || c.Conflict.Kind == merge.Overlap
	if mixes && !sides.Readable {
		return problem.Denied.New(commitInstead(path),
			"the agent may not read %q, so your lines cannot be merged into its file", path)
	}
	return nil
}

func commitInstead(path string) string {
	return fmt.Sprintf("`agentfs commit --prefer overlay|workspace %s` settles it as it lands", path)
}

func (s *settler) planEnd(set *change.Set, c *change.Change) (action, error) {
	result := &Result{Changes: []Change{newChange(c)}}
	result.Changes[0].Conflict, result.Changes[0].ConflictKind = "", ""
	suspected := c.Conflict == c.Suspicion
	if suspected && s.prefer == merge.Overlay && c.Conflict.Kind != merge.Markers && s.options.Text == nil {
		return func(p *tree.Paused) (*Result, error) { return result, overrule(p, c) }, nil
	}
	text, prefer, err := s.text(c)
	if err != nil {
		return nil, err
	}
	staysOut := func(other *merge.Change) bool { return set.IsBlocked(other) || mixesUnreadable(set.Overlay, other) }
	plan, err := set.Diff.Settle(c.Change, prefer, text, staysOut)
	if errors.Is(err, merge.ErrEntangled) {
		return nil, problem.New(err, commitInstead(c.Path), "the conflict at %q cannot be settled on its own", c.Path)
	}
	if err == nil {
		err = check(set.Trees, plan)
	}
	if err == nil {
		err = s.verifyPaths(state.NewVerifier(set.Overlay.Store), set.Overlay, touchedBy([]*change.Change{c}))
	}
	if err != nil {
		return nil, err
	}
	result.noteDropped(set, plan)
	if text == nil {
		result.note("the owner's version of %q will give way to the agent's at the next commit", plan.Overridden...)
	}
	return func(p *tree.Paused) (*Result, error) {
		return result, rewrite.Run(p, tree.Replace, func(e *rewrite.Editor) error {
			return s.rewrite(p, e, set.Picture, plan)
		}, nil)
	}, nil
}

// rewrite is rewriteView for a plan that was made over the workspace, whatever the view has below it.
func (s *settler) rewrite(p *tree.Paused, e *rewrite.Editor, picture *change.Picture, plan *merge.Plan) error {
	below := s.beginAdvance(p, e)
	draft, err := e.Draft(picture, plan)
	if err != nil {
		return err
	}
	draft.Apply(nil, nil)
	if err := below.followSettle(picture.Base, plan); err != nil {
		return err
	}
	if err := below.mend(); err != nil {
		return err
	}
	e.Prune()
	return e.Freshen(picture.Overlay.Tables)
}

// text returns what is to take the place of the agent's file, if anything, and the side that the planner prefers.
func (s *settler) text(c *change.Change) (merge.Content, merge.Side, error) {
	if s.options.Text != nil {
		if git.CountMarkers(s.options.Text) > 0 {
			return nil, "", problem.Usage("remove them", "the text for %q still has conflict markers", c.Path)
		}
		return change.NewResolution(s.options.Text, c.Ours.Content), merge.Overlay, nil
	}
	if c.Conflict.Kind != merge.Markers {
		return nil, s.prefer, nil
	}
	// Sync has merged the rest already, so only the marked lines are in question.
	marked, err := change.ContentOf(c.Ours).Bytes(2 * view.MergeMax)
	if err != nil {
		return nil, "", err
	}
	chosen, ok := git.ChooseSide(marked, change.GitSide(s.prefer))
	if !ok {
		return nil, "", problem.Usage("settle it with --tool", "the conflict markers in %q have been edited, or a line of the text looks like one", c.Path)
	}
	return change.NewResolution(chosen, c.Ours.Content), merge.Overlay, nil
}

// settledKey stands for one suspicion of one version of a change.
func settledKey(c *change.Change) string {
	return fmt.Sprintf("%.8x", view.Sum(fmt.Appendf(nil, "%q %q %d %d", c.Path, c.Suspicion.Why, c.Since(), c.Version())))
}

func overrule(p *tree.Paused, c *change.Change) error {
	return rewrite.Run(p, tree.Replace, func(e *rewrite.Editor) error {
		keys := append(strings.Fields(e.Tables.Note(noteSettled)), settledKey(c))
		e.PutNote(noteSettled, strings.Join(keys[max(0, len(keys)-settledKept):], " "))
		return nil
	}, nil)
}

// dropSettled clears the suspicions that the owner has overruled.
func dropSettled(set *change.Set) {
	keys := strings.Fields(set.Overlay.Tables.Note(noteSettled))
	for _, c := range set.All {
		if len(keys) > 0 && c.Suspicion.Exists() && slices.Contains(keys, settledKey(c)) {
			c.Suspicion = merge.Conflict{}
		}
	}
}
