package daemon

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// processMemory is short, since a process changes its name when it execs.
const processMemory = 20 * time.Millisecond

type process struct {
	pid  int
	name string
}

// identify returns the process of a thread, which is what FUSE names. It does not read cmdline:
// that takes a lock which the process may hold while it waits for us.
func identify(thread int) process {
	found := process{pid: thread}
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(thread) + "/status")
	for line := range strings.Lines(string(status)) {
		if name, ok := strings.CutPrefix(line, "Name:"); ok {
			found.name = strings.TrimSpace(name)
		} else if group, ok := strings.CutPrefix(line, "Tgid:"); ok {
			if pid, err := strconv.Atoi(strings.TrimSpace(group)); err == nil && pid != thread {
				return identify(pid)
			}
			break
		}
	}
	return found
}

// processes remembers what identify said for a moment, since events come in bursts.
type processes struct {
	mu       sync.Mutex
	byThread map[int]process
	since    time.Time
}

func (p *processes) of(thread int) (pid int, name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.since) > processMemory {
		p.byThread, p.since = map[int]process{}, time.Now()
	}
	found, known := p.byThread[thread]
	if !known {
		found = identify(thread)
		p.byThread[thread] = found
	}
	return found.pid, found.name
}
