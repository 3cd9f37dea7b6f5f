package merge

import "cmp"

// place gives each result its path. Every decision on the way only drops, removes or sets aside, so it ends.
func (m *merger) place() {
	for m.unsettled = true; m.unsettled; {
		m.dropWithLosers()
		m.unsettled = false
		for _, c := range m.files {
			f := m.of(c)
			f.present, f.path = f.result.Exists() && !f.ifNeeded && !f.removed, ""
		}
		for _, c := range m.files {
			if m.of(c).present {
				m.house(c)
			}
		}
		if !m.unsettled {
			m.findHolders()
		}
	}
}

// where returns the folder and the name that a file has in the result. The top has no folder.
func (m *merger) where(c *Change) (dir *Change, name string) {
	f := m.of(c)
	if c.Ours.Exists() && (f.state == lands || f.state == left) {
		return c.viewDir, cmp.Or(f.aside, c.viewName)
	}
	return c.baseDir, c.baseName
}

// path returns the path that a file has in the result, or would have if it were present.
func (m *merger) path(c *Change) string {
	f := m.of(c)
	if f.path != "" {
		return f.path
	}
	f.path = Top
	if dir, name := m.where(c); dir != nil {
		f.path = join(m.path(dir), name)
	}
	return f.path
}

// house makes sure that a file's folder is there, or else that the file is not.
func (m *merger) house(c *Change) {
	dir, _ := m.where(c)
	if dir == nil {
		return
	}
	switch f := m.of(dir); {
	case f.removed:
		m.remove(c)
	case f.present:
	case f.result.Exists():
		f.present = true
		m.house(dir)
	default:
		m.drop(c)
	}
}

func (m *merger) findHolders() {
	m.holders = make(map[string]*Change, len(m.files))
	var collisions [][2]*Change
	for _, c := range m.files {
		if !m.of(c).present {
			continue
		}
		path := m.path(c)
		other := m.holders[path]
		if other == nil {
			m.holders[path] = c
			continue
		}
		ours, theirs := c, other
		if m.placedAt(other) > m.placedAt(c) {
			ours, theirs = other, c
		}
		m.holders[path] = theirs
		collisions = append(collisions, [2]*Change{ours, theirs})
	}
	// All placers are found before any decision moves a file.
	placers := make([]*Change, len(collisions))
	for i, pair := range collisions {
		placers[i] = m.placer(pair[0])
	}
	for i, pair := range collisions {
		m.collide(placers[i], pair[0], pair[1])
	}
}

// placer returns the change that puts a file where the workspace does not have it: its own, or a folder's.
func (m *merger) placer(c *Change) *Change {
	for ; c != nil; c, _ = m.where(c) {
		state := m.of(c).state
		if (state == lands || state == left) && (c.Kind == Renamed || !c.Now.Exists()) {
			return c
		}
	}
	return nil
}

// placedAt is greater, the nearer to a file its placer is.
func (m *merger) placedAt(c *Change) int {
	if placer := m.placer(c); placer != nil {
		return len(m.path(placer))
	}
	return 0
}

// collide deals with two files that want one path. A change of the agent's, the placer, has brought ours there.
func (m *merger) collide(placer, ours, theirs *Change) {
	if m.of(placer).state != lands || m.canShare(ours, theirs) {
		return
	}
	f := m.of(placer)
	if placer.unit == nil || placer.unit.whole == "" {
		f.conflict = cmp.Or(f.conflict, BothAdded.With())
	}
	switch m.outcome(placer, BothAdded) {
	case Wins:
		m.remove(theirs)
	case KeepBoth:
		m.keepBothNames(placer, ours, theirs)
	default:
		m.drop(placer)
	}
}

// canShare reports whether two files can be one: both are folders, or they are alike.
func (m *merger) canShare(ours, theirs *Change) bool {
	// The view could show only one of two that have overrides.
	if theirs.Ours.Exists() || m.syncing && theirs.Base.Exists() {
		return false
	}
	a, b := m.of(ours).result, m.of(theirs).result
	return a.IsDir() && b.IsDir() || alike(a, b)
}

// merged returns the result as a tree. Each file is From the workspace path that it carries on.
func (m *merger) merged() Tree {
	tree := make(Tree, len(m.holders))
	for path, c := range m.holders {
		file := m.of(c).result
		file.From = ""
		if c.Now.Exists() {
			file.From = c.Source
		}
		tree[path] = file
	}
	return tree
}

// movedFolders maps the workspace's folders that the result has moved to their new paths.
func (m *merger) movedFolders() map[string]string {
	moved := map[string]string{}
	for _, c := range m.Changes {
		if c.Kind == Renamed && c.Now.IsDir() && m.of(c).state == lands {
			moved[c.Source] = m.path(c)
		}
	}
	return moved
}
