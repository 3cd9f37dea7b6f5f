package checklist

import (
	"context"
	"math"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
)

// Discard drops what the owner chose to. Call it after the commit, which makes a new revision and
// renumbers the hunks that it leaves. The result is nil if there is nothing to drop.
func (p *Plan) Discard(ctx context.Context, client *ctl.Client) (*ctl.Result, error) {
	if len(p.Dropping) == 0 {
		return nil, nil
	}
	stamps, revision, err := p.stamps(ctx, client)
	if err != nil {
		return nil, err
	}
	request, paths := ctl.DiscardRequest{Expect: revision}, slices.Clone(p.drop)
	remaining := map[string][]Verdict{}
	for _, e := range p.Dropping {
		asShown := !slices.ContainsFunc(e.Changes, func(c ctl.Change) bool { return !stamps[version{c.Raw(), c.Stamp}] })
		if e.Verdict() != Mixed && asShown {
			continue
		}
		// Part of the file has landed, or its folder has moved, or else the agent has been at it.
		left := &Entry{}
		if e.Patch != nil {
			patch, stamp, err := FetchPatch(ctx, client, PatchRequest{Root: p.root, Change: e.Changes[0], Limit: math.MaxInt})
			if err != nil {
				return nil, err
			} else if stamps[version{e.Name, stamp}] {
				left.Hunks = e.verdictsIn(patch)
			}
		}
		if left.Hunks == nil {
			return nil, noLongerAsShown("nothing was discarded: ", e.Name)
		}
		if e.Verdict() == Mixed {
			paths = append(paths, e.Name)
			request.Hunks = append(request.Hunks, ctl.Hunks{Name: ctl.NameOf(e.Name), Hunks: left.HunksWith(Discarded)})
			remaining[e.Name] = slices.DeleteFunc(left.Hunks, func(v Verdict) bool { return v == Discarded })
		}
	}
	request.Selection = ctl.Select(p.root, paths...)
	result, err := client.Discard(ctx, request)
	if err == nil && len(remaining) > 0 {
		p.keepRejections(ctx, client, remaining)
	}
	return result, err
}

// A version is a change at one moment.
type version struct{ path, stamp string }

func (p *Plan) stamps(ctx context.Context, client *ctl.Client) (stamps map[version]bool, revision string, err error) {
	now, err := client.Status(ctx, ctl.StatusRequest{Root: p.root})
	if err != nil {
		return nil, "", err
	}
	stamps = map[version]bool{}
	for _, change := range now.Changes {
		stamps[version{change.Raw(), change.Stamp}] = true
	}
	return stamps, now.Revision, nil
}

// keepRejections rejects again the hunks that are left of some files, since the discard has changed those. It renews
// no acceptance, for the agent may have been quick. If it fails, the hunks are only undecided.
func (p *Plan) keepRejections(ctx context.Context, client *ctl.Client, remaining map[string][]Verdict) {
	stamps, _, _ := p.stamps(ctx, client)
	request := ctl.DecideRequest{Root: p.root}
	for now := range stamps {
		stored := ctl.Verdict{Name: ctl.NameOf(now.path), Stamp: now.stamp}
		for _, v := range remaining[now.path] {
			if v != Rejected {
				v = Undecided
			}
			stored.Hunks = append(stored.Hunks, string(v))
		}
		if stored.Hunks != nil {
			request.Verdicts = append(request.Verdicts, stored)
		}
	}
	_, _ = client.Decide(ctx, request)
}

// verdictsIn gives their verdicts to the hunks that are left after the commit. It returns nil unless those are the
// hunks that were shown, but for accepted ones, which may have landed.
func (e *Entry) verdictsIn(left *Patch) (verdicts []Verdict) {
	for i, shown := range e.Patch.Hunks {
		v := e.Whole
		if len(e.Hunks) > 0 {
			v = e.Hunks[i]
		}
		next := len(verdicts)
		switch {
		case next < len(left.Hunks) && left.Hunks[next].ID() == shown.ID():
			verdicts = append(verdicts, v)
		case v != Accepted:
			return nil
		}
	}
	if len(verdicts) != len(left.Hunks) {
		return nil
	}
	return verdicts
}
