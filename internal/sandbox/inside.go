package sandbox

import (
	"context"
	"os"

	"github.com/agentfs-go/agentfs/ctl"
)

// What agentfs itself puts in the sandbox.
const (
	insideBin    = "/run/agentfs/bin"
	insideSocket = "/run/agentfs/agent.sock"
)

// RecoverVariables sets a run's AGENTFS_ variables again in a process of the
// sandbox that has lost them. MCP clients such as Codex pass their servers
// little more than HOME and PATH.
//
// A process that names its own socket or state, as a test of agentfs does, is left alone.
func RecoverVariables(ctx context.Context) {
	if os.Getenv("AGENTFS_SOCKET") != "" || os.Getenv("AGENTFS_STATE_DIR") != "" {
		return
	}
	if _, err := os.Stat(insideBin + "/agentfs"); err != nil {
		return
	}
	if status, err := (&ctl.Client{Socket: insideSocket}).Status(ctx, ctl.StatusRequest{}); err == nil {
		for name, value := range runVariables(status.Workspace, status.Overlay) {
			_ = os.Setenv(name, value) // it fails only for a NUL, which no path holds
		}
	}
}

// runVariables lead agentfs's commands in the sandbox to the overlay.
func runVariables(workspace, overlay string) environment {
	return environment{"AGENTFS_SOCKET": insideSocket, "AGENTFS_WORKSPACE": workspace, "AGENTFS_NAME": overlay}
}
