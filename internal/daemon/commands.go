package daemon

import (
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/overlays"
	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/users"
	"github.com/agentfs-go/agentfs/internal/verbs"
)

// These lead from the routes of the kept sandbox to its keeper.

func execCommand(c *call, request ctl.ExecRequest) (any, error) {
	return c.daemon.keeper.Exec(&c.Call, c.socket.exec, request)
}

func listCommands(c *call) (any, error) { return c.daemon.keeper.List(c.socket.exec), nil }
func showCommand(c *call) (any, error)  { return c.daemon.keeper.Show(&c.Call, c.socket.exec, c.name) }
func readCommand(c *call) (any, error)  { return c.daemon.keeper.Output(&c.Call, c.socket.exec, c.name) }

func writeToCommand(c *call, request ctl.InputRequest) (any, error) {
	return nil, c.daemon.keeper.Input(&c.Call, c.socket.exec, c.name, request)
}

func killCommand(c *call, _ struct{}) (any, error) {
	return c.daemon.keeper.Kill(&c.Call, c.socket.exec, c.name)
}

func describeSandbox(c *call) (any, error) { return c.daemon.keeper.Describe(&c.Call) }

func orderCommand(c *call, order sandbox.Order) (any, error) {
	return c.daemon.keeper.Order(&c.Call, order)
}

func controlCommand(c *call, control sandbox.Control) (any, error) {
	return c.daemon.keeper.Control(&c.Call, control)
}

func attachToCommand(c *call, control sandbox.Control) (any, error) {
	return c.daemon.keeper.Attach(&c.Call, control)
}

func serveTrial(c *call, request sandbox.TryRequest) (any, error) {
	return nil, overlays.WithTrial(&c.Call, request, func(trial sandbox.Trial) {
		if len(trial.Flags["secret"])+len(c.Rules.Now().Config.Secrets) > 0 {
			request.Command = sandbox.WithoutArguments(request.Command)
		}
		var ended func()
		trial.ID, ended = c.daemon.runs.Record(&c.Call, "try", request.Command)
		defer ended()
		_ = c.Send(trial) // a client that has gone ends Ctx
		<-c.Ctx.Done()
	})
}

func unmount(c *call, request ctl.UnmountRequest) (any, error) {
	return unmountAll(c, request, request.Force)
}

// unmountAll first ends the kept sandbox, which is built on the mounts.
func unmountAll(c *call, request ctl.UnmountRequest, endCommands bool) (was ctl.Mounted, err error) {
	var warnings []string
	// A run makes it fail, and then nothing is to have been ended.
	if request.Force || !slices.Contains(c.Users.List(), users.Run) {
		if warnings, err = c.daemon.keeper.Stop(endCommands); err != nil {
			return was, err
		}
	}
	was, err = verbs.Unmount(&c.Call, request)
	was.Warnings = warnings
	return was, err
}
