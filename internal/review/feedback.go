package review

import (
	"context"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/policy"
)

// Feedback gives a client of the agent's up to some of the comments and rejections, the new ones first if not all fit.
// They are then new no longer, and the owner's round is over. narrow has the client's further rules, or is nil.
func (l *Ledger) Feedback(ctx context.Context, limit int, narrow *policy.Policy) (comments []ctl.Comment, total int, err error) {
	err = l.with(func(r *record) error {
		if err := l.lapseAll(ctx, r); err != nil {
			return err
		}
		newFirst := slices.Concat(r.chosen((*comment).isNews), r.chosen(func(c *comment) bool { return c.forAgent() && !c.New }))
		if comments, err = l.place(ctx, r, newFirst, reader{narrow: narrow}); err != nil {
			return err
		}
		total, comments = len(comments), comments[:min(len(comments), limit)]
		slices.SortFunc(comments, func(a, b ctl.Comment) int { return a.ID - b.ID })
		for _, given := range comments {
			if c, err := r.find(given.ID); err == nil && c.New {
				c.New, r.dirty = false, true
				r.finishRound()
			}
		}
		return nil
	})
	return comments, total, err
}

// NextNews returns nil if Feedback would give something that the agent has not fetched, and else a channel that is
// closed when it may.
func (l *Ledger) NextNews(ctx context.Context, narrow *policy.Policy) (news <-chan struct{}, err error) {
	err = l.with(func(r *record) error {
		if err := l.lapseAll(ctx, r); err != nil {
			return err
		}
		waiting, err := l.place(ctx, r, r.chosen((*comment).isNews), reader{narrow: narrow})
		if len(waiting) == 0 {
			news = l.news
		}
		return err
	})
	return news, err
}

// Await returns once there is feedback that the agent has not fetched.
func (l *Ledger) Await(ctx context.Context, narrow *policy.Policy) error {
	for {
		news, err := l.NextNews(ctx, narrow)
		if err != nil || news == nil {
			return err
		}
		select {
		case <-news:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
