package keeper

import (
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

const (
	// maxRunning bounds the commands of one sandbox, each of which holds a thread and some descriptors of the daemon.
	maxRunning = 256
	// maxEnded is how many background commands are remembered after their end, besides the started one.
	maxEnded = 32
)

// Client is the program behind `serve --exec` or `mcp --exec`. It sees only its own commands. Where a Client is
// nil, the caller is the owner.
type Client struct {
	// caller gives its commands their environment. Its flags are all those of the sandbox that it was offered.
	// It is nil if the offer was asked for by a program.
	caller *sandbox.Caller
	gone   bool // guarded by Keeper.building
}

// Admit brings the sandbox up for a new client. Call Dismiss when that has gone.
func (k *Keeper) Admit(c *verbs.Call, caller *sandbox.Caller) (client *Client, warnings []string, err error) {
	k.building.Lock()
	defer k.building.Unlock()
	b, grant, err := k.upLocked(c, caller, false)
	if err != nil {
		return nil, nil, err
	}
	if caller != nil {
		caller.Flags = b.Flags
	}
	return &Client{caller: caller}, grant.Warnings, nil
}

// Dismiss ends a client's commands, which nobody would read or end any more.
func (k *Keeper) Dismiss(client *Client) {
	k.building.Lock()
	client.gone = true
	k.building.Unlock()
	running := k.matching(func(cmd *command) bool { return cmd.client == client && cmd.runs() })
	for _, cmd := range running {
		cmd.process.End(timeoutGrace)
	}
	for _, cmd := range running {
		<-cmd.exited
	}
}

func (k *Keeper) matching(match func(*command) bool) []*command {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(k.commands), func(cmd *command) bool { return !match(cmd) })
}

func (k *Keeper) checkRoom(start bool) error {
	running := k.matching((*command).runs)
	if len(running) >= maxRunning {
		return problem.Busy.New("wait for some, or kill them", "%d commands run in the sandbox already", len(running))
	}
	if at := slices.IndexFunc(running, func(cmd *command) bool { return cmd.started }); start && at >= 0 {
		const fix = "`agentfs exec` runs another beside it, `agentfs kill` ends it, and -n chooses another overlay"
		return problem.Usage(fix, "the overlay's command still runs: %s", running[at].describe().Command)
	}
	return nil
}

func (k *Keeper) add(cmd *command) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if cmd.started {
		k.commands = slices.DeleteFunc(k.commands, func(last *command) bool { return last == k.started })
		k.started = cmd
	}
	k.commands = append(k.commands, cmd)
}

// retire makes a command that has ended the newest of those that are remembered, if it has output to keep.
func (k *Keeper) retire(cmd *command) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.commands = slices.DeleteFunc(k.commands, func(other *command) bool { return other == cmd && cmd.recording == nil })
	ended := slices.DeleteFunc(slices.Clone(k.commands), func(other *command) bool {
		return other == k.started || other.describe().Activity != ctl.ActivityEnded
	})
	if len(ended) > maxEnded {
		first := slices.MinFunc(ended, func(a, b *command) int { return a.describe().EndedAt.Compare(b.describe().EndedAt) })
		k.commands = slices.DeleteFunc(k.commands, func(other *command) bool { return other == first })
	}
}

func (k *Keeper) find(client *Client, id string) (*command, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if id == ctl.Started && client == nil {
		if k.started == nil {
			return nil, ErrNotStarted(k.overlay.Place.Name)
		}
		return k.started, nil
	}
	for _, cmd := range k.commands {
		if cmd.id == id && cmd.showsTo(client) {
			return cmd, nil
		}
	}
	return nil, problem.NotFound.New("GET /v1/commands lists those that are remembered", "there is no command %.40q", id)
}

// ErrNotStarted is the error of a verb that needs the command of `agentfs start`.
func ErrNotStarted(overlay string) error {
	const fix = "`agentfs list` shows what runs where, and -n chooses an overlay"
	return problem.NotFound.New(fix, "no command has been started in the overlay %s", overlay)
}

// List describes a client's commands.
func (k *Keeper) List(client *Client) ctl.Commands {
	list := ctl.Commands{Commands: []ctl.Command{}}
	for _, cmd := range k.matching(func(cmd *command) bool { return cmd.showsTo(client) }) {
		list.Commands = append(list.Commands, cmd.describe())
	}
	return list
}
