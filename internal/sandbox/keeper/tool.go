package keeper

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/tooltext"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

const (
	// ToolName is the tool by which a client's model runs commands.
	ToolName = tooltext.RunCommand
	// toolLimit bounds each stream of a result, which goes into a model's context.
	toolLimit = 30_000
	// toolTimeout keeps a model from waiting for good on a command that asks a question.
	toolTimeout = 2 * time.Minute
)

// Tool describes run_command.
func Tool() ctl.Tool {
	return ctl.Tool{
		Name: ToolName,
		Description: "Run a shell command in a sandbox, on the same files as the other tools, and get its exit code " +
			"and output. /tmp and running processes last from call to call; the folder and variables do not. " +
			"Long output is cut in the middle. Start a server or a watcher with background: true. Then call again " +
			"with its id, and no command, to get its new output, to send it stdin, or to kill it.",
		InputSchema: json.RawMessage(`{"type": "object", "additionalProperties": false, "properties": {
			"command": {"type": "string", "description": "A line for sh -c"},
			"argv": {"type": "array", "items": {"type": "string"}, "description": "A program and its arguments, in place of command"},
			"cwd": {"type": "string", "description": "The folder to run in, relative to the workspace"},
			"env": {"type": "object", "additionalProperties": {"type": "string"}, "description": "Variables to set"},
			"stdin": {"type": "string", "description": "The command's input"},
			"timeout_seconds": {"type": "number", "description": "Ends the command and all it started. Default: 120, or none in the background"},
			"background": {"type": "boolean", "description": "Return at once, with an id"},
			"id": {"type": "string", "description": "A background command to look at, in place of command"},
			"kill": {"type": "boolean", "description": "With id: end that command"}}}`),
		Annotations: ctl.Annotations{Title: "Run a command", Destructive: true, OpenWorld: true},
	}
}

type toolArguments struct {
	ctl.ExecRequest
	ID   string `json:"id"`
	Kill bool   `json:"kill"`
}

// toolResult is a success if the command ran, whatever its exit code.
type toolResult struct {
	Success bool `json:"success"`
	*ctl.ExecResult
}

// CallTool runs run_command. As with any tool, a failure is a result.
func (k *Keeper) CallTool(c *verbs.Call, client *Client, arguments []byte) any {
	result, err := k.callTool(c, client, arguments)
	if err != nil {
		return verbs.Failure(err)
	}
	return toolResult{true, result}
}

func (k *Keeper) callTool(c *verbs.Call, client *Client, arguments []byte) (*ctl.ExecResult, error) {
	var given toolArguments
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&given); err != nil {
		return nil, problem.Usage(`send an object such as {"command": "make test"}`, "the arguments are wrong: %v", err)
	}
	hasCommand := given.Command != "" || len(given.Argv) > 0
	if given.ID != "" && hasCommand || given.ID == "" && given.Kill {
		return nil, problem.Usage("", `"id" takes the place of "command", and "kill" needs it`)
	}
	if given.ID != "" {
		return k.lookAt(c, client, given)
	}
	if given.TimeoutSeconds == 0 && !given.Background {
		given.TimeoutSeconds = toolTimeout.Seconds()
	}
	return k.collect(c, client, given.ExecRequest, toolLimit)
}

// lookAt returns what a background command has printed since the last look.
func (k *Keeper) lookAt(c *verbs.Call, client *Client, given toolArguments) (*ctl.ExecResult, error) {
	cmd, err := k.findRecorded(client, given.ID)
	if err == nil && len(given.Stdin)+len(given.StdinBase64) > 0 {
		err = k.Input(c, client, given.ID, ctl.InputRequest{Stdin: given.Stdin, StdinBase64: given.StdinBase64})
	}
	if err == nil && given.Kill {
		_, err = cmd.kill(c)
	}
	if err != nil {
		return nil, err
	}
	result, err := cmd.result()
	if err != nil {
		return nil, err
	}
	stdout, stderr, dropped := cmd.recording.untold()
	output := newExcerpts(toolLimit)
	output.add(stdout, false)
	output.add(stderr, true)
	result.Output, result.Truncated = output.text()
	result.Truncated = result.Truncated || dropped
	return result, nil
}
