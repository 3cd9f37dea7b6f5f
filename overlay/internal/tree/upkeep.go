package tree

import (
	"errors"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/overlay/internal/fault"
)

const (
	// tidyAfter is how long dead contents wait to be freed.
	tidyAfter = time.Second
	// flushEvery is how many tidies pass before changes are made durable unasked, as ext4 does in five seconds.
	flushEvery = 5
)

// upkeep tidies the store a moment after there is cause. An idle overlay sets no timer.
type upkeep struct {
	tree *Tree // immutable

	running sync.Mutex // held by a tidy
	tidies  int        // guarded by running

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

func (u *upkeep) schedule() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.timer == nil && !u.stopped {
		u.timer = time.AfterFunc(tidyAfter, u.tidy)
	}
}

func (u *upkeep) tidy() {
	u.running.Lock()
	defer u.running.Unlock()
	u.mu.Lock()
	stopped := u.stopped
	u.timer = nil
	u.mu.Unlock()
	if stopped {
		return
	}
	if fault.Injecting() {
		u.schedule()
		return
	}
	u.tidies++
	t := u.tree
	flush := u.tidies%flushEvery == 0
	err := errors.Join(t.db.Tidy(flush), t.reads.save())
	if err == nil && flush {
		err = t.db.SumQuiet()
	}
	if err != nil {
		t.events(Event{Kind: EventFault, Reason: "tidying the store: " + err.Error()})
	} else if t.db.Unsynced() || t.db.Unsummed() {
		u.schedule()
	}
}

func (u *upkeep) stop() {
	u.running.Lock()
	defer u.running.Unlock()
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.stopped = true; u.timer != nil {
		u.timer.Stop()
	}
}
