// Package fault names the points at which storage can fail, so that tests can
// fail or kill the process at each of them.
package fault

import "sync/atomic"

var hook atomic.Pointer[func(point string) error]

// At returns the error that a test injects at this point, if any.
func At(point string) error {
	if inject := hook.Load(); inject != nil {
		return (*inject)(point)
	}
	return nil
}

// Inject has every point ask the function, until stop is called.
func Inject(inject func(point string) error) (stop func()) {
	hook.Store(&inject)
	return func() { hook.Store(nil) }
}
