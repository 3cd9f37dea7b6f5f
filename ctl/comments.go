package ctl

import (
	"context"
	"net/http"
	"time"
)

// Comment is what the owner has said about a file, or some of its lines.
type Comment struct {
	ID int `json:"id"`
	Name
	Root string `json:"root,omitempty"`
	// Line and EndLine are where the lines are now, counted from 1. They are 0 for a whole file.
	Line    int `json:"line"`
	EndLine int `json:"end_line"`
	// Old says that they count in the base, as for lines that the agent removed.
	Old  bool   `json:"old,omitempty"`
	Text string `json:"text"`
	// Lines are the lines in question: as they are, or if Lost as they were, or if Rejected as a diff.
	Lines []string `json:"lines"`
	// Lost says that the lines, or the file, are gone. Line is then about where they were.
	Lost bool `json:"lost,omitempty"`
	// Withheld says that Lines is empty because the agent may not read the file.
	Withheld bool `json:"withheld,omitempty"`
	// Rejected marks a comment that stands for a rejected file or hunk.
	Rejected bool `json:"rejected,omitempty"`
	// New says that the agent had not fetched it, or the owner's last reply.
	New     bool      `json:"new,omitempty"`
	Closed  bool      `json:"closed,omitempty"`
	Time    time.Time `json:"time"`
	Replies []Reply   `json:"replies"`
}

// Reply is an answer to a comment.
type Reply struct {
	By   string    `json:"by"` // owner or agent
	Text string    `json:"text"`
	Time time.Time `json:"time"`
}

// Comments is the answer to GET /v1/comments.
type Comments struct {
	Comments []Comment `json:"comments"` // oldest first
}

// CommentRequest is the body of POST /v1/comments. With ReplyTo, it takes only Text.
type CommentRequest struct {
	Name
	Root    string `json:"root,omitempty"`
	Line    int    `json:"line,omitempty"`
	EndLine int    `json:"end_line,omitempty"`
	Old     bool   `json:"old,omitempty"`
	Stamp   string `json:"stamp,omitempty"` // of the change in which the lines were counted
	ReplyTo int    `json:"reply_to,omitempty"`
	Text    string `json:"text"`
}

// CloseCommentsRequest is the body of POST /v1/comments/close.
type CloseCommentsRequest struct {
	IDs []int `json:"ids"`
}

// Comment adds a comment, or the owner's reply to one. Owner socket only.
func (c *Client) Comment(ctx context.Context, r CommentRequest) (*Comment, error) {
	return call[Comment](ctx, c, http.MethodPost, "/v1/comments", r)
}

// Comments lists the open comments, and with all the closed ones too. Owner socket only.
func (c *Client) Comments(ctx context.Context, all bool) (*Comments, error) {
	return call[Comments](ctx, c, http.MethodGet, query{}.flag("all", all).on("/v1/comments"), nil)
}

// CloseComments ends comments, so that the agent no longer gets them. Owner socket only.
func (c *Client) CloseComments(ctx context.Context, ids ...int) error {
	return c.Call(ctx, http.MethodPost, "/v1/comments/close", CloseCommentsRequest{ids}, nil)
}

// Feedback is a line of the answer to GET /v1/feedback.
type Feedback struct {
	// New says that the tool feedback has something that the agent has not fetched. Such a line is the last.
	New bool `json:"new"`
}

// AwaitFeedback returns once the tool feedback has something that the agent has not fetched.
func (c *Client) AwaitFeedback(ctx context.Context) error {
	stream, err := c.Open(ctx, http.MethodGet, "/v1/feedback?wait=true", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		var line Feedback
		if err := stream.Next(&line); err != nil || line.New {
			return err
		}
	}
}
