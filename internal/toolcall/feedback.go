package toolcall

import (
	"context"
	"encoding/json"
	"io/fs"

	"github.com/agentfs-go/agentfs/internal/problem"
)

func (v agentView) Feedback(ctx context.Context, limit int) (encoded []json.RawMessage, total int, err error) {
	comments, total, err := v.call.Review.Feedback(ctx, limit, v.call.Narrow)
	if err != nil {
		return nil, 0, forTools(err)
	}
	for _, comment := range comments {
		one, err := json.Marshal(comment)
		if err != nil {
			return nil, 0, err
		}
		encoded = append(encoded, one)
	}
	return encoded, total, nil
}

// Reply is the agent's, even on the owner's socket.
func (v agentView) Reply(id int, text string) error {
	_, err := v.call.Review.Reply(id, text, false)
	switch problem.CodeOf(err) {
	case problem.NotFound:
		return problem.New(fs.ErrNotExist, "with no arguments, the tool lists the comments", "%v", err)
	case problem.TooLarge:
		return problem.New(fs.ErrInvalid, "say it in fewer words", "%v", err)
	}
	return forTools(err)
}
