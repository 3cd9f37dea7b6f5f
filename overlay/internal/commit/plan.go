package commit

import (
	"github.com/agentfs-go/agentfs/overlay/internal/change"
	"github.com/agentfs-go/agentfs/overlay/internal/git"
	"github.com/agentfs-go/agentfs/overlay/internal/host"
	"github.com/agentfs-go/agentfs/overlay/internal/land"
	"github.com/agentfs-go/agentfs/overlay/internal/state"
	"github.com/agentfs-go/agentfs/overlay/internal/view"
	"golang.org/x/sys/unix"
)

// A planner turns changes into what each path of the workspace is to hold.
type planner struct {
	*land.Plan
	*landing
}

func (l *landing) plan() (*land.Plan, error) {
	p := &planner{land.NewPlan(l.View.Host), l}
	for _, c := range l.chosen {
		if err := p.add(c); err != nil {
			return nil, err
		}
	}
	for _, c := range l.chosen {
		if c.Kind == change.Renamed && c.IsDir() && !c.Void {
			if err := p.moveChildren(c.Source, c.Path); err != nil {
				return nil, err
			}
		}
	}
	for _, path := range p.Paths() {
		if err := p.makeRoom(path); err != nil {
			return nil, err
		}
	}
	return p.Plan, nil
}

func (p *planner) add(c *change.Change) error {
	if c.Void {
		return nil
	}
	merges := c.IsDir() && c.Twin.IsDir()
	var err error
	switch {
	case c.Kind == change.Modified && c.IsDir():
	case c.Now.IsDir() && c.Conflict != "" && (c.Kind == change.Deleted || !c.IsDir()):
		err = removeTree(p.Plan, p.View, c.Source, c.Now)
	default:
		p.Remove(c.Source, c.Now)
	}
	if err == nil && c.Twin.Exists() && !merges {
		err = removeTree(p.Plan, p.View, c.Slot, c.Twin)
	}
	if err != nil || c.Kind == change.Deleted || merges && c.Kind == change.Added {
		return err
	}
	file, err := p.file(c)
	p.Put(c.Path, file)
	return err
}

// removeTree removes all that is not hidden at and below a path.
func removeTree(plan *land.Plan, v *view.View, path string, st host.Stat) error {
	plan.Remove(path, st)
	if !st.IsDir() {
		return nil
	}
	return change.WalkReal(v, path, func(path string, _ uint32) error {
		st, err := v.Host.Stat(path)
		plan.Remove(path, st)
		return err
	})
}

func fillWith(data []byte) func(host.File) error {
	return func(file host.File) error {
		_, err := file.WriteAt(data, 0)
		return err
	}
}

func (p *planner) file(c *change.Change) (file *land.File, err error) {
	file = &land.File{Mode: c.Mode, UID: c.Stat.UID, GID: c.Stat.GID, Rdev: c.Stat.Rdev}
	if !c.Writes && !c.IsDir() {
		file.From, file.UID, file.GID = c.Source, c.Now.UID, c.Now.GID
		return file, nil
	}
	if file.Xattrs, err = p.View.Xattrs(&c.Place); err != nil {
		return nil, err
	}
	if err := p.carryOn(c, file); err != nil {
		return nil, err
	}
	text := c.Merged
	if text == nil {
		text = p.parts[c]
	}
	switch {
	case text != nil:
		file.Fill = fillWith(text)
		return file, nil
	case c.Stat.IsSymlink():
		file.Target, err = p.View.Readlink(&c.Place)
	case c.Stat.IsRegular():
		file.Fill = func(into host.File) error {
			content, err := p.View.Open(&c.Place)
			if err != nil {
				return err
			}
			defer content.Close()
			return content.CopyTo(into, content.Size)
		}
	}
	if id := c.Place.Inode.ID; p.View.Tables.Names(id) > 1 && c.Mode == c.Stat.Mode {
		file.Group = id
	}
	return file, err
}

// carryOn gives a file what is no part of a change: the ACL, owner, group and attributes of the workspace file
// that it is a version of. The view's own stand only if they began as that file's, and the owner has left it alone.
func (p *planner) carryOn(c *change.Change, file *land.File) error {
	paths := []string{c.Place.Origin, c.Source}
	if c.Twin.Exists() {
		paths = append(paths, c.Slot)
	}
	for _, path := range paths {
		if path == "" {
			continue
		}
		st, err := p.View.Host.Stat(path)
		if err != nil {
			return err
		}
		if st.Type() != c.Stat.Type() {
			continue
		}
		base := p.View.Tables.Base(path)
		current := c.Place.Inode.File == st.FileID && (base == nil || base.Stamp == st.Stamp)
		// A set-id file runs as whom the view showed.
		if !current && (c.IsDir() || c.Mode&(unix.S_ISUID|unix.S_ISGID) == 0) {
			file.UID, file.GID = st.UID, st.GID
		}
		return p.Inherit(file, path, !current)
	}
	file.New = true
	return nil
}

// moveChildren moves what a renamed directory holds file by file, so that hidden files can stay where they are.
func (p *planner) moveChildren(from, to string) error {
	entries, err := p.View.Host.List(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		source, path := host.Join(from, entry.Name), host.Join(to, entry.Name)
		if p.Removes(source) || p.View.HidesOrigin(source, entry.Type) || p.View.Tables.Base(source).Is(state.Leftover) && !p.Shows(path) {
			continue
		}
		st, err := p.View.Host.Stat(source)
		if err != nil {
			return err
		}
		file := &land.File{Mode: st.Mode, UID: st.UID, GID: st.GID, Rdev: st.Rdev, From: source}
		if p.Remove(source, st); st.IsDir() {
			file.From = ""
			if file.Xattrs, err = p.Xattrs(source); err == nil {
				err = p.moveChildren(source, path)
			}
		}
		switch other := p.Puts(path); {
		case err != nil:
			return err
		case other == nil && st.Exists():
			p.Put(path, file)
		case other != nil && (!st.IsDir() || !other.IsDir()):
			return &land.Clash{Path: path, Why: change.BothAdded}
		}
	}
	return nil
}

// makeRoom deals with whatever a new file would meet at its path that the changes do not account for.
func (p *planner) makeRoom(path string) error {
	file := p.Puts(path)
	if file == nil || p.Removes(path) {
		return nil
	}
	st, err := p.View.Host.Stat(path)
	switch {
	case err != nil || !st.Exists():
		return err
	case p.View.HidesOrigin(path, st.Type()):
		return &land.Clash{Path: path, Why: "a hidden file has this path, and is never overwritten"}
	case st.IsDir() && file.IsDir():
		return nil
	case p.prefer != git.Ours:
		return &land.Clash{Path: path, Why: change.BothAdded}
	}
	return removeTree(p.Plan, p.View, path, st)
}
