package daemon

import (
	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/toolcall"
	"github.com/agentfs-go/agentfs/policy"
)

// narrowing returns what a request takes from its client, or nil.
func narrowing(c *call, request ctl.ServeRequest) (*toolcall.Narrow, error) {
	switch {
	case !request.ReadOnly && request.Policy == "":
		return nil, nil
	case request.Exec:
		return nil, problem.Usage("give the reviewer and the coder a client each",
			"--read-only and --policy cannot go with --exec: a command has the rights of the whole overlay")
	case request.ReadOnly && request.AutoCommit:
		return nil, problem.Usage("leave out one of them", "--read-only cannot go with --auto-commit")
	}
	sources, err := c.Rules.Now().ForClient(c.Place, request.ReadOnly, request.Policy)
	if err == nil && request.Policy != "" {
		err = c.Rules.Guard(request.Policy)
	}
	return &toolcall.Narrow{ReadOnly: request.ReadOnly, PolicyFile: request.Policy, AtStart: sources}, err
}

// narrow gives a call its client's further rules. Only the routes that heed those are open to it.
func (c *call) narrow() error {
	narrow := c.socket.tools.Narrow
	if narrow == nil {
		return nil
	}
	open := false
	switch c.route {
	case "GET /v1/tools", "POST /v1/tools/", "GET " + filesPrefix, "PUT " + filesPrefix, "GET /v1/openapi.json",
		"GET /v1/status", "GET /v1/diff", "GET /v1/checkpoints", "GET /v1/feedback":
		open = true
	case "POST /v1/checkpoints", "POST /v1/checkpoint":
		open = !narrow.ReadOnly
	}
	if !open {
		return problem.Denied.New("only the owner can change that", "%s is not for a client with --read-only or --policy", c.route)
	}
	now, err := c.Rules.Now().ForClient(c.Place, narrow.ReadOnly, narrow.PolicyFile)
	c.Narrow = policy.New(append(now, narrow.AtStart...)...)
	return err
}
