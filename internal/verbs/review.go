package verbs

import (
	"fmt"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/review"
	"github.com/agentfs-go/agentfs/internal/roots"
	"github.com/agentfs-go/agentfs/overlay"
)

// reviewed is the roots as the review's ledger needs them.
type reviewed struct {
	*roots.History
	set *roots.Set
}

func (r reviewed) Root(slug string) *overlay.Overlay {
	// The agent is told of no private root, so none is reviewed.
	if root, err := r.set.Find(slug, false); err == nil {
		return root.Overlay
	}
	return nil
}

// Review returns the status of ?root, with the verdicts, comments and rounds.
func Review(c *Call) (found *ctl.Review, err error) {
	found = new(ctl.Review)
	if found.Status, err = Status(c); err != nil {
		return nil, err
	}
	if found.Verdicts, err = c.Review.Verdicts(c.Ctx, c.Query.Get("root")); err != nil {
		return nil, err
	}
	if found.Comments, err = c.Review.Comments(c.Ctx, false); err != nil {
		return nil, err
	}
	found.Rounds, found.Last, err = c.Review.Rounds()
	return found, err
}

// Decide records verdicts, and may finish the round.
func Decide(c *Call, request ctl.DecideRequest) (*ctl.Decided, error) {
	r, err := c.Roots.Find(request.Root, c.Owner)
	if err != nil || r.Kind == roots.Private { // no verdict is kept about it
		return &ctl.Decided{Stale: []ctl.Name{}}, err
	}
	stale, err := c.Review.Decide(c.Ctx, r.Slug, request.Verdicts)
	if err == nil && request.Finish {
		err = c.Review.Finish(c.Ctx)
	}
	return &ctl.Decided{Stale: list(stale)}, err
}

// declined returns the files of a root of which the owner has turned down all or a part.
func (c *Call) declined(slug string) map[string]bool {
	declines := func(verdict string) bool { return verdict == review.Rejected || verdict == review.Discarded }
	verdicts, _ := c.Review.Verdicts(c.Ctx, slug) // a damaged review stops no commit
	files := map[string]bool{}
	for _, v := range verdicts {
		if !v.Group && (declines(v.Verdict) || slices.ContainsFunc(v.Hunks, declines)) {
			files[v.Raw()] = true
		}
	}
	return files
}

// Comments lists the open comments, and with ?all the rest too.
func Comments(c *Call) (ctl.Comments, error) {
	comments, err := c.Review.Comments(c.Ctx, c.Flag("all"))
	return ctl.Comments{Comments: comments}, err
}

// Comment adds a comment of the owner's, or a reply.
func Comment(c *Call, request ctl.CommentRequest) (made ctl.Comment, err error) {
	if request.ReplyTo != 0 {
		return c.Review.Reply(request.ReplyTo, request.Text, true)
	}
	r, path, err := c.resolveOne(request.Root, request.Name)
	if err != nil {
		return made, err
	}
	if err := checkReviewed(r); err != nil {
		return made, err
	}
	request.Name = ctl.NameOf(path)
	if made, err = c.Review.Comment(c.Ctx, request); err == nil {
		c.Record(ctl.Event{Kind: ctl.EventCommand, Op: fmt.Sprint("comment ", made.ID), Root: r.Slug, Detail: made.Path})
	}
	return made, err
}

// CloseComments ends comments.
func CloseComments(c *Call, request ctl.CloseCommentsRequest) (any, error) {
	return nil, c.Review.Close(request.IDs)
}

// AwaitFeedback says whether there is feedback that the agent has not fetched. With ?wait, it waits until there is.
func AwaitFeedback(c *Call) (any, error) {
	if !c.Flag("wait") {
		news, err := c.Review.NextNews(c.Ctx, c.Narrow)
		return ctl.Feedback{New: news == nil}, err
	}
	// A call that has begun to answer counts as held, and so does not delay a stop.
	if err := c.Stream.Send(ctl.Feedback{}); err != nil {
		return nil, err
	}
	err := c.Review.Await(c.Ctx, c.Narrow)
	if c.Ctx.Err() != nil {
		return nil, problem.Stopping.New("try again", "the daemon stopped before there was feedback")
	}
	return ctl.Feedback{New: true}, err
}

func (c *Call) resolveOne(slug string, name ctl.Name) (*roots.Root, string, error) {
	if name.Raw() == "" {
		return nil, "", problem.Usage(`give it as "path"`, "the request names no path")
	}
	r, paths, err := c.Roots.Resolve(ctl.Select(slug, name.Raw()), c.Owner)
	if err != nil {
		return nil, "", err
	}
	return r, paths[0], nil
}
