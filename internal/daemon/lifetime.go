package daemon

import (
	"context"
	"os"
	"sync"
	"time"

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
		const fix = "give a duration of at least 100ms, such as 30s or 2h"
		return 0, problem.Usage(fix, "AGENTFS_IDLE_TIMEOUT is %q", text)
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

// stopIfSoonIdle is stopIfIdle after any short call has ended, such as one that has just been answered.
func (l *lifetime) stopIfSoonIdle() bool {
	const patience = 250 * time.Millisecond
	for deadline := time.Now().Add(patience); !l.stopIfIdle(); time.Sleep(2 * time.Millisecond) {
		if len(l.users.List()) > 0 || time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// drain begins to stop, and waits for the calls.
func (l *lifetime) drain() {
	l.mu.Lock()
	l.end()
	l.mu.Unlock()
	l.running.Wait()
}
