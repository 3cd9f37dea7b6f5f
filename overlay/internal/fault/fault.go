// Package fault names the points at which storage can fail, so that tests can
// fail or kill the process at each of them.
package fault

import (
	"sync"
	"sync/atomic"
)

var hook atomic.Pointer[func(point string) error]

// At returns the error that a test injects at this point, if any.
func At(point string) error {
	if inject := hook.Load(); inject != nil {
		return (*inject)(point)
	}
	return nil
}

// Injecting reports whether a test is at work. What a timer would start then waits, so that the points come in a known order.
func Injecting() bool { return hook.Load() != nil }

// Inject has every point ask the function, one at a time, until stop returns.
func Inject(inject func(point string) error) (stop func()) {
	var turn sync.Mutex
	stopped := false
	hook.Store(new(func(point string) error {
		turn.Lock()
		defer turn.Unlock()
		if stopped {
			return nil
		}
		return inject(point)
	}))
	return func() {
		hook.Store(nil)
		turn.Lock()
		defer turn.Unlock()
		stopped = true
	}
}

// Once runs a function when a point is next reached. The function may itself pass points.
func Once(point string, do func() error) {
	hook.Store(new(func(reached string) error {
		if reached != point || hook.Swap(nil) == nil {
			return nil
		}
		return do()
	}))
}
