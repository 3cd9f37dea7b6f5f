package merge

// A verdict is the merge of one file's three versions, wherever the result then goes.
type verdict struct {
	// result is the merged file or, if there is a conflict, the agent's.
	result File
	found  Conflict
	// marked is the text with conflict markers, for an Overlap.
	marked               Content
	void, writes, merges bool
}

func (d *Diff) judge(c *Change, ours File) (verdict, error) {
	switch {
	case c.Kind == Deleted:
		return judgeDeletion(c), nil
	case ours.IsDir():
		return judgeFolder(c), nil
	case ours.Is(Live) && ours.Content == nil:
		if c.Kind == Modified && ours.Follows() && ours.Mode == c.Base.Mode {
			return verdict{result: c.Now, void: true}, nil
		}
		return verdict{result: ours, found: Vanished.With()}, nil
	case c.Kind == Added && c.Twin != nil && alike(ours, c.Twin.Now):
		return verdict{void: true}, nil
	case c.Kind == Added:
		return verdict{result: ours, writes: true}, nil
	}
	v, err := d.judgeEdit(c, ours)
	if c.Kind == Modified && !v.found.Exists() && v.result.Mode == c.Now.Mode {
		v.void = !c.Now.Exists() || v.result.Same(c.Now)
	}
	return v, err
}

// alike reports whether two files are the same to git.
func alike(a, b File) bool { return (a.Mode^b.Mode)&executable == 0 && a.Same(b) }

func judgeDeletion(c *Change) verdict {
	switch {
	case c.replaced != nil && !c.successor:
		return verdict{found: OwnerChanged.With()}
	case !c.Now.Exists():
		return verdict{void: true}
	case len(c.strays) > 0:
		return verdict{found: OwnerAdded.With(c.strays[0].Source)}
	case !c.Base.IsDir() && (c.Base.Is(Unseen) || c.Base.Mode != c.Now.Mode || !c.Base.Same(c.Now)):
		return verdict{found: OwnerChanged.With()}
	}
	return verdict{}
}

func judgeFolder(c *Change) verdict {
	v := verdict{result: c.Ours}
	switch {
	case c.Now.Exists():
		v.result.Mode = mergeModes(c.Base, c.Ours, c.Now)
		v.void = c.Kind == Modified && v.result.Mode == c.Now.Mode
	case c.Kind == Renamed:
		v.found = Vanished.With()
	default:
		v.void = c.Base.Exists() && !c.Ours.Is(Made|Occupied) // unless something turns out to lie in it
	}
	return v
}

// mergeModes gives the workspace's mode, with the bits that the agent changed.
func mergeModes(base, ours, now File) uint32 {
	changed := (ours.Mode ^ base.Mode) & permBits
	return now.Mode&^changed | ours.Mode&changed
}

func (d *Diff) judgeEdit(c *Change, ours File) (verdict, error) {
	base, now := c.Base, c.Now
	// A file that was moved here counts as new content even if it is like the base, since its old name goes.
	edited := ours.movedIn() || !ours.Follows() && !ours.Same(base)
	untouched := !edited && ours.Mode == base.Mode
	v := verdict{result: ours, writes: true}
	if ours.Type() == now.Type() {
		v.result.Mode = mergeModes(base, ours, now)
	}
	switch {
	case untouched && (now.Exists() || c.Kind == Modified):
		v.result.Mode, v.result.Content, v.writes = now.Mode, now.Content, false
	case !now.Exists() && c.replaced == nil:
		v.found = OwnerDeleted.With()
	case ours.Type() != now.Type():
		if now.Mode != base.Mode || base.Is(Unseen) || !base.Same(now) {
			v.found = TypeChanged.With()
		}
	case !edited || ours.Same(now):
		v.result.Content, v.writes = now.Content, false
	case base.Is(Unseen):
		v.found = NotRead.With()
	case base.Same(now):
	case base.Type() != now.Type():
		v.found = TypeChanged.With()
	default:
		return d.judgeLines(c, v)
	}
	return v, nil
}

// judgeLines merges a file that both sides have edited.
func (d *Diff) judgeLines(c *Change, v verdict) (verdict, error) {
	merged, clean, err := d.texts(c.Source, c.Base.Content, v.result.Content, c.Now.Content, Neither)
	switch {
	case merged == nil:
		v.found = Unmergeable.With()
	case clean:
		v.result.Content, v.merges = merged, true
	default:
		v.found, v.marked = Overlap.With(), merged
	}
	return v, err
}
