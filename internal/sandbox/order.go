package sandbox

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
)

// The routes of the owner socket that serve the commands of a kept sandbox.
const (
	// RouteCommand takes an [Order], and answers with a [Begun]. Lines of ctl.ExecResult follow, unless it is to start.
	RouteCommand = "/v1/run/command"
	// RouteControl takes a [Control].
	RouteControl = "/v1/run/control"
	// RouteAttach takes a [Control] with a size. It answers with lines of ctl.ExecResult that first draw the screen.
	RouteAttach = "/v1/run/attach"
	// RouteTry takes a [TryRequest], answers with a [Trial], and keeps that until the caller hangs up.
	RouteTry = "/v1/run/try"
)

// Caller is a command of the owner's that wants the kept sandbox.
type Caller struct {
	Flags   Flags `json:"flags,omitempty"`
	Env     Words `json:"env,omitempty"` // as in Options, with the files read
	Environ Words `json:"environ"`
	Dir     Words `json:"dir"` // one: where it stands, from the top of the workspace
	Umask   int   `json:"umask"`
}

// Order asks for a command in the kept sandbox.
type Order struct {
	Caller
	Command Words `json:"command"`
	// Start makes it the overlay's background command, on a terminal.
	Start   bool          `json:"start,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
	// Size, unless it is zero, is that of a terminal for stdin and stdout, and for stderr unless OwnStderr.
	Size      Size `json:"size,omitzero"`
	OwnStderr bool `json:"own_stderr,omitempty"`
	// Input says that some will be sent. Without it, stdin is empty.
	Input bool `json:"input,omitempty"`
}

// Size is a terminal's.
type Size struct {
	Columns uint16 `json:"columns"`
	Rows    uint16 `json:"rows"`
}

// Begun says that a command runs.
type Begun struct {
	ID       string   `json:"id"`
	Resumes  string   `json:"resumes,omitempty"` // as in Grant
	Warnings []string `json:"warnings,omitempty"`
	// Status is set instead if the command was not found or cannot be run, and Why says which.
	Status int    `json:"status,omitempty"`
	Why    string `json:"why,omitempty"`
}

// Control sends a command a signal, or gives its terminal a size.
type Control struct {
	ID     string         `json:"id"`
	Signal syscall.Signal `json:"signal,omitempty"`
	Size   Size           `json:"size,omitzero"`
}

// ServeRequest is the body of POST /v1/serve as the commands send it.
type ServeRequest struct {
	ctl.ServeRequest
	Caller *Caller `json:"caller,omitempty"` // with Exec
}

// ErrExecLands refuses --exec with --auto-commit.
var ErrExecLands = problem.Usage("leave out one of them",
	"--exec cannot go with --auto-commit: what a command writes would not land, or land unseen with a later edit")

// TryRequest says which of the changes that a commit holds back are to be tried too.
type TryRequest struct {
	Command   string `json:"command"` // for the log
	Ignored   bool   `json:"ignored,omitempty"`
	Sensitive bool   `json:"sensitive,omitempty"`
}

// Trial is an overlay that exists only to be tried.
type Trial struct {
	Name     string   `json:"name"`
	ID       int64    `json:"id"` // as in Grant
	Flags    Flags    `json:"flags"`
	Secrets  []string `json:"secrets,omitempty"` // the variables that the overlay's sandboxes had as placeholders
	Warnings []string `json:"warnings,omitempty"`
}

// Words are texts of any bytes, which JSON would mangle.
type Words []string

// MarshalJSON escapes each as a part of a URL's path.
func (w Words) MarshalJSON() ([]byte, error) {
	escaped := make([]string, len(w))
	for i, word := range w {
		escaped[i] = url.PathEscape(word)
	}
	return json.Marshal(escaped)
}

// UnmarshalJSON undoes MarshalJSON.
func (w *Words) UnmarshalJSON(data []byte) (err error) {
	if err := json.Unmarshal(data, (*[]string)(w)); err != nil {
		return err
	}
	for i, word := range *w {
		if (*w)[i], err = url.PathUnescape(word); err != nil {
			return err
		}
	}
	return nil
}

// CallerOf describes this process, which was given these options.
func CallerOf(at layout.Position, options Options) (Caller, error) {
	caller := Caller{Environ: os.Environ(), Dir: Words{at.Here}, Umask: syscall.Umask(0o077)}
	syscall.Umask(caller.Umask)
	read := environment{}
	for _, path := range options.EnvFiles {
		if err := read.readFile(path); err != nil {
			return caller, err
		}
	}
	caller.Env = append(read.entries(), options.Env...)
	var err error
	caller.Flags, err = options.flags(filepath.Join(at.Workspace, at.Here), os.Getenv("HOME"))
	return caller, err
}
