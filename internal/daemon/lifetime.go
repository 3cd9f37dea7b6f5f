package daemon

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/users"
)

// defaultIdleTimeout keeps the kernel's caches warm from one run to the next.
const defaultIdleTimeout = 10 * time.Minute

var errStopping = problem.Stopping.New("try again", "the daemon is stopping")

func idleTimeout() (time.Duration, error) {
	text := os.Getenv("AGENTFS_IDLE_TIMEOUT")
	if text == "" {
		return defaultIdleTimeout, nil
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < 100*time.Millisecond {
		return 0, problem.Usage("give a duration of at least 100ms, such as 30s or 2h", "AGENTFS_IDLE_TIMEOUT is %q", text)
	}
	return timeout, nil
}

// lifetime admits calls, and decides when the daemon stops. Its context ends when that begins.
type lifetime struct {
	// Immutable.
	context.Context
	end       context.CancelFunc
	users     *users.Count
	idle      *time.Timer
	idleAfter time.Duration

	running sync.WaitGroup // the calls

	// mu is held to end the context, so that no call is admitted afterwards. Only a call adds
	// a user, so with no calls under way, the users cannot grow while it is held.
	mu    sync.Mutex
	calls int
}

func newLifetime(ctx context.Context, users *users.Count, idleAfter time.Duration) *lifetime {
	l := &lifetime{users: users, idleAfter: idleAfter}
	l.Context, l.end = context.WithCancel(ctx)
	l.idle = time.AfterFunc(idleAfter, func() { l.stopIfIdle() })
	users.Released = l.restartIdle
	return l
}

func (l *lifetime) restartIdle() { l.idle.Reset(l.idleAfter) }

// admit counts a call in, unless the daemon is stopping. done may be called more than once.
func (l *lifetime) admit() (done func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Err() != nil {
		return nil, errStopping
	}
	l.calls++
	l.running.Add(1)
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.calls--
		l.restartIdle()
		l.running.Done()
	}), nil
}

// stopIfIdle begins to stop if nothing holds the overlay and no call is under way.
func (l *lifetime) stopIfIdle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.calls > 0 || len(l.users.List()) > 0 {
		return false
	}
	l.end()
	return true
}

// drain begins to stop, and waits for the calls.
func (l *lifetime) drain() {
	l.mu.Lock()
	l.end()
	l.mu.Unlock()
	l.running.Wait()
}

// giveWay stops a daemon that should not serve the caller's command, so that the command starts
// a fresh one. A daemon that is in use is named instead.
// Preconditions: the call has not been admitted.
func (d *daemon) giveWay(build string) error {
	var why string
	if build == "" {
		return nil // the caller is not a command, and could not start another
	} else if build != layout.Build() {
		why = "runs another version of agentfs"
	} else if now, err := os.Stat(d.Place.Workspace); err == nil && !os.SameFile(now, d.folder) {
		why = "serves a folder that has since been replaced by another at " + d.Place.Workspace
	} else {
		return nil
	}
	// A short call is worth waiting for.
	for range 100 {
		if d.life.Err() != nil || d.life.stopIfIdle() {
			return errStopping
		}
		if len(d.Users.List()) > 0 {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	users := d.Users.List()
	if len(users) == 0 {
		users = []string{"another command"}
	}
	return &ctl.Error{
		Code:    ctl.CodeBusy,
		Message: fmt.Sprintf("the overlay's daemon (pid %d) %s, and is in use by: %s", os.Getpid(), why, strings.Join(users, ", ")),
		Hint:    "`agentfs stop` ends it and keeps the changes; then try again",
	}
}
