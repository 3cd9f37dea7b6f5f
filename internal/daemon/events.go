package daemon

import (
	"slices"
	"strings"
	"time"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/overlay"
)

// shownDenials is how many of the new denials a status spells out.
const shownDenials = 5

func init() {
	route(forOwner, "GET /v1/log", func(d *Daemon, c *call) (any, error) {
		d.markDenialsSeen(time.Now())
		return nil, d.streamLog(c, time.Time{}, c.flag("follow"))
	})
	route(forOwner, "GET /v1/events", func(d *Daemon, c *call) (any, error) { return nil, d.streamLog(c, time.Now(), true) })
}

// record logs what a caller did.
func (d *Daemon) record(c *call, event ctl.Event) {
	event.PID, event.Process = d.processes.of(c.pid)
	event.PathBase64 = ctl.NameOf(event.Path).PathBase64
	d.log.Add(event)
}

// observe takes an event from a root's engine, on the request's path and perhaps under its locks.
func (d *Daemon) observe(r *root, e overlay.Event) {
	r.publish(e)
	if r.Kind == rootPrivate && e.Kind == overlay.EventChange || isGitChurn(e) {
		return
	}
	pid, process := d.processes.of(e.PID)
	d.log.Add(ctl.Event{
		Kind: string(e.Kind), Op: e.Op, Root: r.Slug, Path: e.Path, PathBase64: ctl.NameOf(e.Path).PathBase64,
		From: e.From, PID: pid, Process: process, Detail: e.Reason,
	})
	if e.Kind == overlay.EventDenied && e.Ask {
		d.ask(r, e, process)
	}
}

// isGitChurn picks out the objects and lock files of git, which would drown all else.
func isGitChurn(e overlay.Event) bool {
	_, inside, inGit := strings.Cut("/"+e.Path, "/.git/")
	return inGit && e.Kind != overlay.EventDenied && e.Kind != overlay.EventFault &&
		(strings.HasPrefix(inside, "objects/") || strings.HasSuffix(inside, ".lock") || inside == "index")
}

func (d *Daemon) streamLog(c *call, since time.Time, follow bool) error {
	kind := ""
	if c.flag("denied") {
		kind = ctl.EventDenied
	}
	events, later, stop := d.log.Follow(kind, since)
	defer stop()
	for open := true; open; {
		var lines []byte
		for _, event := range events {
			if line, err := encode(event); err == nil && (kind == "" || event.Kind == kind) {
				lines = append(lines, line...)
			}
		}
		if _, err := c.Write(lines); err != nil || !follow {
			return err
		}
		select {
		case events, open = <-later:
		case <-c.ctx.Done():
			return nil
		}
	}
	return &ctl.Error{Code: ctl.CodeFailed, Message: "events came faster than they were read", Hint: "`agentfs log` has those that were missed"}
}

// addDenials tells a status of the denials that the owner has not been shown.
func (d *Daemon) addDenials(status *ctl.Status, seen bool) {
	now := time.Now()
	denials := d.log.Read(ctl.EventDenied, d.settings.get().DenialsSeen)
	status.NewDenials = len(denials)
	status.Denials = slices.Clone(denials[max(0, len(denials)-shownDenials):])
	if seen && len(denials) > 0 {
		d.markDenialsSeen(now)
	}
}

func (d *Daemon) markDenialsSeen(upTo time.Time) {
	d.settings.update(func(s *settings) bool {
		s.DenialsSeen = upTo
		return true
	})
}
