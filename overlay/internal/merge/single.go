package merge

import (
	"errors"
	"slices"
)

// ErrEntangled says that no bases could express the end of a conflict, as when the agent's folder has merged with one
// of the owner's. A commit that prefers a side can still end it.
var ErrEntangled = errors.New("it cannot be settled on its own")

// InConflictAbove returns the topmost folder of a change that is in conflict itself, or nil. That conflict must be
// settled first, since it decides where the change lies.
// Preconditions: Forecast has run.
func (c *Change) InConflictAbove() (topmost *Change) {
	for _, dir := range c.folders() {
		if dir.Conflict.Exists() && (topmost == nil || len(dir.Path) < len(topmost.Path)) {
			topmost = dir
		}
	}
	return topmost
}

// folders returns those that hold a change, in the view and in the bases.
func (c *Change) folders() (dirs []*Change) {
	for dir := c.viewDir; dir != nil; dir = dir.viewDir {
		dirs = append(dirs, dir)
	}
	for dir := c.baseDir; dir != nil; dir = dir.baseDir {
		dirs = append(dirs, dir)
	}
	return dirs
}

// Theirs returns the owner's version of a change: the one of its source, or else what the owner put in its place.
func (c *Change) Theirs() (path string, file File) {
	if c.Twin != nil && (c.Conflict.Kind == BothAdded || !c.Now.Exists()) {
		return c.Twin.Source, c.Twin.Now
	}
	return c.Source, c.Now
}

// Settle is a sync of one change, whose conflict ends as it would in a commit that prefers a side. All other
// conflicts stay. A text, if given, is what the owner has made of both versions: it takes the place of the agent's.
// Preconditions: Forecast has run, and InConflictAbove is nil.
func (d *Diff) Settle(target *Change, prefer Side, text Content, blocked func(*Change) bool) (*Plan, error) {
	m := d.newMerger(prefer)
	joined := d.boundTo(target, prefer, blocked)
	for _, c := range d.Changes {
		// A deletion may be the other end of a move that loses.
		mayFollow := c.Kind == Deleted && !c.Conflict.Exists() && !blocked(c)
		if !joined[c] && !mayFollow {
			m.leave(c)
		}
	}
	if err := m.run(d.all()); err != nil {
		return nil, err
	}
	if text != nil {
		m.of(target).result.Content = text
	}
	plan := &Plan{Verb: Sync, Prefer: prefer, Done: []*Change{target}, Trees: d.remain(d.Workspace, m.restAfterSettle)}
	for _, c := range d.files {
		if dir, _ := split(c.Source); m.givesWay(c) && (plan.Base[c.Source].Mode != c.Now.Mode || !plan.Base[dir].IsDir()) {
			return nil, ErrEntangled
		}
	}
	reported := m.report(Sync)
	plan.Dropped, plan.Trimmed, plan.Overridden = reported.Dropped, reported.Trimmed, reported.Overridden
	for _, c := range d.Changes {
		if c.Void && m.of(c).state == lands {
			plan.void = append(plan.void, c)
		}
	}
	return plan, nil
}

// boundTo returns the changes that cannot stay as they are when one is settled: its unit, what depends on it, and the
// folders of all those.
func (d *Diff) boundTo(target *Change, prefer Side, blocked func(*Change) bool) Choice {
	bound, dependents := Choice{}, d.dependents()
	bound.spread(target, func(c *Change) []*Change {
		separate := func(other *Change) bool {
			// If a change loses, its file is back, and has no room for what the agent put in its place.
			displaced := prefer == Workspace && c.Source != "" && other.Slot == c.Source
			return blocked(other) || other.Conflict.Exists() && !displaced
		}
		next := slices.Concat(c.mates(), slices.DeleteFunc(slices.Clone(dependents[c]), separate))
		// Nothing can stay in a folder that goes, nor keep a base in one whose path the owner has given to a file.
		losing := map[Side]Kind{Workspace: Added, Overlay: Deleted}
		folderGoes := c.replaced != nil || c.Kind == losing[prefer]
		if c.Conflict.Exists() && c.IsDir() && folderGoes {
			next = append(next, d.below(c)...)
		}
		// Two changes at one path have one conflict between them.
		if before := d.byBase[c.Slot]; before != nil && before.Kind == Deleted {
			next = append(next, before)
		}
		return next
	})
	for _, c := range bound.Of(d) {
		for _, dir := range c.folders() {
			bound[dir] = bound[dir] || !dir.Conflict.Exists()
		}
	}
	return bound
}

func (d *Diff) below(dir *Change) []*Change {
	return slices.DeleteFunc(slices.Clone(d.Changes), func(c *Change) bool { return !slices.Contains(c.folders(), dir) })
}

// givesWay reports whether a file that the owner has added must make room for the agent's change.
func (m *merger) givesWay(c *Change) bool { return m.of(c).removed && !c.Base.Exists() }

// restAfterSettle gives a base to each file that gives way, so that it counts as the agent's deletion.
func (m *merger) restAfterSettle(c *Change) rest {
	if m.givesWay(c) {
		return rest{base: c.Now, basePath: c.Source, pending: true}
	}
	return m.restAfterSync(c)
}
