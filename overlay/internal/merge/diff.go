package merge

import (
	"cmp"
	"slices"
	"strings"
)

// Kind says what the agent did to a file. It is empty if the agent did nothing.
type Kind string

// The kinds of change.
const (
	Added    Kind = "added"
	Modified Kind = "modified"
	Deleted  Kind = "deleted"
	Renamed  Kind = "renamed"
)

// Change is one file with its three versions, any of which may be nothing.
type Change struct {
	Kind Kind
	// Path is where the view has it, or would have had it. Slot is the workspace path that lies under that, if any.
	Path, Slot string
	// Source is where the bases and the workspace have it.
	Source          string
	Base, Ours, Now File
	// Twin is what the owner has put at the Slot.
	Twin *Change
	// Parent adds or renames the nearest such folder above.
	Parent *Change
	// Children counts the real changes in an added or deleted folder.
	Children int

	// Void marks a change that makes no difference to the workspace.
	Void bool
	// Suspicion is a conflict that the trees do not show. The gatherer sets it.
	Suspicion Conflict
	// Conflict is what a commit of everything would meet here. See Forecast.
	Conflict Conflict

	index              int
	baseDir, viewDir   *Change
	baseName, viewName string
	// successor is set if the agent has put something else at the Source.
	successor bool
	// replaced is what the owner has put at the Source, if just one of that and the base is a folder.
	replaced *Change
	// strays lie in this folder of the workspace, and have no base.
	strays []*Change
	// needs must be done for this to be: they add its folder, vacate its name or empty it.
	needs []*Change
	unit  *unit
	// resembles says whether the agent's version resembles the base, once that has been asked.
	resembles *bool
	// part is the base with only some of the agent's hunks. See Narrow.
	part Content
	verdict
}

// A unit is changes that land or stay together.
type unit struct {
	members []*Change
	// whole, if set, is the one conflict that stands for any among the members. It is the first member's.
	whole ConflictKind
}

// IsDir reports whether the change is to a folder.
func (c *Change) IsDir() bool { return c.Ours.IsDir() || c.Kind == Deleted && c.Base.IsDir() }

// Implied reports whether the change goes without saying, given those below it.
func (c *Change) Implied() bool {
	if c.Void || c.Conflict.Exists() || c.Kind == Renamed {
		return c.Void
	}
	return c.Children > 0 || c.joinsTwin()
}

func (c *Change) joinsTwin() bool {
	return c.Kind == Added && c.IsDir() && c.Twin != nil && c.Twin.Now.IsDir()
}

// Writes reports whether the agent has given the file other content than the workspace has.
func (c *Change) Writes() bool { return c.writes }

// Result returns what would land, if there is no conflict.
func (c *Change) Result() File { return c.result }

// Merges reports whether the Result holds the edits of both sides.
func (c *Change) Merges() bool { return c.merges && !c.found.Exists() }

// Part returns what Narrow was given, or nil.
func (c *Change) Part() Content { return c.part }

// mates returns the members of its unit, which may be just itself.
func (c *Change) mates() []*Change {
	if c.unit == nil {
		return []*Change{c}
	}
	return c.unit.members
}

// Diff is what the agent has changed, judged against the workspace. It serves one plan.
type Diff struct {
	Trees
	// Changes are sorted by path, and include the void and the implied.
	Changes []*Change

	texts Texts
	// files has the untouched too.
	files          []*Change
	byBase, byReal map[string]*Change
}

// NewDiff pairs the versions of each file, and judges them.
func NewDiff(trees Trees, texts Texts) (*Diff, error) {
	d := &Diff{Trees: trees, texts: texts}
	top := d.add(&Change{Path: Top, Slot: Top, Source: Top})
	top.Base, top.Ours, top.Now = trees.Base[Top], trees.View[Top], trees.Workspace[Top]
	top.Kind = top.kindInView()
	d.byBase, d.byReal = map[string]*Change{Top: top}, map[string]*Change{Top: top}
	bases := d.pairBases()
	d.pairWorkspace()
	d.pairView(top)
	for _, c := range bases {
		if !c.Ours.Exists() {
			c.Kind, c.Path, c.Parent = Deleted, join(c.baseDir.Path, c.baseName), c.baseDir.asParent()
		}
	}
	for _, c := range d.files {
		if c.Kind == "" {
			continue
		}
		var err error
		if c.verdict, err = d.judge(c, c.Ours); err != nil {
			return nil, err
		}
		c.Void = c.void
		d.Changes = append(d.Changes, c)
	}
	slices.SortFunc(d.Changes, byPath)
	d.connect()
	return d, nil
}

// byPath orders changes. Of two at one path, the deletion comes first.
func byPath(a, b *Change) int {
	return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Ours.Mode, b.Ours.Mode))
}

func (d *Diff) add(c *Change) *Change {
	c.index = len(d.files)
	d.files = append(d.files, c)
	return c
}

func (d *Diff) pairBases() (bases []*Change) {
	for _, path := range d.Base.Paths() {
		dir, name := split(path)
		d.byBase[path] = d.add(&Change{Source: path, Base: d.Base[path], baseDir: d.byBase[dir], baseName: name})
		bases = append(bases, d.byBase[path])
	}
	return bases
}

func (d *Diff) pairWorkspace() {
	for _, path := range d.Workspace.Paths() {
		now, based := d.Workspace[path], d.byBase[path]
		if based != nil && based.Base.IsDir() == now.IsDir() {
			based.Now, d.byReal[path] = now, based
			continue
		}
		dir, name := split(path)
		c := d.add(&Change{Source: path, Now: now, baseDir: d.byReal[dir], baseName: name})
		d.byReal[path] = c
		if based != nil {
			based.replaced = c
		} else {
			c.baseDir.strays = append(c.baseDir.strays, c)
		}
	}
}

func (d *Diff) pairView(top *Change) {
	dirs := map[string]*Change{Top: top}
	for _, path := range d.View.Paths() {
		ours := d.View[path]
		c := d.byBase[ours.From]
		if c == nil {
			c = d.add(&Change{})
		}
		dir, name := split(path)
		c.Path, c.Ours, c.viewDir, c.viewName = path, ours, dirs[dir], name
		c.Parent = c.viewDir.asParent()
		if home := d.home(c.viewDir); home != "" {
			c.Slot = join(home, name)
		}
		if twin := d.byReal[c.Slot]; twin != nil && !twin.Base.Exists() {
			c.Twin = twin
		}
		if before := d.byBase[c.Slot]; before != nil && before != c {
			before.successor = true
			c.needs = append(c.needs, before)
		}
		c.Kind = c.kindInView()
		if ours.IsDir() {
			dirs[path] = c
		}
	}
}

// home returns the workspace folder that lies under a folder of the view, or the empty string.
func (d *Diff) home(dir *Change) string {
	if dir.Base.Exists() || d.Base[dir.Slot].IsDir() {
		return dir.Source
	}
	return dir.Slot
}

func (c *Change) kindInView() Kind {
	switch {
	case !c.Base.Exists():
		return Added
	case c.Source != c.Slot:
		return Renamed
	case !c.Ours.IsDir():
		return Modified
	case !c.Now.Exists():
		return Added // the owner has removed it, and the agent's files need it
	case c.Ours.Mode != c.Base.Mode:
		return Modified
	}
	return ""
}

// asParent returns the Parent of what lies in a folder.
func (c *Change) asParent() *Change {
	if c.Kind == Added || c.Kind == Renamed {
		return c
	}
	return c.Parent
}

// connect says which changes depend on which.
func (d *Diff) connect() {
	for _, c := range slices.Backward(d.Changes) {
		if c.Children > 0 && c.Kind == Added {
			c.Void = false
		}
		if c.Parent != nil {
			c.needs = append(c.needs, c.Parent)
			if c.Parent.Kind == Added && !c.Void {
				c.Parent.Children++
			}
		}
		if dir := c.baseDir; dir != nil && dir.Kind == Deleted {
			dir.needs = append(dir.needs, c)
			if !c.Void {
				dir.Children++
			}
		}
		// A move onto an existing file, or from a name that is used again, is two changes.
		if from := d.byBase[c.Ours.Origin]; from != nil && from != c && !c.IsDir() && from.erases() {
			d.Tie("", c, from)
		}
	}
}

// erases reports whether a change leaves nothing of its file: it deletes it, or puts something unlike it in its place.
// After `sed -i.bak`, a file is edited and not erased, and so its backup is no part of a move.
func (c *Change) erases() bool {
	if c.Kind != Modified || !c.writes || c.Ours.Content == nil {
		return c.Kind == Deleted
	}
	if c.resembles == nil {
		c.resembles = new(c.Ours.Content.Resembles(c.Base.Content))
	}
	return !*c.resembles
}

// Tie makes changes one unit. If whole is set, they are the parts of one thing: a conflict at any of them is then one
// conflict of that kind, at the first.
func (d *Diff) Tie(whole ConflictKind, changes ...*Change) {
	u := changes[0].unit
	if u == nil {
		u = &unit{members: changes[:1:1]}
		changes[0].unit = u
	}
	for _, c := range changes[1:] {
		if c.unit == u {
			continue
		}
		if c.unit != nil {
			u.whole = cmp.Or(u.whole, c.unit.whole)
		}
		for _, mate := range c.mates() {
			mate.unit = u
			u.members = append(u.members, mate)
		}
	}
	u.whole = cmp.Or(whole, u.whole)
}

// BySource returns the change to a workspace path, or nil.
func (d *Diff) BySource(path string) *Change {
	if c := d.byBase[path]; c != nil && c.Kind != "" {
		return c
	}
	return nil
}

// Narrow has a commit land only part of a file's change: its base with some of the hunks.
func (d *Diff) Narrow(c *Change, part Content) (err error) {
	c.part = part
	c.verdict, err = d.judge(c, c.chosen())
	return err
}

// chosen returns the agent's version, as far as it is to be merged.
func (c *Change) chosen() File {
	ours := c.Ours
	if c.part != nil {
		ours.Content, ours.Facts = c.part, ours.Facts&^Live
	}
	return ours
}
