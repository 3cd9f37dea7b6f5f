package keeper

import (
	"cmp"
	"strconv"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/screen"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

// Show describes a command. With ?wait, it does so once that has ended.
func (k *Keeper) Show(c *verbs.Call, client *Client, id string) (any, error) {
	cmd, err := k.find(client, id)
	if err != nil {
		return nil, err
	}
	if !c.Flag("wait") {
		return cmd.describe(), nil
	}
	return cmd.describeEnded(c)
}

func (cmd *command) describeEnded(c *verbs.Call) (ctl.Command, error) {
	select {
	case <-cmd.done:
		return cmd.describe(), nil
	case <-c.Ctx.Done():
		return ctl.Command{}, errCutOff
	}
}

// Kill ends a command and all that it started, and describes it when they are gone.
func (k *Keeper) Kill(c *verbs.Call, client *Client, id string) (any, error) {
	cmd, err := k.find(client, id)
	if err != nil {
		return nil, err
	}
	return cmd.kill(c)
}

func (cmd *command) kill(c *verbs.Call) (ctl.Command, error) {
	if cmd.runs() {
		c.Record(ctl.Event{Kind: ctl.EventCommand, Op: "kill", Detail: cmd.describe().Command})
		cmd.process.End(killGrace)
	}
	return cmd.describeEnded(c)
}

// Input writes to a command's stdin.
func (k *Keeper) Input(c *verbs.Call, client *Client, id string, request ctl.InputRequest) error {
	cmd, err := k.find(client, id)
	if err != nil {
		return err
	}
	input, err := inputOf(request.Stdin, request.StdinBase64)
	if err != nil {
		return err
	}
	if !cmd.runs() {
		return errNoInput
	}
	return cmd.streams.write(c.Ctx, input, request.Close)
}

// Control passes on a signal, or a change of size, from the owner's terminal.
func (k *Keeper) Control(_ *verbs.Call, control sandbox.Control) (any, error) {
	cmd, err := k.find(nil, control.ID)
	if err != nil || !cmd.runs() {
		return nil, err
	}
	if control.Signal != 0 {
		cmd.process.Signal(control.Signal)
	}
	cmd.resize(control.Size)
	return nil, nil
}

func (cmd *command) resize(size sandbox.Size) {
	if size.Columns == 0 || size.Rows == 0 || cmd.streams.terminal == nil {
		return
	}
	if cmd.recording != nil {
		cmd.recording.resize(size)
	}
	cmd.streams.resize(size)
}

// Output answers with what a background command has printed since ?offset, or with its ?screen.
// With ?follow, it answers with lines until the command has ended.
func (k *Keeper) Output(c *verbs.Call, client *Client, id string) (any, error) {
	cmd, err := k.findRecorded(client, id)
	if err != nil {
		return nil, err
	}
	offset, err := strconv.ParseUint(cmp.Or(c.Query.Get("offset"), "0"), 10, 63)
	if err != nil {
		return nil, problem.Usage(`give 0, or the "next" of an earlier answer`, "?offset is not a number of bytes")
	}
	state := cmd.describe() // first, so that an exit code means that the output is whole
	var result ctl.ExecResult
	switch {
	case c.Flag("screen") && (!cmd.started || c.Flag("follow")):
		return nil, problem.Usage("leave it out", "?screen is for a command of `agentfs start`, and cannot be followed")
	case c.Flag("screen"):
		result = cmd.recording.picture((*screen.Screen).Text)
	case c.Flag("follow"):
		return cmd.follow(c, int64(offset), false)
	default:
		result, _ = cmd.recording.since(int64(offset))
	}
	result.ID, result.ExitCode, result.TimedOut = cmd.id, state.ExitCode, state.TimedOut
	return result, nil
}

func (k *Keeper) findRecorded(client *Client, id string) (*command, error) {
	cmd, err := k.find(client, id)
	if err == nil && cmd.recording == nil {
		err = problem.Usage("", "the command is not in the background: its output goes to the call that runs it")
	}
	return cmd, err
}

// Attach draws the screen of the started command at the caller's size, and then follows its output.
func (k *Keeper) Attach(c *verbs.Call, control sandbox.Control) (any, error) {
	cmd, err := k.find(nil, ctl.Started)
	if err != nil {
		return nil, err
	}
	if !cmd.runs() {
		const fix = "`agentfs output` shows what it printed, and `agentfs wait` exits with its status"
		return nil, problem.NotFound.New(fix, "the overlay's command has ended: %s", cmd.describe().Command)
	}
	cmd.recording.watchers.Add(1)
	defer cmd.recording.watchers.Add(-1)
	c.Record(ctl.Event{Kind: ctl.EventCommand, Op: "attach", Detail: cmd.describe().Command})
	cmd.resize(control.Size)
	first := cmd.recording.picture((*screen.Screen).Redraw)
	first.ID = cmd.id
	_ = c.Stream.Send(first) // a client that has gone ends Ctx
	return cmd.follow(c, first.Next, true)
}

// follow streams a command's output, and returns its result. A terminal that falls behind can be redrawn instead.
func (cmd *command) follow(c *verbs.Call, offset int64, redraws bool) (any, error) {
	for first, ended := true, false; ; first = false {
		piece, grown := cmd.recording.since(offset)
		if piece.Truncated && redraws {
			piece = cmd.recording.picture(func(s *screen.Screen) string { return screen.Reset() + s.Redraw() })
		}
		if first || piece.Next != offset {
			if err := c.Stream.Send(piece); err != nil {
				return nil, err
			}
		}
		offset = piece.Next
		if ended {
			return cmd.result()
		}
		select {
		case <-grown:
		case <-cmd.done:
			ended = true
		case <-c.Ctx.Done():
			return nil, errCutOff
		}
	}
}
