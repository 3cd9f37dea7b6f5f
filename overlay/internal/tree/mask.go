package tree

import (
	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// denyStandInLocked logs and returns the refusal of a change to a masked file.
func (t *Tree) denyStandInLocked(c Caller, op string, place *view.Place, right policy.Rights) error {
	why, _ := t.view.Policy.Masked(place.Origin)
	t.events(Event{Kind: EventDenied, Op: op, Path: place.Path, PID: c.PID, Right: right, Reason: why.String()})
	return &refusal{unix.EACCES, "the file is read-only, by " + why.String(), "ask the owner to make the change"}
}

// guardsStandInLocked reports whether a place is a masked file's, and not just a free name that a mask matches.
func (t *Tree) guardsStandInLocked(place *view.Place) bool {
	if !t.view.IsStandIn(place) {
		return false
	}
	st, err := t.view.Host.Stat(place.Origin)
	return err != nil || st.IsRegular()
}
