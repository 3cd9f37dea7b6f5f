package ctl

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// ExecRequest is the body of POST /v1/exec. It has either Command or Argv.
type ExecRequest struct {
	Command string            `json:"command,omitempty"` // for sh -c
	Argv    []string          `json:"argv,omitempty"`
	Cwd     string            `json:"cwd,omitempty"` // relative to the workspace, or absolute in the sandbox
	Env     map[string]string `json:"env,omitempty"`
	// Stdin, or else StdinBase64, is the command's input. That of a background command stays open for more.
	Stdin       string `json:"stdin,omitempty"`
	StdinBase64 []byte `json:"stdin_base64,omitempty"`
	// TimeoutSeconds, if not 0, ends the command and all that it started.
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty"`
	// Background answers at once, with the ID alone.
	Background bool `json:"background,omitempty"`
}

// Output is what a command has printed, or a piece of that. A terminal has only Stdout.
type Output struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	// StdoutBase64 and StderrBase64 are set too if that stream is not UTF-8.
	StdoutBase64 []byte `json:"stdout_base64,omitempty"`
	StderrBase64 []byte `json:"stderr_base64,omitempty"`
}

// Raw returns the exact bytes of both streams.
func (o Output) Raw() (stdout, stderr string) {
	return Name{o.Stdout, o.StdoutBase64}.Raw(), Name{o.Stderr, o.StderrBase64}.Raw()
}

// ExecResult is the answer to POST /v1/exec and to GET /v1/commands/ID/output, or a line of it.
type ExecResult struct {
	ID string `json:"id,omitempty"`
	Output
	// ExitCode is nil while the command runs. It is 128 plus the signal if one ended it, and 124 if TimedOut.
	ExitCode *int `json:"exit_code,omitempty"`
	TimedOut bool `json:"timed_out"`
	// Truncated says that some output is left out, for being past the limit.
	Truncated bool `json:"truncated"`
	// Next is the offset from which to read on, in the output of a background command.
	Next int64 `json:"next,omitempty"`
}

// The activities of a [Command].
const (
	ActivityWorking = "working"
	ActivityQuiet   = "quiet" // it runs, and has printed nothing for a while
	ActivityEnded   = "ended"
)

// Started can stand for the id of the command that `agentfs start` began last.
const Started = "started"

// Command is a command of the overlay's kept sandbox.
type Command struct {
	ID string `json:"id"`
	// Command is as in the log: a script, a prompt or what may be a credential is "...".
	Command    string    `json:"command"`
	Activity   string    `json:"activity"`
	Background bool      `json:"background"`
	StartedAt  time.Time `json:"started_at"`
	OutputAt   time.Time `json:"output_at,omitzero"` // when it last printed
	EndedAt    time.Time `json:"ended_at,omitzero"`
	// One that has ended has an ExitCode, as in [ExecResult], or else an Error that says how its sandbox failed.
	ExitCode *int   `json:"exit_code,omitempty"`
	TimedOut bool   `json:"timed_out,omitempty"`
	Error    string `json:"error,omitempty"`
}

// Commands is the answer to GET /v1/commands.
type Commands struct {
	Commands []Command `json:"commands"` // oldest first
}

// Port is one that a sandbox listens on, and where the host's loopback has it.
type Port struct {
	Inside int `json:"inside"`
	Host   int `json:"host"`
}

// Sandbox is the answer to GET /v1/sandbox.
type Sandbox struct {
	Up    bool   `json:"up"`
	Ports []Port `json:"ports"`
	// Command is the one that `agentfs start` began last, or with none, the newest that runs. It may be nil.
	// Unless that one still runs, it is that of a run under way, which has no ID.
	Command *Command `json:"command,omitempty"`
}

// OutputRequest is the query of GET /v1/commands/ID/output.
type OutputRequest struct {
	Offset int64 // an earlier answer's Next
	// Screen asks for what the command's terminal shows now, as plain text, in place of all that it printed.
	Screen bool
}

// InputRequest is the body of POST /v1/commands/ID/input.
type InputRequest struct {
	Stdin       string `json:"stdin,omitempty"`
	StdinBase64 []byte `json:"stdin_base64,omitempty"`
	Close       bool   `json:"close,omitempty"` // the input ends after this
}

// Exec runs a command in the overlay's kept sandbox, which it starts if need be. A failure of the sandbox
// is an error, and never an ExitCode. Cancelling ctx ends the command, unless it is in the background.
//
// This and the other methods about commands need the owner socket, or that of `agentfs serve --exec`.
func (c *Client) Exec(ctx context.Context, r ExecRequest) (*ExecResult, error) {
	return call[ExecResult](ctx, c, http.MethodPost, "/v1/exec", r)
}

// ExecStream is Exec that calls each with all the output as it comes. Its result has none.
func (c *Client) ExecStream(ctx context.Context, r ExecRequest, each func(ExecResult) error) (*ExecResult, error) {
	return c.follow(ctx, http.MethodPost, "/v1/exec?stream=true", r, each)
}

// Sandbox describes the kept sandbox, and starts none. Owner socket only.
func (c *Client) Sandbox(ctx context.Context) (*Sandbox, error) {
	return call[Sandbox](ctx, c, http.MethodGet, "/v1/sandbox", nil)
}

// Commands lists the commands that run, and the background ones that have lately ended.
func (c *Client) Commands(ctx context.Context) (*Commands, error) {
	return call[Commands](ctx, c, http.MethodGet, "/v1/commands", nil)
}

// Wait returns once a command has ended.
func (c *Client) Wait(ctx context.Context, id string) (*Command, error) {
	return call[Command](ctx, c, http.MethodGet, commandRoute(id, "?wait=true"), nil)
}

// Output returns what a background command has printed so far, escape sequences and all.
func (c *Client) Output(ctx context.Context, id string, r OutputRequest) (*ExecResult, error) {
	q := query{}.text("offset", strconv.FormatInt(r.Offset, 10)).flag("screen", r.Screen)
	return call[ExecResult](ctx, c, http.MethodGet, q.on(commandRoute(id, "/output")), nil)
}

// FollowOutput calls each with what a background command prints from an offset on, until it has ended.
func (c *Client) FollowOutput(
	ctx context.Context, id string, offset int64, each func(ExecResult) error,
) (*ExecResult, error) {
	q := query{}.text("offset", strconv.FormatInt(offset, 10)).flag("follow", true)
	return c.follow(ctx, http.MethodGet, q.on(commandRoute(id, "/output")), nil, each)
}

// Input writes to a command's stdin, or types on its terminal.
func (c *Client) Input(ctx context.Context, id string, r InputRequest) error {
	return c.Call(ctx, http.MethodPost, commandRoute(id, "/input"), r, nil)
}

// Kill ends a command and all that it started, with SIGTERM and later SIGKILL. It returns when they are gone.
func (c *Client) Kill(ctx context.Context, id string) (*Command, error) {
	return call[Command](ctx, c, http.MethodPost, commandRoute(id, "/kill"), nil)
}

func commandRoute(id, rest string) string { return "/v1/commands/" + url.PathEscape(id) + rest }

// follow returns the last line of a command's stream, after each has seen them all.
func (c *Client) follow(
	ctx context.Context, method, route string, in any, each func(ExecResult) error,
) (*ExecResult, error) {
	stream, err := c.Open(ctx, method, route, in)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for last := new(ExecResult); ; {
		var line ExecResult
		err := stream.Next(&line)
		if errors.Is(err, io.EOF) {
			return last, nil
		}
		if err == nil {
			err = each(line)
		}
		if err != nil {
			return nil, err
		}
		last = &line
	}
}
