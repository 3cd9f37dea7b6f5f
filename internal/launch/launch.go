// Package launch gives a command its overlay's daemon, and starts one if none runs.
//
// The daemon is this same binary, run again in a session of its own. It reports on a pipe that it
// is ready, or why it cannot start.
package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/config"
	"github.com/agentfs-go/agentfs/internal/display"
	"github.com/agentfs-go/agentfs/internal/header"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/rules"
)

const (
	// Verb is the hidden command that a daemon runs.
	Verb = "daemon"
	// readyFD is the daemon's end of the pipe.
	readyFD = 3
	// startTimeout is generous, since a daemon may first have to recover a large commit.
	startTimeout = 5 * time.Minute
)

// Running returns a client that starts nothing: its calls fail with ctl.CodeNoDaemon instead.
// It talks to a daemon of any build.
func Running(place layout.Place) *ctl.Client {
	return &ctl.Client{Socket: place.Socket(), Header: http.Header{}}
}

// Absent reports whether a call failed because no daemon runs, or none will in a moment.
func Absent(err error) bool {
	var refusal *ctl.Error
	return errors.As(err, &refusal) && (refusal.Code == ctl.CodeNoDaemon || refusal.Code == ctl.CodeStopping)
}

// Client returns a client of the owner socket that starts the daemon whenever it has to.
func Client(at layout.Position, flags rules.Flags) *ctl.Client {
	client := &ctl.Client{Socket: at.Socket(), Header: header.Caller(at)}
	client.Header.Set(header.Build, layout.Build())
	if given := flags.Encode(); given != "" {
		client.Header.Set(header.Flags, given)
	}
	// A broken config is the daemon's to report.
	if cfg, err := rules.Config(at.Place, flags); err == nil && cfg.Model.APIKeyEnv != "" {
		client.Header.Set(header.ModelKey, strings.TrimSpace(os.Getenv(cfg.Model.APIKeyEnv)))
	}
	client.Start = func(ctx context.Context) error { return start(ctx, at.Place, flags) }
	return client
}

// check finds the usual mistakes before anything has been made.
func check(place layout.Place, flags rules.Flags) error {
	_, inConfig := rules.Config(place, flags)
	_, inWorkspace := config.WorkspacePolicy(place.Workspace)
	_, inFlags := rules.Flags{}.With(flags).Sources()
	return cmp.Or(place.Check(), inConfig, inWorkspace, inFlags)
}

func start(ctx context.Context, place layout.Place, flags rules.Flags) error {
	if err := check(place, flags); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	turn, err := place.TurnToStart(ctx)
	if err == nil {
		defer turn.Close()
		if _, err = Running(place).Info(ctx); Absent(err) {
			err = spawn(ctx, place, flags)
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return problem.Failed.New("see "+place.Stderr(), "the daemon did not start in %s", startTimeout)
	}
	return err
}

func spawn(ctx context.Context, place layout.Place, flags rules.Flags) error {
	report, reportTo, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	defer reportTo.Close()
	stderr, err := openStderr(place)
	if err != nil {
		return err
	}
	defer stderr.Close()
	daemon := &exec.Cmd{
		Path:        layout.Self,
		Args:        []string{"agentfs", Verb, "-C", place.Workspace, "-n", place.Name},
		Env:         environment(place),
		Dir:         "/",
		Stderr:      stderr,
		ExtraFiles:  []*os.File{reportTo},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if flags.Config != nil {
		daemon.Args = append(daemon.Args, "--config="+*flags.Config)
	}
	// Started by its own path, the process shows in ps and top as agentfs rather than exe.
	if path, err := os.Executable(); err == nil && sameFile(path, layout.Self) {
		daemon.Path = path
	}
	if err := daemon.Start(); err != nil {
		return fmt.Errorf("cannot start the daemon: %w", err)
	}
	go func() { _ = daemon.Wait() }()
	reportTo.Close()

	defer context.AfterFunc(ctx, func() { report.Close() })()
	var failure *ctl.Error
	switch err := json.NewDecoder(report).Decode(&failure); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return problem.Failed.New("see "+place.Stderr(), "the daemon died as it started")
	case failure != nil:
		return failure
	}
	return nil
}

func sameFile(a, b string) bool {
	one, errA := os.Stat(a)
	other, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(one, other)
}

// openStderr keeps what earlier daemons wrote, such as the reason for a crash, until there is much of it.
func openStderr(place layout.Place) (*os.File, error) {
	flags := os.O_CREATE | os.O_WRONLY | os.O_APPEND
	if info, err := os.Stat(place.Stderr()); err == nil && info.Size() > 1<<20 {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(place.Stderr(), flags, 0o600)
}

// environment leaves out what holds only for the command at hand: the daemon outlives it, and a
// git hook's GIT_DIR would lead all the daemon's git commands astray.
func environment(place layout.Place) []string {
	passing := []string{
		"PWD", "OLDPWD", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR",
		"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE",
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(passing, name)
	})
	return append(env, "AGENTFS_STATE_DIR="+place.State)
}

// Detach is what a new daemon calls first. It closes the descriptors that the command's own parent
// leaked to it, such as a lock or a pipe that someone waits on. It returns the function with which
// to say that the daemon is ready (nil) or cannot start.
func Detach() (report func(error), err error) {
	var pipe unix.Stat_t
	if unix.Fstat(readyFD, &pipe) != nil || pipe.Mode&unix.S_IFMT != unix.S_IFIFO {
		const fix = "any command starts it; `agentfs serve` keeps it up"
		return nil, problem.Usage(fix, "the daemon is not started by hand")
	}
	syscall.CloseOnExec(readyFD)
	open, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > readyFD && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	return func(err error) {
		pipe := os.NewFile(readyFD, "ready")
		defer pipe.Close()
		var failure *ctl.Error
		if err != nil {
			failure = display.AsError(err)
		}
		_ = json.NewEncoder(pipe).Encode(failure) // the command may have given up
	}, nil
}
