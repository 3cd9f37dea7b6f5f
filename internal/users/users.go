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
	// Sandbox is a command of the kept sandbox.
	Sandbox = "sandbox"
)

// Count is safe for concurrent use. The zero value has no users.
type Count struct {
	// Released, if set before the first Hold, is called after each release, under no lock.
	Released func()

	mu    sync.Mutex
	holds map[string]int
	rests map[string]int
}

// Hold marks the overlay as in use until release is first called.
func (c *Count) Hold(user string) (release func()) {
	c.add(&c.holds, user, 1)
	return sync.OnceFunc(func() {
		c.add(&c.holds, user, -1)
		if c.Released != nil {
			c.Released()
		}
	})
}

// Rest is Hold for a user that needs its mounts, and keeps nothing else from happening. List leaves it out.
func (c *Count) Rest(user string) (release func()) {
	c.add(&c.rests, user, 1)
	return sync.OnceFunc(func() { c.add(&c.rests, user, -1) })
}

func (c *Count) add(counts *map[string]int, user string, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if *counts == nil {
		*counts = map[string]int{}
	}
	(*counts)[user] += change
	if (*counts)[user] == 0 {
		delete(*counts, user)
	}
}

// List returns the users, sorted.
func (c *Count) List() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.holds))
}

// Has reports whether a user holds the overlay, or rests on it.
func (c *Count) Has(user string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.holds[user]+c.rests[user] > 0
}
