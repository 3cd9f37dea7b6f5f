package daemon

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
)

// defaultIdleTimeout keeps the kernel's caches warm from one run to the next.
const defaultIdleTimeout = 10 * time.Minute

// What can hold an overlay in use, besides what callers of serve call themselves.
const (
	userMount = "mount"
	userRun   = "run"
)

var errStopping = &ctl.Error{Code: ctl.CodeStopping, Message: "the daemon is stopping", Hint: "try again"}

func idleTimeout() (time.Duration, error) {
	text := os.Getenv("AGENTFS_IDLE_TIMEOUT")
	if text == "" {
		return defaultIdleTimeout, nil
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < 100*time.Millisecond {
		return 0, invalid(fmt.Sprintf("AGENTFS_IDLE_TIMEOUT is %q", text), "give a duration of at least 100ms, such as 30s or 2h")
	}
	return timeout, nil
}

// admit counts a call in, unless the daemon is stopping. done may be called more than once.
func (d *Daemon) admit() (done func(), err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.life.Err() != nil {
		return nil, errStopping
	}
	d.calls++
	d.running.Add(1)
	return sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.calls--
		d.idle.Reset(d.idleAfter)
		d.running.Done()
	}), nil
}

// hold marks the overlay as in use: the daemon does not exit idle or give way to another build,
// and the policy flags stay as they are.
func (d *Daemon) hold(user string) (release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.users[user]++
	return sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.users[user]--; d.users[user] == 0 {
			delete(d.users, user)
		}
		d.idle.Reset(d.idleAfter)
	})
}

func (d *Daemon) inUseBy() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.users))
}

// stopIfIdle begins to stop if nothing holds the overlay and no call is under way.
func (d *Daemon) stopIfIdle() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.users) > 0 || d.calls > 0 {
		return false
	}
	d.end()
	return true
}

// giveWay stops a daemon that should not serve the caller's command, so that the command starts
// a fresh one. A daemon that is in use is named instead.
// Preconditions: the call has not been admitted.
func (d *Daemon) giveWay(build string) error {
	var why string
	if build == "" {
		return nil // the caller is not a command, and could not start another
	} else if build != layout.Build() {
		why = "runs another version of agentfs"
	} else if now, err := os.Stat(d.place.Workspace); err == nil && !os.SameFile(now, d.folder) {
		why = "serves a folder that has since been replaced by another at " + d.place.Workspace
	} else {
		return nil
	}
	// A short call is worth waiting for.
	for range 100 {
		if d.life.Err() != nil || d.stopIfIdle() {
			return errStopping
		}
		if len(d.inUseBy()) > 0 {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	users := d.inUseBy()
	if len(users) == 0 {
		users = []string{"another command"}
	}
	return &ctl.Error{
		Code:    ctl.CodeBusy,
		Message: fmt.Sprintf("the overlay's daemon (pid %d) %s, and is in use by: %s", os.Getpid(), why, strings.Join(users, ", ")),
		Hint:    "`agentfs stop` ends it and keeps the changes; then try again",
	}
}
