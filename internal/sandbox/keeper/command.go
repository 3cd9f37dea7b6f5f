package keeper

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/jail"
	"github.com/agentfs-go/agentfs/internal/sandbox/runs"
	"github.com/agentfs-go/agentfs/internal/users"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

const (
	// StatusTimedOut is the exit status of timeout(1).
	StatusTimedOut = 124
	// quietAfter is longer than any pause of an agent's spinner.
	quietAfter = 10 * time.Second
)

// command is one that runs in the sandbox, or has run there.
type command struct {
	// Immutable.
	id        string
	client    *Client
	started   bool // by `agentfs start`
	box       *box
	process   *jail.Process // nil, like box and streams, if an earlier daemon ran it
	streams   *streams
	recording *recording    // nil unless it is in the background
	exited    chan struct{} // closed when its process has ended
	done      chan struct{} // closed when its output has too, and state is final
	undo      []func()      // what to give back when it has exited

	timedOut atomic.Bool
	warnings []string // of its end; set before done is closed

	mu    sync.Mutex
	state ctl.Command
}

func (cmd *command) runs() bool {
	select {
	case <-cmd.exited:
		return false
	default:
		return true
	}
}

func (cmd *command) showsTo(client *Client) bool { return client == nil || client == cmd.client }

func (cmd *command) describe() ctl.Command {
	cmd.mu.Lock()
	defer cmd.mu.Unlock()
	state := cmd.state
	silence := time.Since(cmp.Or(state.OutputAt, state.StartedAt))
	if state.Activity == ctl.ActivityWorking && silence >= quietAfter {
		state.Activity = ctl.ActivityQuiet
	}
	return state
}

// launch is a command as it is to be started.
type launch struct {
	sandbox.Wish
	client     *Client
	start      bool
	background bool
	timeout    time.Duration
	size       sandbox.Size // as in sandbox.Order, like the next
	ownStderr  bool
	stdin      []byte
	moreInput  bool // stdin stays open
}

// begin starts a command, for the caller to tend. A [*jail.StartError] says that it alone is at fault.
func (k *Keeper) begin(c *verbs.Call, l launch) (*command, sandbox.Begun, error) {
	k.building.Lock()
	defer k.building.Unlock()
	if l.client != nil && l.client.gone {
		return nil, sandbox.Begun{}, problem.Denied.New("", "this socket is closing")
	}
	if err := k.checkRoom(l.start); err != nil {
		return nil, sandbox.Begun{}, err
	}
	cmd := &command{
		id: strings.ToLower(rand.Text()[:8]), client: l.client, started: l.start,
		exited: make(chan struct{}), done: make(chan struct{}), undo: []func(){c.Users.Hold(users.Sandbox)},
	}
	grant, err := k.beginLocked(c, l, cmd)
	if err != nil {
		cmd.giveBack()
		return nil, sandbox.Begun{}, err
	}
	k.tended.Add(1)
	k.add(cmd)
	return cmd, sandbox.Begun{ID: cmd.id, Resumes: grant.Resumes, Warnings: grant.Warnings}, nil
}

// Preconditions: k.building is held.
func (k *Keeper) beginLocked(c *verbs.Call, l launch, cmd *command) (grant *sandbox.Grant, err error) {
	earlier := k.box.Load()
	if cmd.box, grant, err = k.upLocked(c, l.Caller, l.client != nil && l.Caller != nil); err != nil {
		return nil, err
	}
	planned, err := cmd.box.Plan(l.Wish)
	if err != nil {
		return nil, err
	}
	grant.Warnings = append(grant.Warnings, planned.Warnings...)
	if planned.Profile != nil {
		lent, err := k.runs.Lend(c, planned.Profile)
		if err != nil {
			return nil, err
		}
		grant.Warnings = append(grant.Warnings, lent.Grant.Warnings...)
		cmd.undo = append(cmd.undo, func() { cmd.warnings = append(cmd.warnings, lent.Release()...) })
	}
	if cmd.box.OnCopy() {
		leave, err := k.runs.Copies.Enter(k.overlay)
		if err != nil {
			return nil, err
		}
		toOwner := !l.background && !l.ByProgram
		cmd.undo = append(cmd.undo, func() { cmd.warnings = append(cmd.warnings, leave(toOwner)...) })
	}
	if l.start && cmd.box == earlier { // else the sandbox has just taken one
		if err := runs.Checkpoint(c, grant); err != nil {
			return nil, err
		}
	}
	op := "exec"
	if l.start {
		op = "start"
	}
	cmd.state = ctl.Command{
		ID: cmd.id, Command: planned.Described, Activity: ctl.ActivityWorking, Background: l.background, StartedAt: time.Now(),
	}
	// It is logged first, so that it comes before its changes.
	c.Record(ctl.Event{Kind: ctl.EventCommand, Op: op, Detail: planned.Described})
	if err := cmd.spawn(planned.Command, l); err != nil {
		var status *int
		if refused := refusalOf(err); refused != nil {
			status = &refused.Status
		}
		c.Log.Add(runs.EndEvent(planned.Described, status, "it was not started"))
		return nil, err
	}
	if l.start {
		grant.Warnings = append(grant.Warnings, k.keepStarted(cmd)...)
	}
	return grant, nil
}

// refusalOf returns the error of a program that was not found or cannot be run, and else nil.
func refusalOf(err error) *jail.StartError {
	if refused, ok := errors.AsType[*jail.StartError](err); ok && refused.Status != jail.StatusNoJail {
		return refused
	}
	return nil
}

func (cmd *command) spawn(planned jail.Command, l launch) (err error) {
	if cmd.streams, err = openStreams(&planned, l); err != nil {
		return err
	}
	if cmd.process, err = cmd.box.Start(planned); err != nil {
		cmd.streams.close()
		if refused, ok := errors.AsType[*jail.StartError](err); ok && refused.Status == jail.StatusNoJail {
			return problem.Usage("cwd is a folder of the sandbox, and starts at the workspace", "%v", err)
		}
		return err
	}
	cmd.streams.connect(cmd.process.Terminal, l)
	if l.background {
		cmd.recording = newRecording(l.size, cmd.streams)
	}
	if l.timeout > 0 {
		timer := time.AfterFunc(l.timeout, func() {
			cmd.timedOut.Store(true)
			cmd.process.End(timeoutGrace)
		})
		cmd.undo = append(cmd.undo, func() { timer.Stop() })
	}
	return nil
}

func (cmd *command) giveBack() {
	for i := len(cmd.undo) - 1; i >= 0; i-- {
		cmd.undo[i]()
	}
}

// tend passes a command's output on, and returns when the command has ended and that is on record.
func (k *Keeper) tend(cmd *command, to sink) {
	defer k.tended.Done()
	drain := cmd.streams.pump(func(output []byte, isStderr bool) {
		cmd.mu.Lock()
		cmd.state.OutputAt = time.Now()
		cmd.mu.Unlock()
		to(output, isStderr)
	})
	status, err := cmd.process.Wait()
	timedOut, stopped := cmd.timedOut.Load(), cmd.box.stopped.Load()
	cmd.giveBack()
	close(cmd.exited)
	drain()

	state, remark := cmd.describe(), ""
	state.Activity, state.EndedAt = ctl.ActivityEnded, time.Now()
	switch {
	case err != nil:
		state.Error = err.Error()
	case timedOut:
		state.ExitCode, state.TimedOut, remark = new(StatusTimedOut), true, "it timed out"
	case stopped && !state.Background:
		state.Error = "the sandbox was stopped, so the command was ended"
	default:
		state.ExitCode = &status
	}
	k.overlay.Log.Add(runs.EndEvent(state.Command, state.ExitCode, cmp.Or(state.Error, remark)))
	k.logFaults(cmd.warnings)
	if cmd.recording != nil {
		cmd.recording.close()
	}
	k.conclude(cmd, state)
	k.retire(cmd)
	close(cmd.done)
}

// printedWarnings are the warnings of a command that is done, as lines for its stderr.
func (cmd *command) printedWarnings() (lines string) {
	for _, warning := range cmd.warnings {
		lines += "agentfs: warning: " + warning + "\n"
	}
	return lines
}

// result is the last line of the answer about a command that is done.
func (cmd *command) result() (*ctl.ExecResult, error) {
	state := cmd.describe()
	if state.Error != "" {
		return nil, problem.Failed.New("its changes so far are kept; the next command starts a new sandbox", "%s", state.Error)
	}
	return &ctl.ExecResult{ID: cmd.id, ExitCode: state.ExitCode, TimedOut: state.TimedOut}, nil
}
