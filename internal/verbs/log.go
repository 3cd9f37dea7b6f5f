package verbs

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/internal/settings"
)

// Log streams the logged events, and with ?follow, those that come later.
func Log(c *Call) (any, error) {
	c.markDenialsSeen(time.Now())
	return nil, c.streamLog(time.Time{}, c.Flag("follow"))
}

// Events streams the events from now on.
func Events(c *Call) (any, error) { return nil, c.streamLog(time.Now(), true) }

func (c *Call) streamLog(since time.Time, follow bool) error {
	kind := ""
	if c.Flag("denied") {
		kind = ctl.EventDenied
	}
	events, later, stop := c.Log.Follow(kind, since)
	defer stop()
	for open := true; open; {
		if _, err := c.Stream.Write(eventLines(events, kind)); err != nil || !follow {
			return err
		}
		select {
		case events, open = <-later:
		case <-c.Ctx.Done():
			return nil
		}
	}
	return problem.Failed.New("`agentfs log` has those that were missed", "events came faster than they were read")
}

// eventLines encodes the events of one kind, or of all if kind is empty.
func eventLines(events []ctl.Event, kind string) []byte {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, event := range events {
		if kind == "" || event.Kind == kind {
			_ = encoder.Encode(event) // an event has nothing that JSON cannot hold
		}
	}
	return lines.Bytes()
}

func (o *Overlay) markDenialsSeen(upTo time.Time) {
	o.Settings.Update(func(s *settings.Settings) bool {
		s.DenialsSeen = upTo
		return true
	})
}
