package merge

// A rest is what the overlay keeps of one file after a verb.
type rest struct {
	// base lies at basePath, which for a file that has none is where the workspace now has it.
	base     File
	basePath string
	// ours lies in the view, under a name in a folder. It is a version of the base, unless it is adrift.
	ours   File
	dir    *Change
	name   string
	adrift bool
	// pending marks a change that is still to land. All else is kept only if it is a folder, for what lies in it.
	pending bool

	visited bool
	path    string // in the view, if it is shown
}

// A remainder builds the bases and the view that a verb leaves.
type remainder struct {
	*Diff
	rests []rest // by Change.index
	next  Trees
}

// remain returns the three trees, given the next workspace and what is left of each file.
func (d *Diff) remain(workspace Tree, restOf func(*Change) rest) Trees {
	r := &remainder{Diff: d, rests: make([]rest, len(d.files)), next: Trees{Tree{}, Tree{}, workspace}}
	folders := map[string]*Change{}
	for _, c := range d.files {
		keep := restOf(c)
		r.rests[c.index] = keep
		if keep.base.IsDir() && (c.Ours.Exists() || folders[keep.basePath] == nil) {
			folders[keep.basePath] = c
		}
	}
	for _, c := range d.Changes {
		r.traceOrigin(c)
	}
	// What is pending has the first right to its name.
	for _, c := range d.files {
		if r.rests[c.index].pending {
			r.show(c)
		}
	}
	for _, c := range d.files {
		keep := &r.rests[c.index]
		if !keep.pending && c.Ours.IsDir() && workspace[keep.basePath].IsDir() {
			r.show(c)
		}
	}
	for _, c := range d.files {
		if keep := &r.rests[c.index]; !keep.adrift && (keep.pending || keep.path != "") {
			r.claim(c, folders)
		}
	}
	return r.next
}

// show puts a file in the view, with its folders, unless its name is taken. It returns its path there.
func (r *remainder) show(c *Change) string {
	keep := &r.rests[c.index]
	if keep.visited || !keep.ours.Exists() {
		return keep.path
	}
	keep.visited = true
	path := Top
	if keep.dir != nil {
		above := r.show(keep.dir)
		path = join(above, keep.name)
		if above == "" || r.next.View[path].Exists() {
			return ""
		}
	}
	ours := keep.ours
	ours.From = keep.from()
	r.next.View[path], keep.path = ours, path
	return path
}

func (keep *rest) from() string {
	if keep.adrift || !keep.base.Exists() {
		return ""
	}
	return keep.basePath
}

// claim puts a file's base in the bases, with its folders.
func (r *remainder) claim(c *Change, folders map[string]*Change) {
	keep := &r.rests[c.index]
	if !keep.base.Exists() || r.next.Base[keep.basePath].Exists() {
		return
	}
	r.next.Base[keep.basePath] = File{Mode: keep.base.Mode, Content: keep.base.Content, Facts: keep.base.Facts & Unseen}
	if dir, _ := split(keep.basePath); folders[dir] != nil {
		r.show(folders[dir])
		r.claim(folders[dir], folders)
	}
}

// traceOrigin follows a pending file's origin to its next path. If the file could no longer show the same content
// from there, or the origin is about to show again itself, the file takes the content as its own.
func (r *remainder) traceOrigin(c *Change) {
	keep := &r.rests[c.index]
	ours := &keep.ours
	origin := r.byBase[ours.Origin]
	if origin == nil {
		origin = r.byReal[ours.Origin]
	}
	if !keep.pending || origin == nil {
		return
	}
	there := &r.rests[origin.index]
	claimed := !origin.Base.Exists() || there.pending && there.from() != ""
	intact := r.next.Workspace[there.basePath].Content == r.Workspace[ours.Origin].Content
	switch {
	case claimed && (intact || !ours.Is(Live)):
		ours.Origin = there.basePath
	case ours.Content == nil:
		*keep = rest{} // it has vanished, and there is nothing to keep
	default:
		ours.Origin, ours.Facts = keep.from(), ours.Facts&^Live
	}
}
