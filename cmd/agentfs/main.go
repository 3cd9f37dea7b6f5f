// Agentfs lets an agent work on a copy-on-write overlay of a folder, whose owner then reviews the
// changes and commits or discards them. See `agentfs help`.
package main

import (
	"errors"
	"os"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/display"
	_ "github.com/agentfs-go/agentfs/internal/express" // may answer before main
	"github.com/agentfs-go/agentfs/internal/problem"
)

// Exit statuses, besides 0.
const (
	exitFailed   = 1
	exitUsage    = 2
	exitConflict = 3
)

func main() {
	os.Exit(report(execute(os.Args[1:])))
}

// exitError chooses the exit status. With no cause, nothing is printed.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func (e exitError) Unwrap() error { return e.cause }

// usage returns an error that exits 2.
func usage(message, hint string) error {
	return problem.Usage(hint, "%s", message)
}

// report prints a command's error and returns the exit status.
func report(err error) int {
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		display.Error(os.Stderr, err)
	}
	var chosen exitError
	if errors.As(err, &chosen) {
		return chosen.status
	}
	switch display.AsError(err).Code {
	case ctl.CodeInvalid, ctl.CodePolicy:
		return exitUsage
	case ctl.CodeConflict:
		return exitConflict
	}
	return exitFailed
}
