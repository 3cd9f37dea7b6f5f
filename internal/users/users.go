// Package users counts what holds an overlay in use. While anything does, its daemon does not
// exit idle or give way to another, and its policy flags stay as they are.
package users

import (
	"maps"
	"slices"
	"sync"
)

// What can hold an overlay in use, besides what callers of serve call themselves.
const (
	Mount = "mount"
	Run   = "run"
)

// Count is safe for concurrent use. The zero value has no users.
type Count struct {
	// Released, if set before the first Hold, is called after each release, under no lock.
	Released func()

	mu    sync.Mutex
	holds map[string]int
}

// Hold marks the overlay as in use until release is first called.
func (c *Count) Hold(user string) (release func()) {
	c.add(user, 1)
	return sync.OnceFunc(func() {
		c.add(user, -1)
		if c.Released != nil {
			c.Released()
		}
	})
}

func (c *Count) add(user string, holds int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holds == nil {
		c.holds = map[string]int{}
	}
	c.holds[user] += holds
	if c.holds[user] == 0 {
		delete(c.holds, user)
	}
}

// List returns the users, sorted.
func (c *Count) List() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.holds))
}

// Has reports whether a user holds the overlay.
func (c *Count) Has(user string) bool { return slices.Contains(c.List(), user) }
