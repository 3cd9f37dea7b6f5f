// Package process asks /proc who is behind a request, and who is using a folder.
package process

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/agentfs-go/agentfs/internal/layout"
)

// memory is short, since a process changes its name when it execs.
const memory = 20 * time.Millisecond

// Process is a process as the owner is told of it. One that is gone has no name.
type Process struct {
	PID  int
	Name string
}

func (p Process) String() string { return fmt.Sprintf("%s (pid %d)", p.Name, p.PID) }

// identify returns the process of a thread, which is what FUSE names. It does not read cmdline:
// that takes a lock which the process may hold while it waits for us.
func identify(thread int) Process {
	found := Process{PID: thread}
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(thread) + "/status")
	for line := range strings.Lines(string(status)) {
		if name, ok := strings.CutPrefix(line, "Name:"); ok {
			found.Name = strings.TrimSpace(name)
		} else if group, ok := strings.CutPrefix(line, "Tgid:"); ok {
			if pid, err := strconv.Atoi(strings.TrimSpace(group)); err == nil && pid != thread {
				return identify(pid)
			}
			break
		}
	}
	return found
}

// Cache remembers processes for a moment, since events come in bursts. It is safe for concurrent use.
type Cache struct {
	mu       sync.Mutex
	byThread map[int]Process
	since    time.Time
}

// Of returns the process of a thread.
func (c *Cache) Of(thread int) Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.since) > memory {
		c.byThread, c.since = map[int]Process{}, time.Now()
	}
	found, known := c.byThread[thread]
	if !known {
		found = identify(thread)
		c.byThread[thread] = found
	}
	return found
}

// Using returns the processes that stand in a folder, or have a file of it open.
func Using(dir string) (users []Process) {
	leadsThere := func(link string) bool {
		target, _ := os.Readlink(link)
		return layout.Holds(dir, target)
	}
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range all {
		links := []string{process + "/cwd", process + "/exe"}
		open, _ := os.ReadDir(process + "/fd")
		for _, fd := range open {
			links = append(links, process+"/fd/"+fd.Name())
		}
		if slices.ContainsFunc(links, leadsThere) {
			pid, _ := strconv.Atoi(filepath.Base(process))
			users = append(users, identify(pid))
		}
	}
	return users
}
