package daemon

import (
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/internal/sandbox"
	"github.com/agentfs-go/agentfs/internal/sandbox/keeper"
	"github.com/agentfs-go/agentfs/tools"
)

// use is what a call does with the view.
type use int

const (
	reads use = iota
	changes
	ignores
)

// use takes a route that it does not know for one that reads.
func (c *call) use() use {
	switch c.route {
	case "POST /v1/commit", "POST /v1/discard", "POST /v1/undo", "POST /v1/freeze", "POST /v1/sync", "POST /v1/restore",
		"POST /v1/settle", "POST /v1/touchup", "PUT " + filesPrefix:
		return changes
	case "POST /v1/tools/":
		return c.toolsUse()
	case "POST " + sandbox.RouteTry:
		return reads
	case "GET /v1/tools", "GET /v1/info", "GET /v1/events", "GET /v1/sandbox", "POST /v1/exec", "POST /v1/stop", "POST /v1/unmount":
		return ignores
	}
	// A sandbox takes the work in itself, when it begins and ends.
	if strings.Contains(c.route, " "+sandbox.RouteRun) || strings.Contains(c.route, " /v1/commands") {
		return ignores
	}
	return reads
}

func (c *call) toolsUse() use {
	switch {
	case c.name == keeper.ToolName:
		return ignores
	case c.name == "checkpoint" || !c.daemon.runs.Copies.InUse(c.Overlay):
		return reads
	}
	isWriter := func(tool tools.Tool) bool { return tool.Name == c.name && !tool.ReadOnly }
	if slices.ContainsFunc(c.daemon.tools.List(&c.Call, c.socket.tools), isWriter) {
		return changes
	}
	return reads
}

// runInStep answers a call from a view that has all the work of the commands that were given --copy.
func (c *call) runInStep(handle handler) (any, error) {
	use, copies := c.use(), &c.daemon.runs.Copies
	if use == ignores {
		return handle.run(c)
	}
	if err := c.daemon.runs.Recover(c.Overlay); err != nil {
		return nil, err
	}
	if use == changes {
		done, err := copies.BeforeChanging(c.Overlay)
		if err != nil {
			return nil, err
		}
		defer done()
	} else if err := copies.BeforeReading(c.Overlay); err != nil {
		return nil, err
	}
	if c.Owner {
		c.warnAll(copies.Untold())
	}
	return handle.run(c)
}
