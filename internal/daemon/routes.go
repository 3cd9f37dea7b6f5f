package daemon

import (
	"reflect"

	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/keeper"
	"github.com/agentfs-go/agentfs/internal/sandbox/runs"
	"github.com/agentfs-go/agentfs/internal/toolcall"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

// routes is the whole socket API, by "METHOD /path". A path that ends in a slash takes one more
// element, which the handler finds in call.name, as it does a command's ID. docs/socket.md lists every line,
// and so does abouts, for the OpenAPI document.
var routes map[string]route

// The table is set here, since a route that opens a socket refers back to it.
func init() {
	routes = map[string]route{
		"GET /v1/tools":        {forBoth, plain(listTools)},
		"POST /v1/tools/":      {forBoth, plain(callTool)},
		"GET /v1/files/":       {forBoth, plain(getFile)},
		"PUT /v1/files/":       {forBoth, plain(putFile)},
		"GET /v1/openapi.json": {forBoth, plain(describeAPI)},
		"GET /v1/status":       {forBoth, withQuery(verbs.Status)},
		"GET /v1/diff":         {forBoth, withQuery(verbs.Diff)},
		"GET /v1/checkpoints":  {forBoth, withQuery(verbs.Checkpoints)},
		"POST /v1/checkpoints": {forBoth, withBody(verbs.Checkpoint)},
		"POST /v1/checkpoint":  {forBoth, withBody(verbs.Checkpoint)}, // as the command is spelt
		"POST /v1/restore":     {forBoth, withBody(verbs.Restore)},

		"POST /v1/commit":        {forOwner, withBody(verbs.Commit)},
		"POST /v1/discard":       {forOwner, withBody(verbs.Discard)},
		"POST /v1/undo":          {forOwner, withBody(verbs.Undo)},
		"POST /v1/freeze":        {forOwner, withBody(verbs.Freeze)},
		"POST /v1/sync":          {forOwner, withBody(verbs.Sync)},
		"POST /v1/export":        {forOwner, withBody(verbs.Export)},
		"POST /v1/archive":       {forOwner, withBody(verbs.Archive)},
		"DELETE /v1/checkpoints": {forOwner, withQuery(verbs.DeleteCheckpoint)},
		"POST /v1/fork":          {forOwner, withBody(verbs.Fork)},
		"POST /v1/mount":         {forOwner, withBody(verbs.Mount)},
		"POST /v1/unmount":       {forOwner, decoding(unmount)},
		"POST /v1/requests":      {forOwner, withBody(verbs.Requests)},
		"GET /v1/info":           {forOwner, withQuery(verbs.Info)},
		"GET /v1/policy":         {forOwner, withQuery(verbs.CheckPolicy)},
		"GET /v1/policy/why":     {forOwner, withQuery(verbs.Why)},
		"GET /v1/approvals":      {forOwner, withQuery(verbs.Approvals)},
		"POST /v1/approvals":     {forOwner, withBody(verbs.Approve)},
		"GET /v1/log":            {forOwner, withQuery(verbs.Log)},
		"GET /v1/events":         {forOwner, withQuery(verbs.Events)},

		"POST /v1/exec":                {forExec, decoding(execCommand)},
		"GET /v1/commands":             {forExec, plain(listCommands)},
		"GET /v1/commands/ID":          {forExec, plain(showCommand)},
		"GET /v1/commands/ID/output":   {forExec, plain(readCommand)},
		"POST /v1/commands/ID/input":   {forExec, decoding(writeToCommand)},
		"POST /v1/commands/ID/kill":    {forExec, decoding(killCommand)},
		"GET /v1/sandbox":              {forOwner, plain(describeSandbox)},
		"POST " + sandbox.RouteCommand: {forOwner, decoding(orderCommand)},
		"POST " + sandbox.RouteControl: {forOwner, decoding(controlCommand)},
		"POST " + sandbox.RouteAttach:  {forOwner, decoding(attachToCommand)},
		"POST " + sandbox.RouteTry:     {forOwner, decoding(serveTrial)},

		"GET /v1/feedback":        {forBoth, withQuery(verbs.AwaitFeedback)},
		"GET /v1/review":          {forOwner, withQuery(verbs.Review)},
		"POST /v1/review":         {forOwner, withBody(verbs.Decide)},
		"GET /v1/comments":        {forOwner, withQuery(verbs.Comments)},
		"POST /v1/comments":       {forOwner, withBody(verbs.Comment)},
		"POST /v1/comments/close": {forOwner, withBody(verbs.CloseComments)},
		"GET /v1/sides":           {forOwner, withQuery(verbs.Sides)},
		"POST /v1/diff/files":     {forOwner, withBody(verbs.FileDiffs)},
		"POST /v1/settle":         {forOwner, withBody(verbs.Settle)},
		"POST /v1/touchup":        {forOwner, withBody(verbs.TouchUp)},

		"POST /v1/stop":                {forOwner, decoding(stop)},
		"POST /v1/serve":               {forOwner, decoding(serveAgent)},
		"GET " + sandbox.RouteConfig:   {forOwner, withQuery(runs.Config)},
		"POST " + sandbox.RouteRun:     {forOwner, decoding(serveRun)},
		"POST " + sandbox.RouteRefused: {forOwner, withBody(runs.Refused)},
		"POST " + sandbox.RouteEvent:   {forOwner, withBody(runs.Event)},
		"POST " + sandbox.RoutePorts:   {forOwner, decoding(publishPorts)},
		"POST " + sandbox.RouteEnded:   {forOwner, decoding(endRun)},
	}
}

type route struct {
	audience audience
	handler  handler
}

// audience says who may use a route.
type audience int

const (
	forOwner audience = iota
	forBoth
	forExec // the owner, and the one client of a socket that was made with --exec
)

// handler answers a call. It knows the types of its body and its answer, if it has them, for the OpenAPI document.
type handler struct {
	// run returns an error or a result. One that is not nil is the answer's last line.
	run             func(*call) (any, error)
	request, answer reflect.Type
}

// plain adapts a function that needs the daemon itself, and decodes no body.
func plain(run func(*call) (any, error)) handler { return handler{run: run} }

// withQuery adapts a verb that takes no body.
func withQuery[Answer any](verb func(*verbs.Call) (Answer, error)) handler {
	return handler{run: func(c *call) (any, error) { return verb(&c.Call) }, answer: reflect.TypeFor[Answer]()}
}

// withBody adapts a verb that takes its decoded body.
func withBody[Request, Answer any](verb func(*verbs.Call, Request) (Answer, error)) handler {
	return decoding(func(c *call, request Request) (Answer, error) { return verb(&c.Call, request) })
}

// decoding is withBody for a handler that needs the daemon itself.
func decoding[Request, Answer any](handle func(*call, Request) (Answer, error)) handler {
	run := func(c *call) (any, error) {
		var request Request
		if err := c.decode(&request); err != nil {
			return nil, err
		}
		return handle(c, request)
	}
	return handler{run, reflect.TypeFor[Request](), reflect.TypeFor[Answer]()}
}

func listTools(c *call) (any, error) {
	list := []any{}
	for _, tool := range c.daemon.tools.List(&c.Call, c.socket.tools) {
		list = append(list, tool)
	}
	if c.socket.exec != nil {
		list = append(list, keeper.Tool())
	}
	return map[string]any{"tools": list}, nil
}

func callTool(c *call) (any, error) {
	if c.name == keeper.ToolName && c.socket.exec != nil {
		return c.daemon.keeper.CallTool(&c.Call, c.socket.exec, c.body), nil
	}
	return c.daemon.tools.Call(&c.Call, c.allowedTools(), c.name, c.body)
}

func (c *call) allowedTools() toolcall.Options {
	allowed := c.socket.tools
	if c.socket.usual && c.daemon.autoCommits.Load() > 0 {
		allowed.AutoCommit = true
	}
	return allowed
}

func endRun(c *call, ending sandbox.Ending) (any, error) { return c.daemon.runs.Ended(&c.Call, ending) }

func publishPorts(c *call, published sandbox.Published) (any, error) {
	c.daemon.runs.Publish(published)
	return nil, nil
}

func serveRun(c *call, request sandbox.Request) (any, error) {
	return c.daemon.runs.Serve(&c.Call, &request, c.daemon.listenForRun)
}
