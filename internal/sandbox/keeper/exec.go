package keeper

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/transcript"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

const (
	// maxWord is the kernel's limit on one argument or variable.
	maxWord = 128<<10 - 1
	// maxTimeout is as good as none, and fits a Duration.
	maxTimeout = 365 * 24 * time.Hour
)

// Exec runs a program's command. It answers with a ctl.ExecResult, or with ?stream, with lines of them.
func (k *Keeper) Exec(c *verbs.Call, client *Client, request ctl.ExecRequest) (*ctl.ExecResult, error) {
	if !c.Flag("stream") || request.Background {
		return k.collect(c, client, request, transcript.Limit)
	}
	cmd, refused, err := k.beginFor(c, client, request)
	if cmd == nil {
		return refused, err
	}
	_ = c.Stream.Send(ctl.ExecResult{ID: cmd.id}) // a client that has gone ends Ctx
	return k.awaitAndWarn(c, cmd, streamTo(c, wireOutput))
}

// collect runs a command, and answers with up to limit bytes of each stream.
func (k *Keeper) collect(c *verbs.Call, client *Client, request ctl.ExecRequest, limit int) (*ctl.ExecResult, error) {
	cmd, refused, err := k.beginFor(c, client, request)
	if cmd == nil {
		return refused, err
	}
	if request.Background {
		go k.tend(cmd, cmd.recording.add)
		return &ctl.ExecResult{ID: cmd.id}, nil
	}
	output := newExcerpts(limit)
	result, err := k.awaitAndWarn(c, cmd, output.add)
	if err == nil {
		result.Output, result.Truncated = output.text()
	}
	return result, err
}

// beginFor starts a program's command. If that cannot be run, it returns the result that a shell would give instead.
func (k *Keeper) beginFor(c *verbs.Call, client *Client, request ctl.ExecRequest) (*command, *ctl.ExecResult, error) {
	l, err := launchOf(request)
	if err != nil {
		return nil, nil, err
	}
	if client != nil {
		l.client, l.Caller = client, client.caller
	}
	cmd, begun, err := k.begin(c, l)
	if refused := refusalOf(err); refused != nil {
		output := ctl.Output{Stderr: "agentfs: " + refused.Message + "\n"}
		return nil, &ctl.ExecResult{Output: output, ExitCode: &refused.Status}, nil
	}
	if c.Owner {
		c.Warn(begun.Warnings)
	}
	return cmd, nil, err
}

func launchOf(request ctl.ExecRequest) (l launch, err error) {
	l = launch{
		Wish:       sandbox.Wish{Argv: request.Argv, ByProgram: true, Cwd: request.Cwd, Env: request.Env},
		background: request.Background, moreInput: request.Background,
		timeout: time.Duration(math.Ceil(min(request.TimeoutSeconds, maxTimeout.Seconds()) * float64(time.Second))),
	}
	switch {
	case (request.Command == "") == (len(request.Argv) == 0):
		const fix = `send {"command": "make test"} for a shell, or {"argv": ["make", "test"]}`
		return l, problem.Usage(fix, `give either "command" or "argv"`)
	case request.TimeoutSeconds < 0:
		return l, problem.Usage("leave it out for no limit", `"timeout_seconds" is negative`)
	case request.Command != "":
		l.Argv = []string{"/bin/sh", "-c", request.Command}
	}
	words := append(slices.Clone(l.Argv), request.Cwd)
	for name, value := range request.Env {
		if name == "" || strings.Contains(name, "=") {
			return l, problem.Usage(`write {"env": {"NAME": "value"}}`, "%.40q is not the name of a variable", name)
		}
		words = append(words, name+"="+value)
	}
	if err := checkWords(words); err != nil {
		return l, err
	}
	l.stdin, err = inputOf(request.Stdin, request.StdinBase64)
	return l, err
}

func checkWords(words []string) error {
	for _, word := range words {
		if len(word) > maxWord {
			const fix = `send the text as "stdin", or write it to a file`
			return problem.TooLarge.New(fix, "a command, an argument or a variable is longer than %d bytes", maxWord)
		}
		if strings.Contains(word, "\x00") {
			return problem.Usage(`send such bytes as "stdin"`, "a command, an argument or a variable cannot hold a NUL")
		}
	}
	return nil
}

func inputOf(text string, raw []byte) ([]byte, error) {
	if text != "" && len(raw) > 0 {
		return nil, problem.Usage("leave out one of them", `"stdin" and "stdin_base64" are both given`)
	}
	return append(raw, text...), nil
}

// Order runs the command of `agentfs start` or `exec`.
func (k *Keeper) Order(c *verbs.Call, order sandbox.Order) (any, error) {
	if len(order.Command) == 0 || order.Start && order.Size == (sandbox.Size{}) {
		return nil, problem.Usage("", "the order has no command, or no terminal to start it on")
	}
	if err := checkWords(slices.Concat(order.Command, order.Env, order.Environ, order.Dir)); err != nil {
		return nil, err
	}
	cmd, begun, err := k.begin(c, launch{
		Wish: sandbox.Wish{Argv: order.Command, Caller: &order.Caller}, start: order.Start, background: order.Start,
		timeout: order.Timeout, size: order.Size, ownStderr: order.OwnStderr, moreInput: order.Input,
	})
	if refused := refusalOf(err); refused != nil {
		return sandbox.Begun{Status: refused.Status, Why: refused.Message}, nil
	}
	if err != nil {
		return nil, err
	}
	if order.Start {
		go k.tend(cmd, cmd.recording.add)
		return begun, nil
	}
	_ = c.Stream.Send(begun) // a client that has gone ends Ctx
	result, err := k.await(c, cmd, streamTo(c, onlyBytes))
	if err != nil {
		return nil, err
	}
	result.Stderr += cmd.printedWarnings()
	return result, nil
}

// await tends a command in the foreground, which ends if the call does.
func (k *Keeper) await(c *verbs.Call, cmd *command, to sink) (*ctl.ExecResult, error) {
	stop := context.AfterFunc(c.Ctx, func() { cmd.process.End(timeoutGrace) })
	k.tend(cmd, to)
	if !stop() {
		return nil, errCutOff
	}
	return cmd.result()
}

// awaitAndWarn is await for a program, which has only the output to learn from that a change was refused.
func (k *Keeper) awaitAndWarn(c *verbs.Call, cmd *command, to sink) (*ctl.ExecResult, error) {
	result, err := k.await(c, cmd, to)
	if lines := cmd.printedWarnings(); err == nil && lines != "" {
		to([]byte(lines), true)
	}
	return result, err
}

// errCutOff is heard only if it was not the caller who left. Its code is not Stopping, on which a client tries again.
var errCutOff = problem.Failed.New("the overlay's changes so far are kept", "the overlay's daemon has stopped")

// onlyBytes spares `agentfs exec` the text, which is slow to make of an archive or an image.
func onlyBytes(stdout, stderr []byte) ctl.Output {
	return ctl.Output{StdoutBase64: stdout, StderrBase64: stderr}
}

func streamTo(c *verbs.Call, wire func(stdout, stderr []byte) ctl.Output) sink {
	return func(output []byte, isStderr bool) {
		piece := wire(output, nil)
		if isStderr {
			piece = wire(nil, output)
		}
		_ = c.Stream.Send(piece) // a client that has gone ends Ctx
	}
}

// excerpts are those of stdout and stderr.
type excerpts struct{ stdout, stderr transcript.Excerpt }

func newExcerpts(limit int) *excerpts {
	return &excerpts{transcript.Excerpt{Limit: limit}, transcript.Excerpt{Limit: limit}}
}

func (e *excerpts) add(output []byte, isStderr bool) {
	if isStderr {
		e.stderr.Add(output)
	} else {
		e.stdout.Add(output)
	}
}

func (e *excerpts) text() (output ctl.Output, truncated bool) {
	stdout, cutOut := e.stdout.Text()
	stderr, cutErr := e.stderr.Text()
	return wireOutput(stdout, stderr), cutOut || cutErr
}
