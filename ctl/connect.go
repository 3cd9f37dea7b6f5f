package ctl

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// Connect returns a client of the owner socket of the overlay that `agentfs -C dir -n name` means.
// An empty dir or name is as if that flag were left out.
//
// Whenever no daemon runs, a call starts one with the agentfs on PATH, and makes the overlay on
// first use. To start none, set the client's Start to nil.
//
// Inside `agentfs run` there is no owner socket. Use a Client whose Socket is $AGENTFS_SOCKET.
func Connect(dir, name string) (*Client, error) {
	if os.Getenv("AGENTFS_SOCKET") != "" {
		return nil, &Error{
			Code:    CodeDenied,
			Message: "only the workspace's owner can reach the owner socket",
			Hint:    "AGENTFS_SOCKET is set, as it is inside `agentfs run`: use a Client with that Socket",
		}
	}
	at, err := layout.Find(dir, name)
	if err == nil {
		err = at.Check()
	}
	if wrong, ok := errors.AsType[*problem.Error](err); ok {
		return nil, &Error{Code: string(problem.CodeOf(err)), Message: wrong.Message, Hint: wrong.Fix}
	}
	if err != nil {
		return nil, err
	}
	start := func(ctx context.Context) error { return startByCommand(ctx, at.Place) }
	return &Client{Socket: at.Socket(), Header: header.Caller(at), Start: start}, nil
}

// startByCommand leaves it to a command to start the daemon, which is that command's own binary.
// Any verb would do, and checkpoints is the one that costs least.
func startByCommand(ctx context.Context, place layout.Place) error {
	cmd := exec.CommandContext(ctx, "agentfs", "-C", place.Workspace, "-n", place.Name, "checkpoints", "--json")
	cmd.Env = append(os.Environ(), "AGENTFS_STATE_DIR="+place.State)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	refusal := new(Error)
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return &Error{
			Code:    CodeNoDaemon,
			Message: "no daemon serves the overlay " + place.Name + ", and there is no agentfs on PATH to start one",
			Hint:    "install agentfs, or add its folder to PATH",
		}
	case json.Unmarshal(stdout, refusal) == nil && refusal.Message != "":
		return refusal
	}
	return fmt.Errorf("agentfs could not start the daemon: %w: %s", err, bytes.TrimSpace(stderr.Bytes()))
}
