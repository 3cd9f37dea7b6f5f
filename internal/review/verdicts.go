package review

import (
	"context"
	"slices"

	"github.com/agentfs-go/agentfs/ctl"
	"github.com/agentfs-go/agentfs/internal/problem"
	"github.com/agentfs-go/agentfs/overlay"
)

// The verdicts, as they are stored and sent. What is undecided or rejected stays in the overlay.
const (
	Undecided = ""
	Accepted  = "accepted"
	Rejected  = "rejected"
	Discarded = "discarded"
)

// A verdict is on one version of a change: on the whole, or on each hunk.
type verdict struct {
	ctl.Name
	Root  string `json:"root,omitempty"`
	Group bool   `json:"group,omitempty"`
	// Deleted tells apart the two changes that one path can have.
	Deleted bool `json:"deleted,omitempty"`
	// While Stamp is the change's, so are the digests Before and After.
	Stamp  string `json:"stamp"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`

	Whole string        `json:"whole,omitempty"`
	Hunks []hunkVerdict `json:"hunks,omitempty"`
}

type hunkVerdict struct {
	ID      string `json:"id"`
	Verdict string `json:"verdict,omitempty"`
}

// A subject is what a verdict is on, within a root.
type subject struct {
	path           string
	deleted, group bool
}

func (v *verdict) subject() subject { return subject{v.Raw(), v.Deleted, v.Group} }

func subjectOf(c overlay.Change) subject {
	return subject{path: c.Path, deleted: c.Kind == ctl.Deleted}
}

func (v *verdict) has(wanted string) bool {
	return v.Whole == wanted || slices.ContainsFunc(v.Hunks, func(h hunkVerdict) bool { return h.Verdict == wanted })
}

func (v *verdict) isEmpty() bool { return !v.has(Accepted) && !v.has(Rejected) && !v.has(Discarded) }

// Verdicts returns those of a root that still hold.
func (l *Ledger) Verdicts(ctx context.Context, slug string) (verdicts []ctl.Verdict, err error) {
	verdicts = []ctl.Verdict{}
	err = l.with(func(r *record) error {
		if err := l.lapse(ctx, r, slug); err != nil {
			return err
		}
		for _, v := range r.Verdicts {
			public := ctl.Verdict{Name: v.Name, Stamp: v.Stamp, Verdict: v.Whole, Group: v.Group}
			for _, h := range v.Hunks {
				public.Hunks = append(public.Hunks, h.Verdict)
			}
			if v.Root == slug {
				verdicts = append(verdicts, public)
			}
		}
		return nil
	})
	return verdicts, err
}

func (l *Ledger) lapseAll(ctx context.Context, r *record) error {
	slugs := map[string]bool{}
	for _, v := range r.Verdicts {
		slugs[v.Root] = true
	}
	for slug := range slugs {
		if err := l.lapse(ctx, r, slug); err != nil {
			return err
		}
	}
	return nil
}

// lapse ends a root's verdicts on what has changed.
func (l *Ledger) lapse(ctx context.Context, r *record, slug string) error {
	unconfirmed := map[subject]*verdict{}
	for _, v := range r.Verdicts {
		if v.Root == slug && !v.Group {
			unconfirmed[v.subject()] = v
		}
	}
	root := l.roots.Root(slug)
	if len(unconfirmed) == 0 || root == nil {
		return nil
	}
	restamped, _, err := root.Digests(ctx, func(c overlay.Change) bool {
		if v := unconfirmed[subjectOf(c)]; v != nil && v.Stamp == c.Stamp {
			delete(unconfirmed, subjectOf(c))
		}
		return unconfirmed[subjectOf(c)] != nil
	})
	if err != nil || len(unconfirmed) == 0 {
		return err
	}
	for _, now := range restamped {
		holds, err := unconfirmed[subjectOf(now.Change)].carryOver(ctx, root, now)
		if err != nil {
			return err
		}
		if holds {
			delete(unconfirmed, subjectOf(now.Change))
		}
	}
	r.Verdicts = slices.DeleteFunc(r.Verdicts, func(v *verdict) bool { return unconfirmed[v.subject()] == v })
	r.lapseRejections()
	r.dirty = true
	return nil
}

// carryOver moves a verdict to a change with another stamp, as far as it still holds. If only the base differs, as
// after some hunks have landed, the hunks that are left keep theirs.
func (v *verdict) carryOver(ctx context.Context, root *overlay.Overlay, now overlay.Digest) (holds bool, err error) {
	sameBase := v.Before == now.Before
	v.Stamp, v.Before = now.Stamp, now.Before
	switch {
	case v.After != now.After:
		return false, nil
	case sameBase || len(v.Hunks) == 0:
		return sameBase || v.Whole == Rejected, nil
	}
	hunks, err := hunksOf(ctx, root, now.Change)
	was := map[string]string{}
	for _, h := range v.Hunks {
		was[h.ID] = h.Verdict
	}
	v.Hunks = nil
	for _, h := range hunks {
		v.Hunks = append(v.Hunks, hunkVerdict{h.ID(), was[h.ID()]})
	}
	return !v.isEmpty(), err
}

// hunksOf returns none if the change has changed again.
func hunksOf(ctx context.Context, root *overlay.Overlay, c overlay.Change) ([]Hunk, error) {
	files, _, err := root.FileDiffs(ctx, overlay.DiffOptions{Paths: []string{c.Path}, Ignored: true})
	for _, file := range files {
		if file.Path == c.Path && file.Stamp == c.Stamp {
			hunks, _ := ParseHunks(string(file.Patch))
			return hunks, nil
		}
	}
	return nil, err
}

func checkVerdicts(verdicts []ctl.Verdict) error {
	for _, v := range verdicts {
		for _, word := range append([]string{v.Verdict}, v.Hunks...) {
			if !slices.Contains([]string{Undecided, Accepted, Rejected, Discarded}, word) {
				return problem.Usage("it is accepted, rejected, discarded or empty", "%.40q is no verdict", word)
			}
		}
		if len(v.Hunks) > 0 && (v.Verdict != Undecided || v.Group) {
			return problem.Usage("give one of them", "%q has a verdict on the whole, and on hunks", v.Raw())
		}
	}
	return nil
}

// Decide records verdicts in a root that exists, and returns the changes that are no longer as they were shown.
func (l *Ledger) Decide(ctx context.Context, slug string, verdicts []ctl.Verdict) (stale []ctl.Name, err error) {
	if err := checkVerdicts(verdicts); err != nil || len(verdicts) == 0 {
		return nil, err
	}
	err = l.with(func(r *record) error {
		root := l.roots.Root(slug)
		shown, err := digestsOf(ctx, root, verdicts)
		if err != nil {
			return err
		}
		replaced := map[subject]bool{}
		var made []*verdict
		for _, given := range slices.Backward(verdicts) { // the last word holds
			v, hunks, err := newVerdict(ctx, root, given, shown)
			if err != nil {
				return err
			}
			if v == nil {
				stale = append(stale, given.Name)
				continue
			}
			v.Root = slug
			if !replaced[v.subject()] && !v.isEmpty() {
				made = append(made, v)
				if err := r.noteRejections(ctx, root, v, hunks); err != nil {
					return err
				}
			}
			replaced[v.subject()] = true
		}
		r.Verdicts = slices.DeleteFunc(r.Verdicts, func(v *verdict) bool { return v.Root == slug && replaced[v.subject()] })
		r.Verdicts, r.dirty = append(r.Verdicts, made...), true
		r.lapseRejections()
		return l.takePart(ctx, r)
	})
	return stale, err
}

// A version is a change as it was shown.
type version struct{ path, stamp string }

func digestsOf(ctx context.Context, root *overlay.Overlay, verdicts []ctl.Verdict) (map[version]overlay.Digest, error) {
	wanted := map[version]bool{}
	for _, v := range verdicts {
		wanted[version{v.Raw(), v.Stamp}] = true
	}
	digests, _, err := root.Digests(ctx, func(c overlay.Change) bool { return wanted[version{c.Path, c.Stamp}] })
	found := map[version]overlay.Digest{}
	for _, digest := range digests {
		found[version{digest.Path, digest.Stamp}] = digest
	}
	return found, err
}

// newVerdict returns a verdict with the hunks that it is on, or nil if its change is not among those shown.
func newVerdict(ctx context.Context, root *overlay.Overlay, given ctl.Verdict, shown map[version]overlay.Digest) (
	v *verdict, hunks []Hunk, err error,
) {
	v = &verdict{Name: given.Name, Group: given.Group, Stamp: given.Stamp, Whole: given.Verdict}
	if given.Group {
		return v, nil, nil
	}
	now, ok := shown[version{given.Raw(), given.Stamp}]
	if ok && len(given.Hunks) > 0 {
		hunks, err = hunksOf(ctx, root, now.Change)
	}
	if !ok || len(hunks) != len(given.Hunks) {
		return nil, nil, err
	}
	v.Deleted, v.Before, v.After = now.Kind == ctl.Deleted, now.Before, now.After
	for i, h := range hunks {
		v.Hunks = append(v.Hunks, hunkVerdict{h.ID(), given.Hunks[i]})
	}
	return v, hunks, nil
}
