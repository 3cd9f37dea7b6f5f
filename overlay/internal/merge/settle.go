package merge

import (
	"cmp"
	"slices"
)

// A state is what a merge does with the agent's change to a file.
type state uint8

const (
	// stays leaves the change out of the merge. Untouched files have this state too.
	stays state = iota
	lands
	dropped
	// left is sync's way to pass over a change: the agent's file keeps its place, and covers the owner's.
	left
)

// A fate is what one merge makes of one file.
type fate struct {
	state  state
	result File
	// conflict is the first that the change met.
	conflict Conflict
	// ifNeeded marks a folder that is there only if something lies in it.
	ifNeeded bool
	// overridden marks a version of the owner's that lost, and trimmed one of the agent's that lost some lines.
	overridden, trimmed bool
	// removed marks a file of the owner's that had to give way.
	removed bool
	// marked is set if sync put markers in the result, and aside is the name that sync gave it.
	marked bool
	aside  string

	// These are found anew in each round of place.
	present bool
	path    string
}

// A merger merges some of a diff's changes with the workspace.
type merger struct {
	*Diff
	// outcome picks a conflict's outcome from its row.
	outcome func(*Change, ConflictKind) Outcome
	prefer  Side
	syncing bool

	fates []fate // by Change.index
	// overwrites are the changes that delete or replace a file.
	overwrites []*Change
	// losers were dropped, and are yet to take others along.
	losers []*Change
	// holders has the file at each path of the result.
	holders map[string]*Change
	// unsettled is set by each decision that may move or remove a file.
	unsettled bool
	err       error
}

func (d *Diff) newMerger(prefer Side) *merger {
	m := &merger{Diff: d, prefer: prefer, fates: make([]fate, len(d.files))}
	// With neither side preferred, the result only serves to find all conflicts.
	m.outcome = func(_ *Change, kind ConflictKind) Outcome {
		if prefer == Workspace {
			return Table[kind].Workspace
		}
		return Table[kind].Overlay
	}
	for _, c := range d.files {
		m.of(c).result = c.Now
		if (c.Kind == Deleted || c.writes) && c.Now.Content != nil {
			m.overwrites = append(m.overwrites, c)
		}
	}
	return m
}

func (m *merger) of(c *Change) *fate { return &m.fates[c.index] }

// run merges the chosen changes.
func (m *merger) run(chosen Choice) error {
	changes := chosen.Of(m.Diff)
	for _, c := range changes {
		m.begin(c)
	}
	for _, c := range changes {
		m.settleAlone(c)
	}
	m.place()
	return m.err
}

// begin takes a change into the merge, as if it had no conflict.
func (m *merger) begin(c *Change) {
	f := m.of(c)
	if f.state != stays {
		return
	}
	f.state, f.result = lands, c.result
	if !c.IsDir() || c.Ours.Is(Occupied) {
		return
	}
	switch c.Kind {
	case Deleted:
		f.result, f.ifNeeded = c.Now, true
	case Added:
		f.ifNeeded = c.Children > 0 || c.Void
	case Renamed:
		f.ifNeeded = !c.Now.Exists()
	}
}

// settleAlone deals with the conflicts that a change has wherever it goes.
func (m *merger) settleAlone(c *Change) {
	if c.unit != nil && c.unit.whole != "" {
		if c == c.unit.members[0] {
			m.settleWhole(c.unit)
		}
		return
	}
	for _, conflict := range []Conflict{c.found, c.Suspicion} {
		if conflict.Exists() && !c.Void && m.of(c).state == lands {
			m.settle(c, conflict)
		}
	}
}

// settleWhole lets all parts of a thing share one fate, if any of them is in conflict.
func (m *merger) settleWhole(u *unit) {
	first := u.members[0]
	var conflict Conflict
	for _, c := range u.members {
		collides := c.Twin != nil && !c.Void && !c.joinsTwin()
		if c.found.Exists() || c.merges || collides {
			conflict = u.whole.With()
			break
		}
		conflict = cmp.Or(conflict, c.Suspicion)
	}
	if !conflict.Exists() || m.of(first).state != lands {
		return
	}
	m.of(first).conflict = conflict
	outcome := m.outcome(first, conflict.Kind)
	for _, c := range u.members {
		if c.merges {
			m.of(c).result, m.of(c).overridden = c.Ours, outcome == Wins
		}
		m.apply(c, outcome)
	}
}

func (m *merger) settle(c *Change, conflict Conflict) {
	f := m.of(c)
	f.conflict = cmp.Or(f.conflict, conflict)
	if conflict.Kind == Vanished && c.IsDir() {
		return // what the agent wrote in the folder keeps it there
	}
	outcome := m.outcome(c, conflict.Kind)
	if outcome == Wins && conflict != c.found {
		return // no version of the owner's is at stake
	}
	m.apply(c, outcome)
}

// apply gives a change an outcome.
func (m *merger) apply(c *Change, outcome Outcome) {
	switch outcome {
	case Wins:
		m.win(c)
	case Lines:
		m.mergePreferring(c)
	case KeepBoth:
		m.keepBoth(c)
	case Left:
		m.leave(c)
	case Loses, Never:
		m.drop(c)
	}
}

// win lets a change replace whatever the owner made of its file.
func (m *merger) win(c *Change) {
	if !c.found.Exists() || m.syncing {
		return
	}
	m.of(c).overridden = c.Now.Exists() && !c.Now.IsDir()
	if c.Kind != Deleted {
		return
	}
	for _, stray := range c.strays {
		m.remove(stray)
	}
	if c.replaced != nil {
		m.remove(c.replaced)
	}
}

// remove takes a file of the owner's out of the result.
func (m *merger) remove(c *Change) {
	f := m.of(c)
	f.removed, f.overridden, m.unsettled = true, true, true
}

// mergePreferring lets the preferred side's lines win where both changed the same.
func (m *merger) mergePreferring(c *Change) {
	f := m.of(c)
	switch {
	case m.prefer == Neither:
		return
	case m.prefer == Workspace && len(m.sources(c)) > 0:
		m.drop(c) // half a move is no move
		return
	}
	merged, _, err := m.texts(c.Source, c.Base.Content, c.chosen().Content, c.Now.Content, m.prefer)
	f.result.Content, m.err = merged, cmp.Or(m.err, err)
	f.overridden, f.trimmed = m.prefer == Overlay, m.prefer == Workspace
}

// drop takes a change out of the merge, with its unit.
func (m *merger) drop(c *Change) {
	if m.of(c).state != lands {
		return
	}
	mates := c.mates()
	// Nobody has asked to lose what the agent wrote, in a sync or because a file has vanished.
	if c.found.Kind == Vanished || m.syncing && slices.ContainsFunc(mates, c.isWrittenMate) {
		mates = []*Change{c}
	}
	mates = slices.DeleteFunc(slices.Clone(mates), func(mate *Change) bool { return m.of(mate).state != lands })
	for _, mate := range mates {
		f := m.of(mate)
		*f = fate{state: dropped, result: mate.Now, conflict: f.conflict}
	}
	m.losers, m.unsettled = append(m.losers, mates...), true
}

// dropWithLosers drops what must not land without the changes that were dropped.
func (m *merger) dropWithLosers() {
	for ; len(m.losers) > 0; m.losers = m.losers[1:] {
		for _, other := range slices.Concat(m.sources(m.losers[0]), m.movedInto(m.losers[0])) {
			m.drop(other)
		}
	}
}

func (c *Change) isWrittenMate(mate *Change) bool {
	return mate != c && mate.Ours.Exists() && !mate.Ours.Is(Live)
}

// sources returns the changes that would take away a workspace file of which this change holds the only other copy:
// its origin, or an erased file that it resembles. That is a move by copy, edit and delete.
func (m *merger) sources(c *Change) (sources []*Change) {
	if c.IsDir() || c.Ours.Content == nil || m.syncing {
		return nil
	}
	if origin := m.BySource(c.Ours.Origin); origin != nil && origin != c && origin.erases() {
		sources = append(sources, origin)
	}
	if !c.writes || c.Ours.Is(Live) {
		return sources
	}
	for _, other := range m.overwrites {
		if other != c && m.of(other).state == lands && other.erases() && c.Ours.Content.Resembles(other.Now.Content) {
			sources = append(sources, other)
		}
	}
	return sources
}

// movedInto returns the folders that were moved into a moved one. If that goes back alone, it could lie in one of them.
func (m *merger) movedInto(dir *Change) (moved []*Change) {
	if dir.Kind != Renamed || !dir.IsDir() {
		return nil
	}
	for _, c := range m.Changes {
		for above := c.Parent; above != nil && c.Kind == Renamed && c.IsDir(); above = above.Parent {
			if above == dir {
				moved = append(moved, c)
			}
		}
	}
	return moved
}

// conflicts lists those that the changes met.
func (m *merger) conflicts() (found []Finding) {
	for _, c := range m.Changes {
		if conflict := m.of(c).conflict; conflict.Exists() {
			found = append(found, Finding{c.Path, conflict})
		}
	}
	return found
}
