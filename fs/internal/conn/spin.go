package conn

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// spinFor is how long a worker looks for the next request before it
	// sleeps. Waking it takes about as long as a whole request.
	spinFor = 60 * time.Microsecond
	// maxSkips is the most waits that go without spinning once it keeps finding nothing.
	maxSkips = 64
	// crowdedAfter is how long a yield must take to show that other work wants
	// the core. Each such yield holds a request up for that work's whole time slice.
	crowdedAfter = 500 * time.Microsecond
	// crowdedRest is how many times the lost time passes before spinning is tried again.
	crowdedRest = 30
	maxRest     = time.Second
)

// A spinner decides whether a worker that has no request looks again or sleeps.
type spinner struct {
	on            bool
	began, resume time.Time
	misses, skips int
}

// begin starts the wait for one request.
func (s *spinner) begin() {
	s.began = time.Now()
	s.on = s.skips == 0 && runtime.NumCPU() > 1 && s.began.After(s.resume)
	s.skips = max(0, s.skips-1)
}

func (s *spinner) found() {
	if s.on {
		s.misses = 0
	}
}

// again reports whether to look again. It yields, since the caller may be waiting for this very core.
func (s *spinner) again() bool {
	if !s.on {
		return false
	}
	before := time.Now()
	if before.Sub(s.began) > spinFor {
		s.on, s.skips, s.misses = false, s.misses/2, min(2*s.misses+1, 2*maxSkips)
		return false
	}
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	if lost := time.Since(before); lost > crowdedAfter {
		s.on, s.resume = false, time.Now().Add(min(crowdedRest*lost, maxRest))
	}
	return true
}
