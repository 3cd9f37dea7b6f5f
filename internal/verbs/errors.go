package verbs

import (
	"context"
	"errors"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay"
)

// Failure is a verb's error as it is sent. It gives a conflict its code and its paths.
func Failure(err error) *ctl.Error {
	failure := display.AsError(err)
	var conflict *overlay.ConflictError
	switch {
	case errors.As(err, &conflict):
		failure.Code, failure.Conflicts = ctl.CodeConflict, wireNotes(conflict.Conflicts)
	case errors.Is(err, context.Canceled):
		failure.Message = "interrupted; nothing was changed"
	}
	return failure
}

// advise gives a conflict its hint.
func advise(err error, hint string) error {
	if failure := Failure(err); failure.Code == ctl.CodeConflict {
		failure.Hint = hint
		return failure
	}
	return err
}

// OwnerOnly is the refusal that an agent gets.
func OwnerOnly(what string) error {
	const fix = "the agent socket offers tools, status, diff, checkpoints and restore"
	return problem.Denied.New(fix, "%s is for the workspace's owner", what)
}
