package merge

import (
	"cmp"
	"fmt"
	"regexp"
)

// asideSuffix ends the name that sync gives the agent's file, where the owner has a folder of its name or the other
// way round.
const asideSuffix = "~overlay"

var asideName = regexp.MustCompile(asideSuffix + `(-\d+)?$`)

// IsAside reports whether a path is one that sync could have given a file.
func IsAside(path string) bool { return asideName.MatchString(path) }

// Sync merges the workspace into the view, and makes it the base wherever it did. It passes over the blocked changes.
func (d *Diff) Sync(blocked func(*Change) bool) (*Plan, error) {
	m := d.newMerger(Neither)
	m.syncing = true
	m.outcome = func(_ *Change, kind ConflictKind) Outcome { return Table[kind].Sync }
	for _, c := range d.Changes {
		inBlocked := c.Parent != nil && m.of(c.Parent).state == left
		if inBlocked || blocked(c) && !c.Void {
			m.leave(c)
		}
	}
	if err := m.run(d.all()); err != nil {
		return nil, err
	}
	plan := &Plan{Verb: Sync, Trees: d.remain(d.Workspace, m.restAfterSync)}
	for _, c := range d.Changes {
		m.reportSync(plan, c)
	}
	return plan, nil
}

func (m *merger) reportSync(plan *Plan, c *Change) {
	f := m.of(c)
	if c.Void {
		plan.void = append(plan.void, c)
		return
	}
	if f.state == dropped {
		plan.Dropped = append(plan.Dropped, c)
	}
	merged := c.merges && f.state == lands
	if merged {
		plan.Merged = append(plan.Merged, c)
	}
	news := m.newsOf(c)
	if news != "" {
		conflict := f.conflict
		conflict.Why += "; " + news
		plan.Conflicts = append(plan.Conflicts, Finding{c.Path, conflict})
	}
	if merged || news != "" || f.state == dropped && !c.Implied() {
		plan.Done = append(plan.Done, c)
	}
}

// newsOf says what sync made of a change's conflict, or nothing if there was none.
func (m *merger) newsOf(c *Change) string {
	switch f := m.of(c); {
	case !f.conflict.Exists() || f.conflict.Kind == Switched && f.state == lands:
		return ""
	case f.aside != "":
		return fmt.Sprintf("the agent's is now %q", m.path(c))
	case f.marked:
		return "it has conflict markers"
	case f.state == dropped && c.Kind == Deleted:
		return "it is back"
	case f.state == dropped || f.conflict.Kind == Vanished && !f.present:
		return "the change is dropped"
	case f.state == lands && c.Base.Exists() && !c.Now.Exists():
		return "it is new now"
	}
	return "it is left as it was"
}

// leave passes over a change.
func (m *merger) leave(c *Change) {
	f := m.of(c)
	*f = fate{state: left, result: c.Ours, conflict: f.conflict}
}

// keepBoth puts both sides' versions of one file in the agent's text.
func (m *merger) keepBoth(c *Change) {
	if !c.Now.Exists() {
		return // the owner has a folder there, and keepBothNames will find that
	}
	m.mark(c, c.Now, c.Source)
}

// keepBothNames is keepBoth for two files that want one path.
func (m *merger) keepBothNames(placer, ours, theirs *Change) {
	f := m.of(ours)
	switch {
	case f.marked && ours.Twin == theirs:
	case placer != ours:
		m.leave(placer)
	case f.result.IsDir() || theirs.Now.IsDir():
		f.aside, m.unsettled = m.freeName(ours), true
	case ours.Twin == theirs && !ours.Base.Exists():
		m.mark(ours, theirs.Now, theirs.Source)
	default:
		m.leave(ours)
	}
}

// mark gives a change the text with conflict markers, or leaves it if there can be none.
func (m *merger) mark(c *Change, theirs File, path string) {
	marked := c.marked
	if marked == nil && c.Ours.IsRegular() && theirs.IsRegular() {
		// With no base in common, every difference is a conflict.
		var err error
		marked, _, err = m.texts(path, nil, c.Ours.Content, theirs.Content, Neither)
		m.err = cmp.Or(m.err, err)
	}
	if marked == nil {
		m.leave(c)
		return
	}
	f := m.of(c)
	f.result.Content, f.marked = marked, true
}

// freeName returns a name for a file that neither side has in its folder.
func (m *merger) freeName(c *Change) string {
	const longest = 255 - len(asideSuffix) - len("-1000")
	stem := c.viewName[:min(len(c.viewName), longest)] + asideSuffix
	name := stem
	for n := 2; ; n++ {
		slot := join(m.home(c.viewDir), name)
		taken := m.holders[join(m.path(c.viewDir), name)] != nil || m.Base[slot].Exists()
		if !taken {
			return name
		}
		name = fmt.Sprintf("%s-%d", stem, n)
	}
}

func (m *merger) restAfterSync(c *Change) rest {
	f := m.of(c)
	keep := rest{base: c.Base, basePath: c.Source, ours: c.Ours}
	keep.dir, keep.name = m.where(c)
	// The file that the agent's copy now includes, if it includes one.
	theirs := c
	if m.takesTwin(c) {
		theirs = c.Twin
	}
	comesBack := f.state == dropped || c.Kind == Deleted && f.present
	switch {
	case f.state == left:
		keep.pending = true
	case comesBack || c.Void || c.Kind == "" || f.ifNeeded && c.Kind != Deleted && !f.present:
		keep.ours = File{ID: c.Ours.ID}
		if c.Base.IsDir() {
			keep.follow(c.Now)
		}
	case theirs != c && c.IsDir():
		keep.follow(theirs.Now)
		keep.basePath, keep.pending = theirs.Source, true
	case !theirs.Now.Exists():
		keep.ours, keep.adrift, keep.pending = f.result, true, true
	default:
		keep.advance(c, theirs, f.result)
	}
	return keep
}

// takesTwin reports whether a new file or folder becomes a version of the one that the owner made in its place.
func (m *merger) takesTwin(c *Change) bool {
	f := m.of(c)
	if c.Kind != Added || f.state != lands || f.aside != "" || !c.joinsTwin() && !f.marked {
		return false
	}
	return c.viewDir.Base.Exists() || m.takesTwin(c.viewDir)
}

// advance makes the workspace's version the base of a change, and the merged one the agent's.
func (keep *rest) advance(c, theirs *Change, merged File) {
	keep.base, keep.basePath, keep.pending = theirs.Now, theirs.Source, true
	if c.Ours.Follows() || c.Base.Same(theirs.Now) {
		keep.base.Content = c.Base.Content
	}
	if c.Kind == Deleted {
		return
	}
	keep.ours.Mode = merged.Mode
	if !c.IsDir() && !c.Ours.Same(merged) {
		keep.ours.Content, keep.ours.Facts = merged.Content, c.Ours.Facts&^Live
	}
}
