// Package keeper is the daemon's side of an overlay's kept sandbox. It brings the sandbox up when a command
// needs it, and has the commands that run in it: their input, their output and their end.
//
// Lock order:
//
//	Keeper.building
//	  the locks of the runs, the roots and the settings
//	  Keeper.storing or Keeper.mu
//	    command.mu
//
// A command decides how long its output takes to draw, so nothing waits for the lock of a running command's
// recording while it holds one of these.
package keeper

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/runs"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/internal/users"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

const (
	// killGrace lies between SIGTERM and SIGKILL when the owner ends a command, or the sandbox. An agent may have
	// a session to save.
	killGrace = 5 * time.Second
	// timeoutGrace is the same for a command that has timed out, or whose caller has gone.
	timeoutGrace = 2 * time.Second
)

// Keeper is safe for concurrent use.
type Keeper struct {
	// Immutable.
	overlay    *verbs.Overlay
	runs       *runs.Runs
	openSocket runs.OpenSocket

	// building is held to bring the sandbox up, to start a command in it, and to stop it.
	building sync.Mutex
	box      atomic.Pointer[box] // the latest, which may have ended; written under building
	tended   sync.WaitGroup      // the commands

	storing  sync.Mutex
	storedID string // of the command that is kept on disk, if this daemon started it

	mu       sync.Mutex
	commands []*command // oldest first
	started  *command   // by `agentfs start`, perhaps under an earlier daemon; nil if there is none
}

// box is one sandbox, from its start to its end.
type box struct {
	*sandbox.Kept
	reach    sandbox.Flags // as in sandbox.Request
	stopped  atomic.Bool   // it was asked to end
	released chan struct{} // closed when it has ended, and its views are given back
}

func (b *box) isUp() bool {
	if b == nil {
		return false
	}
	select {
	case <-b.Done():
		return false
	default:
		return true
	}
}

// New returns the keeper of an overlay that has no sandbox yet.
func New(overlay *verbs.Overlay, shared *runs.Runs, openSocket runs.OpenSocket) *Keeper {
	k := &Keeper{overlay: overlay, runs: shared, openSocket: openSocket}
	if k.started = loadStarted(overlay.Place); k.started != nil {
		k.commands = []*command{k.started}
	}
	return k
}

// upLocked returns the sandbox, and brings it up if need be. The caller is nil for a program on the owner socket.
// Preconditions: k.building is held.
func (k *Keeper) upLocked(c *verbs.Call, caller *sandbox.Caller, exact bool) (b *box, grant *sandbox.Grant, err error) {
	now := c.Rules.Retry()
	if now.Fault != nil {
		return nil, nil, now.Fault
	}
	b = k.box.Load()
	isUp, cfg := b.isUp(), now.Config
	if isUp {
		cfg = b.Config() // flags that only repeat a newer config would not make it so
	}
	saved := c.Settings.Get()
	flags := sandbox.Flags(saved.Sandbox)
	if exact {
		flags = caller.Flags
	} else if caller != nil {
		flags = flags.With(caller.Flags, cfg)
	}
	flags, narrowed := flags.NoWiderThan(saved.SandboxNetwork, cfg)
	if isUp {
		if err := b.checkSame(flags, caller); err != nil {
			return nil, nil, err
		}
		grant = new(sandbox.Grant)
		if b.Outdated(now.Config) {
			grant.Warnings = []string{"the config has changed since the sandbox came up; it applies after `agentfs stop`"}
		}
		if c.Owner { // a run may have come between, and a client would not pass the warning on
			grant.Warnings = append(grant.Warnings, runs.NoteNetwork(k.overlay, b.reach)...)
		}
		return b, grant, nil
	}
	if b != nil {
		<-b.released
	}
	if b, err = k.buildLocked(c, flags, caller); err != nil {
		return nil, nil, err
	}
	return b, &sandbox.Grant{Resumes: b.Resumes, Warnings: slices.Concat(narrowed, b.Warnings)}, nil
}

// checkSame refuses a caller that asks for another sandbox than this one.
func (b *box) checkSame(flags sandbox.Flags, caller *sandbox.Caller) error {
	if !flags.Same(b.Flags, b.Config()) {
		shown := sandbox.Flags{}
		maps.Copy(shown, b.Flags)
		maps.Copy(shown, b.reach.Network()) // which may be the config's
		const fix = "leave out the flags to use it as it is, or `agentfs stop` first, or choose another overlay with -n"
		return problem.Usage(fix, "the overlay's sandbox is up with other flags: %s", shown)
	}
	if names := b.OtherVariables(caller); len(names) > 0 {
		const fix = "for one command, write `-- env NAME=value CMD`; for the sandbox, `agentfs stop` first"
		return problem.Usage(fix, "the overlay's sandbox is up with another --env or --env-file: %s", display.Some(names))
	}
	return nil
}

// Preconditions: k.building is held, and no sandbox is up.
func (k *Keeper) buildLocked(c *verbs.Call, flags sandbox.Flags, caller *sandbox.Caller) (*box, error) {
	views, reach := new(runs.Held), sandbox.Flags{}
	letGo := c.Users.Rest(users.Run)
	release := func() {
		k.logFaults(views.Release())
		letGo()
	}
	variables := sandbox.Variables(c.Settings.Get().SandboxEnv).With(caller)
	kept, err := sandbox.Keep(c.Ctx, c.Place, c.Rules.Now().Config, flags, variables, caller, sandbox.Daemon{
		Grant: func(request *sandbox.Request) (*sandbox.Grant, error) {
			request.Cold = true
			held, err := k.runs.Hold(c, request, k.openSocket)
			if err != nil {
				return nil, err
			}
			views, reach = held, request.Reach
			return held.Grant, nil
		},
		Record: func(event ctl.Event) { _, _ = runs.Event(&verbs.Call{Overlay: k.overlay}, event) },
	})
	if err != nil {
		release()
		return nil, err
	}
	// No command runs under flags that a restart would forget.
	if err := k.save(flags, reach.Network(), variables); err != nil {
		kept.Stop(0)
		release()
		return nil, err
	}
	kept.Warnings = append(kept.Warnings, runs.NoteNetwork(k.overlay, reach)...)
	b := &box{Kept: kept, reach: reach, released: make(chan struct{})}
	k.box.Store(b)
	go func() {
		defer close(b.released)
		<-b.Done()
		release()
	}()
	return b, nil
}

func (k *Keeper) save(flags, network sandbox.Flags, variables sandbox.Variables) error {
	last := k.overlay.Settings.Get()
	if last.Sandbox != nil && maps.EqualFunc(last.Sandbox, flags, slices.Equal) &&
		maps.EqualFunc(last.SandboxNetwork, network, slices.Equal) && slices.Equal(last.SandboxEnv, variables) {
		return nil
	}
	saved := sandbox.Flags{}
	maps.Copy(saved, flags)
	return k.overlay.Settings.Save(func(s *settings.Settings) {
		s.Sandbox, s.SandboxNetwork, s.SandboxEnv = saved, network, variables
	})
}

// logFaults is for warnings that may have nobody to hear them.
func (k *Keeper) logFaults(warnings []string) {
	for _, warning := range warnings {
		k.overlay.Log.Add(ctl.Event{Kind: ctl.EventFault, Op: "sandbox", Detail: warning})
	}
}

// Stop ends the sandbox, if it is up, and says what went with it. Unless evenIfBusy, it refuses while a command runs.
func (k *Keeper) Stop(evenIfBusy bool) (warnings []string, err error) {
	k.building.Lock()
	defer k.building.Unlock()
	b := k.box.Load()
	if b == nil {
		return nil, nil
	}
	running := k.matching((*command).runs)
	if len(running) > 0 && !evenIfBusy {
		const fix = "`agentfs stop` ends the sandbox and its commands, as --force does"
		return nil, problem.Busy.New(fix, "a command runs in the overlay's sandbox: %s", running[0].describe().Command)
	}
	if b.isUp() {
		b.stopped.Store(true)
		warnings = b.Stop(killGrace)
		k.logFaults(warnings)
	}
	<-b.released
	for _, cmd := range running {
		<-cmd.exited
	}
	return warnings, nil
}

// Close ends the sandbox, and waits until the end of every command is on record.
// Preconditions: no call is under way.
func (k *Keeper) Close() {
	_, _ = k.Stop(true)
	k.tended.Wait()
}

// Describe says whether the sandbox is up, and what it is busy with.
func (k *Keeper) Describe(*verbs.Call) (ctl.Sandbox, error) {
	described := ctl.Sandbox{Ports: []ctl.Port{}}
	if b := k.box.Load(); b.isUp() {
		described.Up, described.Ports = true, b.Ports()
	}
	described.Ports = append(described.Ports, k.runs.Ports()...)
	k.mu.Lock()
	shown := k.started
	k.mu.Unlock()
	if running := k.matching((*command).runs); shown == nil && len(running) > 0 {
		shown = running[len(running)-1]
	}
	if shown != nil {
		described.Command = new(shown.describe())
	}
	if run := k.runs.Newest(); run != nil && (shown == nil || !shown.runs()) {
		described.Command = run
	}
	return described, nil
}
