package tools

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/agentfs-go/agentfs/tools/internal/toolerr"
)

// reviewed is what a daemon's overlay adds to get the tool feedback. Its errors are as those of versioned.
type reviewed interface {
	// Feedback returns up to some of the owner's open comments, each as a JSON object, and how many there are.
	Feedback(ctx context.Context, limit int) (comments []json.RawMessage, total int, err error)
	// Reply adds the agent's answer to a comment.
	Reply(id int, text string) error
}

func feedbackTool() declaration {
	return declare("feedback", "Read the owner's review", needsReview, feedback,
		"Get the owner's open comments on your changes, and the hunks that the owner rejected. "+
			"Call it when you are told of a review, and before you finish. Act on each comment, then reply to it. "+
			"Only the owner closes one.")
}

type feedbackArgs struct {
	ID    int    `arg:"id" min:"1" doc:"The comment to reply to."`
	Reply string `arg:"reply" doc:"Your reply: what you did, or why you did not."`
	Limit int    `arg:"limit" default:"100" min:"1" doc:"The most comments to return. New ones are returned first."`
}

type feedbackResult struct {
	Comments []json.RawMessage `json:"comments" doc:"Each has id, path, line, end_line, text, lines (those in question) and replies. Line is 0 for a whole file. It may be new (not fetched before), lost (its lines are gone), old (on lines that you removed), rejected (lines is then a diff) or withheld (you may not read the lines)."`
	cut
}

func feedback(ctx context.Context, c *call, a feedbackArgs) (*feedbackResult, error) {
	review := c.view.Roots[0].Fs.(reviewed)
	if (a.ID == 0) != (a.Reply == "") {
		return nil, toolerr.Invalid.New("id and reply go together").Hintf("give neither to only read the comments")
	}
	if a.ID != 0 {
		if err := review.Reply(a.ID, a.Reply); err != nil {
			return nil, err
		}
	}
	comments, total, err := review.Feedback(ctx, a.Limit)
	if err != nil {
		return nil, err
	}
	r := &feedbackResult{Comments: append([]json.RawMessage{}, comments...)}
	if total > len(comments) {
		r.Truncated, r.Rest = true, fmt.Sprintf("there are %d comments: for the rest, call again or raise limit", total)
	}
	return r, nil
}
