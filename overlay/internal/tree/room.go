package tree

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// forgetWithin is how long a write that finds no room waits for the kernel to forget deleted files.
const forgetWithin = 100 * time.Millisecond

// roomLocked refuses growth past the size limit.
func (t *Tree) roomLocked(c Caller, growth int64) error {
	limit := t.maxBytes.Load()
	if limit == 0 || growth <= 0 || c.quiet || growth <= limit-t.db.Tables.Bytes()-t.orphanBytes {
		return nil
	}
	return &refusal{
		unix.ENOSPC, fmt.Sprintf("the overlay would grow past its size limit of %d bytes", limit),
		"delete files that you added, or ask the owner to commit or to raise the limit",
	}
}

// makeRoom frees what is deleted after a failure for want of room, and reports whether that was the failure.
func (t *Tree) makeRoom(failure error) bool {
	if !errors.Is(failure, unix.ENOSPC) && !errors.Is(failure, unix.EDQUOT) {
		return false
	}
	// An unlink returns before its FORGET is served, and the next write can overtake that.
	for wait := time.Duration(0); wait < forgetWithin && t.holdsOrphans(); wait += time.Millisecond {
		time.Sleep(time.Millisecond)
	}
	if _, overLimit := errors.AsType[*refusal](failure); !overLimit {
		_ = t.db.Tidy(false) // one that fails may have freed some contents too
	}
	return true
}

func (t *Tree) holdsOrphans() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.orphanBytes > 0
}
