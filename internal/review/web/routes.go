package web

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// routes is the page's API: POST /api/NAME, with one JSON object. It is for this page alone, and static/types.d.ts has its
// answers. Texts in them are escaped as for a terminal, and paths that go back to the server are bytes.
var routes = map[string]route{
	"overview": overview, "approve": inOverlay(approve),
	"review": inOverlay(listRows), "counts": inOverlay(countLines), "files": inOverlay(showFiles),
	"context": inOverlay(showContext), "sides": inOverlay(showSides), "commits": inOverlay(showCommits),
	"decide": inOverlay(decide), "comment": inOverlay(comment), "close": inOverlay(closeComment), "settle": inOverlay(settle),
	"plan": inOverlay(showPlan), "land": inOverlay(land), "discard": inOverlay(discardAll), "undo": inOverlay(undo),
	"checkpoints": inOverlay(listCheckpoints), "checkpoint": inOverlay(checkpoint), "restore": inOverlay(restore),
}

type route func(ctx context.Context, s *Server, body *json.Decoder) (any, error)

// A call is a request about one root of one overlay.
type call struct {
	Overlay string `json:"overlay"`
	Root    string `json:"root"`
	// Since is the checkpoint that diffs compare with, or 0 for the bases.
	Since int `json:"since"`
	// Polling marks a request that the owner did not cause. It starts no daemon, or the page would undo `agentfs stop`.
	Polling bool `json:"polling"`

	ctx    context.Context
	client *ctl.Client
}

// inOverlay adapts a handler that takes the call and its own fields.
func inOverlay[Request, Answer any](handle func(*call, Request) (Answer, error)) route {
	return func(ctx context.Context, s *Server, body *json.Decoder) (any, error) {
		var raw json.RawMessage
		var request Request
		c := &call{ctx: ctx}
		if body.Decode(&raw) != nil || json.Unmarshal(raw, c) != nil || json.Unmarshal(raw, &request) != nil {
			return nil, problem.Usage("reload the page", "the request is not what this route takes")
		}
		place := s.place.Named(c.Overlay)
		if err := place.MustExist(); err != nil {
			return nil, err
		}
		c.client = s.connect(place)
		if c.Polling {
			c.client.Start = nil
		}
		return handle(c, request)
	}
}

// diffRequest compares some paths, or all, with what the call says.
func (c *call) diffRequest(paths ...string) ctl.DiffRequest {
	request := ctl.DiffRequest{Selection: ctl.Select(c.Root, paths...), Ignored: len(paths) > 0}
	if c.Since != 0 {
		request.Since = strconv.Itoa(c.Since)
	}
	return request
}

// convert never returns nil, which JSON would spell null.
func convert[From, To any](items []From, one func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}
