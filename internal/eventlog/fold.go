package eventlog

import (
	"bytes"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
)

// foldWindow is how long after an event a repeat still folds into it.
const foldWindow = time.Minute

// folder collects events, and folds each into the last one of its kind for its path if it only
// repeats that one.
type folder struct {
	events []ctl.Event
	last   map[subject]int // index into events
}

type subject struct{ kind, root, path string }

func (f *folder) add(event ctl.Event) {
	switch event.Kind {
	case ctl.EventChange, ctl.EventDenied, ctl.EventTool, ctl.EventRead, ctl.EventFault, ctl.EventSecret:
	default:
		// What comes after a commit or a change of rules must not seem to have come before it.
		f.last = nil
		f.events = append(f.events, event)
		return
	}
	key := subject{event.Kind, event.Root, event.Path}
	if i, ok := f.last[key]; ok && event.Time.Sub(f.events[i].Time) < foldWindow {
		switch earlier := &f.events[i]; {
		case repeats(*earlier, event):
			earlier.Count = max(earlier.Count, 1) + max(event.Count, 1)
			return
		case completes(*earlier, event):
			return
		}
	}
	if f.last == nil {
		f.last = map[subject]int{}
	}
	f.last[key] = len(f.events)
	f.events = append(f.events, event)
}

// repeats goes by the process's name, not its id: a shell loop starts a new one each time round.
func repeats(a, b ctl.Event) bool {
	return a.Op == b.Op && a.From == b.From && a.Process == b.Process && a.Detail == b.Detail && bytes.Equal(a.PathBase64, b.PathBase64)
}

// completes reports whether b only fills in the file that a created.
func completes(a, b ctl.Event) bool {
	return a.Kind == ctl.EventChange && a.Op == "create" && a.PID == b.PID && (b.Op == "write" || b.Op == "chmod" || b.Op == "touch")
}
