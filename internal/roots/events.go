package roots

import (
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/overlay"
)

// observe takes an event from a root's engine, on the request's path and perhaps under its locks.
func (s *Set) observe(r *Root, e overlay.Event) {
	r.publish(e)
	if r.Kind == Private && e.Kind == overlay.EventChange {
		return
	}
	event := ctl.Event{Kind: string(e.Kind), Op: e.Op, Root: r.Slug, Path: e.Path, From: e.From, Detail: e.Reason}
	logged := s.log.AddFromView(e.PID, event)
	if e.Ask {
		rules.Ask(s.settings, logged, e.Right)
	}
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
