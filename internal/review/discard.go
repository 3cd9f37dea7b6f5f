package review

import (
	"context"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
)

// Discard drops what the owner chose to. Call it after the commit, which makes a new revision and
// renumbers the hunks that it leaves. The result is nil if there is nothing to drop.
func (p *Plan) Discard(ctx context.Context, client *ctl.Client) (*ctl.Result, error) {
	if len(p.dropping) == 0 {
		return nil, nil
	}
	now, err := client.Status(ctx, ctl.StatusRequest{Root: p.root})
	if err != nil {
		return nil, err
	}
	stamps := map[string]string{}
	for _, change := range now.Changes {
		stamps[change.Raw()] = change.Stamp
	}
	request, paths := ctl.DiscardRequest{Expect: now.Revision}, slices.Clone(p.drop)
	for _, e := range p.dropping {
		if e.verdict() != mixed && !slices.ContainsFunc(e.changes, func(c ctl.Change) bool { return stamps[c.Raw()] != c.Stamp }) {
			continue
		}
		// Part of the file has landed, or its folder has moved, or else the agent has been at it.
		var places []int
		if e.patch != nil {
			left, stamp, err := fetchPatch(ctx, client, p.root, e.changes[0])
			if err != nil {
				return nil, err
			} else if stamp == stamps[e.name] {
				places = e.discardedIn(left)
			}
		}
		if places == nil {
			return nil, &ctl.Error{Code: ctl.CodeConflict, Message: "nothing was discarded: " + e.name + " is no longer as it was shown", Hint: "review it again"}
		}
		if e.verdict() == mixed {
			paths = append(paths, e.name)
			request.Hunks = append(request.Hunks, ctl.Hunks{Name: ctl.NameOf(e.name), Hunks: places})
		}
	}
	request.Selection = ctl.Select(p.root, paths...)
	return client.Discard(ctx, request)
}

// discardedIn finds the discarded hunks in the diff that is left once the accepted ones have
// landed. It returns nil unless that is exactly the other hunks.
func (e *entry) discardedIn(left *patch) (places []int) {
	next := 0
	for i, shown := range e.patch.hunks {
		v := e.whole
		if len(e.hunks) > 0 {
			v = e.hunks[i]
		}
		if v == accepted {
			continue
		}
		if next == len(left.hunks) || left.hunks[next].edits() != shown.edits() {
			return nil
		}
		if v == discarded {
			places = append(places, next)
		}
		next++
	}
	if next != len(left.hunks) {
		return nil
	}
	return places
}
