package daemon

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/openapi"
	"github.com/agentfs-go/agentfs/internal/sandbox/keeper"
	"github.com/agentfs-go/agentfs/internal/toolcall"
)

// about is what the OpenAPI document says of a route, beyond the types that its handler has.
type about struct {
	summary string
	query   string // as in openapi.Operation, separated by spaces
	// answer is a value of the answer's type, where the handler returns any. line is one of a streamed line's.
	answer, line any
}

// The answers that package ctl has no type for.
type (
	nothing = struct{}
	// ToolResult is what every tool's result has. The tool adds fields of its own.
	ToolResult struct {
		Success bool   `json:"success"`
		Code    string `json:"code,omitempty"`
		Error   string `json:"error,omitempty"`
		Hint    string `json:"hint,omitempty"`
	}
	// Written is the answer to PUT /v1/files.
	Written struct {
		Success     bool   `json:"success"`
		Path        string `json:"path"`
		Written     int64  `json:"bytes_written"`
		Created     bool   `json:"created"`
		Lossy       bool   `json:"lossy,omitempty"`
		Committed   bool   `json:"committed,omitempty"`
		CommitError string `json:"commit_error,omitempty"`
	}
	requestCounts = struct {
		Requests map[string]uint64 `json:"requests"`
	}
)

// abouts has a line for each route, but for those under /v1/run, which are private to one release.
func abouts() map[string]about {
	return map[string]about{
		"GET /v1/openapi.json": {"This document", "", map[string]any{}, nil},
		"GET /v1/tools":        {"Describe the tools", "", ctl.Tools{}, nil},
		"POST /v1/tools/":      {"Call a tool", "", ToolResult{}, nil},
		"GET /v1/files/":       {"Read a file's bytes", "", openapi.Bytes{}, nil},
		"PUT /v1/files/":       {"Make or replace a file, and its parent folders", "mode", Written{}, nil},
		"GET /v1/status":       {"List the changes", "root seen:boolean", nil, nil},
		"GET /v1/diff":         {"Give the changes as a patch. With stream, its raw bytes follow the first line", "path:array root since against ignored:boolean binary:boolean commits:boolean stream:boolean", ctl.Diff{}, ctl.Diff{}},
		"GET /v1/checkpoints":  {"List the checkpoints", "", nil, nil},
		"POST /v1/checkpoints": {"Save a checkpoint", "", nil, nil},
		"POST /v1/checkpoint":  {"Save a checkpoint", "", nil, nil},
		"POST /v1/restore":     {"Go back to a checkpoint", "", nil, nil},

		"POST /v1/commit":        {"Land changes in the workspace, or on a branch", "stream:boolean", ctl.Result{}, ctl.Progress{}},
		"POST /v1/discard":       {"Drop changes", "", nil, nil},
		"POST /v1/undo":          {"Take back the last commit", "", nil, nil},
		"POST /v1/freeze":        {"Stand the overlay on a snapshot", "stream:boolean", ctl.Result{}, ctl.Progress{}},
		"POST /v1/sync":          {"Merge the owner's edits into the overlay", "stream:boolean", ctl.Result{}, ctl.Progress{}},
		"POST /v1/export":        {"Write both sides of the changed files to a folder", "", nothing{}, nil},
		"POST /v1/archive":       {"Write the overlay to a file", "", nil, nil},
		"DELETE /v1/checkpoints": {"Delete a checkpoint", "checkpoint", nothing{}, nil},
		"POST /v1/fork":          {"Copy the overlay under a new name", "", nothing{}, nil},
		"POST /v1/mount":         {"Mount the view", "stream:boolean", ctl.Mounted{}, ctl.Mounted{}},
		"POST /v1/unmount":       {"Unmount the view", "", ctl.Mounted{}, nil},
		"POST /v1/requests":      {"Count the kernel's requests", "", requestCounts{}, nil},
		"GET /v1/info":           {"Describe the daemon", "", nil, nil},
		"GET /v1/policy":         {"Check the policy files", "", nil, nil},
		"GET /v1/policy/why":     {"Name the rules that decide about a path", "path root", nil, nil},
		"GET /v1/approvals":      {"List the requests that wait", "", nil, nil},
		"POST /v1/approvals":     {"Grant or refuse requests", "", nil, nil},
		"GET /v1/log":            {"Read the log", "denied:boolean follow:boolean", nil, ctl.Event{}},
		"GET /v1/events":         {"Follow the log from now on", "denied:boolean", nil, ctl.Event{}},
		"POST /v1/stop":          {"Stop the daemon", "", ctl.Mounted{}, nil},
		"POST /v1/serve":         {"Hold an agent socket open", "", nil, ctl.Serving{}},

		"POST /v1/exec":              {"Run a command in the kept sandbox", "stream:boolean", ctl.ExecResult{}, ctl.ExecResult{}},
		"GET /v1/commands":           {"List the commands", "", ctl.Commands{}, nil},
		"GET /v1/commands/ID":        {"Describe a command", "wait:boolean", ctl.Command{}, ctl.Command{}},
		"GET /v1/commands/ID/output": {"Read a background command's output", "offset:integer follow:boolean screen:boolean", ctl.ExecResult{}, ctl.ExecResult{}},
		"POST /v1/commands/ID/input": {"Write to a command's stdin", "", nothing{}, nil},
		"POST /v1/commands/ID/kill":  {"End a command", "", ctl.Command{}, ctl.Command{}},
		"GET /v1/sandbox":            {"Describe the kept sandbox", "", ctl.Sandbox{}, nil},

		"GET /v1/feedback":        {"Say whether there is new feedback", "wait:boolean", ctl.Feedback{}, ctl.Feedback{}},
		"GET /v1/review":          {"Give the state of the review", "root", nil, nil},
		"POST /v1/review":         {"Accept or reject changes", "", nil, nil},
		"GET /v1/comments":        {"List the comments", "all:boolean", nil, nil},
		"POST /v1/comments":       {"Comment, or reply", "", nil, nil},
		"POST /v1/comments/close": {"Close comments", "", nothing{}, nil},
		"GET /v1/sides":           {"Give the versions of a file", "path root", nil, nil},
		"POST /v1/diff/files":     {"Give the patch of each file", "", nil, nil},
		"POST /v1/settle":         {"Settle a conflict", "", nil, nil},
		"POST /v1/touchup":        {"Edit a file of the overlay as its owner", "", nil, nil},
	}
}

func isPrivate(pattern string) bool { return strings.Contains(pattern+"/", " /v1/run/") }

// operation joins a route's line in the table and its line in abouts.
func operation(pattern string, about about) openapi.Operation {
	method, path, _ := strings.Cut(pattern, " ")
	route := routes[pattern]
	op := openapi.Operation{
		Method: method, Path: strings.Replace(path, "/ID", "/{id}", 1), Summary: about.summary,
		Query: strings.Fields(about.query), Request: route.handler.request, Answer: route.handler.answer,
		Line:    reflect.TypeOf(about.line),
		Sockets: [...][]string{forOwner: {"owner"}, forBoth: {"agent", "owner"}, forExec: {"exec", "owner"}}[route.audience],
	}
	if op.Answer == nil || op.Answer.Kind() == reflect.Interface {
		op.Answer = reflect.TypeOf(about.answer)
	}
	switch {
	case path == filesPrefix:
		op.Path += "{path}"
		if method == "PUT" {
			op.Request = reflect.TypeFor[openapi.Bytes]()
		}
	case strings.HasSuffix(path, "/"):
		op.Path += "{name}"
		op.RequestSchema = json.RawMessage(`{"type": "object"}`)
	case pattern == "POST /v1/serve": // the rest of its request is between a command and its daemon
		op.Request = reflect.TypeFor[ctl.ServeRequest]()
	}
	return op
}

// describeAPI answers with the whole API, and with a path for each tool that the owner has not disabled.
func describeAPI(c *call) (any, error) {
	var operations []openapi.Operation
	all := abouts()
	for _, pattern := range slices.Sorted(maps.Keys(routes)) {
		if !isPrivate(pattern) {
			operations = append(operations, operation(pattern, all[pattern]))
		}
	}
	addTool := func(name, description string, arguments json.RawMessage) *openapi.Operation {
		op := operation("POST /v1/tools/", about{summary: description, answer: ToolResult{}})
		op.Path, op.RequestSchema = "/v1/tools/"+name, arguments
		operations = append(operations, op)
		return &operations[len(operations)-1]
	}
	for _, tool := range c.daemon.tools.List(&c.Call, toolcall.Options{}) {
		addTool(tool.Name, tool.Description, tool.InputSchema)
	}
	command := keeper.Tool()
	addTool(command.Name, command.Description, command.InputSchema).Sockets = []string{"exec"}
	const description = "HTTP on the unix sockets of an overlay's daemon. An operation's tags name the sockets that " +
		"offer it: owner, agent, and exec for that of `agentfs serve --exec`."
	return openapi.Document("agentfs", description, reflect.TypeFor[ctl.Error](), operations), nil
}
