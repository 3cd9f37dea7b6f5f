package overlay

import (
	"errors"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/layout"
	"github.com/agentfs-go/agentfs/internal/rules"
	"github.com/agentfs-go/agentfs/internal/settings"
	"github.com/agentfs-go/agentfs/policy"
)

// openUnderRules opens an overlay under Options.Policy or, with none, under what the commands apply.
func openUnderRules(place layout.Place, saved *settings.File, options Options) (*Overlay, error) {
	if options.Policy != nil {
		return open(options)
	}
	var o *Overlay
	apply := func(now *rules.Rules) (err error) {
		options.Policy = now.Policy("", now.Sources(place.Workspace))
		if o == nil {
			o, err = open(options)
			return err
		}
		o.tree.SetPolicy(options.Policy)
		return o.FollowWorkspace()
	}
	report := func(event ctl.Event) {
		if event.Detail != "" { // a reload that went well has none
			options.Events(Event{Kind: EventFault, Reason: event.Op + ": " + event.Detail})
		}
	}
	store, err := rules.Open(rules.Options{Place: place, Settings: saved, Apply: apply, Log: report}, rules.Flags{})
	if err != nil && o != nil {
		err = errors.Join(err, o.Close())
	}
	if err != nil {
		return nil, err
	}
	o.rules.Store(store)
	store.Poll()
	return o, nil
}

// SetPolicy changes the rules. When it returns, the mount obeys them. They take the place of the
// policy files, which are no longer followed; nil hides only the built-in secrets.
func (o *Overlay) SetPolicy(rules *policy.Policy) {
	o.leaveRules()
	o.tree.SetPolicy(rules)
}

func (o *Overlay) leaveRules() {
	if store := o.rules.Swap(nil); store != nil {
		store.Close()
	}
}
