package merge

import (
	"cmp"
	"maps"
	"slices"
)

// Undo takes a commit back out of the workspace, and leaves the view as it is.
//
// The receiver is the way back: its bases are the workspace as the commit left it, and its view is the workspace as
// the commit found it. The overlay is given apart, over the same workspace.
func (d *Diff) Undo(overlay Trees, prefer Side) (*Plan, error) {
	m := d.newMerger(prefer)
	preferred := m.outcome
	m.outcome = func(c *Change, kind ConflictKind) Outcome {
		if passesInUndo(kind) {
			return Loses
		}
		return preferred(c, kind)
	}
	if err := m.run(d.all()); err != nil {
		return nil, err
	}
	if conflicts := m.conflictsOfUndo(); prefer == Neither && len(conflicts) > 0 {
		return nil, &Refusal{conflicts}
	}
	plan := m.report(Undo)
	plan.undone = d.Base
	plan.Dropped = slices.DeleteFunc(plan.Dropped, func(c *Change) bool { return passesInUndo(m.of(c).conflict.Kind) })
	for _, c := range plan.Dropped {
		c.Conflict = m.of(c).conflict
	}

	shown := showUntouched(overlay)
	for _, c := range plan.Done {
		// After a restore, the view may neither show what goes nor have been made from it.
		base := shown.Base[c.Source]
		inView := base.Same(c.Now) || base.Same(c.Base)
		if !inView && c.Now.IsRegular() && !m.of(c).result.Same(c.Now) {
			plan.Overridden = append(plan.Overridden, c.Source)
		}
	}
	bases, err := m.undoIn(shown.Base)
	if err != nil {
		return nil, err
	}
	plan.Trees = rebase(shown, bases, m.merged())
	return plan, nil
}

// passesInUndo reports whether undo leaves something as the owner has it, without asking: a moved file that is gone,
// or a folder that has gained a file.
func passesInUndo(kind ConflictKind) bool { return kind == Vanished || kind == OwnerAdded }

func (d *Diff) all() Choice {
	all := Choice{}
	for _, c := range d.Changes {
		all[c] = true
	}
	return all
}

// conflictsOfUndo words the conflicts for one who undoes, to whom the way back is no change of the agent's.
func (m *merger) conflictsOfUndo() (found []Finding) {
	for _, c := range m.Changes {
		conflict := m.of(c).conflict
		if !conflict.Exists() || passesInUndo(conflict.Kind) {
			continue
		}
		if conflict.Kind != RepoUsed && conflict.Kind != Database {
			conflict = ChangedSince.With()
		}
		found = append(found, Finding{cmp.Or(c.Source, c.Path), conflict})
	}
	return slices.Compact(found)
}

// undoIn takes out of the bases what this merger took out of the workspace. Each result is From its earlier path.
func (m *merger) undoIn(bases Tree) (Tree, error) {
	d, err := NewDiff(Trees{m.Base, m.View, bases}, m.texts)
	if err != nil {
		return nil, err
	}
	inWorkspace := map[[2]string]*Change{}
	for _, c := range m.files {
		inWorkspace[[2]string{c.Source, c.Path}] = c
	}
	chosen := Choice{}
	for _, c := range d.Changes {
		same := inWorkspace[[2]string{c.Source, c.Path}]
		f := m.of(same)
		chosen[c] = f.state != dropped || f.removed
		switch {
		case c.IsDir() || c.Kind == Deleted || c.found.Kind == Vanished:
		case c.Now.Exists() && c.Now.Content == same.Now.Content && c.Now.Mode == same.Now.Mode:
			c.result, c.found = f.result, Conflict{}
		case c.found.Exists():
			// No version is known that the agent's copy includes, so the next commit must ask.
			c.result.Facts, c.found = Unseen, Conflict{}
		}
		c.result.Facts |= c.Now.Facts & Unseen
	}
	inBases := d.newMerger(Overlay)
	err = inBases.run(chosen)
	return inBases.merged(), err
}

// showUntouched gives a base and a file of the view to each file that the view shows without either.
func showUntouched(t Trees) Trees {
	t.Base, t.View = maps.Clone(t.Base), maps.Clone(t.View)
	shownAt := map[string]string{}
	for path, ours := range t.View {
		if ours.IsDir() {
			shownAt[ours.From] = path
		}
		if ours.Follows() && ours.Content != nil {
			base := t.Base[ours.From]
			base.Content = ours.Content
			t.Base[ours.From] = base
		}
	}
	for _, source := range t.Workspace.Paths() {
		now := t.Workspace[source]
		dir, name := split(source)
		path := join(shownAt[dir], name)
		if shownAt[dir] == "" || t.Base[source].Exists() || now.Is(Covered) {
			continue
		}
		ours := File{Mode: now.Mode, Content: now.Content, Facts: Live, From: source, Origin: source}
		if now.IsDir() {
			ours = File{Mode: now.Mode, From: source, Origin: source}
		}
		if there := t.View[path]; there.Exists() {
			// A folder that both have made shows the files of both.
			if !there.IsDir() || !now.IsDir() || there.From != "" {
				continue
			}
			ours.ID = there.ID
		}
		t.Base[source], t.View[path], shownAt[source] = File{Mode: now.Mode, Content: now.Content}, ours, path
	}
	return t
}

// rebase lays the view, as it is, on new bases and a new workspace, whose files are From their earlier paths.
func rebase(t Trees, bases, workspace Tree) Trees {
	next := Trees{Tree{}, Tree{}, workspace}
	basePath, realPath := movesOf(bases), movesOf(workspace)
	for path, base := range bases {
		next.Base[path] = File{Mode: base.Mode, Content: base.Content, Facts: base.Facts & Unseen}
	}
	for path, ours := range t.View {
		follows, origin := ours.Follows(), ours.Origin
		ours.From = basePath[ours.From]
		if ours.IsDir() {
			next.View[path] = ours
			continue
		}
		ours.Origin = basePath[origin]
		if !t.Base[origin].Exists() {
			ours.Origin = cmp.Or(realPath[origin], origin)
		}
		intact := workspace[ours.Origin].Content == t.Workspace[origin].Content
		switch {
		case !ours.Is(Live) || intact && ours.Origin != "" && follows == ours.Follows():
		case ours.Content == nil:
			delete(next.Base, ours.From) // it has vanished, and there is nothing to keep
			continue
		default:
			ours.Facts &^= Live
		}
		ours.Origin = cmp.Or(ours.Origin, ours.From)
		next.View[path] = ours
	}
	next.hideUntouched()
	return next
}

// movesOf maps the path that each file of a merged tree is From to its present one.
func movesOf(merged Tree) map[string]string {
	moves := map[string]string{}
	for path, file := range merged {
		moves[file.From] = path
	}
	delete(moves, "")
	return moves
}

// hideUntouched undoes showUntouched for the files that are still untouched.
func (t Trees) hideUntouched() {
	for path, ours := range t.View {
		dir, name := split(path)
		inPlace := ours.From == join(t.View[dir].From, name)
		if ours.ID == 0 && ours.Follows() && inPlace && ours.Mode == t.Workspace[ours.From].Mode {
			delete(t.View, path)
			delete(t.Base, ours.From)
		}
	}
}

// Reversed returns the changes of an undo as the commit made them.
func Reversed(changes []*Change) []*Change {
	reversed := make([]*Change, len(changes))
	for i, c := range changes {
		back := &Change{Kind: c.Kind, Path: cmp.Or(c.Source, c.Path), Source: c.Path, Base: c.Ours, Ours: c.Base}
		switch c.Kind {
		case Added:
			back.Kind = Deleted
		case Deleted:
			back.Kind = Added
		}
		reversed[i] = back
	}
	slices.SortFunc(reversed, byPath)
	return reversed
}
