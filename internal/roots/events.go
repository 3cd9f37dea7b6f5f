package roots

import (
	"slices"
	"strings"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/overlay"
)

// observe takes an event from a root's engine, on the request's path and perhaps under its locks.
func (s *Set) observe(r *Root, e overlay.Event) {
	r.publish(e)
	if r.Kind == Private && e.Kind == overlay.EventChange || isGitChurn(e) {
		return
	}
	process := s.log.AddBy(e.PID, ctl.Event{
		Kind: string(e.Kind), Op: e.Op, Root: r.Slug, Path: e.Path, From: e.From, Detail: e.Reason,
	})
	if e.Kind == overlay.EventDenied && e.Ask {
		request := ctl.Approval{Name: ctl.NameOf(e.Path), Root: r.Slug, Rule: e.Reason, Process: process}
		rules.Ask(s.settings, request, e.Right)
	}
}

// isGitChurn picks out the objects and lock files of git, which would drown all else.
func isGitChurn(e overlay.Event) bool {
	_, inside, inGit := strings.Cut("/"+e.Path, "/.git/")
	if !inGit || e.Kind == overlay.EventDenied || e.Kind == overlay.EventFault {
		return false
	}
	return strings.HasPrefix(inside, "objects/") || strings.HasSuffix(inside, ".lock") || inside == "index"
}

// Subscribe passes the root's events to a function, which must not block or call the overlay.
func (r *Root) Subscribe(each func(overlay.Event)) (cancel func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscribers = append(slices.Clip(r.subscribers), &each)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		isThis := func(subscriber *func(overlay.Event)) bool { return subscriber == &each }
		r.subscribers = slices.DeleteFunc(slices.Clone(r.subscribers), isThis)
	}
}

func (r *Root) publish(event overlay.Event) {
	r.mu.Lock()
	subscribers := r.subscribers
	r.mu.Unlock()
	for _, each := range subscribers {
		(*each)(event)
	}
}
