package tree

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"github.com/agentfs-go/agentfs/policy"
)

// EventKind says what an Event reports.
type EventKind string

// The kinds of event.
const (
	EventChange EventKind = "change"
	EventDenied EventKind = "denied"
	EventRead   EventKind = "read"
	EventFault  EventKind = "fault"
)

// Event is something for the log.
type Event struct {
	Kind EventKind
	// Op is create, write, delete, rename, link, chmod, chown, touch, xattr or read.
	Op         string
	Path, From string
	PID        int
	// Right is the right that was denied, and Ask whether the owner could approve it.
	Right policy.Rights
	Ask   bool
	// Reason names the rule behind a denial, or the fault.
	Reason string
}

// refusal is an errno with an explanation for the tools.
type refusal struct {
	errno         unix.Errno
	message, hint string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.errno }

// Hint says what could be done about it.
func (r *refusal) Hint() string { return r.hint }

// denyLocked logs and returns the denial of a right at a path. Right zero is the blacklist's.
func (t *Tree) denyLocked(c Caller, op, path string, dir bool, right policy.Rights, detail string) error {
	rules, name := t.view.Policy, view.PolicyPath(path)
	_, ask := rules.Rights(name, dir)
	event := Event{
		Kind: EventDenied, Op: op, Path: path, PID: c.PID,
		Right: right, Ask: ask&right != 0, Reason: rules.Why(name, dir, right).String(),
	}
	if !t.warming(c) {
		t.events(event)
	}
	denial := &refusal{unix.EACCES, fmt.Sprintf("%s is denied by %s%s", right, event.Reason, detail), "only the owner can change the policy"}
	if right == 0 {
		denial.message = "the name is forbidden by " + event.Reason
	}
	if event.Ask {
		denial.hint = "the request is queued; try again once the owner has run `agentfs approve`"
	}
	return denial
}

// permitLocked is the gate. Every read of content and every change passes it.
func (t *Tree) permitLocked(c Caller, op string, place *view.Place, right policy.Rights) error {
	if place.Anchor && right != policy.Read {
		return unix.EBUSY
	}
	if right != policy.Read && t.guardsStandInLocked(place) {
		return t.denyStandInLocked(c, op, place, right)
	}
	if c.quiet || !t.view.Policy.HasRules() {
		return nil
	}
	for _, path := range []string{place.Path, place.Origin} {
		if path != "" && t.view.Allowed(path, place.IsDir())&right == 0 {
			return t.denyLocked(c, op, path, place.IsDir(), right, "")
		}
	}
	return nil
}

// permitNodeLocked asks for all names of a node: a request does not say by which it came.
func (t *Tree) permitNodeLocked(c Caller, op string, n *node, place *view.Place, right policy.Rights) error {
	if !c.quiet && t.view.Hides(place) {
		return unix.ENOENT // it was open when the policy changed
	}
	for i := 1; i < len(n.links) && t.view.Policy.HasRules(); i++ {
		if err := t.permitLocked(c, op, &view.Place{Path: n.links[i].path()}, right); err != nil {
			return err
		}
	}
	return t.permitLocked(c, op, place, right)
}

// permitNameLocked asks whether a file of this type may take a name.
func (t *Tree) permitNameLocked(c Caller, op string, parent *view.Place, name string, kind uint32) error {
	place := view.Place{Path: host.Join(parent.Path, name), Origin: parent.Slot(name)}
	place.Host.Mode = kind
	if parent.Anchor {
		return unix.EROFS
	}
	if place.IsDir() && strings.HasPrefix(name, view.StagePrefix) {
		return unix.EPERM
	}
	if !c.quiet && t.view.Policy.Hidden(place.Path, place.IsDir()) {
		return t.denyLocked(c, op, place.Path, place.IsDir(), 0, "")
	}
	return t.permitLocked(c, op, &place, policy.Write)
}

// permitMoveLocked asks whether a file, and all that is visible below it, may
// appear at another path: none may gain a right by it, or take a blacklisted name.
func (t *Tree) permitMoveLocked(c Caller, op string, from *view.Place, to string) error {
	if t.guardsStandInLocked(from) {
		return t.denyStandInLocked(c, op, from, policy.Write)
	}
	if rules := t.view.Policy; c.quiet || !rules.HasRules() && !rules.HasBlacklist() {
		return nil
	}
	check := func(place *view.Place) (bool, error) {
		if place != from && t.view.IsStandIn(place) {
			return false, nil // the real file stays behind
		}
		target := view.Place{Path: to + place.Path[len(from.Path):]}
		target.Host.Mode = place.Type()
		if t.view.Policy.Hidden(target.Path, place.IsDir()) {
			return false, t.denyLocked(c, op, target.Path, place.IsDir(), 0, "")
		}
		for _, end := range []*view.Place{place, &target} {
			if err := t.permitLocked(c, op, end, policy.Write); err != nil {
				return false, err
			}
		}
		gained := t.view.Allowed(target.Path, false) &^ t.view.Allowed(place.Path, false)
		if gained != 0 && !place.IsDir() {
			return false, t.denyLocked(c, op, place.Path, false, gained&-gained, ", and the new name would allow it")
		}
		return true, nil
	}
	if _, err := check(from); err != nil || !from.IsDir() {
		return err
	}
	return t.view.Walk(from, check)
}

// Restricts reports whether the policy might deny some open.
func (t *Tree) Restricts() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.view.Policy.Restricts(policy.Read | policy.Write)
}

// Access asks the gate for what open(2) with these flags is meant to do.
func (t *Tree) Access(c Caller, id NodeID, flags int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	n, err := t.nodeLocked(id)
	if err != nil {
		return err
	}
	place := t.placeLocked(n)
	return t.accessLocked(flags, func(op string, right policy.Rights) error {
		return t.permitNodeLocked(c, op, n, &place, right)
	})
}

func (t *Tree) accessLocked(flags int, permit func(op string, right policy.Rights) error) error {
	if flags&unix.O_ACCMODE != unix.O_WRONLY {
		if err := permit("read", policy.Read); err != nil {
			return err
		}
	}
	if flags&unix.O_ACCMODE != unix.O_RDONLY {
		return permit("write", policy.Write)
	}
	return nil
}
