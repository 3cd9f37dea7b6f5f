package merge

import "cmp"

// Verb names what a plan is for.
type Verb string

// The verbs.
const (
	Commit  Verb = "commit"
	Sync    Verb = "sync"
	Undo    Verb = "undo"
	Discard Verb = "discard"
)

// Plan is the three trees as a verb leaves them, and what there is to say about that.
type Plan struct {
	Trees
	Verb   Verb
	Prefer Side
	// Moved maps the workspace's folders that move to their new paths.
	Moved map[string]string

	// Done are the changes that the verb lands, syncs, takes back or discards.
	Done []*Change
	// Merged are those of them that then hold the edits of both sides.
	Merged []*Change
	// Dropped are the changes that lose to the owner's, and Trimmed those that lose some lines.
	Dropped, Trimmed []*Change
	// Overridden are the workspace paths whose version loses, wholly or in part.
	Overridden []string
	// Conflicts are what a sync met, each with what became of it.
	Conflicts []Finding

	// undone is the workspace as the commit left it, in an undo.
	undone Tree
	// void are the changes that a sync ends, since they make no difference.
	void []*Change
}

// Shown returns what the view then has at a path whose folders the plan leaves where the view has them.
func (p *Plan) Shown(path string) File {
	if ours := p.View[path]; ours.Exists() {
		return ours
	}
	dir, name := split(path)
	if shown := p.View[dir]; shown.Exists() {
		return p.Workspace[join(shown.From, name)]
	}
	return p.Workspace[path]
}

// Forecast sets the Conflict of each change to what a commit of all that is not blocked would meet.
func (d *Diff) Forecast(blocked func(*Change) bool) {
	stuck := d.stuck(func(c *Change) Hold {
		if blocked(c) {
			return Firm
		}
		return Free
	})
	chosen := Choice{}
	for _, c := range d.Changes {
		chosen[c] = !stuck[c]
	}
	m := d.newMerger(Neither)
	_ = m.run(chosen) // with neither side preferred, it merges no text again
	for _, c := range d.Changes {
		c.Conflict = m.of(c).conflict
		if stuck[c] && !c.Void {
			c.Conflict = cmp.Or(c.found, c.Suspicion)
		}
	}
}

// Commit merges the chosen changes into the workspace. The rest stay pending. Unless a side is preferred, any
// conflict gives a *Refusal.
func (d *Diff) Commit(chosen Choice, prefer Side) (*Plan, error) {
	m := d.newMerger(prefer)
	if err := m.run(chosen); err != nil {
		return nil, err
	}
	if conflicts := m.conflicts(); prefer == Neither && len(conflicts) > 0 {
		return nil, &Refusal{conflicts}
	}
	plan := m.report(Commit)
	workspace := m.merged()
	m.keepFoldersOfPending()
	plan.Trees = d.remain(workspace, m.restAfterCommit)
	return plan, nil
}

// report returns a plan that says what became of each change, and has no trees yet.
func (m *merger) report(verb Verb) *Plan {
	plan := &Plan{Verb: verb, Prefer: m.prefer, Moved: m.movedFolders()}
	for _, c := range m.Changes {
		f := m.of(c)
		switch {
		case f.state == stays:
		case f.state == dropped || f.conflict.Kind == Vanished:
			plan.Dropped = append(plan.Dropped, c)
		default:
			plan.Done = append(plan.Done, c)
			if f.result.Content != nil && len(f.result.Content.Includes()) > 0 && !c.Void {
				plan.Merged = append(plan.Merged, c)
			}
		}
		if f.trimmed {
			plan.Trimmed = append(plan.Trimmed, c)
		}
	}
	for _, c := range m.files {
		if m.of(c).overridden && !c.Now.IsDir() {
			plan.Overridden = append(plan.Overridden, c.Source)
		}
	}
	return plan
}

func (m *merger) pending(c *Change) bool {
	state := m.of(c).state
	return c.Kind != "" && state == stays || c.part != nil && state == lands
}

// keepFoldersOfPending leaves a dropped folder pending after all, if a pending change lies in it or came from it.
// That moves nothing in the result, where both states have the folder as the workspace has it.
func (m *merger) keepFoldersOfPending() {
	kept := Choice{}
	for _, c := range m.Changes {
		if !m.pending(c) {
			continue
		}
		kept.spread(c, func(c *Change) (dirs []*Change) {
			if f := m.of(c); f.state == dropped && c.Ours.IsDir() {
				f.state = stays
			}
			placedIn, _ := m.where(c)
			for _, dir := range []*Change{c.viewDir, placedIn} {
				if dir != nil {
					dirs = append(dirs, dir)
				}
			}
			return dirs
		})
	}
}

// restAfterCommit is also the rest after a discard, which is a commit of nothing in which some changes are dropped.
func (m *merger) restAfterCommit(c *Change) rest {
	f := m.of(c)
	keep := rest{base: c.Base, ours: c.Ours, dir: c.viewDir, name: c.viewName, pending: m.pending(c)}
	if c.Source != "" || f.state == lands {
		keep.basePath = m.path(c)
	}
	switch {
	case f.state == stays && c.Kind != "":
	case keep.pending:
		keep.base = c.chosen() // the agent's copy includes this, and not what the owner's edits made of it
	case !c.Base.IsDir() && !c.Ours.IsDir():
		keep.base, keep.ours = File{}, File{}
	case f.present || f.state == lands && c.Ours.IsDir() && m.holders[keep.basePath] != nil:
		keep.follow(m.of(m.holders[keep.basePath]).result)
		keep.dir, keep.name = m.where(c)
	case f.state == dropped:
		keep.ours = File{}
	}
	return keep
}

// follow makes a folder of the view show one of the workspace as it is.
func (keep *rest) follow(dir File) {
	if dir.IsDir() {
		keep.base = File{Mode: dir.Mode}
		keep.ours = File{Mode: dir.Mode, ID: keep.ours.ID}
	}
}

// Discard drops the chosen changes, and gives some other files the content that is left without some hunks.
func (d *Diff) Discard(chosen Choice, contents map[*Change]Content) *Plan {
	m := d.newMerger(Neither)
	plan := &Plan{Verb: Discard}
	for _, c := range d.Changes {
		if chosen[c] {
			m.of(c).state = dropped
		}
		if chosen[c] || contents[c] != nil {
			plan.Done = append(plan.Done, c)
		}
	}
	m.place()
	plan.Trees = d.remain(d.Workspace, func(c *Change) rest {
		keep := m.restAfterCommit(c)
		if content := contents[c]; content != nil && keep.pending {
			keep.ours.Content, keep.ours.Facts = content, keep.ours.Facts&^Live
		}
		if chosen[c] && c.Base.IsDir() && !c.Now.Exists() {
			// The owner has removed it, but the base of a change that stays may lie in it.
			keep.ours, keep.basePath = File{}, c.Source
		}
		return keep
	})
	return plan
}
